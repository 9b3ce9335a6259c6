"""Weights for the members and a width for the interval, both earned on real forecasts.

Only what was forecast before a lab was known counts, so errors are those at the true lab delay.
A forecast's memo is its value, its uncalibrated sd, and then each member's value.
"""

import math
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from softsensor.learning.types import MEMO, Array

MEMBERS = ("flexible", "cautious", "contrasts", "local network", "experts")
PRIOR = np.array([0.44, 0.22, 0.22, 0.06, 0.06])
PRIOR_LABS = 20
MEMORY = 0.995
HUBER = 1.0  # root-mean-square errors beyond which a lab counts for less
WINDOW = 200  # labs that calibrate the interval
NORMAL_90 = 1.645
_SUBSETS = np.array(list(product([0.0, 1.0], repeat=len(MEMBERS)))[1:])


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
    judged: int = 0
    reach: float = 1.5 * NORMAL_90  # the interval's half-width, in uncalibrated sd

    def learn(self, y: float, memo: Array, noise: float) -> None:
        errors = members_of(memo) - y
        if not (np.isfinite(errors).all() and memo[1] > 0):
            return
        self.calibrate(np.abs(memo[:1] - y) / np.sqrt(memo[1] ** 2 + noise))
        typical = float(self.weights @ self.products @ self.weights) / max(self.count, 1)
        square = float(np.mean(errors**2))
        trust = min(HUBER * math.sqrt(typical / square), 1.0) if typical * square > 0 else 1.0
        self.products = MEMORY * self.products + trust * np.outer(errors, errors)
        self.count = MEMORY * self.count + 1
        if typical > 0:
            self.weights = _on_simplex(self.products / typical)

    def calibrate(self, ratios: Array) -> None:
        self.judged += len(ratios)
        window = np.clip(self.judged // 2, 30, WINDOW)  # a young model's first errors soon mislead
        self.ratios = np.concatenate([self.ratios, ratios])[-window:]
        # Two imagined errors keep the interval honest while real ones are few.
        ordered = np.sort(np.append(self.ratios, [0.5 * NORMAL_90, 1.5 * NORMAL_90]))
        self.reach = max(float(ordered[min(int(0.9 * (len(ordered) + 1)), len(ordered) - 1)]), 0.05)


def _on_simplex(products: Array) -> Array:
    """w ≥ 0 with Σw = 1 that minimises wᵀ·products·w + PRIOR_LABS·|w − PRIOR|²."""
    away = np.eye(len(PRIOR)) - PRIOR[:, None]  # w − PRIOR, given that Σw = 1
    cost = products + PRIOR_LABS * away.T @ away
    cost += (1e-9 * np.trace(cost)) * np.eye(len(PRIOR))
    # The members are few, so solve on every subset of them: w ∝ cost⁻¹·1, at a cost of 1 / Σw.
    within = np.where(_SUBSETS[:, None] * _SUBSETS[:, :, None], cost, np.eye(len(PRIOR)))
    solutions = np.linalg.solve(within, _SUBSETS[..., None])[..., 0]
    weights: Array = solutions[np.argmax(solutions.sum(axis=1) * (solutions >= 0).all(axis=1))]
    weights /= weights.sum()
    return weights
