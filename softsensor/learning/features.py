"""A kernel model's view of the plant: filtered inputs, and a warped target."""

from dataclasses import dataclass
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
    def fit(cls, z: Single, filters: Array, softness: float, differences: bool) -> Self:
        levels = len(filters)
        if differences:
            filters = np.vstack([filters, filters[:-1] - filters[1:]])
        filtered = filters @ z
        centre, spread = (
            part.reshape(len(filters), -1)
            for part in centre_and_spread(filtered.reshape(len(z), -1))
        )
        scale = 1 / np.maximum(spread, 0.1)
        # Differences are small and often mostly noise, so they are raised only part of the way.
        scale[levels:] = 2 * np.sqrt(0.3 / (spread[levels:] + 0.02))
        single = (part.astype(np.float32).ravel() for part in (centre, scale))
        return cls(filters.astype(np.float32), np.arange(centre.size), *single, softness)

    def __call__(self, z: Single) -> Single:
        features = self._linear(z)
        np.arcsinh(features, out=features)
        features *= self.softness  # s·asinh(z / s)
        return features

    def keep(self, chosen: Indices) -> Self:
        parts = self.kept[chosen], self.centre[chosen], self.scale[chosen]
        return type(self)(self.filters, *parts, self.softness)

    def pull_back(self, z: Single, slopes: Array) -> Array:
        """Slopes by feature to slopes [row, band, input], by the chain rule."""
        spread = np.zeros((len(z), len(self.filters) * z.shape[2]))
        spread[:, self.kept] = slopes * self.scale / np.hypot(1, self._linear(z))
        return self.filters.T @ spread.reshape(len(z), len(self.filters), -1)

    def _linear(self, z: Single) -> Single:
        filtered = (self.filters @ z).reshape(len(z), len(self.filters) * z.shape[2])
        features: Single = filtered.take(self.kept, axis=1)
        features -= self.centre
        features *= self.scale / self.softness
        return features


@dataclass
class Warp:
    """The target to a standardised one and back, through its logarithm if `logarithmic`."""

    logarithmic: bool
    origin: float
    floor: float  # the least distance from the origin
    ceiling: float  # the greatest warped value, so that the exponential cannot run away
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def fit(cls, y: Array, spread: float, logarithmic: bool) -> Self:
        origin = min(y.min(), 0.0) - (0.2 if y.min() >= 0 else 2.0) * spread
        top = y.max() + max(np.ptp(y), 3 * spread)
        warp = cls(logarithmic, origin, 0.1 * spread, np.log(top - origin))
        warped = warp(y)
        warp.centre = float(warped.mean())
        warp.spread = max(float(warped.std()), 0.1 * spread * float(warp.slope(y).min()))
        return warp

    def __call__(self, y: Array) -> Array:
        warped = np.log(np.maximum(y - self.origin, self.floor)) if self.logarithmic else y
        return (warped - self.centre) / self.spread

    def slope(self, y: Array) -> Array:
        if self.logarithmic:
            return 1 / (self.spread * np.maximum(y - self.origin, self.floor))
        return np.full(np.shape(y), 1 / self.spread)

    def mean(self, mean: Array, variance: Array) -> Array:
        """The target's mean, given the mean and variance of the warped one."""
        mean = self.centre + self.spread * mean
        if not self.logarithmic:
            return mean
        lift = np.minimum(self.spread**2 * variance / 2, 0.5)  # E[eˣ] = exp(μ + σ²/2)
        return self.origin + np.exp(np.minimum(mean + lift, self.ceiling))
