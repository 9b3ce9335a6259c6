"""How the estimate responds to each input, in the plant's units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from softsensor.learning.gains import Gains
from softsensor.learning.types import Array, Single


@dataclass
class Response:
    """Each input's importance, gain and delay, measured at a retrain for people to read."""

    importance: Array
    gain: Array
    delay: Array
    correlation: Array
    shares: Array  # [band, input]: the importance, spread over the bands that carry it

    @classmethod
    def measure(
        cls, slopes: Array, z: Single, y: Array, scale: Array, gains: Gains, x: Array, ages: Array
    ) -> Self:
        """`slopes` is [recent lab, band, input], by the standardised bands `z` of all labs."""
        moves = np.clip(z - np.median(z, axis=0), -4, 4).transpose(2, 0, 1)
        covariance = moves.mT @ moves / len(z)
        by_input = slopes.transpose(2, 0, 1)
        effect = np.sqrt(np.abs(np.sum(by_input @ covariance * by_input, axis=2)).mean(axis=1))
        profile = np.sqrt(np.mean(slopes**2, axis=0))
        shares = _normalised(effect**2) * _normalised(profile)

        impulse = slopes.mean(axis=0) * scale
        impulse[:, gains.inputs] = gains.mix * gains.gain
        manipulated = np.nan_to_num(x[:, 0, gains.inputs] - gains.centre)
        effect[gains.inputs] = np.abs(gains.gain) * manipulated.std(axis=0)
        steps = np.cumsum(impulse, axis=0)
        delay = np.array([_half_time(step, ages) for step in steps.T])
        now = moves[:, :, 0] - moves[:, :, 0].mean(axis=1, keepdims=True)
        correlation = now @ (y - y.mean()) / (len(y) * now.std(axis=1) * y.std() + 1e-300)
        return cls(_normalised(effect**2), steps[-1], delay, correlation, shares)


def _normalised(values: Array) -> Array:
    shares: Array = values / (values.sum(axis=0) + 1e-300)
    return shares


def _half_time(step: Array, ages: Array) -> float:
    if step[-1] == 0:
        return 0.0
    return float(np.interp(0.5, np.maximum.accumulate(step / step[-1]), ages))
