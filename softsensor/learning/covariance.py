"""The covariance between two moments of the plant.

    L = Σ w·z·z′        R = Matérn-3/2 of √(Σ v·(z − z′)²)        S = exp(−|Δt|/τ_slow)
    F = exp(−|Δt|/τ_fast) and G = exp(−Δt²/τ_swing²), both within a batch
    B = breaks before both moments        B′ = those of them that changed the gains

    k = 1 + b·B + o_s·S + o·F + o_g·G + L·(1 + g·B′ + d·S) + R·(r + r_t·S) + L·R·(p + p_t·S)

That is a level that jumps and drifts, two offsets that fade as a lab ages, a linear model whose
gains jump and drift, and a smooth and a locally linear part that drift too.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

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

    @property
    def sizes(self) -> Sizes:
        return Sizes(*self.values.tolist())

    def terms(self, a: Points, b: Points, precision: Precision = np.float64) -> Terms:
        s = self.sizes
        linear, distance = self._by_inputs(a.z, b.z, precision)
        smooth, decay = _matern(distance)
        gaps = np.abs(a.time[:, None] - b.time).astype(precision, copy=False)
        slow = _fade(gaps / s.slow_time)
        fast, swing, k = self._passing(a, b, gaps)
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

    def ahead(self, a: Points, b: Points, alpha: Array) -> tuple[Array, Array, Array]:
        """k(a, b)·α, the part of it that time alone gives, and the distance to the nearest b.

        This is the hot path. It takes `a` to follow all of `b` in its drift and breaks, so that S
        is an outer product, B depends on `b` alone, and both fold into α.
        """
        s, newest = self.sizes, b.time.max()
        age = newest - b.time
        parts = np.array([alpha, alpha * _fade(age / s.slow_time), alpha * b.eras[:, 1]]).T
        amounts = (
            [[s.smooth, 0], [0, s.smooth_drift], [0, 0]],
            [[s.local, 0], [0, s.local_drift], [0, 0]],
            [[1, 0], [0, s.gain_drift], [s.gain_break, 0]],
        )
        on_smooth, on_local, on_linear = (parts @ np.array(amounts)).astype(np.float32)

        linear, distance = self._by_inputs(a.z, b.z, np.float32)
        nearest = np.sqrt(np.abs(distance.min(axis=1), dtype=float) / 3)
        smooth, _ = _matern(distance)
        sums = smooth @ on_smooth + linear @ on_linear
        linear *= smooth
        sums += linear @ on_local
        drift = _fade(np.maximum(a.time - newest, 0) / s.slow_time)

        near = age < 10 * max(s.fast_time, s.swing_time / 3, OUTAGE_TIME * a.doubt.any())
        recent = b.seen_as(b.z[:, :0])[near]
        gaps = np.abs(a.time[:, None] - recent.time).astype(np.float32)
        offset = (
            self._passing(a, recent, gaps)[2] @ alpha[near] + s.slow * parts[:, 1].sum() * drift
        )
        level = alpha @ (1 + s.level_break * b.eras[:, 0])
        return level + offset + sums[:, 0] + drift * sums[:, 1], offset, nearest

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

    def _by_inputs(self, a: Single, b: Single, precision: Precision) -> tuple[Matrix, Matrix]:
        """L, and 3·distance²."""
        za, zb = a.astype(precision, copy=False), b.astype(precision, copy=False)
        metric = (3 * self.metric).astype(precision)
        linear = (za * self.weights.astype(precision)) @ zb.T
        distance = (za * (-2 * metric)) @ zb.T
        distance += ((za * za) @ metric)[:, None]
        distance += (zb * zb) @ metric
        return linear, distance

    def _passing(self, a: Points, b: Points, gaps: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        """F, G, and the sum of all offsets that soon pass."""
        s = self.sizes
        fast = _fade(gaps / s.fast_time)
        swing = _fade(np.square(gaps / s.swing_time)) if s.swing else np.zeros_like(gaps)
        if a.batch.any() or b.batch.any():
            same = a.batch[:, None] == b.batch
            fast *= same
            swing *= same
        total = s.fast * fast + s.swing * swing
        if a.doubt.any():
            total += OUTAGE_SIZE * np.sqrt(np.outer(a.doubt, b.doubt)) * _fade(gaps / OUTAGE_TIME)
        return fast, swing, total


def _matern(squares: Matrix) -> tuple[Matrix, Matrix]:
    """R = (1 + d)·exp(−d), in place of d², and exp(−d)."""
    smooth = np.sqrt(squares.clip(0, 900, out=squares), out=squares)
    decay = np.negative(smooth)
    np.exp(decay, out=decay)
    smooth += 1
    smooth *= decay
    return smooth, decay


def _fade(x: Matrix) -> Matrix:
    """exp(−x), stopping short of subnormal numbers, which are very slow."""
    faded: Matrix = np.exp(-np.minimum(x, 25))
    return faded
