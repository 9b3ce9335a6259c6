"""What a plant would use instead. Each peer has one setting for all tasks.

A peer is fitted on the labs reported so far, and returns a function from rows to estimates.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import polars as pl
from river import base, forest, linear_model, neighbors, preprocessing, tree
from sklearn.ensemble import ExtraTreesRegressor

from benchmarks.plants import Plant
from softsensor.learning.types import Array

Predictor = Callable[[Array], Array | float]
Peer = Callable[[Array, Array], Predictor]

LAGS = (0, 2, 5, 9)  # rows
GAIN = 0.3  # of each exponential mean


def errors(plant: Plant) -> dict[str, float]:
    """Each peer's error, with and without the usual bias correction."""
    now = pl.DataFrame(plant.values, nan_to_null=True).fill_null(strategy="forward")
    now = now.fill_null(strategy="backward").fill_null(0).to_numpy()
    rows = np.arange(len(now))
    lagged = np.hstack([now[np.maximum(rows - lag, 0)] for lag in LAGS])
    peers: dict[str, tuple[Peer, Array]] = {
        "PLS": (lambda x, y: pls(x[-150:], y[-150:], 4), now),
        "lagged PLS": (lambda x, y: pls(x[-300:], y[-300:], 5), lagged),
        "locally weighted PLS": (lambda x, y: local_pls(x[-500:], y[-500:], 3), now),
        "extra trees": (Trees(), lagged),
        "river linear": (Online(linear_model.LinearRegression()), now),
        "river Bayesian": (Online(linear_model.BayesianLinearRegression()), now),
        "river forest": (Online(forest.ARFRegressor(seed=0)), now),
        "river Mondrian": (Online(forest.AMFRegressor(seed=0)), now),
        "river tree": (Online(tree.HoeffdingAdaptiveTreeRegressor(seed=0)), now),
        "river neighbours": (Online(neighbors.KNNRegressor()), now),
    }
    results = np.array([lab.value for lab in plant.labs])
    sampled = np.searchsorted(plant.time, [lab.sampled_at for lab in plant.labs], "right") - 1
    reported = np.searchsorted(plant.time, [lab.reported_at for lab in plant.labs])
    newest = np.maximum(np.searchsorted(reported, rows, "right") - 1, 0)
    wanted = np.union1d(sampled, rows[plant.scored])

    found = {
        "last lab": plant.error(plant.last_lab),
        "mean of recent labs": plant.error(smooth(results, results[0])[newest]),
    }
    for name, (peer, x) in peers.items():
        estimate = np.full(len(rows), np.nan)
        spans = pairwise([*np.searchsorted(wanted, reported), len(wanted)])
        for known, (start, end) in enumerate(spans, 1):
            if known >= 8 and start < end:
                predict = peer(x[sampled[:known]], results[:known])
                estimate[wanted[start:end]] = predict(x[wanted[start:end]])
        bias = smooth(np.nan_to_num(results - estimate[sampled]), 0)
        found[name] = plant.error(estimate)
        found[f"{name} with bias"] = plant.error(estimate + bias[newest])
    return found


def smooth(values: Array, mean: float) -> Array:
    return np.array([mean := mean + GAIN * (value - mean) for value in values])


def pls(x: Array, y: Array, components: int, weights: Array | None = None) -> Predictor:
    """Partial least squares on standardised inputs, with a weight for each lab."""
    weights = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    centre, level, scale = weights @ x, weights @ y, spread(x)
    z = (x - centre) / scale
    # The fit is least squares within the span of s, Cs, C²s, …, which conjugate gradients find.
    residual = direction = z.T @ (weights * (y - level))
    slope = np.zeros(x.shape[1])
    for _ in range(min(components, x.shape[1])):
        bent = z.T @ (weights * (z @ direction))
        size, curvature = residual @ residual, direction @ bent
        if curvature <= 1e-9 * size:
            break
        slope = slope + size / curvature * direction
        residual = residual - size / curvature * bent
        direction = residual + residual @ residual / size * direction
    return lambda rows: level + (rows - centre) / scale @ slope


def local_pls(x: Array, y: Array, components: int) -> Predictor:
    """A new fit for each estimate, in which the nearest labs weigh most."""
    scale = spread(x)

    def predict(row: Array) -> Array | float:
        distance = np.linalg.norm((x - row) / scale, axis=1)
        weights = np.exp((distance.min() - distance) / (distance.std() or 1))
        return pls(x, y, components, weights)(row)

    return lambda rows: np.array([predict(row) for row in rows])


def spread(x: Array) -> Array:
    return np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.inf)


class Trees:
    """Refitted on the last 1,000 labs whenever they have grown by a tenth: 5 to 50 labs."""

    def __init__(self) -> None:
        self.model = ExtraTreesRegressor(50, min_samples_leaf=2, max_features=0.3, random_state=0)
        self.due = 0

    def __call__(self, x: Array, y: Array) -> Predictor:
        if len(y) >= self.due:
            self.model.fit(x[-1000:], y[-1000:])
            self.due = len(y) + np.clip(len(y) // 10, 5, 50)
        return self.model.predict


class Online:
    """A river model with its defaults, on standardised inputs and target."""

    def __init__(self, model: base.Regressor) -> None:
        self.model = preprocessing.StandardScaler() | preprocessing.TargetStandardScaler(model)
        self.seen = 0

    def __call__(self, x: Array, y: Array) -> Predictor:
        for row, value in zip(x[self.seen :].tolist(), y[self.seen :].tolist(), strict=True):
            self.model.learn_one(dict(enumerate(row)), value)
        self.seen = len(y)
        predict = self.model.predict_one
        return lambda rows: np.array([predict(dict(enumerate(row))) for row in rows.tolist()])
