"""The probability that a lab result lies outside the spec."""

import math

import numpy as np

from softsensor.config.sensors import Range
from softsensor.learning.types import Array

# Errors have heavier tails than a normal distribution. Student's t with 4 degrees of freedom fits.
T_90 = 2.132  # it holds 90% between ± this


def off_spec(value: Array, half_width: Array, spec: Range, resolution: float = 0.0) -> Array:
    """Given the half-width of the 90% interval, and the step to which the laboratory rounds."""
    scale = np.maximum(half_width / T_90, 1e-100)
    probability = 0.0 * value
    for side, limit in (1, spec.max), (-1, spec.min):
        if math.isfinite(edge := side * limit):
            if resolution:  # a result at the limit passes, and so does all that is rounded to it
                edge = (math.floor(edge / resolution + 1e-6) + 0.5) * resolution
            probability = probability + _above((edge - side * value) / scale)
    return np.minimum(probability, 1).round(4)


def passable(spec: Range, lowest_lab: float) -> Range:
    """No amount is below 0, so a spec from 0 to x has only one limit that can be passed."""
    return Range(max=spec.max) if spec.min == 0 <= lowest_lab and spec.max < math.inf else spec


def _above(t: Array) -> Array:
    """P(T > t) = ½ − (3s − s³)/4, where s = t/√(4 + t²)"""
    s = t / np.hypot(2, t)
    tail: Array = np.maximum(0.5 - (3 * s - s**3) / 4, 0)
    return tail
