"""Which inputs matter, at which delays, and how the plant drifts: learnt by maximising evidence.

Feature (filter f, input i) has the linear weight w = s·exp(aᵢ + β_f + c_fi) and the inverse squared
length scale v = s′·exp(aᵢ + β_f + c_fi + a′ᵢ + β′_f). The search runs in coordinates θ in which
the prior of all these logarithms is a standard normal.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import LinAlgError
from scipy.special import expit

from softsensor.learning.covariance import Covariance, Points, Precision, Sizes
from softsensor.learning.process import whiten
from softsensor.learning.types import Array, Indices

LINEAR = 0.5  # s
SPARSITY = 3.0  # a's prior is this much wider below zero, so that useless inputs switch off
LEAST_NOISE = 1e-3  # keeps the covariance well conditioned when labs are exact
NOISE = Sizes._fields.index("noise")
# Roughly how much the labs say about each size, against what they say about s.
TELLING = Sizes(0.5, 0.2, 0.5, 0.2, 0.3, 0.3, 0.5, 2, 0.2, 0.3, 0.1, 0.1, 0.1, 0.2, 0.2, 0.1)


@dataclass(frozen=True)
class Beliefs:
    """What is expected of a plant before its first lab."""

    curved: float  # s′
    sizes: Sizes
    sizes_sd: float  # of the logarithms of s, s′ and the sizes
    input_sd: float  # of a
    recency: float  # by how much the mean of β falls from the present to the oldest filter


@dataclass(frozen=True)
class WarpedLabs:
    """The labs that relevance is learnt from, with their values on the warped scale."""

    points: Points
    y: Array
    noise: Array  # beyond the noise that is learnt
    stretch: Array


@dataclass(frozen=True)
class Prior:
    """Turns the coordinates θ into a covariance, and slopes by the covariance into slopes by θ."""

    beliefs: Beliefs
    stages: Indices  # [filter]: its place in time; a second run from 0 are the differences
    prior_weight: Array  # [input]; 0 switches an input off

    @cached_property
    def shares(self) -> Array:
        """[filter, input]: the median of exp(a + β + c)."""
        ages = self.stages / max(self.stages.max(), 1)  # so that a faster feed changes little
        shares = np.outer(np.exp(-self.beliefs.recency * ages), self.prior_weight)
        return np.asarray(shares / max(float(shares.sum()), 1e-9), float)

    @cached_property
    def by_filter(self) -> Array:
        """β = this·θ. It can tilt with age or favour differences, each as a whole."""
        age = 0.5 * (self.stages - 1.0)
        kind = 1.5 * (np.arange(len(age)) > self.stages.max())
        kind -= kind.mean()
        values, vectors = np.linalg.eigh(np.outer(age, age) + np.outer(kind, kind))
        root: Array = vectors * np.sqrt(values + 1.5**2) @ vectors.T
        return root

    @cached_property
    def by_feature(self) -> Array:
        """c = this·θ. An input that matters at one delay probably matters at the next."""
        near = np.exp(-((self.stages[:, None] - self.stages) ** 2) / 3)
        return np.linalg.cholesky(0.6 * near + 0.4 * np.eye(len(near))).astype(float)

    @property
    def dimension(self) -> int:
        return 2 + len(Sizes._fields) + 2 * sum(self.shares.shape) + self.shares.size

    def covariance(self, theta: Array) -> Covariance:
        beliefs, (filters, inputs) = self.beliefs, self.shares.shape
        cuts = np.cumsum([2, len(Sizes._fields), inputs, filters, inputs, filters])
        scales, sizes, a, beta, a_metric, beta_metric, c = np.split(np.clip(theta, -7, 7), cuts)
        linear, curved = np.exp(beliefs.sizes_sd * scales) * (LINEAR, beliefs.curved)
        logs = self.by_feature @ c.reshape(filters, inputs) + (self.by_filter @ beta)[:, None]
        logs += beliefs.input_sd * (a - SPARSITY * np.logaddexp(0, -3 * a) / 3)
        shares = self.shares * np.exp(np.minimum(logs, 12))
        metric = shares * np.exp(a_metric + beta_metric[:, None])
        values = np.array(beliefs.sizes) * np.exp(beliefs.sizes_sd * sizes)
        values[NOISE] += LEAST_NOISE
        return Covariance(linear * shares.ravel(), curved * metric.ravel(), values)

    def pull_back(self, by_weights: Array, by_metric: Array, sizes: Array, power: int = 1) -> Array:
        """From slopes by the logarithms of w, v and the sizes to slopes by θ.

        With `power` 2 it does the same for curvatures.
        """
        metric = by_metric.reshape(self.shares.shape)
        both = metric + by_weights.reshape(self.shares.shape)
        parts = [
            self.beliefs.sizes_sd**power * np.array([by_weights.sum(), metric.sum(), *sizes]),
            self.beliefs.input_sd**power * both.sum(axis=0),
            both.sum(axis=1) @ self.by_filter**power,
            metric.sum(axis=0),
            metric.sum(axis=1),
            (self.by_feature.T**power @ both).ravel(),
        ]
        return np.concatenate(parts)


def learn(prior: Prior, start: Array, evidence: WarpedLabs, budget: int) -> Array:
    """θ after about `budget` evaluations. Stopping early is cheap, and it regularises."""
    from scipy.optimize import minimize  # large, and needed only in the retrain worker

    # Steps are scaled by a guess at the curvature: labs say most about what has most weight.
    now = prior.covariance(start)
    weights, metric = (part / (2 * part.sum() + 1e-300) for part in (now.weights, now.metric))
    curvature = prior.pull_back(weights, metric, np.array(TELLING), power=2)
    scale = (1 + np.sqrt(len(evidence.y)) * curvature) ** -0.5

    def scaled(step: Array) -> tuple[float, Array]:
        try:
            value, slopes = cost(start + scale * step, prior, evidence, np.float32)
        except LinAlgError:  # a step so long that rounding broke the covariance: turn back
            return 1e6, step
        return value, scale * slopes

    options = {"maxfun": budget, "maxiter": budget, "maxls": 4}
    step = minimize(scaled, 0 * start, method="L-BFGS-B", jac=True, options=options).x
    theta: Array = start + scale * step
    return theta


def cost(theta: Array, prior: Prior, labs: WarpedLabs, precision: Precision) -> tuple[float, Array]:
    """Minus the log posterior of θ, and its gradient."""
    covariance, points = prior.covariance(theta), labs.points
    s, terms = covariance.sizes, covariance.terms(points, points, precision)
    whitener = whiten(terms.k, labs.noise + covariance.noise(points, labs.stretch))
    white = whitener @ labs.y
    value = white @ white / 2 - np.log(whitener.diagonal()).sum() + theta @ theta / 2

    alpha, rounded = (white @ whitener).astype(precision), whitener.astype(precision)
    g = rounded.T @ rounded - np.outer(alpha, alpha)  # 2·∂cost/∂K = K⁻¹ − ααᵀ
    z, own = points.z.astype(precision), g.diagonal()
    by_weights = (
        np.einsum("nf,nf->f", (g * terms.by_linear) @ z, z) + s.noise_by_inputs * own @ z**2
    )
    pull = g * covariance.by_distance(terms)
    by_metric = 2 * (pull.sum(axis=0) @ z**2 - np.einsum("nf,nf->f", pull @ z, z))

    linear, smooth, aged = g * terms.linear, g * terms.smooth, g * terms.gaps
    local, swung, slow_aged = linear * terms.smooth, g * terms.swing, terms.slow * terms.gaps
    drifting = (g, s.slow), (linear, s.gain_drift), (smooth, s.smooth_drift), (local, s.local_drift)
    by_sizes = {
        "smooth": smooth.sum(),
        "smooth_drift": np.vdot(smooth, terms.slow),
        "local": local.sum(),
        "local_drift": np.vdot(local, terms.slow),
        "swing": swung.sum(),
        "noise_by_inputs": np.trace(linear),
        "noise_by_warp": own @ labs.stretch,
        "noise": own.sum() * (1 - LEAST_NOISE / s.noise),
        "gain_drift": np.vdot(linear, terms.slow),
        "fast": np.vdot(g, terms.fast),
        "slow": np.vdot(g, terms.slow),
        "level_break": np.sum(g * terms.breaks[0]),
        "gain_break": np.sum(linear * terms.breaks[1]),
        "swing_time": 2 * s.swing * np.vdot(swung * terms.gaps, terms.gaps) / s.swing_time**3,
        "fast_time": s.fast * np.vdot(aged, terms.fast) / s.fast_time**2,
        "slow_time": sum(size * np.vdot(part, slow_aged) for part, size in drifting)
        / s.slow_time**2,
    }
    slopes = prior.pull_back(
        by_weights * covariance.weights,
        by_metric * covariance.metric,
        np.array([by_sizes[name] for name in Sizes._fields]) * covariance.values,
    )
    a = slice(2 + len(s), 2 + len(s) + len(prior.prior_weight))
    slopes[a] *= 1 + SPARSITY * expit(-3 * theta[a])
    return float(value), slopes / 2 + theta
