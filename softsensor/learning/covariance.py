"""The covariance between two moments of the plant.

    L = Σ w·z·z′        R = Matérn-3/2 of √(Σ v·(z − z′)²)
    S = exp(−|Δt|/τ_slow)        F = exp(−|Δt|/τ_fast) within a batch        B = breaks before both

    k = 1 + L·(1 + d·S + g·B) + R·(r + r_t·S + L·(p + p_t·S)) + o·F + o_s·S + b·B

That is a linear model whose gains drift, a smooth and a locally linear part that drift too, two
offsets that fade as a lab ages, and a new level and new gains after each break.
"""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from softsensor.learning.types import Array, Single

Matrix = NDArray[np.floating[Any]]


class Sizes(NamedTuple):
    """Variances of the standardised target, and time constants in lab intervals."""

    gain_drift: float  # d
    smooth: float  # r
    smooth_drift: float  # r_t
    local: float  # p
    local_drift: float  # p_t
    fast: float  # o
    slow: float  # o_s
    level_break: float  # b
    gain_break: float  # g
    fast_time: float
    slow_time: float
    noise: float


@dataclass
class Points:
    z: Single  # [point, feature]
    time: Array  # in lab intervals
    batch: Array  # equal within a batch
    era: Array  # the number of breaks before it

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self, other: Self) -> Self:
        names = [field.name for field in fields(self)]
        return type(self)(*(np.concatenate([getattr(self, n), getattr(other, n)]) for n in names))


class Terms(NamedTuple):
    linear: Matrix  # L
    smooth: Matrix  # R
    decay: Matrix  # exp(−√3·distance): ∂R/∂distance² = −3/2 of this
    slow: Matrix  # S
    fast: Matrix  # F
    breaks: Matrix  # B
    nearest: Matrix  # the least distance² in each row


@dataclass
class Covariance:
    weights: Array  # w
    metric: Array  # v
    values: Array  # of the Sizes

    @property
    def sizes(self) -> Sizes:
        return Sizes(*self.values.tolist())

    def terms(self, a: Points, b: Points, precision: type[np.floating[Any]]) -> Terms:
        sizes = self.sizes
        za, zb = a.z.astype(precision, copy=False), b.z.astype(precision, copy=False)
        metric = (3 * self.metric).astype(precision)
        linear = (za * self.weights.astype(precision)) @ zb.T
        distance = (za * (-2 * metric)) @ zb.T
        distance += (za**2 @ metric)[:, None]
        distance += zb**2 @ metric
        np.sqrt(np.abs(distance, out=distance), out=distance)
        nearest = distance.min(axis=1) ** 2 / 3
        decay = np.exp(-np.minimum(distance, 40))
        distance += 1
        distance *= decay
        fast = _fading(a.time, b.time, sizes.fast_time, precision)
        if a.batch.any() or b.batch.any():
            fast *= a.batch[:, None] == b.batch
        breaks = np.zeros((1, 1), precision)
        if a.era.any():
            breaks = np.minimum.outer(a.era.astype(precision), b.era.astype(precision))
        slow = _fading(a.time, b.time, sizes.slow_time, precision)
        return Terms(linear, distance, decay, slow, fast, breaks, nearest)

    def combine(self, terms: Terms) -> Matrix:
        sizes = self.sizes
        k = self.by_linear(terms)
        k *= terms.linear
        k += terms.smooth * (sizes.smooth + sizes.smooth_drift * terms.slow)
        k += sizes.fast * terms.fast
        k += sizes.slow * terms.slow
        k += 1 + sizes.level_break * terms.breaks
        return k

    def by_linear(self, terms: Terms) -> Matrix:
        """∂k/∂L"""
        sizes = self.sizes
        slope = sizes.gain_drift * terms.slow
        slope += 1 + sizes.gain_break * terms.breaks
        slope += terms.smooth * (sizes.local + sizes.local_drift * terms.slow)
        return slope

    def by_distance(self, terms: Terms) -> Matrix:
        """∂k/∂distance²"""
        sizes = self.sizes
        slope = terms.linear * (sizes.local + sizes.local_drift * terms.slow)
        slope += sizes.smooth + sizes.smooth_drift * terms.slow
        slope *= -1.5 * terms.decay
        return slope

    def prior_variance(self, a: Points) -> Array:
        s = self.sizes
        gains = 1 + s.gain_drift + s.local + s.local_drift + s.gain_break * a.era
        levels = 1 + s.smooth + s.smooth_drift + s.fast + s.slow + s.level_break * a.era
        variance: Array = a.z.astype(float) ** 2 @ self.weights * gains + levels
        return variance


def _fading(a: Array, b: Array, tau: float, precision: type[np.floating[Any]]) -> Matrix:
    """exp(−|a − b|/τ), stopping short of subnormal numbers, which are very slow."""
    newest = b.max()
    if a.min() >= newest:  # as in every live prediction: it is then an outer product
        since, before = (np.exp(np.maximum(gap / tau, -20)) for gap in (newest - a, b - newest))
        return np.outer(since.astype(precision), before.astype(precision))
    fading: Matrix = np.exp(np.maximum(np.abs(a[:, None] - b) / -tau, -40).astype(precision))
    return fading
