"""The members that divide the plant into regions: the local network and the gated experts.

Neither knows of time or of which inputs matter. So both work in a few coordinates drawn from a
kernel model, the guide; learn from labs that it has brought up to date; and get an offset each.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from softsensor.learning.covariance import Points
from softsensor.learning.experts import Experts
from softsensor.learning.kernel import KernelModel
from softsensor.learning.local_network import LocalNetwork
from softsensor.learning.offset import Offset
from softsensor.learning.process import Process
from softsensor.learning.rows import product
from softsensor.learning.types import Array, Indices, Single, Spec

SLOPES, COMPONENTS = 8, 16
GENERATION, POOL = 6, 12
WARM_UP = 40  # labs that the offsets see after a retrain


@dataclass
class Coordinates:
    """The directions in which the guide changes most, and those in which its features vary most."""

    projection: Single  # [feature, coordinate]
    centre: Array
    named: Indices  # inputs that are part of the operating point
    only_named: bool

    @classmethod
    def fit(cls, spec: Spec, guide: KernelModel, present: Points) -> Self:
        centre = present.z.mean(axis=0, dtype=float)
        moves = present.z - centre
        slopes = guide.process.slopes(present[:: -1 - len(present) // 128])
        _, axes = np.linalg.eigh(slopes @ moves.T @ moves @ slopes.T)
        steep = slopes.T @ axes[:, ::-1][:, : min(SLOPES, 1 + len(moves) // 12)]
        # The first direction would swamp the others, which carry the nonlinearity.
        spreads = (moves @ steep).std(axis=0)
        steep /= np.sqrt(spreads + 0.01 * spreads[0] + 1e-18)
        root = np.sqrt(guide.shares)
        _, axes = np.linalg.eigh((moves * root).T @ (moves * root))
        wide = root[:, None] * axes[:, ::-1][:, :COMPONENTS]
        parts = [p / np.sqrt(2 * (moves @ p).var(axis=0).sum() + 1e-12) for p in (steep, wide)]
        projection = np.hstack(parts).astype(np.float32)
        named = np.array(sorted({*spec.operating_point, *spec.grade}), dtype=np.intp)
        return cls(projection, centre @ projection, named, bool(spec.operating_point))

    def __call__(self, z: Single, features: Single) -> tuple[Array, Array]:
        """The operating point and the regressors."""
        regressors = product(features, self.projection) - self.centre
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
        z: Single,
        guide: KernelModel,
        inherited: tuple[Experts, Array] | None,
        rng: np.random.Generator,
    ) -> Self:
        """`z` holds the guide's labs. An inherited pool comes with its coordinates of them."""
        process = guide.process
        present, y = _up_to_date(process)
        coordinates = Coordinates.fit(spec, guide, present)
        points, regressors = coordinates(z, present.z)
        weights = trust_in(process)
        network = LocalNetwork.fit(points, regressors, y, weights)
        experts = Experts.empty(regressors.shape[1])
        if inherited:
            experts, before = inherited
            experts.rebase(before, regressors)
            experts.review(regressors, y, weights)
            experts.prune(regressors, POOL - GENERATION)
        experts.grow(regressors, y, GENERATION, rng, weights)

        regional = cls(coordinates, network, experts, [Offset(), Offset()])
        recent = slice(-WARM_UP, None)
        seen = process.labs[recent]
        residuals = process.y[recent] - regional._plain(points[recent], regressors[recent])
        steps = np.diff(seen.eras[:, 0], prepend=seen.eras[0, 0]) > 0
        for offset, misses in zip(regional.offsets, residuals, strict=True):
            for lab in zip(seen.time, seen.batch, misses, weights[recent], steps, strict=True):
                offset.learn(*lab)
        return regional

    def predict(self, z: Single, seen: Points) -> tuple[Array, Array]:
        """Each [member, row], on the guide's warped target: the values and their offsets."""
        offsets = np.array([offset.predict(seen.time, seen.batch) for offset in self.offsets])
        return self._plain(*self.coordinates(z, seen.z)) + offsets, offsets

    def learn(self, z: Single, seen: Points, y: float, weight: float, step: bool) -> None:
        points, regressors = self.coordinates(z, seen.z)
        levelled = []
        for offset, plain in zip(self.offsets, self._plain(points, regressors), strict=True):
            before = offset.predict(seen.time, seen.batch)[0]
            offset.learn(seen.time[0], seen.batch[0], y - plain[0], weight, step)
            levelled.append(plain[0] if step else y - before)
        self.network.learn(points[0], regressors[0], levelled[0], weight)
        self.experts.learn(regressors[0], levelled[1], weight)

    def _plain(self, points: Array, regressors: Array) -> Array:
        network = self.network.predict(points, regressors)
        return np.array([network, self.experts.predict(regressors)])


def trust_in(process: Process) -> Array:
    """[lab]: 1 for a normal one, and less for one that is noisier or an outlier."""
    trust: Array = np.minimum(np.median(process.noise) / process.noise, 1)
    return trust


def _up_to_date(process: Process) -> tuple[Points, Array]:
    """The labs as if drawn now: the drift since then is added, and passing offsets are left out."""
    labs = process.labs
    now = np.full(len(labs), labs.time.max())
    eras = np.broadcast_to(labs.eras.max(axis=0), labs.eras.shape)
    present = replace(labs, time=now, batch=np.full(len(labs), np.nan), eras=eras, doubt=0 * now)
    residuals = process.noise * process.alpha
    return present, process.mean(present).value + residuals
