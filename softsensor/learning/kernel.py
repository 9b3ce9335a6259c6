"""The kernel models: one Gaussian process, in styles that differ so that their errors do."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from softsensor.learning import relevance
from softsensor.learning.covariance import Covariance, Points, Sizes
from softsensor.learning.features import Features, Warp
from softsensor.learning.labs import TrainingSet
from softsensor.learning.mean import Estimate
from softsensor.learning.process import Process, distrust
from softsensor.learning.relevance import Beliefs, Prior, WarpedLabs
from softsensor.learning.timescale import Timescale
from softsensor.learning.types import Array, Indices, Single

OUTLIER = 2.5  # standard deviations of a left-out residual beyond which a lab counts for less
BUDGET = 6  # evaluations of the evidence in a retrain; three times as many from a cold start


@dataclass(frozen=True)
class Style:
    """What sets one kernel model apart from the others."""

    beliefs: Beliefs
    filters: Callable[[Timescale], Array]
    differences: bool
    softness: float
    shift: float  # of the warp
    labs: int = 350  # the most that it keeps
    evidence: int = 200  # the most that relevance is learnt from
    features: int = 48  # the most that it keeps, unless there are more inputs than that


_SUPPLE = Sizes(smooth=15, smooth_drift=0.2, local=2, local_drift=0.6)
_STIFF = Sizes(smooth=0.3, smooth_drift=0.05, local=0.01, local_drift=0.001, fast=0.3, slow=0.3)
_NOISY = _SUPPLE._replace(swing=0.015, noise_by_inputs=0.02, noise_by_warp=0.02)

FLEXIBLE = Style(
    Beliefs(curved=0.01, sizes=_NOISY, sizes_sd=2, input_sd=1.8, recency=2.8),
    Timescale.lags,
    differences=True,
    softness=10,
    shift=0.3,
    labs=500,
    evidence=256,
    features=64,
)
CAUTIOUS = Style(
    Beliefs(curved=0.3, sizes=_STIFF, sizes_sd=1.5, input_sd=1.4, recency=3.6),
    Timescale.windows,
    differences=False,
    softness=6,
    shift=3,
)
INSTANT = Style(
    replace(FLEXIBLE.beliefs, sizes=_SUPPLE),
    Timescale.present,
    differences=False,
    softness=10,
    shift=1.5,
    labs=250,
)
STYLES = (FLEXIBLE, CAUTIOUS, INSTANT)


@dataclass
class KernelModel:
    """A Gaussian process, with the features that it reads and the warp of its target."""

    theta: Array  # where the next retrain starts
    features: Features
    warp: Warp
    process: Process
    variance: float  # of a usual forecast, on the warped target

    @classmethod
    def fit(
        cls, style: Style, timescale: Timescale, labs: TrainingSet, start: Array | None
    ) -> Self:
        labs, filters = labs.sample(style.labs), style.filters(timescale)
        features = Features.fit(
            labs.points.z,
            filters,
            softness=style.softness,
            differences=style.differences,
        )
        warp = Warp.fit(labs.y, labs.spread, style.shift)
        labs = replace(labs, points=labs.points.seen_as(features(labs.points.z)))
        prior = Prior(
            style.beliefs, np.arange(len(features.filters)) % len(filters), labs.prior_weight
        )
        theta = _learn_relevance(prior, _warped(labs.sample(style.evidence), warp), start)

        limit = np.clip(
            np.count_nonzero(labs.prior_weight), style.features, 2 * style.features
        ).astype(int)
        chosen, covariance = _thin(
            prior.covariance(theta), labs.points.z, len(labs.prior_weight), limit
        )
        known = _warped(labs, warp)
        points = known.points.seen_as(known.points.z.take(chosen, axis=1))
        noise = known.noise + covariance.noise(points, known.stretch)
        process = Process.fit(covariance, points, known.y, noise, OUTLIER)
        variance = np.median(process.corner((len(points) + 1) // 2).diagonal() ** -2)
        return cls(theta, features.keep(chosen), warp, process, float(variance))

    @property
    def shares(self) -> Array:
        """How much each kept feature matters."""
        return _shares(self.process.covariance)

    def see(self, points: Points) -> Points:
        return points.seen_as(self.features(points.z))

    def learn(self, seen: Points, y: Array, noise: Array) -> None:
        self.warp.highest = max(self.warp.highest, float(y[0]))
        lab = _warped(TrainingSet(seen, y, noise), self.warp)
        own = lab.noise + self.process.covariance.noise(seen, lab.stretch)
        self.process.learn(seen, lab.y[0], own[0])

    def slopes(self, points: Points) -> Array:
        """[point, band, input]: the target's change per standardised band."""
        seen = self.see(points)
        value = self.warp.mean(self.process.mean(seen).value, self.variance)
        slopes = self.process.slopes(seen) / self.warp.slope(value)[:, None]
        return self.features.pull_back(points.z, slopes)


