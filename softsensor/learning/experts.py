"""A growing pool of small neural networks, each with a gate (Kadlec and Gabrys).

An expert is validated by two-fold cross-validation, and its gate learns to predict the size of
those errors from the inputs. The sizes of both are drawn from distributions that are learnt from
how well each size did. Unlike the paper's, gates go on learning from every lab, weights are
normalised and also follow each expert's recent error, and the pool is bounded.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from softsensor.learning.rows import product, softmax
from softsensor.learning.types import Array, Indices, Single

HIDDEN = 10  # the most hidden units
STEPS = 40  # of gradient descent on the hidden layer
RIDGE = 0.3
SHARPNESS = 2.0  # weight ∝ (gate · recent error)^−SHARPNESS
MEMORY = 0.95  # of the recent error, per lab
GATE_RATE = 0.05
SMALL = 0.05  # errors well below this are all equally good


@dataclass
class Networks:
    """Networks with one hidden layer and a linear bypass, side by side. Unused units are zero."""

    hidden: Single  # [network, unit, 1 + input]
    output: Single  # [network, unit + 1 + input]
    sizes: Indices

    @classmethod
    def random(cls, sizes: Indices, inputs: int, rng: np.random.Generator) -> Self:
        used = np.arange(HIDDEN) < sizes[:, None]
        hidden = 0.7 * rng.standard_normal((len(sizes), HIDDEN, 1 + inputs)) * used[..., None]
        output = np.zeros((len(sizes), HIDDEN + 1 + inputs), np.float32)
        return cls(hidden.astype(np.float32), output, sizes)

    def __getitem__(self, chosen: Indices) -> Self:
        return type(self)(self.hidden[chosen], self.output[chosen], self.sizes[chosen])

    def __add__(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, pairs))

    def __call__(self, x: Single) -> Single:
        """[network, row], from x as `_columns` gives it."""
        bypass = self.output[:, HIDDEN:] @ x
        return (self.output[:, None, :HIDDEN] @ self._units(x))[:, 0] + bypass

    def by_row(self, x: Array) -> Array:
        """[row, network], from plain rows."""
        rows = _columns(x).T.copy()
        units = np.tanh(product(rows, self.hidden.reshape(-1, rows.shape[1]).T))
        units = units.reshape(len(x), len(self.sizes), HIDDEN)
        bypass = product(rows, self.output[:, HIDDEN:].T).astype(float)
        values: Array = np.einsum("nku,ku->nk", units, self.output[:, :HIDDEN]) + bypass
        return values

    def basis(self, x: Single) -> Single:
        """[network, unit + 1 + input, row]: what the output layer is linear in."""
        return np.concatenate([self._units(x), np.broadcast_to(x, (len(self.sizes), *x.shape))], 1)

    def solve(self, x: Single, y: Array, weights: Array, ridge: float) -> None:
        """Fit the output layers by ridge regression. `weights` is [network, row]."""
        basis = self.basis(x).astype(float)
        weighted = basis * weights[:, None]
        penalty = ridge * np.eye(basis.shape[1])
        penalty[HIDDEN, HIDDEN] = 1e-6
        solution = np.linalg.solve(weighted @ basis.mT + penalty, weighted @ y[..., None])
        self.output = solution[..., 0].astype(np.float32)

    def train(self, x: Single, y: Array, weights: Array) -> None:
        """Adam on the hidden layers, with the output layers solved exactly now and then."""
        mean, square = np.zeros_like(self.hidden), np.zeros_like(self.hidden)
        target, shares = y.astype(np.float32), weights.astype(np.float32)
        for step in range(STEPS):
            if step % 10 == 0:
                self.solve(x, y, weights, RIDGE)
            units, outer = self._units(x), self.output[:, None, :HIDDEN]
            error = ((outer @ units)[:, 0] + self.output[:, HIDDEN:] @ x - target) * shares
            units *= units
            slope = ((1 - units) * error[:, None]) @ x.T * outer.mT + 0.1 * RIDGE * self.hidden
            mean += 0.2 * (slope - mean)
            square += max(0.05, 1 / (step + 1)) * (slope**2 - square)
            self.hidden -= 0.1 * mean / (np.sqrt(square) + 1e-6)
        self.solve(x, y, weights, RIDGE)

    def rebase(self, change: Array) -> None:
        self.hidden = (self.hidden @ change).astype(np.float32)
        bypass = self.output[:, HIDDEN:] @ change
        self.output = np.hstack([self.output[:, :HIDDEN], bypass]).astype(np.float32)

    def _units(self, x: Single) -> Single:
        units: Single = self.hidden.reshape(-1, len(x)) @ x
        np.tanh(units, out=units)
        return units.reshape(len(self.sizes), HIDDEN, x.shape[1])


@dataclass
class Experts:
    """The pool. Inputs should have a total variance near 1, and the target a variance near 1."""

    experts: Networks
    gates: Networks  # each predicts log(|error| + SMALL)
    recent: Array  # each expert's mean absolute error of late
    scores: Array  # [expert or gate, size]: the sum of relative performances
    trials: Array  # [expert or gate, size]

    @classmethod
    def empty(cls, inputs: int) -> Self:
        none = Networks.random(np.zeros(0, np.intp), inputs, np.random.default_rng(0))
        tallies = np.zeros((2, HIDDEN)), np.ones((2, HIDDEN))
        return cls(none, none[none.sizes], np.zeros(0), *tallies)

    def __len__(self) -> int:
        return len(self.recent)

    @property
    def size_distributions(self) -> Array:
        """[expert or gate, size − 1]: the probability that the next one has that many units."""
        odds = np.exp(20 * self.scores / self.trials)
        distributions: Array = odds / odds.sum(axis=1, keepdims=True)
        return distributions

    def each(self, x: Array) -> Array:
        """[row, expert]: every expert's prediction."""
        return self.experts.by_row(x)

    def weights(self, x: Array) -> Array:
        """[row, expert], each row summing to 1."""
        return self._weights(self.gates.by_row(x))

    def predict(self, x: Array) -> Array:
        both = (self.experts + self.gates).by_row(x)
        prediction: Array = np.vecdot(both[:, : len(self)], self._weights(both[:, len(self) :]))
        return prediction

    def _weights(self, gates: Array) -> Array:
        return softmax(-SHARPNESS * (gates + np.log(self.recent + SMALL)))

    def learn(self, x: Array, y: float, weight: float = 1.0) -> None:
        """The gates learn from one lab, by normalised least mean squares."""
        column = _columns(x[None])
        error = np.abs(self.experts(column)[:, 0] - y)
        basis = self.gates.basis(column)[..., 0]
        miss = np.log(error + SMALL) - (self.gates.output * basis).sum(axis=1)
        self.gates.output += basis * (GATE_RATE * weight * miss / (basis**2).sum(axis=1))[:, None]
        self.recent += (1 - MEMORY) * weight * (np.minimum(error, 5) - self.recent)

    def grow(
        self, x: Array, y: Array, count: int, rng: np.random.Generator, weights: Array | None = None
    ) -> None:
        """Add `count` experts, trained on rows in time order."""
        columns, weights = _columns(x), np.ones(len(y)) if weights is None else weights
        sizes, gate_sizes = (1 + rng.choice(HIDDEN, count, p=p) for p in self.size_distributions)
        # The folds are alternate blocks of time, since neighbouring labs would flatter each other.
        first = (np.arange(len(y)) * 8 // len(y)) % 2 == 0
        folds = np.repeat([first, ~first, first | ~first], count, axis=0)
        copies = Networks.random(sizes, x.shape[1], rng)[np.tile(np.arange(count), 3)]
        copies.train(columns, y, folds * weights)
        on_first, on_second, _ = copies(columns).reshape(3, count, -1)
        errors = np.abs(np.where(first, on_second, on_first) - y)

        gates = Networks.random(gate_sizes, x.shape[1], rng)
        logs = np.log(errors + SMALL)
        gates.solve(columns, logs, np.broadcast_to(first * weights, logs.shape), 10)
        gate_errors = np.abs(gates(columns) - logs)[:, ~first]
        gates.solve(columns, logs, np.broadcast_to(weights, logs.shape), 10)

        for kind, drawn, misses in ((0, sizes, errors), (1, gate_sizes, gate_errors)):
            performance = -np.log(misses.mean(axis=1) + SMALL)
            np.add.at(self.scores[kind], drawn - 1, performance - performance.mean())
            np.add.at(self.trials[kind], drawn - 1, 1)
        # Errors in validation and in service differ, so a newcomer starts level with the best.
        recent = np.full(count, self.recent.min()) if len(self) else errors.mean(axis=1)
        self.experts += copies[np.arange(2 * count, 3 * count)]
        self.gates += gates
        self.recent = np.concatenate([self.recent, recent])

    def review(self, x: Array, y: Array, weights: Array) -> None:
        """Refit the gates, and the recent errors, to rows in time order."""
        columns = _columns(x)
        errors = np.abs(self.experts(columns) - y)
        self.gates.solve(
            columns, np.log(errors + SMALL), np.broadcast_to(weights, errors.shape), 10
        )
        self.recent = np.average(errors, 1, weights * MEMORY ** np.arange(len(y))[::-1] + 1e-12)

    def prune(self, x: Array, limit: int) -> None:
        """Keep the experts with the most weight somewhere in `x`."""
        kept = np.sort(np.argsort(-np.sum(self.weights(x) ** 2, axis=0))[:limit])
        self.experts, self.gates = self.experts[kept], self.gates[kept]
        self.recent = self.recent[kept]

    def rebase(self, old: Array, new: Array) -> None:
        """Take new coordinates, given the same rows in both, and predict as before."""
        before, after = _columns(old).astype(float), _columns(new).astype(float)
        change = np.linalg.solve(after @ after.T + 1e-4 * np.eye(len(after)), after @ before.T).T
        self.experts.rebase(change)
        self.gates.rebase(change)


def _columns(x: Array) -> Single:
    """[1 + input, row], with a row of ones first."""
    columns = np.ones((1 + x.shape[1], len(x)), np.float32)
    columns[1:] = x.T
    return columns
