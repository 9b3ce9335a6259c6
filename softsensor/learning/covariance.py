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
    """Moments of the plant, such as rows or the sample times of labs, as a model sees them."""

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
    """The covariance k between two sets of points, and its parts, which its gradient needs."""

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
    """The function k above, with the parameters that a retrain has learnt."""

    weights: Array  # w
    metric: Array  # v
    values: Array  # of the Sizes

    @cached_property
    def sizes(self) -> Sizes:
        return Sizes(*self.values.tolist())

    @cached_property
    def _factors(self) -> Array:
        """[w and −6·v, 1, feature]"""
        return np.array([self.weights, -6 * self.metric])[:, None]

    def terms(self, a: Points, b: Points, precision: Precision = np.float64) -> Terms:
        s = self.sizes
        za, zb = a.z.astype(precision, copy=False), b.z.astype(precision, copy=False)
        linear, squares = self.by_inputs(za, zb.T, self.norms(zb))
        smooth, decay = matern(squares)
        gaps = time_gaps(a, b, precision)
        slow, fast = fade(gaps, s.slow_time), self.fast(a, b, gaps)
        swing = self.swing(a, b, gaps) if s.swing else np.zeros((1, 1), precision)
        breaks = np.zeros((2, 1, 1), precision)
        if np.count_nonzero(a.eras):
            breaks = np.minimum(a.eras.T[:, :, None], b.eras.T[:, None], dtype=precision)
        by_linear = smooth * (s.local + s.local_drift * slow)
        by_linear += s.gain_drift * slow
        by_linear += 1 + s.gain_break * breaks[1]
        k = linear * by_linear
        k += smooth * (s.smooth + s.smooth_drift * slow)
        k += s.slow * slow
        k += s.fast * fast
        k += s.swing * swing
        k += 1 + s.level_break * breaks[0]
        if np.count_nonzero(a.doubt):
            k += outage(a, b, gaps)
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
        """3·Σ v·z² for each point."""
        norms: Matrix = np.vecdot(z, z * (3 * self.metric).astype(z.dtype))
        return norms

    def by_inputs(self, a: Matrix, columns: Matrix, norms: Matrix) -> Matrix:
        """[L and 3·distance², a, b], given the points b as `columns` and their `norms`."""
        both = product(a * self._factors.astype(a.dtype), columns)
        squares = both[1]
        squares += self.norms(a)[:, None]
        squares += norms
        return both

    def fast(self, a: Points, b: Points, gaps: Matrix) -> Matrix:
        """F"""
        return _within_batch(a, b, fade(gaps, self.sizes.fast_time))

    def swing(self, a: Points, b: Points, gaps: Matrix) -> Matrix:
        """G"""
        return _within_batch(a, b, fade(gaps * gaps, self.sizes.swing_time**2))


def outage(a: Points, b: Points, gaps: Matrix) -> Matrix:
    """The covariance of the errors that missing inputs leave."""
    shared: Matrix = OUTAGE_SIZE * np.sqrt(np.outer(a.doubt, b.doubt)) * fade(gaps, OUTAGE_TIME)
    return shared


def time_gaps(a: Points, b: Points, precision: Precision) -> Matrix:
    """|Δt|. Times are counted from b's last point, so that single precision keeps the near ones."""
    origin = b.time[-1]
    gaps: Matrix = (a.time - origin).astype(precision)[:, None] - (b.time - origin).astype(
        precision
    )
    np.abs(gaps, out=gaps)
    return gaps


def _within_batch(a: Points, b: Points, matrix: Matrix) -> Matrix:
    if np.count_nonzero(a.batch) or np.count_nonzero(b.batch):
        matrix *= a.batch[:, None] == b.batch
    return matrix


def matern(squares: Matrix) -> tuple[Matrix, Matrix]:
    """R = (1 + d)·exp(−d), in place of d², and exp(−d)."""
    smooth = np.sqrt(squares.clip(0, 900, out=squares), out=squares)
    decay = np.negative(smooth)
    np.exp(decay, out=decay)
    smooth += 1
    smooth *= decay
    return smooth, decay


def fade(gaps: Matrix, time_constant: float) -> Matrix:
    """exp(−gaps/τ), and 1 for a negative gap. It stops short of subnormals, which are very slow."""
    exponent = gaps * (-1 / time_constant)
    faded: Matrix = np.exp(exponent.clip(-25, 0, out=exponent), out=exponent)
    return faded
