"""The kernel models: one Gaussian process, in styles that differ so that their errors do."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from softsensor.learning import relevance
from softsensor.learning.covariance import Covariance, Points, Sizes
from softsensor.learning.features import Features, Warp
from softsensor.learning.labs import Labs
from softsensor.learning.process import Belief, Process
from softsensor.learning.timescale import Timescale
from softsensor.learning.types import Array

FEATURES = 128  # the most that a model keeps
EVIDENCE = 300  # the most labs that relevance is learnt from
OUTLIER = 2.5  # standard deviations of a left-out residual beyond which a lab counts for less


@dataclass(frozen=True)
class Style:
    filters: Callable[[Timescale], Array]
    differences: bool
    softness: float
    logarithmic: bool
    recency: float  # by how much the log prior weight falls from one filter to the next
    curved: float
    sizes: Sizes
    sd: float
    budget: int


CAUTIOUS = Style(
    Timescale.windows,
    differences=False,
    softness=6,
    logarithmic=False,
    recency=0,
    curved=0.3,
    sizes=Sizes(0.1, 0.3, 0.05, 0.01, 0.001, 0.15, 0.1, 1, 0.1, 3, 30, 0.1),
    sd=1.5,
    budget=10,
)
FLEXIBLE = Style(
    Timescale.lags,
    differences=True,
    softness=10,
    logarithmic=True,
    recency=0.5,
    curved=0.01,
    sizes=Sizes(0.1, 10, 0.2, 3, 0.3, 0.15, 0.1, 1, 0.1, 3, 30, 0.1),
    sd=2,
    budget=7,
)
STYLES = {"cautious": CAUTIOUS, "flexible": FLEXIBLE}


@dataclass
class KernelModel:
    theta: Array  # where the next retrain starts
    features: Features
    warp: Warp
    process: Process

    @classmethod
    def fit(cls, style: Style, timescale: Timescale, labs: Labs, start: Array | None) -> Self:
        filters = style.filters(timescale)
        features = Features.fit(labs.points.z, filters, style.softness, style.differences)
        warp = Warp.fit(labs.y, labs.spread, style.logarithmic)
        points = replace(labs.points, z=features(labs.points.z))
        y, noise = warp(labs.y), labs.noise * warp.slope(labs.y) ** 2 + labs.doubt

        stage = np.arange(len(features.filters)) % len(filters)
        shares = np.outer(np.exp(-style.recency * stage), labs.promise)
        shares /= max(shares.sum(), 1e-9)
        prior = relevance.Prior(shares, 0.5, style.curved, style.sizes, style.sd)
        budget = style.budget * (3 if start is None else 1)
        start = np.zeros(prior.dimension) if start is None else start

        # Outliers are judged before relevance is learnt, so that they cannot bend it.
        rows = labs.evidence(EVIDENCE)
        judged = _distrust(Process.fit(prior.covariance(start), points[rows], y[rows], noise[rows]))
        theta = relevance.learn(prior, start, points[rows], y[rows], noise[rows] + judged, budget)

        full = prior.covariance(theta)
        share = _shares(full)
        chosen = np.sort(np.argsort(-share)[: np.clip(np.count_nonzero(share), 1, FEATURES)])
        covariance = Covariance(full.weights[chosen], full.metric[chosen], full.values)
        points = replace(points, z=points.z.take(chosen, axis=1))
        noise = noise + _distrust(Process.fit(covariance, points, y, noise))
        return cls(theta, features.keep(chosen), warp, Process.fit(covariance, points, y, noise))

    @property
    def shares(self) -> Array:
        """How much each kept feature matters."""
        return _shares(self.process.covariance)

    def see(self, points: Points) -> Points:
        return Points(self.features(points.z), points.time, points.batch, points.era)

    def predict(self, seen: Points) -> Belief:
        """In the target's units."""
        mean, variance, offset, nearest = self.process.predict(seen)
        # Far from the labs, trust the recent ones more than the extrapolation.
        recent = self.process.y[-8:].mean()
        mean = recent + (mean - recent) / (1 + (variance / 20) ** 2)
        value = self.warp.mean(mean, variance)
        offset = value - self.warp.mean(mean - offset, variance)
        return Belief(value, variance / self.warp.slope(value) ** 2, offset, nearest)

    def learn(self, seen: Points, y: Array, noise: float, doubt: float) -> None:
        noise = noise * self.warp.slope(y)[0] ** 2 + doubt
        self.process.learn(seen, self.warp(y)[0], noise)

    def slopes(self, points: Points) -> Array:
        """[point, band, input]: the target's change per standardised band."""
        seen = self.see(points)
        slopes = self.process.slopes(seen) / self.warp.slope(self.predict(seen).mean)[:, None]
        return self.features.pull_back(points.z, slopes)


def _shares(covariance: Covariance) -> Array:
    parts = covariance.weights, covariance.metric
    shares: Array = sum(part / (part.sum() + 1e-300) for part in parts) / 2
    return shares


def _distrust(process: Process) -> Array:
    residual, variance = process.left_out()
    return np.maximum((residual / OUTLIER) ** 2 - variance, 0)
