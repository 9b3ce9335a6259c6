"""Manipulated inputs, whose gains the engineer has bounded.

Each enters the estimate through one term alone, gain × a mean of its bands, and the members learn
what is left from the other inputs. So the bounds hold exactly, everywhere, whatever they learn.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_ndtr

from softsensor.learning.inputs import centre_and_spread
from softsensor.learning.types import Array, Indices, Spec

SWEEPS = 8


@dataclass
class Gains:
    """Each manipulated input's gain, and how its effect is spread over its recent past."""

    inputs: Indices
    gain: Array
    centre: Array
    mix: Array  # [band, manipulated input]: each column is non-negative and sums to 1

    @classmethod
    def assume(cls, spec: Spec, x: Array) -> Self:
        """With no evidence: the middle of the bounds, or else the allowed gain nearest to zero."""
        inputs = np.array(sorted(spec.gain_bounds), dtype=np.intp)
        bounds = [spec.gain_bounds[index] for index in inputs]
        gain = [(a + b) / 2 if np.isfinite(b - a) else np.clip(0, a, b) for a, b in bounds]
        mix = np.zeros((x.shape[1], len(inputs)))
        mix[0] = 1
        return cls(inputs, np.array(gain, float), centre_and_spread(x[:, 0, inputs])[0], mix)

    def effect(self, x: Array) -> Array:
        if not len(self.inputs):
            return np.zeros(len(x))
        effect: Array = np.tensordot(self._moves(x), self.mix * self.gain, 2)
        return effect

    def refit(self, spec: Spec, x: Array, y: Array, whitener: Array, filters: Array) -> Self:
        """Generalised least squares within the bounds, one input at a time.

        `whitener` decorrelates whatever else moves y. Each gain is its posterior mean, so it lies
        strictly within its bounds even when the labs point the other way.
        """
        candidates = filters @ self._moves(x)  # [lab, filter, input]
        white = np.tensordot(whitener, candidates, 1)
        effects = np.einsum("nbi,bi->ni", self._moves(x), self.mix) * self.gain
        effects, target = whitener @ effects, whitener @ (y - y.mean())
        gain, mix = self.gain.copy(), self.mix.copy()
        for column in list(range(len(self.inputs))) * SWEEPS:
            moves, spread = white[:, :, column], candidates[:, 0, column].std()
            if spread <= 1e-9 * abs(self.centre[column]):
                continue
            rest = target - effects.sum(axis=1) + effects[:, column]
            # The prior: a typical move of the input shifts the target by about its own spread.
            precision = np.sum(moves**2, axis=0) + (spread / (2 * y.std() + 1e-100)) ** 2
            mean, sd = rest @ moves / precision, precision**-0.5
            means, mass = _truncated(mean, sd, *spec.gain_bounds[int(self.inputs[column])])
            evidence = (mean / sd) ** 2 / 2 + np.log(sd) + mass
            odds = np.exp(evidence - evidence.max())
            odds /= odds.sum()
            gain[column] = np.clip(odds @ means, *spec.gain_bounds[int(self.inputs[column])])
            mix[:, column] = odds @ filters
            effects[:, column] = moves @ odds * gain[column]
        return replace(self, gain=gain, mix=mix)

    def _moves(self, x: Array) -> Array:
        """A missing band takes the next older one's value."""
        moves = x[:, :, self.inputs] - self.centre
        if not np.isfinite(moves).all():
            for band in reversed(range(moves.shape[1])):
                older = moves[:, band + 1] if band + 1 < moves.shape[1] else 0.0
                moves[:, band] = np.where(np.isfinite(moves[:, band]), moves[:, band], older)
        return moves


def _truncated(mean: Array, sd: Array, low: float, high: float) -> tuple[Array, Array]:
    """The mean of a normal distribution within bounds, and the log of its mass there."""
    a, b = (low - mean) / sd, (high - mean) / sd
    flip = np.where(a > -b, -1.0, 1.0)  # work in the lower tail, where the logarithms are exact
    a, b = np.minimum(a * flip, b * flip), np.maximum(a * flip, b * flip)
    mass = log_ndtr(b) + np.log(np.maximum(-np.expm1(log_ndtr(a) - log_ndtr(b)), 1e-12))
    shift = (np.exp(-(a**2) / 2 - mass) - np.exp(-(b**2) / 2 - mass)) / np.sqrt(2 * np.pi)
    return np.clip(mean + flip * sd * shift, low, high), mass
