"""How far back the model looks, how finely, and the filters that summarise an input's past."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from softsensor.learning.types import LADDER, Array

_WIDTHS = np.diff(LADDER, prepend=-1.0)


@dataclass
class Timescale:
    """The finest and the longest lag at which a model reads its inputs."""

    unit: float  # seconds: the finest lag that is told apart
    octaves: int  # the filters reach back 2^octaves units

    @classmethod
    def choose(cls, period: float, interval: float) -> Self:
        """At least 32 rows and about three lab intervals, in at most eight octaves."""
        unit = float(np.clip(max(period, interval / 64), LADDER[1], LADDER[-1] / 1024))
        return cls(unit, int(np.clip(np.round(np.log2(3 * interval / unit)), 5, 8)))

    def suits(self, other: Self) -> bool:
        """Near enough to keep, since a change of timescale discards the learnt relevance."""
        return 2 / 3 < self.unit / other.unit < 3 / 2 and abs(self.octaves - other.octaves) < 2

    @property
    def ages(self) -> Array:
        first = max(int(np.searchsorted(LADDER, self.unit, side="right")) - 1, 1)
        return np.concatenate([[0.0], LADDER[first : first + 2 * self.octaves + 3]])

    def windows(self) -> Array:
        """[filter, band]: the current value, then means over ages [0,1], [1,2], [2,4], … units."""
        lags = np.arange(2 ** (self.octaves + 1))
        edges = np.concatenate([[-1, 0], 2 ** np.arange(self.octaves + 1)])
        inside = (lags > edges[:-1, None]) & (lags <= edges[1:, None])
        return self._on_bands(inside.astype(float))

    def present(self) -> Array:
        """[filter, band]: the current value alone."""
        return self.windows()[:1]

    def lags(self) -> Array:
        """[filter, band]: the current value, then lags of ½, 1, 2, … units in series."""
        lags = np.arange(2 ** (self.octaves + 2))
        responses = [(lags == 0).astype(float)]
        for tau in 2.0 ** np.arange(-1, self.octaves):
            stage = (tau / (1 + tau)) ** lags / (1 + tau)
            responses.append(np.convolve(responses[-1], stage)[: len(lags)])
        return self._on_bands(np.array(responses))

    def _on_bands(self, responses: Array) -> Array:
        """A held reading k rows ago fills the ages from k − 1 to k units."""
        steps = np.cumsum(responses, axis=1) / responses.sum(axis=1, keepdims=True)
        ages = self.unit * np.arange(steps.shape[1])
        reached = np.array([np.interp(self.ages, ages, step) for step in steps])
        reached[:, -1] = 1
        return np.diff(reached, prepend=0.0)


def narrow(bands: Array, ages: Array, delay: Array | None = None) -> Array:
    """Merge [..., band, input] on the LADDER into the bands of `ages`, skipping what is missing.

    With a `delay` [...], they are the bands as they were that much earlier.
    """
    edges = ages if delay is None else ages + delay[..., None]
    rungs = np.arange(min(LADDER.searchsorted(edges.max()) + 1, len(LADDER)))
    covered = np.clip(edges[..., None], LADDER[rungs] - _WIDTHS[rungs], LADDER[rungs])
    current = LADDER.searchsorted(edges[..., :1])[..., None] == rungs
    widths = np.concatenate([current, np.diff(covered, axis=-2)], axis=-2)
    bands = bands[..., : len(rungs), :]
    known = np.isfinite(bands)
    total = widths @ known.astype(float)
    merged: Array = widths @ np.where(known, bands, 0.0) / np.where(total > 0, total, np.nan)
    return merged


def lab_interval(time: Array) -> float:
    """The usual seconds between two or more distinct times. Repeats of a sample do not count."""
    gaps = np.diff(np.unique(time))
    return float(np.median(gaps[gaps > np.sort(gaps)[int(0.9 * (len(gaps) - 1))] / 15]))
