"""A Gaussian process's mean, k·α, for moments that follow all of its labs. This is the hot path.

For such moments S is an outer product and B depends on the lab alone. Both then fold into α, and
the only matrices of rows by labs that are left are L, R and the offsets that soon fade.
"""

from typing import NamedTuple

import numpy as np

from softsensor.learning.covariance import Covariance, Points, fade, matern, outage, time_gaps
from softsensor.learning.rows import product
from softsensor.learning.types import Array

FORGOTTEN = 12  # an offset is left out after this many of its time constants


class Estimate(NamedTuple):
    """A process's mean for some rows, on the warped target."""

    value: Array
    offset: Array  # the part of it that time alone gives
    distance: Array  # from the nearest lab


class Mean:
    """Holds all that depends on the labs alone, so it is built anew after each lab."""

    def __init__(self, covariance: Covariance, labs: Points, alpha: Array) -> None:
        s = covariance.sizes
        self._covariance, self._labs, self._alpha = covariance, labs, alpha
        self._z, self._norms = labs.z.T.copy(), covariance.norms(labs.z)
        self._newest = labs.time.max()
        age = self._newest - labs.time
        drifted, broken = alpha * fade(age, s.slow_time), alpha * labs.eras[:, 1]
        self._level = alpha @ (1 + s.level_break * labs.eras[:, 0])
        self._slow = s.slow * drifted.sum()
        # Each of these has two columns: the part that stays, and the part that fades with S.
        linear = np.array([alpha + s.gain_break * broken, s.gain_drift * drifted])
        self._gains = (linear @ labs.z * covariance.weights).T  # L·α, as a line in z
        curved = [
            [s.local * alpha, s.local_drift * drifted],  # times L·R
            [s.smooth * alpha, s.smooth_drift * drifted],  # times R
        ]
        self._curved = np.array(curved, np.float32).mT
        # F and G, each with the labs from the first that still counts in it.
        self._offsets = []
        for term, size, lifetime in (
            (covariance.fast, s.fast, FORGOTTEN * s.fast_time),
            (covariance.swing, s.swing, FORGOTTEN * s.swing_time),
        ):
            if size:
                recent = slice((age < lifetime).argmax(), None)
                weights = (size * alpha[recent, None]).astype(np.float32)
                self._offsets.append((term, labs[recent], weights))

    def __call__(self, points: Points) -> Estimate:
        covariance = self._covariance
        both = covariance.by_inputs(points.z, self._z, self._norms)
        linear, squares = both
        distance = np.sqrt(np.abs(squares.min(axis=1), dtype=float) / 3)
        linear *= matern(squares)[0]  # `both` is now L·R and R
        local, smooth = product(both, self._curved)
        stays, fades = (points.z @ self._gains + local + smooth).T

        drift = fade(points.time - self._newest, covariance.sizes.slow_time)
        offset = self._slow * drift
        for term, labs, weights in self._offsets:
            offset += product(term(points, labs, time_gaps(points, labs, np.float32)), weights)[
                :, 0
            ]
        if np.count_nonzero(points.doubt):
            gaps = time_gaps(points, self._labs, np.float32)
            offset += outage(points, self._labs, gaps) @ self._alpha
        return Estimate(self._level + offset + stays + drift * fades, offset, distance)
