"""A Gaussian process's mean, k·α, for moments that follow all of its labs. This is the hot path.

For such moments S is an outer product and B depends on the lab alone. Both then fold into α, and
the only matrices of rows by labs that are left are L and R.
"""

from typing import NamedTuple

import numpy as np

from softsensor.learning.covariance import OUTAGE_TIME, Covariance, Points, fade, matern
from softsensor.learning.rows import product
from softsensor.learning.types import Array


class Estimate(NamedTuple):
    value: Array
    offset: Array  # the part of it that time alone gives
    distance: Array  # from the nearest lab


class Mean:
    def __init__(self, covariance: Covariance, labs: Points, alpha: Array) -> None:
        s = covariance.sizes
        self._covariance, self._z, self._norms = (
            covariance,
            labs.z.T.copy(),
            covariance.norms(labs.z),
        )
        self._newest = labs.time.max()
        age = self._newest - labs.time
        drifted, broken = alpha * fade(age / s.slow_time), alpha * labs.eras[:, 1]
        self._level = alpha @ (1 + s.level_break * labs.eras[:, 0])
        self._slow = s.slow * drifted.sum()
        # For each of L, R and L·R: [lab, the part that stays or the part that fades].
        parts = [
            [alpha + s.gain_break * broken, s.gain_drift * drifted],
            [s.smooth * alpha, s.smooth_drift * drifted],
            [s.local * alpha, s.local_drift * drifted],
        ]
        self._linear, self._smooth, self._local = np.array(parts, np.float32).mT
        near = age < 12 * max(s.fast_time, s.swing_time / 3, OUTAGE_TIME * labs.doubt.any())
        self._recent, self._alpha = labs.seen_as(labs.z[:, :0])[near], alpha[near]

    def __call__(self, points: Points) -> Estimate:
        covariance = self._covariance
        linear, squares = covariance.by_inputs(points.z, self._z, self._norms)
        distance = np.sqrt(np.abs(squares.min(axis=1), dtype=float) / 3)
        smooth, _ = matern(squares)
        sums = product(linear, self._linear) + product(smooth, self._smooth)
        linear *= smooth
        sums += product(linear, self._local)

        drift = fade(np.maximum(points.time - self._newest, 0) / covariance.sizes.slow_time)
        gaps = np.abs(points.time[:, None] - self._recent.time).astype(np.float32)
        offset = covariance.passing(points, self._recent, gaps)[2] @ self._alpha
        offset += self._slow * drift
        return Estimate(self._level + offset + sums[:, 0] + drift * sums[:, 1], offset, distance)
