"""Raw bands to standardised, complete ones: what is missing is inferred from what is not.

The bands are modelled as jointly Gaussian: a daily cycle, plus factors that the inputs share,
plus a remainder that is correlated over one input's bands. A missing band is replaced by its
conditional mean, and its conditional variance says how much to doubt the estimate.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh

from softsensor.learning.types import Array, Mask, Single

FACTORS = 16
DAY = 86400.0
ROUNDING = 1e-9  # a spread below this share of an input's size is not movement
FAR = 1e6  # standard deviations; squares of this still fit single precision


def centre_and_spread(x: Array) -> tuple[Array, Array]:
    """Per column, ignoring NaN. The spread is the sd of a normal sample, but robust."""
    ordered = np.sort(x, axis=0)
    count = np.isfinite(x).sum(axis=0)
    ranks = np.multiply.outer([0.05, 0.5, 0.95], np.maximum(count - 1, 0))
    below, above = (
        np.take_along_axis(ordered, rank.astype(int), axis=0)
        for rank in (np.floor(ranks), np.ceil(ranks))
    )
    low, centre, high = np.nan_to_num(below + (above - below) * (ranks % 1))
    # An input that rarely moves has no quantile range, so its sd sets a floor.
    rms = np.sqrt(np.nansum((x - centre) ** 2, axis=0) / np.maximum(count, 1))
    return centre, np.maximum((high - low) / 3.3, 0.3 * rms)


@dataclass
class Inputs:
    """How the inputs are scaled, and how they usually move together."""

    centre: Array  # [input]
    scale: Array  # [input]: 1 / spread, or 0 for an input that is not used
    cycle: Single  # [harmonic, input, band]
    loadings: Single  # [input, band, factor]
    remainder: Single  # [input, band, band]

    @classmethod
    def fit(cls, time: Array, x: Array, ignored: list[int]) -> Self:
        # The current value and a middle band: either alone can miss an input's movement.
        centre, spread = centre_and_spread(np.concatenate([x[:, 0], x[:, x.shape[1] // 3]]))
        used = spread > ROUNDING * np.abs(centre) + 1e-100
        used[ignored] = False
        scale = used / np.where(used, spread, 1.0)
        z = _standardise(x, centre, scale)
        missing = np.isnan(z)
        inputs = cls(centre, scale, *_moments(time, np.where(missing, 0, z), missing))
        if missing.any():  # one step of expectation-maximisation
            inputs = cls(centre, scale, *_moments(time, inputs.complete(time, x)[0], missing))
        return inputs

    def complete(self, time: Array, x: Array, shares: Array | None = None) -> tuple[Single, Array]:
        """Standardised bands, and per row the `shares`-weighted variance of those inferred."""
        z = _standardise(x, self.centre, self.scale)
        doubt = np.zeros(len(z))
        missing = np.isnan(z)
        if not np.count_nonzero(missing):
            return z, doubt
        alike: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(missing.any(axis=(1, 2))).tolist():
            alike.setdefault(missing[row].tobytes(), []).append(row)
        for rows in alike.values():
            usual = np.tensordot(_harmonics(time[rows]), self.cycle, 1).T
            guess, variance = self._condition(z[rows].transpose(1, 2, 0) - usual, missing[rows[0]])
            z[rows] = np.where(missing[rows], (guess + usual).transpose(2, 0, 1), z[rows])
            if shares is not None:
                doubt[rows] = np.sum(shares * variance)
        return z, doubt

    def _condition(self, z: Array, missing: Mask) -> tuple[Array, Array]:
        """Mean [band, input, row] and variance [band, input], for rows that miss the same bands."""
        seen = ~missing.T[:, :, None]
        z = np.where(seen, _tame(z.transpose(1, 0, 2)), 0.0)
        loadings, remainder = self.loadings.astype(float), self.remainder.astype(float)
        both = seen & seen.mT
        precision = np.linalg.inv(np.where(both, remainder, np.eye(len(missing)))) * both  # A
        weighted = (precision @ loadings).reshape(-1, loadings.shape[2])  # A·W
        information = np.eye(weighted.shape[1]) + loadings.reshape(weighted.shape).T @ weighted
        covariance = np.linalg.inv(information)  # of the factors: (I + WᵀAW)⁻¹
        factors = covariance @ (weighted.T @ z.reshape(len(weighted), -1))
        carry = remainder @ precision  # from an input's seen bands to all of its bands
        unexplained = loadings - carry @ loadings
        mean = carry @ z + unexplained @ factors
        variance = np.diagonal(remainder - carry @ remainder, axis1=1, axis2=2)
        variance = variance + np.sum(unexplained @ covariance * unexplained, axis=2)
        return mean.transpose(1, 0, 2), np.maximum(variance.T, 0.0) * missing


def prior_weight(z: Single) -> Array:
    """[input]: its prior weight. It is 0 if it never moved, and small if it is white noise.

    A process variable resembles its own past, and noise does not. Each is compared with the
    plant's other inputs, since with rows days apart none has much memory.
    """
    moves = z.clip(-4, 4).astype(float)
    moves -= moves.mean(axis=0)
    moves /= np.sqrt(np.sum(moves**2, axis=0)) + 1e-9
    memory = np.sum(moves[:, [0, 6, 10]] * moves[:, [1, 8, 12]], axis=0).max(axis=0).clip(0) + 0.05
    weights: Array = np.clip(memory / (0.7 * np.quantile(memory, 0.8)), 0.2, 1) ** 3
    weights *= moves.any(axis=(0, 1))
    return weights


def _standardise(x: Array, centre: Array, scale: Array) -> Single:
    with np.errstate(over="ignore", invalid="ignore"):
        z = x - centre
        z *= scale
        single = z.astype(np.float32)
    if np.count_nonzero(scale) < len(scale):
        single[:, :, scale == 0] = 0
    return single.clip(-FAR, FAR, out=single)


def _tame(z: Array) -> Array:
    return np.clip(z, -6, 6)


def _harmonics(time: Array) -> Array:
    phase = np.multiply.outer(time % DAY * (2 * np.pi / DAY), [1, 2, 3])
    return np.column_stack([np.ones(len(time)), np.cos(phase), np.sin(phase)])


def _moments(time: Array, z: Single, missing: Mask) -> tuple[Single, Single, Single]:
    count, bands, inputs = z.shape
    flat = _tame(z.transpose(0, 2, 1).reshape(count, -1).astype(float))
    mean = flat[-64:].mean(axis=0)  # with nothing to go on, the plant is as it has been of late
    flat = flat[-256:] - mean
    time = time[-256:]
    waves = _harmonics(time)[:, 1:]
    cycle = np.linalg.solve(waves.T @ waves + 5 * np.eye(6), waves.T @ flat)
    # James-Stein: keep a cycle only as far as it explains more than chance would.
    explained = np.sum((waves @ cycle) ** 2, axis=0)
    cycle *= np.maximum(1 - 12 * flat.var(axis=0) / (explained + 1e-12), 0)
    sample = flat - waves @ cycle

    rank = max(min(FACTORS, len(sample) // 6, inputs), 1)
    _, scores = eigh(sample @ sample.T, subset_by_index=(len(sample) - rank, len(sample) - 1))
    loadings = sample.T @ scores
    rest = (sample - scores @ loadings.T).reshape(len(sample), inputs, bands).transpose(1, 0, 2)
    loadings = loadings.reshape(inputs, bands, rank) / np.sqrt(len(sample))
    # Factors fitted to few labs explain too much, and so do bands that were themselves inferred.
    distrust = np.minimum(0.02 + rank / len(sample) + missing.mean(axis=(0, 1)), 0.9)[:, None, None]
    remainder = rest.mT @ rest / len(sample) + distrust * (loadings @ loadings.mT)
    remainder += 0.01 * np.eye(bands)
    return (
        np.vstack([mean, cycle]).reshape(-1, inputs, bands).astype(np.float32),
        (loadings * np.sqrt(1 - distrust)).astype(np.float32),
        remainder.astype(np.float32),
    )
