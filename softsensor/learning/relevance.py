"""Which inputs matter, at which delays, and how the plant drifts: learnt by maximising evidence.

Feature (filter f, input i) has the linear weight w = s·exp(aᵢ + β_f + c_fi) and the inverse squared
length scale v = s′·exp(aᵢ + β_f + c_fi + a′ᵢ + β′_f). Every logarithm has a Gaussian prior, and the
search runs in coordinates θ in which that prior is a standard normal.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, cholesky
from scipy.linalg.lapack import dpotri
from scipy.optimize import minimize

from softsensor.learning.covariance import Covariance, Points, Sizes
from softsensor.learning.types import Array

LEAST_NOISE = 1e-3  # keeps the covariance well conditioned when labs are exact
INPUT_SD, FILTER_SD, FEATURE_SD, METRIC_SD = 1.2, 2.0, 0.8, 1.0


@dataclass(frozen=True)
class Prior:
    shares: Array  # [filter, input]: the median of exp(a + β + c); zero switches a feature off
    linear: float  # s
    curved: float  # s′
    sizes: Sizes
    sd: float  # of the logarithms of s, s′ and the sizes

    @property
    def dimension(self) -> int:
        return 2 + len(self.sizes) + 2 * sum(self.shares.shape) + self.shares.size

    def covariance(self, theta: Array) -> Covariance:
        filters, inputs = self.shares.shape
        cuts = np.cumsum([2, len(self.sizes), inputs, filters, inputs, filters])
        scales, sizes, a, beta, a_metric, beta_metric, c = np.split(theta, cuts)
        linear, curved = np.exp(self.sd * scales) * (self.linear, self.curved)
        shared = INPUT_SD * a + FILTER_SD * beta[:, None] + FEATURE_SD * c.reshape(filters, inputs)
        shares = self.shares * np.exp(np.minimum(shared, 12))
        metric = shares * np.exp(METRIC_SD * (a_metric + beta_metric[:, None]))
        values = np.array(self.sizes) * np.exp(self.sd * sizes)
        values[-1] += LEAST_NOISE
        return Covariance(linear * shares.ravel(), curved * metric.ravel(), values)

    def pull_back(self, by_weights: Array, by_metric: Array, by_sizes: Array) -> Array:
        """Slopes by the logarithms of w, v and the sizes, to slopes by θ."""
        metric = by_metric.reshape(self.shares.shape)
        both = metric + by_weights.reshape(self.shares.shape)
        return np.concatenate(
            [
                self.sd * np.array([by_weights.sum(), by_metric.sum(), *by_sizes]),
                INPUT_SD * both.sum(axis=0),
                FILTER_SD * both.sum(axis=1),
                METRIC_SD * metric.sum(axis=0),
                METRIC_SD * metric.sum(axis=1),
                FEATURE_SD * both.ravel(),
            ]
        )


def learn(prior: Prior, start: Array, labs: Points, y: Array, noise: Array, budget: int) -> Array:
    """θ after about `budget` evaluations. Stopping early is cheap, and it regularises."""
    arguments = (prior, labs, y, noise)
    options = {"maxfun": budget, "maxiter": budget, "maxls": 4}
    theta: Array = minimize(cost, start, arguments, "L-BFGS-B", jac=True, options=options).x
    return theta


def cost(theta: Array, prior: Prior, labs: Points, y: Array, noise: Array) -> tuple[float, Array]:
    """Minus the log posterior of θ, and its gradient."""
    covariance = prior.covariance(np.clip(theta, -7, 7))
    sizes, terms = covariance.sizes, covariance.terms(labs, labs, np.float64)
    k = covariance.combine(terms)
    k[np.diag_indices_from(k)] += sizes.noise + noise + 1e-10 * k.diagonal().max()
    factor = cholesky(k.T, lower=True, overwrite_a=True, check_finite=False)
    alpha = cho_solve((factor, True), y, check_finite=False)
    value = y @ alpha / 2 + np.log(factor.diagonal()).sum() + theta @ theta / 2

    lower = dpotri(factor, lower=True, overwrite_c=True)[0].T
    g = lower + lower.T - np.outer(alpha, alpha)  # 2·∂cost/∂K = K⁻¹ − ααᵀ
    g[np.diag_indices_from(g)] -= lower.diagonal()

    z = labs.z.astype(float)
    by_weights = np.einsum("nf,nf->f", (g * covariance.by_linear(terms)) @ z, z)
    pull = g * covariance.by_distance(terms)
    by_metric = 2 * (pull.sum(axis=0) @ z**2 - np.einsum("nf,nf->f", pull @ z, z))

    gaps = np.abs(labs.time[:, None] - labs.time)
    linear, smooth = g * terms.linear, g * terms.smooth
    local = linear * terms.smooth
    drifting = sizes.gain_drift * linear + sizes.smooth_drift * smooth
    drifting += sizes.local_drift * local + sizes.slow * g
    by_sizes = Sizes(
        gain_drift=np.vdot(linear, terms.slow),
        smooth=smooth.sum(),
        smooth_drift=np.vdot(smooth, terms.slow),
        local=local.sum(),
        local_drift=np.vdot(local, terms.slow),
        fast=np.vdot(g, terms.fast),
        slow=np.vdot(g, terms.slow),
        level_break=np.sum(g * terms.breaks),
        gain_break=np.sum(linear * terms.breaks),
        fast_time=sizes.fast * np.vdot(g * gaps, terms.fast) / sizes.fast_time**2,
        slow_time=np.vdot(drifting * gaps, terms.slow) / sizes.slow_time**2,
        noise=np.trace(g) * (1 - LEAST_NOISE / sizes.noise),
    )
    slopes = prior.pull_back(
        by_weights * covariance.weights,
        by_metric * covariance.metric,
        np.array(by_sizes) * covariance.values,
    )
    return float(value), slopes / 2 + theta
