"""The live model: a snapshot, plus the labs after it."""

from collections.abc import Sequence

import numpy as np

from softsensor.learning.ensemble import Ensemble
from softsensor.learning.interval import NORMAL_90
from softsensor.learning.level import Level
from softsensor.learning.packing import pack, unpack
from softsensor.learning.types import Array, Arrays, Example, Forecast, Snapshot, Spec, Summary

BLOCK = 256  # rows at a time, so that the kernel matrices stay in the processor's cache


class Model:
    """Building one from `later` gives the same model as learning those labs one by one."""

    def __init__(self, spec: Spec, base: Snapshot | None, later: Sequence[Example] = ()) -> None:
        self._state = unpack(Ensemble, base.arrays) if base else Level(spec)
        self.changed = False  # the lab learnt last confirms a break: retrain, with Job.drifted
        for example in later:
            self._state.learn(example)

    @property
    def ages(self) -> Array:
        """The ages of the bands that `predict` takes."""
        return self._state.ages

    @property
    def delays(self) -> Array:
        """The seconds by which `predict` takes each input late."""
        return self._state.delays

    def state(self) -> Arrays:
        """A trained model as it is now, in the form of a snapshot's arrays."""
        return pack(self._state)

    def read(self, example: Example) -> Array:
        """A lab's inputs as `predict` takes them, as one row."""
        return self._state.read(example)

    def predict(self, time: Array, x: Array, batch_start: Array | None = None) -> Forecast:
        """From x [row, band, input], in which NaN is missing. It changes nothing."""
        if batch_start is None:
            batch_start = np.full(len(time), -np.inf)
        if not len(time):
            return Level(Spec(())).predict(time, x, batch_start)
        if len(time) <= BLOCK:
            return self._state.predict(time, x, batch_start)
        cuts = range(BLOCK, len(time), BLOCK)
        blocks = zip(*(np.split(a, cuts) for a in (time, x, batch_start)), strict=True)
        parts = [vars(self._state.predict(*block)).values() for block in blocks]
        return Forecast(*map(np.concatenate, zip(*parts, strict=True)))

    def forecast(self, example: Example) -> Forecast:
        """For a lab's sample, as one row."""
        time, batch_start = np.array([[example.time], [example.batch_start]])
        return self.predict(time, self.read(example), batch_start)

    def surprise(self, example: Example) -> float:
        """How far a lab is above the estimate, in calibrated sd. NaN before the first lab."""
        return surprise_of(example, self.forecast(example))

    def learn(self, example: Example, surprise: float | None = None) -> float:
        """Returns the lab's surprise, which a caller that has just asked for it may pass in."""
        surprise = self.surprise(example) if surprise is None else surprise
        self._state.learn(example)
        self.changed = abs(surprise) > 1.5 and self._state.suspects_break()
        return surprise

    def consider(self, example: Example | None) -> None:
        """The newest lab is held, until this is called again with None."""
        self._state.consider(example)

    def summary(self) -> Summary:
        return self._state.summary()


def surprise_of(example: Example, forecast: Forecast) -> float:
    sd = (forecast.high[0] - forecast.value[0]) / NORMAL_90
    return float((example.value - forecast.value[0]) / np.sqrt(sd**2 + example.noise))
