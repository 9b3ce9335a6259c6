"""Gating against the mean and the average expert on the debutanizer, after Kadlec and Gabrys.

    python -m benchmarks.gating FOLDER

FOLDER holds the public tasks. The pool is the daemon's own, on the seven current inputs, and is
never pruned. Errors are mean squares over the variance of the test rows, averaged over seeds.
"""

import argparse
from copy import deepcopy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks import public
from softsensor.learning.experts import SMALL, Experts
from softsensor.learning.types import Array

PLOT = Path(__file__).parents[1] / "docs/images/gating.png"
POOLS = (4, 8, 16, 32, 64, 100, 148, 200)
GENERATION = 4
SEEDS = 3
LAB_EVERY, LAB_DELAY = 5, 8  # rows, for gates that go on learning


def errors(pool: Experts, x: Array, y: Array) -> dict[str, float]:
    each = pool.each(x)
    expected = np.exp(pool.gates(np.vstack([np.ones(len(x)), x.T])).T) - SMALL
    paper = 1 / (1 + np.maximum(expected, 0))  # equation 1, which np.average normalises
    estimates = {
        "average expert": each,
        "mean": each.mean(axis=1, keepdims=True),
        "paper's weights": np.average(each, 1, paper, keepdims=True),
        "our weights": pool.predict(x)[:, None],
        "our weights, learning": while_learning(deepcopy(pool), x, y)[:, None],
    }
    return {name: np.mean((e - y[:, None]) ** 2) / y.var() for name, e in estimates.items()}


def while_learning(pool: Experts, x: Array, y: Array) -> Array:
    estimates = []
    for row in range(0, len(y), LAB_EVERY):
        if row >= LAB_DELAY:
            pool.learn(x[row - LAB_DELAY], y[row - LAB_DELAY])
        estimates.append(pool.predict(x[row : row + LAB_EVERY]))
    return np.concatenate(estimates)


def grow(x: Array, y: Array, train: Array, seed: int) -> tuple[list[dict[str, float]], Array]:
    """The errors at each of POOLS, and the distributions of hidden units at the end."""
    x = (x - x[train].mean(axis=0)) / (x[train].std(axis=0) * np.sqrt(x.shape[1]))
    y = (y - y[train].mean()) / y[train].std()
    pool, rng, found = Experts.empty(x.shape[1]), np.random.default_rng(seed), []
    for size in POOLS:
        while len(pool) < size:
            pool.grow(x[train], y[train], GENERATION, rng)
        found.append(errors(pool, x[~train], y[~train]))
    return found, pool.size_distributions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    [plant] = public.tasks(parser.parse_args().folder, "debutanizer")
    x, y = plant.values[plant.scored], plant.truth[plant.scored]
    splits = {
        "a random half": np.random.default_rng(0).random(len(y)) < 0.5,
        "the first half": np.arange(len(y)) < len(y) // 2,
    }
    figure, grid = plt.subplots(2, 3, figsize=(12, 6), layout="constrained", width_ratios=[2, 1, 1])
    for (curves, *bars), (split, train) in zip(grid, splits.items(), strict=True):
        runs, distributions = zip(*(grow(x, y, train, seed) for seed in range(SEEDS)), strict=True)
        print(f"\ntrained on {split}; pools of {POOLS}")
        for name in runs[0][0]:
            curve = np.mean([[at[name] for at in run] for run in runs], axis=0)
            curves.plot(POOLS, curve, ".-", label=name)
            print(f"{name:24}", *(f"{error:.3f}" for error in curve))
        curves.set(title=f"error, trained on {split}", xlabel="experts")
        for axes, kind, p in zip(
            bars, ("experts", "gates"), np.mean(distributions, 0), strict=True
        ):
            axes.bar(np.arange(len(p)) + 1, p)
            axes.set(title=f"P(hidden units), {kind}", xlabel="hidden units")
            print(f"P(units), {kind:14}", *(f"{share:.2f}" for share in p))
    grid[0, 0].legend()
    figure.savefig(PLOT, dpi=70)


if __name__ == "__main__":
    main()
