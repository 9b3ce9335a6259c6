"""Calibrates the interval on the errors of forecasts made before their labs were known."""

from dataclasses import dataclass, field

import numpy as np

from softsensor.learning.types import Array

WINDOW = 200  # labs
NORMAL_90 = 1.645


@dataclass
class Interval:
    """The half-width is the 90% quantile of the past errors, each in its forecast's own sd."""

    ratios: Array = field(default_factory=lambda: np.zeros(0))  # |error| / sd
    judged: int = 0
    half_width: float = 1.3 * NORMAL_90  # in sd

    def learn(self, ratios: Array) -> None:
        self.judged += len(ratios)
        window = min(max(self.judged // 2, 30), WINDOW)  # a young model's errors soon mislead
        self.ratios = np.concatenate([self.ratios, ratios])[-window:]
        # Two imagined errors keep the interval honest while real ones are few.
        ordered = np.sort(np.concatenate([self.ratios, [0.5 * NORMAL_90, 1.5 * NORMAL_90]]))
        rank = min(int(0.9 * (len(ordered) + 1)), len(ordered) - 1)
        self.half_width = max(float(ordered[rank]), 0.05)
