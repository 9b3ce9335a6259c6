"""The members that divide the plant into regions: the gated experts and the local network.

Neither uses anything that the kernel models have learnt about the inputs, so they do not fail when
those do. Both look at a few plain means of each input.

- The experts say what the lab value has been when the inputs were like this. They know nothing of
  time, and cannot leave the range of the labs.
- The network says how far the value has moved since the newest labs, from how far the inputs have.
  So a level that jumps or drifts does not disturb it.
"""

import math
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np

from softsensor.learning.experts import Experts
from softsensor.learning.inputs import centre_and_spread
from softsensor.learning.labs import spread_of
from softsensor.learning.local_network import LocalNetwork
from softsensor.learning.rows import product
from softsensor.learning.timescale import Timescale
from softsensor.learning.types import Array, Indices, Single, Spec

GENERATION, POOL = 6, 12  # experts that a retrain adds, and that are kept
CHOSEN = 24  # features that the experts see
FOLLOWS = 0.6  # the share of the way to each lab that the network's starting point moves


@dataclass
class Means:
    """Each input's current value and three older means, standardised."""

    filters: Single  # [filter, band]
    centre: Single
    scale: Single

    @classmethod
    def fit(cls, timescale: Timescale, z: Single, prior_weight: Array) -> Self:
        windows = timescale.windows()
        filters = windows[[0, 2, 4, -2] if len(windows) < 8 else [0, 3, -4, -2]].astype(np.float32)
        centre, spread = centre_and_spread((filters @ z).reshape(len(z), -1).astype(float))
        scale = np.tile(np.sqrt(prior_weight), len(filters)) / np.maximum(spread, 0.05)
        return cls(filters, centre.astype(np.float32), scale.astype(np.float32))

    def __call__(self, z: Single) -> Single:
        means: Single = ((self.filters @ z).reshape(len(z), -1) - self.centre) * self.scale
        return means


@dataclass
class LevelExperts:
    """The gated experts, on the means that follow the labs most closely."""

    chosen: Indices
    pool: Experts
    centre: float
    spread: float
    lowest: float
    highest: float

    @classmethod
    def fit(
        cls,
        means: Single,
        y: Array,
        weights: Array,
        inherited: "tuple[Self, Single] | None",
        rng: np.random.Generator,
    ) -> Self:
        """An inherited pool comes with the means that it had for these labs."""
        moves = np.tanh(means / 1.2)
        moves -= moves.mean(axis=0)
        correlations = np.abs(weights * (y - y.mean()) @ moves) / (moves.std(axis=0) + 0.05)
        chosen = np.argsort(-correlations)[:CHOSEN]
        trusted = y[weights > 0.2]
        new = cls(
            chosen,
            Experts.empty(len(chosen)),
            y.mean(),
            max(trusted.std(), spread_of(y) / 4),
            trusted.min(),
            trusted.max(),
        )
        x = new._inputs(means)
        # Older experts answer on their own scale of the target, so it stays while it suits.
        if inherited and 0.5 < new.spread / (old := inherited[0]).spread < 2:
            new.pool, new.centre, new.spread = old.pool, old.centre, old.spread
            new.pool.rebase(old._inputs(inherited[1]), x)
            new.pool.review(x, new._target(y), weights)
            new.pool.prune(x, POOL - GENERATION)
        new.pool.grow(x, new._target(y), GENERATION, rng, weights)
        return new

    def predict(self, means: Single) -> Array:
        value = self.centre + self.spread * self.pool.predict(self._inputs(means))
        return value.clip(self.lowest, self.highest)

    def learn(self, means: Single, y: Array) -> None:
        self.pool.learn(self._inputs(means)[0], float(self._target(y)[0]))

    def _inputs(self, means: Single) -> Array:
        bounded: Array = np.tanh(means.take(self.chosen, axis=1) / 1.2, dtype=float)
        return bounded * (2.4 / math.sqrt(len(self.chosen)))  # a total variance of about 2

    def _target(self, y: Array) -> Array:
        return (y - self.centre) / self.spread


