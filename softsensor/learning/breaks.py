"""Moments at which the plant became another: a new level, and perhaps new gains.

Labs from before a break keep their say in everything that it did not change.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from softsensor.learning.inputs import centre_and_spread
from softsensor.learning.process import Process
from softsensor.learning.types import Array

ODDS = 5.5  # the logarithm of how much likelier a break must make the labs
MOVED = 6.0  # spreads between an input's levels before and after
HISTORY = 12  # labs that are needed before a break can be told from bad luck


@dataclass
class Breaks:
    """The times of the breaks that have been found."""

    times: Array = field(default_factory=lambda: np.zeros(0))
    gain_times: Array = field(default_factory=lambda: np.zeros(0))  # those that changed the gains

    def add(self, time: float, *, gains: bool = False) -> None:
        self.times = np.union1d(self.times, [time])
        if gains:
            self.gain_times = np.union1d(self.gain_times, [time])

    def review(self, time: Array, x: Array) -> None:
        """Given each lab's current inputs, drop the breaks that precede all labs or have a cause.

        Where an input moved to a new level at the same time, as for another grade, the members
        must learn that input. Otherwise they would not know the old plant when it returns.
        """
        order = np.argsort(time)
        places = time[order].searchsorted(self.times)
        kept = [place > 0 and not _inputs_moved(x[order], place) for place in places]
        self.times = self.times[np.array(kept, bool)]
        self.gain_times = np.intersect1d(self.gain_times, self.times)

    def eras(self, time: Array) -> Array:
        """[row, 2]: how many of each kind lie at or before each time."""
        counts = [times.searchsorted(time, "right") for times in (self.times, self.gain_times)]
        return np.array(counts, float).T


def _inputs_moved(x: Array, place: int) -> bool:
    before, after = x[:place][-HISTORY:], x[place:][:HISTORY]
    if min(len(before), len(after)) < HISTORY:
        return False
    (old, old_spread), (new, new_spread) = centre_and_spread(before), centre_and_spread(after)
    known = np.isfinite(before).any(axis=0) & np.isfinite(after).any(axis=0)
    return bool(np.any(known & (np.abs(new - old) > MOVED * np.maximum(old_spread, new_spread))))


class Break(NamedTuple):
    """A break that the newest labs point to, and whether it changed the gains too."""

    labs_ago: int  # 2 if the last two labs came after it
    gains: bool


def likeliest_break(process: Process, searched: int, misses: Array) -> Break | None:
    """Among the last `searched` labs, given all the labs before them.

    `misses` are the sizes of past forecast errors, in sd.
    """
    count = min(searched, min(len(process.y), len(misses)) - HISTORY)
    if count < 2:
        return None
    earlier, innovations = np.split(process.whitened(process.y), [-count])
    # Errors are scored by Student's t, as wide and as heavy-tailed as this plant's have been.
    usual = misses[:-count]
    scale = max(np.sqrt(np.mean(earlier[-30:] ** 2)), np.sqrt(np.mean(usual**2)), 1)
    excess = np.mean(usual**4) / (np.mean(usual**2) ** 2 + 1e-30) - 3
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
    odds[1] -= 1.5  # the simpler story is likelier
    odds[1, -2:] = -np.inf  # and under four labs can say nothing of gains
    kind, first = np.unravel_index(odds.argmax(), odds.shape)
    return Break(count - int(first), bool(kind)) if odds.max() > ODDS else None
