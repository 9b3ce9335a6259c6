"""A Gaussian process that learns one lab at a time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.blas import stpmv
from scipy.linalg.lapack import dpstrf, dtrtri

from softsensor.learning.covariance import Covariance, Matrix, Points
from softsensor.learning.mean import Mean
from softsensor.learning.rows import product
from softsensor.learning.types import Array, Indices, Single

CAPACITY = 700  # labs; reached only when retrains fail
LANDMARKS, NEWEST = 56, 16  # the labs from which the variance is estimated


def whiten(k: Matrix, noise: Array) -> Array:
    """W, the inverse of the lower Cholesky factor of K = k + noise, so that K⁻¹ = WᵀW."""
    total = k.astype(float)
    total.flat[:: len(total) + 1] += noise  # the diagonal
    factor = cholesky(total.T, lower=False, overwrite_a=True, check_finite=False)
    whitener: Array = dtrtri(factor, lower=False, overwrite_c=True)[0].T
    return whitener


def distrust(k: Matrix, noise: Array, y: Array, limit: float) -> Array:
    """Extra noise for each lab that is over `limit` sd from what all the others predict."""
    whitener = whiten(k, noise)
    precision = np.einsum("ij,ij->j", whitener, whitener)
    residual = whitener @ y @ whitener / precision
    extra: Array = np.maximum((residual / limit) ** 2 - 1 / precision, 0)
    return extra


@dataclass
class Process:
    """The labs that it knows, and the factor of their covariance, which gains a row per lab."""

    covariance: Covariance
    labs: Points
    y: Array
    noise: Array
    whitener: Single  # the rows of W's triangle, end to end
    alpha: Array  # K⁻¹y

    @classmethod
    def fit(
        cls, covariance: Covariance, labs: Points, y: Array, noise: Array, outlier: float = np.inf
    ) -> Self:
        k = covariance.terms(labs, labs).k
        if outlier < np.inf:
            noise = noise + distrust(k, noise, y, outlier)
        whitener = whiten(k, noise)
        packed = whitener[np.tri(len(y), dtype=bool)].astype(np.float32)
        return cls(covariance, labs, y, noise, packed, whitener @ y @ whitener)

    @cached_property
    def mean(self) -> Mean:
        return Mean(self.covariance, self.labs, self.alpha)

    def learn(self, point: Points, y: float, noise: float) -> None:
        if len(self.y) >= CAPACITY:
            rest = slice(CAPACITY // 4, None)
            smaller = self.fit(self.covariance, self.labs[rest], self.y[rest], self.noise[rest])
            vars(self).update(vars(smaller))
        k = self.covariance.terms(point, self.labs).k[0]
        whitened = self.whitened(k)
        prior = self.covariance.prior_variance(point)[0]
        variance = max(prior - whitened @ whitened, 1e-5 * prior) + noise
        innovation = y - k @ self.alpha

        solved = stpmv(len(k), self.whitener, whitened)
        row = np.concatenate([-solved, [1.0]])  # W gains the row (−K⁻¹k, 1)/σ
        self.whitener = np.concatenate([self.whitener, row / np.sqrt(variance)], dtype=np.float32)
        self.alpha = np.concatenate([self.alpha, [0.0]]) + row * (innovation / variance)
        self.labs += point
        self.y, self.noise = np.concatenate([self.y, [y]]), np.concatenate([self.noise, [noise]])
        vars(self).pop("mean", None)

    def recent_level(self) -> float:
        """The mean of the eight newest labs."""
        recent = self.y[-8:]
        return float(recent.sum() / len(recent))

    def newest(self) -> tuple[float, float]:
        """The newest lab's surprise in two parts: what the mean has left, and what it took up."""
        left = self.noise[-1] * self.alpha[-1]
        return left, self.alpha[-1] / float(self.whitener[-1]) ** 2 - left  # α = surprise / σ²

    def whitened(self, values: Matrix) -> Array:
        """W·values. For the labs' own values these are the standardised one-step innovations."""
        whitened: Array = stpmv(len(values), self.whitener, values, trans=1).astype(float)
        return whitened

    def corner(self, size: int) -> Array:
        """The last `size` rows and columns of W."""
        last = np.arange(len(self.y) - size, len(self.y))
        places = (last * (last + 1) // 2)[:, None] + last
        return np.tril(self.whitener[places]).astype(float)

    def slopes(self, points: Points) -> Array:
        """[point, feature]: the gradient of the mean."""
        covariance, z = self.covariance, self.labs.z
        terms = covariance.terms(points, self.labs)
        pull = covariance.by_distance(terms) * self.alpha
        curved = 2 * covariance.metric * (pull.sum(axis=1)[:, None] * points.z - pull @ z)
        slopes: Array = covariance.weights * (terms.by_linear * self.alpha @ z) + curved
        return slopes


@dataclass
class Uncertainty:
    """A process's variance given only its most telling and its newest labs: a cheap upper bound."""

    labs: Points
    noise: Array
    whitener: Single

    @classmethod
    def fit(cls, process: Process) -> Self:
        older = np.arange(len(process.y) - NEWEST)
        if len(older) > LANDMARKS:
            k = process.covariance.terms(process.labs[older], process.labs[older], np.float32).k
            older = _most_telling(k, process.noise[older])
        rows = np.concatenate([older, np.arange(len(process.y))[-NEWEST:]])
        return cls._of(process.covariance, process.labs[rows], process.noise[rows])

    def after(self, process: Process) -> Self:
        """With the lab that the process has just learnt."""
        rows = np.arange(min(len(self.labs) + 1, LANDMARKS + NEWEST))
        rows[LANDMARKS:] += len(self.labs) == len(rows)  # if full, the oldest recent lab goes
        labs, noise = (
            self.labs + process.labs[-1:],
            np.concatenate([self.noise, process.noise[-1:]]),
        )
        return self._of(process.covariance, labs[rows], noise[rows])

    def variance(self, covariance: Covariance, points: Points) -> Array:
        whitened = product(covariance.terms(points, self.labs, np.float32).k, self.whitener.T)
        known = np.vecdot(whitened, whitened)
        variance: Array = np.maximum(covariance.prior_variance(points) - known, 0)
        return variance

    @classmethod
    def _of(cls, covariance: Covariance, labs: Points, noise: Array) -> Self:
        return cls(labs, noise, whiten(covariance.terms(labs, labs).k, noise).astype(np.float32))


def _most_telling(k: Matrix, noise: Array) -> Indices:
    """A pivoted Cholesky factorisation takes next the lab that the others say least about."""
    pivots = dpstrf(k / np.sqrt(np.outer(noise, noise)) + np.eye(len(k)), overwrite_a=True)[1]
    return np.sort(pivots[:LANDMARKS] - 1).astype(np.intp)