@dataclass
class ChangeNetwork:
    """The local model network, on changes since a fading mean of the newest labs."""

    projection: Single  # [feature, coordinate]: the regressors, and then three that place fields
    named: Indices  # inputs that are part of the operating point
    only_named: bool
    start: Array  # the regressors' fading mean, and then the target's
    newest: float
    network: LocalNetwork

    @classmethod
    def fit(cls, spec: Spec, z: Single, means: Single, y: Array, weights: Array) -> Self:
        table = np.column_stack([_softened(means), y])
        starts = np.array([*accumulate(table, lambda mean, row: mean + FOLLOWS * (row - mean))])
        changes, weights = table[1:] - starts[:-1], weights[1:] * weights[:-1]
        moving = _directions(changes[:, :-1], weights * changes[:, -1], min(6, 2 + len(y) // 30))
        placing = _directions(table[:, :-1] - table[:, :-1].mean(axis=0), y - y.mean(), 3) / 1.6
        projection = np.hstack([moving, placing]).astype(np.float32)
        named = np.array(sorted({*spec.operating_point, *spec.grade}), dtype=np.intp)
        points = _operating_point(z, table[:, :-1] @ placing, named, bool(spec.operating_point))
        regressors = np.column_stack([changes[:, :-1] @ moving, (y - starts[:, -1])[:-1]])
        network = LocalNetwork.fit(points[1:], regressors, changes[:, -1], weights, shrinkage=3)
        start = np.append(starts[-1, :-1] @ moving, starts[-1, -1])
        return cls(projection, named, bool(spec.operating_point), start, float(y[-1]), network)

    def predict(self, z: Single, means: Single) -> Array:
        change: Array = self.network.predict(*self._coordinates(z, means))
        return float(self.start[-1]) + change

    def learn(self, z: Single, means: Single, y: float, *, step: bool) -> None:
        points, regressors = self._coordinates(z, means)
        change = y - self.start[-1]
        if not step:
            miss = change - self.network.predict(points, regressors)[0]
            self.network.learn(points[0], regressors[0], change, 1 / max(miss**2 / 4, 1))
        self.start += (1 if step else FOLLOWS) * np.append(regressors[0, :-1], change)
        self.newest = y

    def _coordinates(self, z: Single, means: Single) -> tuple[Array, Array]:
        """The operating point and the regressors."""
        projected = product(_softened(means), self.projection).astype(float)
        points = _operating_point(z, projected[:, -3:], self.named, self.only_named)
        regressors = np.empty((len(z), len(self.start)))
        regressors[:, :-1], regressors[:, -1] = projected[:, :-3], self.newest
        return points, regressors - self.start


def _operating_point(z: Single, learnt: Array, named: Indices, only_named: bool) -> Array:
    if not len(named):
        return learnt
    given = np.arcsinh(z[:, 0, named].astype(float))
    return given / np.sqrt(len(named)) if only_named else np.hstack([learnt, given])


def _softened(means: Single) -> Single:
    softened: Single = 3 * np.arcsinh(means / 3)
    return softened


def _directions(x: Array, y: Array, count: int) -> Array:
    """Partial least squares: [feature, direction], whose scores together have a variance of 1."""
    residual = direction = y @ x
    directions = []
    for _ in range(count):
        directions.append(direction)
        bent, size = x @ direction @ x, residual @ residual + 1e-100
        residual = residual - size / (direction @ bent + 1e-100) * bent
        direction = residual + residual @ residual / size * direction
    found = np.array(directions).T
    spreads = (x @ found).std(axis=0)
    # Once the labs are explained, what is left of a direction is rounding.
    scaled: Array = found * (spreads > 1e-6 * spreads[0]) / (spreads * np.sqrt(count) + 1e-100)
    return scaled
