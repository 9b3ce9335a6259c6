"""A local model network with local learning (Murray-Smith and Johansen).

    ŷ = Σ ρᵢ(φ)·[1, ψ]·θᵢ        ρᵢ ∝ exp(−|φ − cᵢ|² / 2σ²),  Σ ρᵢ = 1

The operating point φ selects receptive fields, and each field has a linear model of the regressors
ψ. Each is learnt by its own weighted recursive least squares, in information form, and shrunk
toward the global linear fit: a field that is never excited can then neither wind up nor run wild.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from softsensor.learning.rows import softmax
from softsensor.learning.types import Array

LABS_PER_FIELD = 12
REACH = 2.0  # widths; a point farther than this from every centre gets a field of its own


@dataclass
class LocalNetwork:
    """The receptive fields, and the sums from which each one's linear model is solved."""

    centres: Array  # [field, coordinate]
    width: float
    shrinkage: float  # the pull of a local model toward the global one, in labs
    forgetting: float
    max_fields: int
    count: int
    information: Array  # [1 + field, p, p]: Σ ρ·ψψᵀ, with the global model's first
    moments: Array  # [1 + field, p]: Σ ρ·ψy
    coefficients: Array  # [field, p]

    @classmethod
    def fit(
        cls,
        points: Array,
        regressors: Array,
        y: Array,
        weights: Array | None = None,
        *,
        centres: Array | None = None,
        width: float = 0.4,
        shrinkage: float = 0.3,
        forgetting: float = 0.998,
        max_fields: int = 24,
    ) -> Self:
        """Given `centres`, no field is ever added. It needs those, or at least one point."""
        if centres is None:
            centres = place_fields(points, min(1 + len(y) // LABS_PER_FIELD, max_fields), width)
        else:
            max_fields = len(centres)
        shape = (1 + len(centres), 1 + regressors.shape[1])
        sums = np.zeros((*shape, shape[1])), np.zeros(shape), np.zeros(shape)[1:]
        network = cls(centres, width, shrinkage, forgetting, max_fields, 0, *sums)
        network._absorb(points, regressors, y, np.ones(len(y)) if weights is None else weights)
        return network

    def validity(self, points: Array) -> Array:
        """ρ [point, field]. In the log domain, so that a far point falls to the nearest field."""
        squares = np.vecdot(self.centres, self.centres)
        return softmax((points @ self.centres.T - squares / 2) / self.width**2)

    def predict(self, points: Array, regressors: Array) -> Array:
        local = regressors @ self.coefficients[:, 1:].T + self.coefficients[:, 0]
        prediction: Array = np.vecdot(self.validity(points), local)
        return prediction

    def learn(self, point: Array, regressors: Array, y: float, weight: float = 1.0) -> None:
        room = len(self.centres) < min(1 + self.count // LABS_PER_FIELD, self.max_fields)
        if room and np.linalg.norm(self.centres - point, axis=1).min() > REACH * self.width:
            self.centres = np.vstack([self.centres, point])
            self.information = np.concatenate([self.information, 0 * self.information[:1]])
            self.moments = np.concatenate([self.moments, 0 * self.moments[:1]])
        self._absorb(point[None], regressors[None], np.array([y]), np.array([weight]))

    def _absorb(self, points: Array, regressors: Array, y: Array, weights: Array) -> None:
        ones = np.ones((len(y), 1))
        psi = np.concatenate([ones, regressors], axis=1)
        rho = np.concatenate([ones, self.validity(points)], axis=1).T
        # A field forgets only as far as it is active, so it remembers a region left long ago.
        active = rho.sum(axis=1, keepdims=True)
        weighted = rho * weights * self.forgetting ** (active - np.cumsum(rho, axis=1))
        kept = self.forgetting**active
        self.information = kept[:, None] * self.information + (psi.T * weighted[:, None]) @ psi
        self.moments = kept * self.moments + (weighted * y) @ psi
        self.count += len(y)

        ridge = (self.shrinkage + 1e-9) * np.eye(psi.shape[1])
        overall = np.linalg.solve(self.information[0] + ridge, self.moments[0])
        pulled = self.moments[1:] + ridge @ overall  # θᵢ = (Aᵢ + λI)⁻¹(bᵢ + λθ)
        self.coefficients = np.linalg.solve(self.information[1:] + ridge, pulled[..., None])[..., 0]


def place_fields(points: Array, limit: int, width: float) -> Array:
    """Centres, each added where the others reach least, then moved to the mean of its points."""
    centres = [points.mean(axis=0)]
    distance = np.linalg.norm(points - centres[0], axis=1)
    field = np.zeros(len(points), dtype=int)
    while len(centres) < limit and distance.max() > REACH * width:
        centres.append(points[distance.argmax()])
        new = np.linalg.norm(points - centres[-1], axis=1)
        field[new < distance] = len(centres) - 1
        distance = np.minimum(distance, new)
    return np.array([points[field == index].mean(axis=0) for index in np.unique(field)])
