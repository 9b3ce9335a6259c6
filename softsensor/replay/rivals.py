"""What a plant would use in place of a soft sensor. Each sees only the labs reported by then."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from softsensor.events import LabRecord
from softsensor.learning.types import LADDER, Array, Example, Indices

WINDOW = 300  # labs that the linear model is fitted on
REFIT = 20  # it is fitted again after at most this many
BIAS_GAIN = 0.3
PENALTIES = np.logspace(-4, 2, 13)  # per lab, on standardised inputs
CHUNK = 256

Examples = Callable[[list[LabRecord]], Sequence[Example]]  # reads these labs' inputs


@dataclass(frozen=True)
class LearntLabs:
    """The learnt labs of one sensor, as columns in order of sample time."""

    records: list[LabRecord]
    sampled: Array
    reported: Array
    value: Array

    @classmethod
    def learnt(cls, stored: Sequence[LabRecord]) -> "LearntLabs":
        """A result such as "<0.5" is left out: it is no value to measure an error against."""
        records = [each for each in stored if each.verdict == "learned" and not each.lab.censored]
        records.sort(key=lambda each: each.sampled_at)
        rows = [(each.sampled_at, each.reported_at, each.lab.value) for each in records]
        sampled, reported, value = np.array(rows, float).reshape(-1, 3).T
        # A lab is never known at its own sample time, however prompt it claims to be.
        return cls(records, sampled, np.maximum(reported, np.nextafter(sampled, np.inf)), value)

    def column(self, field: str) -> Array:
        return np.array([getattr(each, field) for each in self.records], float)

    def bands(self, examples: Examples) -> Iterator[Array]:
        """Each lab's inputs, read a few at a time: an analyser's year of them takes a gigabyte."""
        for start in range(0, len(self.records), CHUNK):
            yield from (each.bands for each in examples(self.records[start : start + CHUNK]))

    def arrivals(self) -> tuple[Indices, Indices]:
        """The labs in the order of their reports, and how many were in at each sample time."""
        order = np.argsort(self.reported, kind="stable")
        return order, np.searchsorted(self.reported[order], self.sampled, side="right")


def mean_of_past_labs(labs: LearntLabs) -> Array:
    order, known = labs.arrivals()
    means = np.cumsum(labs.value[order]) / np.arange(1, len(order) + 1)
    return np.concatenate([[np.nan], means])[known]


def linear_model(labs: LearntLabs, examples: Examples) -> Array:
    """Ridge regression on a moving window, plus a running mean of its latest residuals."""
    order, known = labs.arrivals()
    x = _regressors(labs, examples)
    fading = BIAS_GAIN * (1 - BIAS_GAIN) ** np.arange(REFIT)
    estimate = np.full(len(order), np.nan)
    start = 1
    while start <= known.max():
        stop = start + int(np.clip(start // 10, 1, REFIT))
        served = np.flatnonzero((start <= known) & (known < stop))
        first = max(start - WINDOW, 0)
        seen = order[first:stop]
        fitted = _ridge(x[np.concatenate([seen, served])], labs.value[order[first:start]])
        # bias_k = Σ_j g·(1 − g)^j · residual_(k − j), over the k labs reported
        bias = np.convolve(labs.value[seen] - fitted[: len(seen)], fading)
        estimate[served] = fitted[len(seen) :] + bias[known[served] - 1 - first]
        start = stop
    return estimate


def _regressors(labs: LearntLabs, examples: Examples) -> Array:
    """Each input at the sample time, and its mean since the sample before, for dead time's sake."""
    gaps = np.diff(labs.sampled, prepend=labs.sampled[0])
    rows = []
    for bands, gap in zip(labs.bands(examples), gaps, strict=True):
        known = np.isfinite(bands[1:])
        seconds = np.diff(np.minimum(LADDER, gap))
        with np.errstate(invalid="ignore"):
            mean = seconds @ np.where(known, bands[1:], 0) / (seconds @ known)
        rows.append(np.concatenate([bands[0], mean]))
    return np.array(rows)


def _ridge(x: Array, y: Array) -> Array:
    """Fits the first rows of `x` to `y`, and estimates every row."""
    n = len(y)
    z = standardised(x, n)
    u, s, vt = np.linalg.svd(z[:n], full_matrices=False)
    centred = y - y.mean()
    along = u.T @ centred
    shrink = s**2 / (s**2 + n * PENALTIES[:, None])
    # Generalised cross-validation: RSS / (n − degrees of freedom)², the mean being one of them.
    rss = np.sum((centred - (shrink * along) @ u.T) ** 2, axis=1)
    best = np.argmin(rss / np.maximum(n - 1 - shrink.sum(axis=1), 1e-9) ** 2)
    weights = vt.T @ (s / (s**2 + n * PENALTIES[best]) * along)
    return np.asarray(y.mean() + z @ weights)


def standardised(x: Array, n: int) -> Array:
    """Columns scaled by their first `n` rows. Missing is the mean, and wild is four deviations."""
    known = np.isfinite(x)
    count = np.maximum(known[:n].sum(axis=0), 1)
    mean = np.where(known, x, 0)[:n].sum(axis=0) / count
    centred = np.where(known, x - mean, 0)
    spread = np.sqrt(np.sum(centred[:n] ** 2, axis=0) / count)
    varies = spread > 1e-12 * np.abs(mean)
    return np.asarray(np.clip(centred / np.where(varies, spread, np.inf), -4, 4))
