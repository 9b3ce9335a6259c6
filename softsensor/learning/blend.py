"""Weights for the members and a width for the interval, both earned on real forecasts.

Only what was forecast before a lab was known counts, so errors are those at the true lab delay.
A forecast's memo is its value, its uncalibrated sd, and then each member's value.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import nnls

from softsensor.learning.types import MEMO, Array

MEMBERS = ("cautious", "flexible", "local network", "experts")
PRIOR = np.array([0.4, 0.4, 0.1, 0.1])
PRIOR_LABS = 10
MEMORY = 0.995
HUBER = 2.0  # root-mean-square errors beyond which a lab counts for less
WINDOW = 200  # labs that calibrate the interval
NORMAL_90 = 1.645


def write_memo(value: Array, sd: Array, members: Array | None = None) -> Array:
    memo = np.full((len(value), MEMO), np.nan)
    memo[:, 0], memo[:, 1] = value, sd
    if members is not None:
        memo[:, 2 : 2 + len(MEMBERS)] = members.T
    return memo


def members_of(memo: Array) -> Array:
    """[..., member]: what each of MEMBERS forecast; NaN before the first retrain."""
    return memo[..., 2 : 2 + len(MEMBERS)]


@dataclass
class Blend:
    weights: Array = field(default_factory=PRIOR.copy)
    products: Array = field(default_factory=lambda: np.zeros((len(PRIOR), len(PRIOR))))  # Σ eeᵀ
    count: float = 0.0
    ratios: Array = field(default_factory=lambda: np.zeros(0))  # |error| / sd
    reach: float = 1.5 * NORMAL_90  # the interval's half-width, in uncalibrated sd

    def learn(self, y: float, memo: Array, noise: float) -> None:
        errors = members_of(memo) - y
        if not (np.isfinite(errors).all() and memo[1] > 0):
            return
        self.calibrate(np.abs(memo[:1] - y) / np.sqrt(memo[1] ** 2 + noise))
        typical = self.weights @ self.products @ self.weights / max(self.count, 1)
        square = np.mean(errors**2)
        trust = min(HUBER * np.sqrt(typical / square), 1) if typical * square > 0 else 1.0
        self.products = MEMORY * self.products + trust * np.outer(errors, errors)
        self.count = MEMORY * self.count + 1
        if typical > 0:
            self.weights = _on_simplex(self.products / typical)

    def calibrate(self, ratios: Array) -> None:
        self.ratios = np.concatenate([self.ratios, ratios])[-WINDOW:]
        # Two wide imagined errors keep the interval honest while real ones are few.
        ordered = np.sort(np.append(self.ratios, [NORMAL_90, 2 * NORMAL_90]))
        self.reach = max(float(ordered[int(0.9 * len(ordered))]), 0.05)


def _on_simplex(products: Array) -> Array:
    """w ≥ 0 with Σw = 1 that minimises wᵀ·products·w + PRIOR_LABS·|w − PRIOR|²."""
    away = np.eye(len(PRIOR)) - PRIOR[:, None]  # w − PRIOR, given that Σw = 1
    values, vectors = np.linalg.eigh(products + PRIOR_LABS * away.T @ away)
    root = (vectors * np.sqrt(np.maximum(values / values[-1], 0))).T
    # The cost is homogeneous, so any penalty on Σw − 1 finds the right direction.
    weights: Array = nnls(np.vstack([root, np.ones(len(PRIOR))]), np.eye(len(PRIOR) + 1)[-1])[0]
    weights /= weights.sum()
    return weights
