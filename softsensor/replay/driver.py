"""Running the engine through history, exactly as the daemon would have run it."""

from collections.abc import Iterable, Iterator

from softsensor.engine import Engine
from softsensor.events import Block, Lab, Predictions


def drive(
    engine: Engine, labs: Iterable[Lab], blocks: Iterable[Block]
) -> Iterator[list[Predictions]]:
    """What all the sensors publish, block by block."""
    for lab in labs:  # each waits in the engine for its time
        engine.accept(lab)
    for block in blocks:
        engine.accept(block)
        yield _settle(engine, final=False)
    yield _settle(engine, final=True)


def _settle(engine: Engine, final: bool) -> list[Predictions]:
    predictions = []
    while True:
        step = engine.advance(final=final)
        predictions += step.predictions
        if not step.retrains:
            return predictions
        for retrain in step.retrains:
            engine.accept(retrain.run())
