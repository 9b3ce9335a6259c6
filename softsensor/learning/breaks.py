"""Moments at which the plant became another: a new level, and perhaps new gains.

Labs from before a break keep their say in everything that it did not change.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from softsensor.learning.process import Process
from softsensor.learning.types import Array

HISTORY = 12  # labs that are needed before a break can be told from bad luck


@dataclass
class Breaks:
    times: Array = field(default_factory=lambda: np.zeros(0))
    gain_times: Array = field(default_factory=lambda: np.zeros(0))  # those that changed the gains

    def add(self, time: float, *, gains: bool = False) -> None:
        self.times = np.union1d(self.times, [time])
        if gains:
            self.gain_times = np.union1d(self.gain_times, [time])

    def forget(self, before: float) -> None:
        self.times, self.gain_times = (t[t > before] for t in (self.times, self.gain_times))

    def eras(self, time: Array) -> Array:
        """[row, 2]: how many of each kind lie at or before each time."""
        counts = [times.searchsorted(time, "right") for times in (self.times, self.gain_times)]
        return np.array(counts, float).T


class Suspicion(NamedTuple):
    log_odds: float  # of the labs with that break against without
    labs_ago: int  # 2 if the last two labs came after it
    gains: bool


def likeliest_break(process: Process, reach: int) -> Suspicion:
    """Among the last `reach` labs, given all the labs before them."""
    count = min(reach, len(process.y) - HISTORY)
    if count < 2:
        return Suspicion(-np.inf, 0, False)
    earlier, innovations = np.split(process.whitened(process.y), [-count])
    # Errors are scored by Student's t, as wide and as heavy-tailed as this plant's have been.
    scale = max(np.sqrt(np.mean(earlier[-30:] ** 2)), 1)
    excess = np.mean(earlier**4) / (np.mean(earlier**2) ** 2 + 1e-30) - 3
    freedom = 2 + 8 / max(excess, 0.4)

    def log_density(errors: Array) -> Array:
        density: Array = -(freedom + 1) / 2 * np.log1p((errors / scale) ** 2 / freedom).sum(axis=-1)
        return density

    corner = process.corner(count)
    z = process.labs.z[-count:]
    after = np.triu(np.ones((count - 1, count)))  # [candidate, lab]
    both = after[:, :, None] * after[:, None]
    added = np.array([both, both * (1 + z * process.covariance.weights @ z.T)])
    factors = np.linalg.cholesky(np.eye(count) + corner @ added @ corner.T)
    with_break = np.linalg.solve(factors, innovations)
    odds = log_density(with_break) - np.log(np.diagonal(factors, 0, 2, 3)).sum(axis=2)
    odds -= log_density(innovations)
    kind, first = np.unravel_index(odds.argmax(), odds.shape)
    return Suspicion(float(odds.max()), count - int(first), bool(kind))
