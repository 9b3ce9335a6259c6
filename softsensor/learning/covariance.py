"""The covariance between two moments of the plant.

    L = Σ w·z·z′        R = Matérn-3/2 of √(Σ v·(z − z′)²)        S = exp(−|Δt|/τ_slow)
    F = exp(−|Δt|/τ_fast) and G = exp(−Δt²/τ_swing²), both within a batch
    B = breaks before both moments        B′ = those of them that changed the gains

    k = 1 + b·B + o_s·S + o·F + o_g·G + L·(1 + g·B′ + d·S) + R·(r + r_t·S) + L·R·(p + p_t·S)

That is a level that jumps and drifts, two offsets that fade as a lab ages, a linear model whose
gains jump and drift, and a smooth and a locally linear part that drift too.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from softsensor.learning.rows import product
from softsensor.learning.types import Array, Single

Matrix = NDArray[np.floating[Any]]
Precision = type[np.floating[Any]]

# A missing input leaves an error that lasts, so labs from the same outage can correct it.
OUTAGE_SIZE, OUTAGE_TIME = 1.5, 6.0
JITTER = 2e-6  # of the prior variance: single precision cannot tell labs apart more finely


class Sizes(NamedTuple):
    """Variances of the standardised target, and time constants in lab intervals."""

    smooth: float  # r
    smooth_drift: float  # r_t
    local: float  # p
    local_drift: float  # p_t
    swing: float = 0.0  # o_g
    noise_by_inputs: float = 0.0  # times L: a plant far from its usual point is noisier
    noise_by_warp: float = 0.0  # times the warp's slope²: noise that does not grow with the target
    noise: float = 0.1
    gain_drift: float = 0.1  # d
    fast: float = 0.15  # o
    slow: float = 0.1  # o_s
    level_break: float = 1.0  # b
    gain_break: float = 1.0  # g
    swing_time: float = 2.0
    fast_time: float = 3.0
    slow_time: float = 30.0


@dataclass
class Points:
    z: Single  # [point, feature]
    time: Array  # in lab intervals
    batch: Array  # equal within a batch
    eras: Array  # [point, 2]: the breaks before it, and those of them that changed the gains
    doubt: Array  # the share of the target's variance that missing inputs hide

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(part[rows] for part in vars(self).values()))

    def __add__(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, pairs))

    def seen_as(self, z: Single) -> Self:
        return type(self)(z, self.time, self.batch, self.eras, self.doubt)


class Terms(NamedTuple):
    linear: Matrix  # L
    smooth: Matrix  # R
    decay: Matrix  # exp(−√3·distance): ∂R/∂distance² is −3/2 of this
    gaps: Matrix  # |Δt|
    slow: Matrix  # S
    fast: Matrix  # F
    swing: Matrix  # G
    breaks: Matrix  # [B, B′]
    by_linear: Matrix  # ∂k/∂L
    k: Matrix


@dataclass
class Covariance:
    weights: Array  # w
    metric: Array  # v
    values: Array  # of the Sizes

    @cached_property
    def sizes(self) -> Sizes:
        return Sizes(*self.values.tolist())

    def terms(self, a: Points, b: Points, precision: Precision = np.float64) -> Terms:
        s = self.sizes
        za, zb = a.z.astype(precision, copy=False), b.z.astype(precision, copy=False)
        linear, squares = self.by_inputs(za, zb.T, self.norms(zb))
        smooth, decay = matern(squares)
        gaps = np.abs(a.time[:, None] - b.time).astype(precision, copy=False)
        slow = fade(gaps / s.slow_time)
        fast, swing, k = self.passing(a, b, gaps)
        breaks = np.zeros((2, 1, 1), precision)
        if a.eras.any():
            breaks = np.minimum(a.eras.T[:, :, None], b.eras.T[:, None], dtype=precision)
        by_linear = smooth * (s.local + s.local_drift * slow)
        by_linear += s.gain_drift * slow
        by_linear += 1 + s.gain_break * breaks[1]
        k += linear * by_linear
        k += smooth * (s.smooth + s.smooth_drift * slow)
        k += s.slow * slow
        k += 1 + s.level_break * breaks[0]
        return Terms(linear, smooth, decay, gaps, slow, fast, swing, breaks, by_linear, k)

    def by_distance(self, terms: Terms) -> Matrix:
        """∂k/∂distance²"""
        s = self.sizes
        slope = terms.linear * (s.local + s.local_drift * terms.slow)
        slope += s.smooth + s.smooth_drift * terms.slow
        slope *= -1.5 * terms.decay
        return slope

    def prior_variance(self, a: Points) -> Array:
        s = self.sizes
        gains = 1 + s.gain_drift + s.local + s.local_drift + s.gain_break * a.eras[:, 1]
        level = 1 + s.smooth + s.smooth_drift + s.fast + s.swing + s.slow
        changes = s.level_break * a.eras[:, 0] + OUTAGE_SIZE * a.doubt
        variance: Array = self.leverage(a) * gains + level + changes
        return variance

    def leverage(self, a: Points) -> Array:
        """L of each point with itself."""
        leverage: Array = np.square(a.z, dtype=float) @ self.weights
        return leverage

    def noise(self, a: Points, stretch: Array | float) -> Array:
        """A lab's own variance. `stretch` is the warp's slope² over its usual value."""
        s = self.sizes
        noise = s.noise + s.noise_by_inputs * self.leverage(a) + s.noise_by_warp * stretch
        return noise + JITTER * self.prior_variance(a)

    def norms(self, z: Matrix) -> Matrix:
        norms: Matrix = np.einsum("nf,nf->n", z, z * (3 * self.metric).astype(z.dtype))
        return norms

    def by_inputs(self, a: Matrix, columns: Matrix, norms: Matrix) -> tuple[Matrix, Matrix]:
        """L, and 3·distance², to the points in `columns` [feature, point], given their `norms`."""
        linear = product(a * self.weights.astype(a.dtype), columns)
        squares = product(a * (-6 * self.metric).astype(a.dtype), columns)
        squares += self.norms(a)[:, None]
        squares += norms
        return linear, squares

    def passing(self, a: Points, b: Points, gaps: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        """F, G, and the sum of all offsets that soon pass."""
        s = self.sizes
        fast = fade(gaps / s.fast_time)
        swing = fade(np.square(gaps / s.swing_time)) if s.swing else np.zeros((1, 1), gaps.dtype)
        if a.batch.any() or b.batch.any():
            same = a.batch[:, None] == b.batch
            fast, swing = fast * same, swing * same
        total = s.fast * fast + s.swing * swing
        if a.doubt.any():
            total += OUTAGE_SIZE * np.sqrt(np.outer(a.doubt, b.doubt)) * fade(gaps / OUTAGE_TIME)
        return fast, swing, total


def matern(squares: Matrix) -> tuple[Matrix, Matrix]:
    """R = (1 + d)·exp(−d), in place of d², and exp(−d)."""
    smooth = np.sqrt(squares.clip(0, 900, out=squares), out=squares)
    decay = np.negative(smooth)
    np.exp(decay, out=decay)
    smooth += 1
    smooth *= decay
    return smooth, decay


def fade(x: Matrix) -> Matrix:
    """exp(−x), stopping short of subnormal numbers, which are very slow."""
    faded: Matrix = np.exp(-np.minimum(x, 25))
    return faded
