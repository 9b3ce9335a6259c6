"""The local model network and the gated experts as river regressors. See docs/estimators.md."""

import math
from abc import abstractmethod
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from river.base import Regressor
from river.base.typing import FeatureName, RegTarget

from softsensor.learning import retrain_due
from softsensor.learning.experts import Experts
from softsensor.learning.inputs import centre_and_spread
from softsensor.learning.local_network import LocalNetwork
from softsensor.learning.types import Array

__all__ = ["GatedExperts", "LocalModelNetwork"]

Features = dict[FeatureName, Any]


@dataclass(frozen=True)
class _Scaling:
    """Gives the features a total variance near 1, and the target a variance of 1."""

    names: list[FeatureName]
    centre: Array
    spread: Array
    level: float
    unit: float

    @classmethod
    def fit(cls, rows: list[Features], y: Array) -> Self:
        names = sorted({name for row in rows for name in row}, key=repr)
        centre, spread = centre_and_spread(_table(rows, names))
        moved = spread > 0
        spread = np.where(moved, spread * math.sqrt(moved.sum()), np.inf)
        return cls(names, centre, spread, float(y.mean()), float(y.std()) or 1.0)

    def features(self, rows: list[Features]) -> Array:
        """A missing feature stands at its centre."""
        return np.nan_to_num((_table(rows, self.names) - self.centre) / self.spread)

    def target(self, y: Array) -> Array:
        return (y - self.level) / self.unit


def _table(rows: list[Features], names: list[FeatureName]) -> Array:
    table = np.array([[row.get(name) for name in names] for row in rows], dtype=float)
    return np.where(np.isfinite(table), table, np.nan)


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise ValueError(message)


class _Retrained(Regressor):
    """A regressor that learns each example at once, and retrains as often as the daemon would."""

    def __init__(self, window: int) -> None:
        _require(window >= 8, "window must be at least 8")
        self.window = window
        self._rows: deque[Features] = deque(maxlen=window)
        self._targets: deque[float] = deque(maxlen=window)
        self._seen = self._trained_at = 0
        self._scaling: _Scaling | None = None

    def learn_one(self, x: Features, y: RegTarget) -> None:
        row = {name: math.nan if value is None else float(value) for name, value in x.items()}
        _require(math.isfinite(y), f"the target must be a finite number, not {y}")
        self._rows.append(row)
        self._targets.append(float(y))
        self._seen += 1
        if scaling := self._scaling:
            self._learn(scaling, row, float(scaling.target(np.array(y))))
        if retrain_due(self._seen, self._seen - self._trained_at):
            rows, targets = list(self._rows), np.array(self._targets)
            scaling = _Scaling.fit(rows, targets)
            self._scaling, self._trained_at = self._retrain(scaling, rows, targets), self._seen

    def predict_one(self, x: Features) -> float:
        if not (scaling := self._scaling):
            return sum(self._targets) / max(len(self._targets), 1)
        return scaling.level + scaling.unit * self._predict(scaling, x)

    @abstractmethod
    def _retrain(self, scaling: _Scaling, rows: list[Features], y: Array) -> _Scaling:
        """Returns the scaling to use from now on."""

    @abstractmethod
    def _learn(self, scaling: _Scaling, row: Features, y: float) -> None: ...

    @abstractmethod
    def _predict(self, scaling: _Scaling, row: Features) -> float: ...


