"""Running the engine through history, exactly as the daemon would have run it."""

from collections.abc import Iterable, Iterator

from softsensor.engine import Engine, Fitted, Retrain
from softsensor.events import Block, Lab, Predictions
from softsensor.learning import fit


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
            engine.accept(_fitted(retrain))


def _fitted(retrain: Retrain) -> Fitted:
    job = retrain.job
    try:
        return Fitted(retrain.ticket, fit(job))
    except Exception as error:  # as in the daemon, the running model stays
        return Fitted(retrain.ticket, None, error=f"{type(error).__name__}: {error}")
