"""The estimate before the first retrain: a fading mean of the labs, with an honest interval."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import stdtrit

from softsensor.learning.gains import Gains
from softsensor.learning.interval import NORMAL_90
from softsensor.learning.labs import spread_of
from softsensor.learning.opinions import write_memo
from softsensor.learning.timescale import narrow
from softsensor.learning.types import LADDER, Array, Example, Forecast, Spec, Summary

WINDOW = 30
GAIN = 0.3


@dataclass
class Level:
    """Stands in for the ensemble while there are too few labs to train one."""

    spec: Spec
    gains: Gains | None = None
    values: list[float] = field(default_factory=list)
    since_step: int = 0

    @property
    def ages(self) -> Array:
        return LADDER[:1]

    @property
    def delays(self) -> Array:
        return np.zeros(len(self.spec.inputs))

    def read(self, example: Example) -> Array:
        return narrow(example.bands, self.ages)[None]

    def predict(self, time: Array, x: Array, batch_start: Array) -> Forecast:
        if self.gains is None:
            return Forecast.unknown(len(time))
        y = np.array(self.values)
        recent = y[-self.since_step :]
        level = np.average(recent, weights=(1 - GAIN) ** np.arange(len(recent))[::-1])
        # Student's interval for one more lab. A single lab says nothing of the spread: assume much.
        freedom = max(len(y) - 1, 1)
        half_width = stdtrit(freedom, 0.95) * spread_of(y) * np.sqrt((len(y) + 1) / freedom)
        value, zero = level + self.gains.effect(x), np.zeros(len(time))
        memo = write_memo(value, zero + half_width / NORMAL_90)
        return Forecast(value, value - half_width, value + half_width, zero, zero.copy(), memo)

    def learn(self, example: Example) -> None:
        x = self.read(example)
        self.gains = self.gains or Gains.assume(self.spec, x)
        self.values = [*self.values[1 - WINDOW :], example.value - self.gains.effect(x)[0]]
        self.since_step = 1 if example.step else self.since_step + 1

    def consider(self, example: Example | None) -> None:
        """It has no gate to weigh a held lab."""

    def suspects_break(self) -> bool:
        return False

    def summary(self) -> Summary:
        importance, gain, delay, correlation = np.zeros((4, len(self.spec.inputs)))
        if self.gains:
            gain[self.gains.inputs] = self.gains.gain
        return Summary(importance, gain, delay, delay, correlation, {}, fields=0, experts=0)