class LocalModelNetwork(_Retrained):
    """Linear models, each learnt within a receptive field, and blended smoothly.

    Parameters
    ----------
    operating_point
        The features that select the fields. By default all of them do.
    width
        Of a field, where the operating point has a total variance of 1.
    shrinkage
        The pull of each local model toward the global linear fit, in examples.
    forgetting
        What a field keeps of its past with each example that falls within it.
    max_fields
        Fields are added where none is active, up to this many.
    window
        The number of newest examples from which a retrain rebuilds the fields.

    Examples
    --------
    One slope on each side of zero:

    >>> import math
    >>> model = LocalModelNetwork(width=0.2)
    >>> for step in range(200):
    ...     x = 3 * math.sin(step)
    ...     model.learn_one({"x": x}, abs(x))
    >>> [round(model.predict_one({"x": x})) for x in (-3, -1, 2)]
    [3, 1, 2]

    References
    ----------
    R. Murray-Smith and T. A. Johansen, "Local learning in local model networks".
    """

    def __init__(
        self,
        operating_point: Collection[FeatureName] | None = None,
        width: float = 0.4,
        shrinkage: float = 0.3,
        forgetting: float = 0.998,
        max_fields: int = 24,
        window: int = 1000,
    ) -> None:
        super().__init__(window)
        _require(not isinstance(operating_point, str), "operating_point must be a list of names")
        _require(width > 0, "width must be above 0")
        _require(shrinkage >= 0, "shrinkage must be at least 0")
        _require(0 < forgetting <= 1, "forgetting must be above 0 and at most 1")
        _require(max_fields >= 1, "max_fields must be at least 1")
        self.operating_point = operating_point
        self.width = width
        self.shrinkage = shrinkage
        self.forgetting = forgetting
        self.max_fields = max_fields
        self._network: LocalNetwork | None = None

    @property
    def n_fields(self) -> int:
        return len(self._network.centres) if self._network else 0

    def _retrain(self, scaling: _Scaling, rows: list[Features], y: Array) -> _Scaling:
        self._network = LocalNetwork.fit(
            *self._arrays(scaling, rows),
            scaling.target(y),
            width=self.width,
            shrinkage=self.shrinkage,
            forgetting=self.forgetting,
            max_fields=self.max_fields,
        )
        return scaling

    def _learn(self, scaling: _Scaling, row: Features, y: float) -> None:
        assert self._network
        points, regressors = self._arrays(scaling, [row])
        self._network.learn(points[0], regressors[0], y)

    def _predict(self, scaling: _Scaling, row: Features) -> float:
        assert self._network
        return float(self._network.predict(*self._arrays(scaling, [row]))[0])

    def _arrays(self, scaling: _Scaling, rows: list[Features]) -> tuple[Array, Array]:
        """The operating points and the regressors."""
        regressors = scaling.features(rows)
        if not self.operating_point:
            return regressors, regressors
        chosen = [name in self.operating_point for name in scaling.names]
        stretch = math.sqrt(np.isfinite(scaling.spread).sum() / len(self.operating_point))
        return regressors[:, chosen] * stretch, regressors


class GatedExperts(_Retrained):
    """A growing pool of small neural networks, each weighted by a gate that predicts its error.

    Parameters
    ----------
    generation
        The number of experts that each retrain adds.
    max_experts
        Beyond this many, those that earn the least weight are dropped.
    window
        The number of newest examples on which new experts are trained.
    seed
        For the networks' sizes and first weights.

    Examples
    --------
    A product, which no linear model can follow:

    >>> import math
    >>> model = GatedExperts(seed=1)
    >>> for step in range(300):
    ...     a, b = 2 * math.sin(step), 2 * math.cos(1.7 * step)
    ...     model.learn_one({"a": a, "b": b}, a * b)
    >>> [round(model.predict_one({"a": 1, "b": b})) for b in (-1, 0, 1)]
    [-1, 0, 1]

    References
    ----------
    P. Kadlec and B. Gabrys, "Learnt topology gating artificial neural networks", IJCNN 2008.
    """

    def __init__(
        self,
        generation: int = 4,
        max_experts: int = 16,
        window: int = 400,
        seed: int | None = None,
    ) -> None:
        super().__init__(window)
        _require(1 <= generation <= max_experts, "generation must be between 1 and max_experts")
        self.generation = generation
        self.max_experts = max_experts
        self.seed = seed
        self._rng = np.random.default_rng(seed)
        self._pool = Experts.empty(0)

    @property
    def n_experts(self) -> int:
        return len(self._pool)

    @property
    def hidden_units(self) -> dict[str, dict[int, float]]:
        """For "experts" and "gates", the learnt probability of each number of hidden units."""
        experts, gates = (dict(enumerate(p, 1)) for p in self._pool.size_distributions.tolist())
        return {"experts": experts, "gates": gates}

    def _retrain(self, scaling: _Scaling, rows: list[Features], y: Array) -> _Scaling:
        x, old = scaling.features(rows), self._scaling
        if old and 0.5 < scaling.unit / old.unit < 2:
            # Older experts answer on the old scale of the target, so it stays while it suits.
            scaling = replace(scaling, level=old.level, unit=old.unit)
            self._pool.rebase(old.features(rows), x)
            self._pool.prune(x, self.max_experts - self.generation)
        else:
            self._pool = Experts.empty(x.shape[1])
        self._pool.grow(x, scaling.target(y), self.generation, self._rng)
        return scaling

    def _learn(self, scaling: _Scaling, row: Features, y: float) -> None:
        self._pool.learn(scaling.features([row])[0], y)

    def _predict(self, scaling: _Scaling, row: Features) -> float:
        return float(self._pool.predict(scaling.features([row]))[0])
