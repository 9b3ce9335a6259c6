"""The members that divide the plant into regions: the local network and the gated experts.

Both work in a few coordinates, drawn from what the flexible kernel model found relevant.
"""

from copy import deepcopy
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh

from softsensor.learning.covariance import Points
from softsensor.learning.experts import Experts
from softsensor.learning.features import Features
from softsensor.learning.kernel import KernelModel
from softsensor.learning.labs import Labs
from softsensor.learning.local_network import LocalNetwork
from softsensor.learning.offset import Offset
from softsensor.learning.types import Array, Indices, Single, Spec

COMPONENTS = 12
GENERATION = 4
POOL = 16


@dataclass
class Coordinates:
    projection: Single  # [feature, coordinate]
    named: Indices  # inputs that are part of the operating point
    only_named: bool

    @classmethod
    def fit(cls, spec: Spec, guide: KernelModel) -> Self:
        labs = guide.process.labs
        root = np.sqrt(guide.shares)
        weighted = (labs.z - labs.z.mean(axis=0)) * root
        components = root[:, None] * eigh(weighted.T @ weighted)[1][:, ::-1][:, :COMPONENTS]
        trend = guide.process.slopes(labs[-200:]).mean(axis=0)[:, None]
        parts = [
            p / np.sqrt(2 * (labs.z @ p).var(axis=0).sum() + 1e-12) for p in (trend, components)
        ]
        named = np.array(sorted({*spec.operating_point, *spec.grade}), dtype=np.intp)
        return cls(np.hstack(parts).astype(np.float32), named, bool(spec.operating_point))

    def __call__(self, z: Single, features: Single) -> tuple[Array, Array]:
        """The operating point and the regressors."""
        regressors = (features @ self.projection).astype(float)
        if not len(self.named):
            return regressors, regressors
        named = np.arcsinh(z[:, 0, self.named].astype(float))
        if self.only_named:
            return named / np.sqrt(len(self.named)), regressors
        return np.hstack([regressors, named]), regressors


@dataclass
class Regional:
    coordinates: Coordinates
    network: LocalNetwork
    experts: Experts
    offsets: list[Offset]  # the network's and the experts'

    @classmethod
    def fit(
        cls,
        spec: Spec,
        labs: Labs,
        guide: KernelModel,
        parent: tuple[Self, Features] | None,
        rng: np.random.Generator,
    ) -> Self:
        process = guide.process
        coordinates = Coordinates.fit(spec, guide)
        points, regressors = coordinates(labs.points.z, process.labs.z)
        weights = 1 / (1 + process.noise / process.covariance.sizes.noise)
        network = LocalNetwork.fit(points, regressors, process.y, weights)
        experts = Experts.empty(regressors.shape[1])
        if parent:
            earlier, features = parent
            experts = deepcopy(earlier.experts)
            experts.rebase(
                earlier.coordinates(labs.points.z, features(labs.points.z))[1], regressors
            )
            experts.prune(regressors, POOL - GENERATION)
        experts.grow(regressors, process.y, GENERATION, rng, weights)

        regional = cls(coordinates, network, experts, [Offset(), Offset()])
        recent = slice(-60, None)
        seen = process.labs[recent]
        residuals = process.y[recent] - regional._plain(points[recent], regressors[recent])
        steps = np.diff(seen.era, prepend=seen.era[0]) > 0
        for offset, misses in zip(regional.offsets, residuals, strict=True):
            for lab in zip(seen.time, seen.batch, misses, steps, strict=True):
                offset.learn(*lab)
        return regional

    def predict(self, z: Single, seen: Points) -> tuple[Array, Array]:
        """Each [member, row], on the guide's warped target: the values and their offsets."""
        offsets = np.array([offset.predict(seen.time, seen.batch) for offset in self.offsets])
        return self._plain(*self.coordinates(z, seen.z)) + offsets, offsets

    def learn(self, z: Single, seen: Points, y: float, weight: float, step: bool) -> None:
        points, regressors = self.coordinates(z, seen.z)
        for offset, plain in zip(self.offsets, self._plain(points, regressors), strict=True):
            offset.learn(seen.time[0], seen.batch[0], y - plain[0], step)
        self.network.learn(points[0], regressors[0], y, weight)
        self.experts.learn(regressors[0], y, weight)

    def _plain(self, points: Array, regressors: Array) -> Array:
        return np.array(
            [self.network.predict(points, regressors), self.experts.predict(regressors)]
        )
