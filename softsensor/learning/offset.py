"""The bias correction of plant practice, with nothing to tune.

A bank of scalar Kalman filters follows a model's residual. Each assumes an offset of some size that
fades at some rate, and they are weighted by how well each has predicted of late.
"""

from dataclasses import dataclass, field

import numpy as np

from softsensor.learning.types import Array

# Time constants in lab intervals, and the offset's variance over the noise's.
_TAU, _SIZE = (grid.ravel() for grid in np.meshgrid([1.0, 3, 10, 40, 400], [0.02, 0.3, 1, 3, 10]))
_SLOW = _TAU >= 10
MEMORY = 0.99
OUTLIER = 3.0


@dataclass
class Offset:
    mean: Array = field(default_factory=lambda: np.zeros(len(_TAU)))
    variance: Array = field(default_factory=_SIZE.copy)  # in units of the noise
    squares: Array = field(default_factory=lambda: np.zeros(len(_TAU)))  # Σ innovation² / s
    logs: Array = field(default_factory=lambda: np.zeros(len(_TAU)))  # Σ log s
    weights: Array = field(default_factory=lambda: np.full(len(_TAU), 1 / len(_TAU)))
    count: float = 0.0
    time: float = -np.inf
    batch: float = 0.0

    def predict(self, time: Array, batch: Array) -> Array:
        offset: Array = self._fading(time, batch) @ (self.weights * self.mean)
        return offset

    def learn(
        self, time: float, batch: float, residual: float, weight: float = 1.0, step: bool = False
    ) -> None:
        fading = self._fading(np.array([time]), np.array([batch]))[0]
        mean = fading * self.mean
        variance = fading**2 * self.variance + (1 - fading**2) * _SIZE + 1e3 * step
        innovation, spread = residual - mean, variance + 1 / weight
        if self.count > 5 and not step:
            limit = OUTLIER * np.sqrt(spread * self.squares / self.count) + 0.3 * np.abs(innovation)
            innovation = np.clip(innovation, -limit, limit)
        self.mean, self.variance = (
            mean + variance / spread * innovation,
            variance / (spread * weight),
        )
        self.time, self.batch = max(time, self.time), batch

        self.count = MEMORY * self.count + 1
        self.squares = MEMORY * self.squares + innovation**2 / spread
        self.logs = MEMORY * self.logs + np.log(spread)
        # The likelihood, with each filter's unknown noise at its best value.
        likelihood = -(self.count * np.log(self.squares + 1e-300) + self.logs) / 2
        self.weights = np.exp(likelihood - likelihood.max())
        self.weights /= self.weights.sum()

    def _fading(self, time: Array, batch: Array) -> Array:
        gap = np.maximum(time - self.time, 0)[:, None]
        fading: Array = np.exp(np.maximum(gap / -_TAU, -50))
        fading *= (batch == self.batch)[:, None] | _SLOW  # a fast offset belongs to its batch
        return fading
