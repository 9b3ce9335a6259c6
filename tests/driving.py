"""Runs readings and labs through the engine in this process, as replay does."""

from dataclasses import dataclass

import numpy as np

from softsensor.config import parse
from softsensor.engine import Engine
from softsensor.events import Block, Command
from softsensor.store import Store
from softsensor.store.database import FILE


@dataclass
class Output:
    """One sensor's predictions, as columns."""

    time: np.ndarray
    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    status: np.ndarray
    reasons: list


class Driver:
    """`settings` are the keys of one sensor's config. Retrains run at once."""

    def __init__(self, inputs, name="y", store=None, clock="data", **settings):
        inputs = inputs if isinstance(inputs, dict) else list(inputs)
        self.name = name
        self.config = parse({"clock": clock, "sensors": {name: {"inputs": inputs, **settings}}})
        self.store = store or Store.temporary()
        self.engine = Engine(self.config, self.store)
        self.predictions = []
        self.events = []

    def give(self, *items, now=None):
        """Accept readings, blocks, labs or commands, then advance. Returns the new predictions."""
        for item in items:
            (self.engine.command if isinstance(item, Command) else self.engine.accept)(item, now)
        before = len(self.predictions)
        while True:
            step = self.engine.advance(now)
            self.predictions += step.predictions
            self.events += step.events
            if not (step.retrains or step.unfinished):
                return _joined(self.predictions[before:])
            for retrain in step.retrains:
                fitted = retrain.run()
                assert not fitted.error
                self.engine.accept(fitted, now)

    def feed(self, time, values, labs=(), tags=None):
        """Give labs and then rows, whose columns are `tags` (by default the sensor's)."""
        tags = self.config.tags if tags is None else tuple(tags)
        return self.give(*labs, Block(np.asarray(time, float), tags, np.asarray(values, float)))

    def restart(self):
        self.engine.save()
        self.store.commit()
        self.engine = Engine(self.config, self.store)

    def save_as(self, state_dir):
        self.engine.save()
        state_dir.mkdir(parents=True, exist_ok=True)
        self.store.backup(state_dir / FILE)

    @property
    def examples(self):
        """The learnt labs, in the order learnt."""
        return self.engine.examples(self.name, self.store.learnt(self.name, most=-1))

    @property
    def output(self):
        return _joined(self.predictions)

    @property
    def view(self):
        return self.engine.view(self.name)

    @property
    def labs(self):
        return self.store.labs(self.name)


def _joined(blocks):
    columns = ("time", "value", "low", "high", "status")
    arrays = (np.concatenate([[], *(getattr(b, column) for b in blocks)]) for column in columns)
    return Output(*arrays, [reasons for block in blocks for reasons in block.reasons])
