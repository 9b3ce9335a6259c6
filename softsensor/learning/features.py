"""A kernel model's view of the plant: filtered inputs, and a warped target."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from softsensor.learning.inputs import centre_and_spread
from softsensor.learning.types import Array, Indices, Single


@dataclass
class Features:
    """Each feature is one filter of one input's bands, standardised, with its outliers softened."""

    filters: Single  # [filter, band]
    kept: Indices  # into the flattened [filter, input]
    centre: Single
    scale: Single
    softness: float  # standard deviations at which outliers begin to be drawn in

    @classmethod
    def fit(cls, z: Single, filters: Array, *, softness: float, differences: bool) -> Self:
        levels = len(filters)
        if differences:
            filters = np.vstack([filters, filters[:-1] - filters[1:]])
        single = filters.astype(np.float32)
        filtered = (single @ z).reshape(len(z), -1).astype(float)
        centre, spread = (part.reshape(len(filters), -1) for part in centre_and_spread(filtered))
        # A few labs misjudge a spread, so each is drawn toward its filter's usual one.
        usual = np.average(np.log(spread + 1e-3), 1, z.any(axis=(0, 1)) + 1e-9, keepdims=True)
        spread = spread**0.6 * np.exp(0.4 * usual)
        scale = 1 / np.maximum(spread, 0.1)
        # Differences are small and often mostly noise, so they are scaled by a root of their size.
        scale[levels:] = 2.5 / np.sqrt(spread[levels:] + 0.02)
        flat = (part.astype(np.float32).ravel() for part in (centre, scale / softness))
        return cls(single, np.arange(centre.size), next(flat), next(flat), softness)

    def __call__(self, z: Single) -> Single:
        features = self._linear(z)
        np.arcsinh(features, out=features)
        features *= self.softness  # s·asinh(z / s)
        return features

    def keep(self, chosen: Indices) -> Self:
        return replace(
            self, kept=self.kept[chosen], centre=self.centre[chosen], scale=self.scale[chosen]
        )

    def pull_back(self, z: Single, slopes: Array) -> Array:
        """Slopes by feature to slopes [row, band, input], by the chain rule."""
        spread = np.zeros((len(z), len(self.filters) * z.shape[2]))
        spread[:, self.kept] = slopes * self.scale * self.softness / np.hypot(1, self._linear(z))
        by_filter = spread.reshape(len(z), len(self.filters), -1)
        return np.asarray(self.filters.T @ by_filter, float)

    def _linear(self, z: Single) -> Single:
        filtered = self.filters @ z
        features: Single = filtered.reshape(len(z), -1).take(self.kept, axis=1)
        features -= self.centre
        features *= self.scale
        return features


@dataclass
class Warp:
    """The target to the standardised logarithm of its distance from an origin, and back.

    The farther the origin, the nearer this is to a straight line. Below `floor` it is one.
    """

    origin: float
    floor: float
    highest: float  # lab; the exponential may not run far beyond it
    headroom: float
    centre: float = 0.0
    spread: float = 1.0
    usual_slope: float = 1.0

    @classmethod
    def fit(cls, y: Array, spread: float, shift: float) -> Self:
        """The origin is `shift` spreads below zero, or well below labs that go negative."""
        origin = 3 * min(float(y.min()), 0.0) - shift * spread
        warp = cls(origin, shift * spread / 2, float(y.max()), max(float(np.ptp(y)), 3 * spread))
        warped = warp(y)
        warp.centre = float(warped.mean())
        warp.spread = max(float(warped.std()), 0.1 * spread * float(warp.slope(y).min()))
        warp.usual_slope = float(np.median(warp.slope(y)))
        return warp

    def __call__(self, y: Array) -> Array:
        height = (y - self.origin) / self.floor
        warped: Array = np.log(np.maximum(height, 1)) + np.minimum(height - 1, 0)
        return (warped - self.centre) / self.spread

    def slope(self, y: Array) -> Array:
        return 1 / (self.spread * np.maximum(y - self.origin, self.floor))

    def stretch(self, y: Array) -> Array:
        return (self.slope(y) / self.usual_slope) ** 2

    def mean(self, mean: Array, variance: Array | float) -> Array:
        """The target's mean, given the mean and variance of the warped one."""
        lift = np.minimum(self.spread**2 * variance / 2, 0.5)  # E[eˣ] = exp(μ + σ²/2)
        warped = self.centre + self.spread * mean + lift
        ceiling = np.log((self.highest + self.headroom - self.origin) / self.floor)
        height: Array = np.exp(warped.clip(0, ceiling)) + np.minimum(warped, 0)
        return self.origin + self.floor * height