class Unwarping:
    """Turns the estimates of several kernel models into the target's units, all at once."""

    def __init__(self, kernels: list[KernelModel]) -> None:
        def column_by_column(rows: list[list[float]]) -> Any:
            return np.array(rows).T[..., None]  # [column, kernel, 1]

        self._warp = Warp(*column_by_column([[*vars(kernel.warp).values()] for kernel in kernels]))
        self._variance, self._recent, self._left, self._taken = column_by_column(
            [[k.variance, k.process.recent_level(), *k.process.newest()] for k in kernels]
        )

    def __call__(self, estimates: list[Estimate], trust: Array, doubt: Array) -> Array:
        """[4, kernel, row]. As `trust` falls, the estimates are drawn to the recent labs.

        The four are the value; the value without its offset; and the value if the newest lab is
        believed in full, or not at all.
        """
        value, offset, _ = np.array(estimates).swapaxes(0, 1)
        mean = self._recent + trust * (value - self._recent)
        means = np.array([mean, mean - trust * offset, mean + self._left, mean - self._taken])
        return self._warp.mean(means, self._variance + doubt)


def _warped(labs: TrainingSet, warp: Warp) -> WarpedLabs:
    noise = labs.noise * warp.slope(labs.y) ** 2 + labs.points.doubt / 2
    return WarpedLabs(labs.points, warp(labs.y), noise, warp.stretch(labs.y))


def _learn_relevance(prior: Prior, labs: WarpedLabs, start: Array | None) -> Array:
    if start is None:
        return relevance.learn(prior, np.zeros(prior.dimension), labs, 3 * BUDGET)
    # Outliers are judged first, so that they cannot bend what is learnt.
    covariance = prior.covariance(start)
    noise = labs.noise + covariance.noise(labs.points, labs.stretch)
    extra = distrust(covariance.terms(labs.points, labs.points).k, noise, labs.y, OUTLIER)
    return relevance.learn(prior, start, replace(labs, noise=labs.noise + extra), BUDGET)


def _thin(full: Covariance, z: Single, inputs: int, limit: int) -> tuple[Indices, Covariance]:
    """The features to keep, and their covariance.

    One input's features are much alike. So its best stands for the whole input, the others count
    for what they add to that one, and those that are kept share the weight of those that are not.
    """
    moves = (z - z.mean(axis=0)).reshape(len(z), -1, inputs)
    variances = np.mean(moves**2, axis=0)
    shares = _shares(full).reshape(variances.shape) * variances
    best = shares.argmax(axis=0), np.arange(inputs)
    common = np.mean(moves * moves[:, *best][:, None], axis=0)
    claims = shares * (1.02 - common**2 / (variances * variances[best] + 1e-20))
    claims[best] = shares.sum(axis=0)
    chosen = np.argsort(-claims, axis=None)[: np.clip(np.count_nonzero(claims), 1, limit)]
    owner = chosen % inputs
    boost = claims[best][owner] / (np.bincount(owner, shares.ravel()[chosen])[owner] + 1e-300)
    return chosen, Covariance(
        full.weights[chosen] * boost, full.metric[chosen] * boost, full.values
    )


def _shares(covariance: Covariance) -> Array:
    weights, metric = covariance.weights, covariance.metric
    shares: Array = (weights / (weights.sum() + 1e-300) + metric / (metric.sum() + 1e-300)) / 2
    return shares
