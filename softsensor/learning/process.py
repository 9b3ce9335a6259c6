"""A Gaussian process that learns one lab at a time."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.blas import strmm
from scipy.linalg.lapack import dtrtri

from softsensor.learning.covariance import Covariance, Points
from softsensor.learning.types import Array, Single

CAPACITY = 760  # labs; reached only when retrains fail
OUTLIER = 3.0  # standard deviations beyond which a lab counts for less


class Belief(NamedTuple):
    mean: Array
    variance: Array  # of a lab result
    offset: Array  # the part of the mean that depends on time alone
    nearest: Array  # squared distance to the nearest lab


@dataclass
class Process:
    covariance: Covariance
    labs: Points
    y: Array
    noise: Array  # each lab's variance beyond the common one
    whitener: Single  # W, the inverse of K's lower Cholesky factor: K⁻¹ = WᵀW
    alpha: Array  # K⁻¹y

    @classmethod
    def fit(cls, covariance: Covariance, labs: Points, y: Array, noise: Array) -> Self:
        k = covariance.combine(covariance.terms(labs, labs, np.float64))
        k[np.diag_indices_from(k)] += covariance.sizes.noise + noise + 1e-10 * k.diagonal().max()
        factor = cholesky(k.T, lower=False, overwrite_a=True, check_finite=False)
        whitener = dtrtri(factor, lower=False, overwrite_c=True)[0].T
        return cls(covariance, labs, y, noise, whitener.astype(np.float32), whitener @ y @ whitener)

    def predict(self, points: Points) -> Belief:
        sizes = self.covariance.sizes
        terms = self.covariance.terms(points, self.labs, np.float32)
        k = self.covariance.combine(terms)
        alpha = self.alpha.astype(np.float32)
        offset = sizes.fast * (terms.fast @ alpha) + sizes.slow * (terms.slow @ alpha)
        mean = k @ self.alpha
        whitened = strmm(1.0, self.whitener.T, k.T, trans_a=True, overwrite_b=True)
        unknown = self.covariance.prior_variance(points) - np.einsum("nr,nr->r", whitened, whitened)
        variance = np.maximum(unknown, 0) + sizes.noise
        return Belief(mean, variance, offset.astype(float), terms.nearest.astype(float))

    def learn(self, point: Points, y: float, noise: float) -> None:
        if len(self.y) >= CAPACITY:
            rest = slice(CAPACITY // 5, None)
            smaller = self.fit(self.covariance, self.labs[rest], self.y[rest], self.noise[rest])
            vars(self).update(vars(smaller))
        k = self.covariance.combine(self.covariance.terms(point, self.labs, np.float64))[0]
        whitened = self.whitener @ k.astype(np.float32)
        prior = self.covariance.prior_variance(point)[0]
        variance = max(prior - whitened @ whitened.astype(float), 1e-5 * prior)
        variance += self.covariance.sizes.noise + noise
        innovation = y - k @ self.alpha
        distrust = variance * max(abs(innovation) / np.sqrt(variance) / OUTLIER - 1, 0)
        variance += distrust

        row = np.append(-(whitened @ self.whitener), 1.0)  # W gains the row (−K⁻¹k, 1)/σ
        self.whitener = np.pad(self.whitener, (0, 1))
        self.whitener[-1] = row / np.sqrt(variance)
        self.alpha = np.append(self.alpha, 0.0) + row * (innovation / variance)
        self.labs += point
        self.y, self.noise = np.append(self.y, y), np.append(self.noise, noise + distrust)

    def left_out(self) -> tuple[Array, Array]:
        """Each lab's residual, and its variance, as predicted from all the others."""
        precision = np.einsum("ij,ij->j", self.whitener, self.whitener).astype(float)
        return self.alpha / precision, 1 / precision

    def slopes(self, points: Points) -> Array:
        """[point, feature]: the gradient of the mean."""
        covariance, z = self.covariance, self.labs.z
        terms = covariance.terms(points, self.labs, np.float64)
        pull = covariance.by_distance(terms) * self.alpha
        curved = 2 * covariance.metric * (pull.sum(axis=1)[:, None] * points.z - pull @ z)
        slopes: Array = covariance.weights * (covariance.by_linear(terms) * self.alpha @ z) + curved
        return slopes
