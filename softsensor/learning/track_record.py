"""How each member has done on this plant, in the form in which the gate reads it.

Only forecasts made before a lab was known count, so the errors are those at the true lab delay.
Everything that the gate is shown is a ratio, and is the same if the target's sign is turned over.
So one gate serves every plant, whatever its units.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from softsensor.learning.opinions import MEMBERS, Opinions, consensus, members_of
from softsensor.learning.types import Array

MEMORIES = np.array([0.75, 0.95, 0.995])  # what is kept with each lab: about 4, 20 and 200 labs
PRIOR = np.array([0.25, 0.2, 0.1, 0.2, 0.05, 0.05, 0.05, 0.05, 0.05])  # the members' weights
PRIOR_LABS = 8
FARTHEST = 5.0  # scales at which an error is capped, or a step would widen fifty intervals
_K, _M = len(MEMORIES), len(MEMBERS)


def _zeros(*shape: int) -> Callable[[], Array]:
    return lambda: np.zeros(shape)


@dataclass
class TrackRecord:
    """Fading sums. The consensus misses a lab by e, and a member differs from it by d."""

    labs: Array = field(default_factory=_zeros(_K))  # Σ 1
    squares: Array = field(default_factory=_zeros(_K))  # Σ e²
    # Σ of log|e|/s, log|e|/sd, and the capped e, e³ and e·e₋₁
    shape: Array = field(default_factory=_zeros(_K, 5))
    gains: Array = field(default_factory=_zeros(_K, _M))  # Σ e·d
    spreads: Array = field(default_factory=_zeros(_K, _M))  # Σ d²
    wins: Array = field(default_factory=_zeros(_K, _M))  # Σ log(|e − d| / |e|): no one lab sways it
    products: Array = field(default_factory=_zeros(_M, _M))  # Σ (e − d)·(e − d)ᵀ, capped
    errors: Array = field(default_factory=_zeros(3))  # the newest first
    level: Array = field(default_factory=_zeros(3))  # the labs' count, mean and variance

    def learn(self, y: float, memo: Array) -> None:
        count, mean, variance = self.level
        count = MEMORIES[-1] * count + 1
        variance += ((y - mean) ** 2 * (1 - 1 / count) - variance) / count
        self.level = np.array([count, mean + (y - mean) / count, variance])
        for cached in ("_record_features", "best_weights"):
            vars(self).pop(cached, None)
        members, sd = members_of(memo), memo[2]
        if not (np.isfinite(members).all() and sd > 0):
            return
        middle = consensus(members)
        e, d, s = y - middle, members - middle, float(self.scale(sd))
        cap = FARTHEST * s / np.maximum(abs(e), FARTHEST * s)
        e, d = cap * e, cap * d
        floor, (z, before) = 0.2 * s, np.tanh(np.array([e, self.errors[0]]) / (2 * s))
        sizes = np.log((abs(e) + floor) / np.array([s, sd]))
        kept = MEMORIES[:, None]
        self.labs = MEMORIES * self.labs + 1
        self.squares = MEMORIES * self.squares + e**2
        self.shape = kept * self.shape + [*sizes, z, z**3, z * before]
        self.gains, self.spreads = kept * self.gains + e * d, kept * self.spreads + d**2
        self.wins = kept * self.wins + np.log((np.abs(e - d) + floor) / (abs(e) + floor))
        misses = (e - d) / np.sqrt(s**2 + np.mean((e - d) ** 2) / 8)
        self.products = MEMORIES[-1] * self.products + np.outer(misses, misses)
        self.errors = np.array([e, *self.errors[:-1]])

    def loss(self, member: str) -> float:
        """A member's squared error over the consensus's, in the long run; 1 at first."""
        place, squares = MEMBERS.index(member), self.squares[-1] + 1e-300
        return float(1 + (self.spreads[-1, place] - 2 * self.gains[-1, place]) / squares)

    def errors_per_sd(self) -> float:
        """The usual ratio of the scale to the flexible model's own sd."""
        return float(np.exp((self.shape[1, 1] - self.shape[1, 0]) / (self.labs[1] + 1)))

    def scale(self, sd: Array) -> Array:
        """s: the recent errors' root mean square, which starts at the model's own sd."""
        start = 2 * MEMORIES[1] ** self.labs[-1] + 1e-3
        scale: Array = np.sqrt((self.squares[1] + start * sd**2) / (self.labs[1] + start))
        return scale

    @cached_property
    def best_weights(self) -> Array:
        """The fixed w ≥ 0 with Σw = 1 that minimises wᵀ·products·w + PRIOR_LABS·|w − PRIOR|²."""
        # Given that Σw = 1, the prior's term is wᵀ·(1 − PRIOR·1ᵀ − 1·PRIORᵀ)·w plus a constant.
        cost = self.products + PRIOR_LABS * (np.eye(len(PRIOR)) - PRIOR - PRIOR[:, None] + 2)
        used = np.ones(len(PRIOR), bool)
        while (free := np.linalg.solve(cost[used][:, used], np.ones(used.sum()))).min() < 0:
            used[np.flatnonzero(used)[free.argmin()]] = False  # w ∝ cost⁻¹·1 over those used
        weights = np.zeros(len(PRIOR))
        weights[used] = free / free.sum()
        return weights

    @cached_property
    def _record_features(self) -> tuple[Array, Array, Array]:
        """The features that change only with a lab: each member's, the plant's unsigned ones, and
        the plant's signed ones.
        """
        usual = self.squares[1] / max(self.labs[1], 1) + 1e-300
        squares, labs = self.squares[:, None] + usual, self.labs[:, None] + 2
        losses = np.log(np.maximum(1 + (self.spreads - 2 * self.gains) / squares, 1e-3))
        slopes = np.arcsinh(2 * self.gains / (self.spreads + usual))  # of e on d
        wins, best = np.arcsinh(5 * self.wins / labs), np.log(self.best_weights + 0.01) + 2
        members = np.concatenate([np.arcsinh(3 * losses), slopes, wins, best[None]])
        shape = self.shape / labs
        trends = np.log(squares / (labs - 1) / usual)[::2, 0]
        even = [np.log1p(self.labs[-1]) - 4, *trends, *shape[:, :2].ravel(), *4 * shape[:, 4]]
        return members.T[None], np.array(even)[None, None], 4 * shape[:, 2:4].ravel()

    def features(self, opinions: Opinions) -> tuple[list[Array], Array]:
        """The features [row, member, feature] in parts, as the gate takes them, and the scales."""
        members, sd, novelty, doubt, age = opinions
        (records, even, odd), (_, mean, variance) = self._record_features, self.level
        s, middle = self.scale(sd), consensus(members)
        spread = np.sqrt(variance + 0.01 * s**2)

        # What changes sign with the target: each member's distance from the consensus, the newest
        # errors, the consensus's distance from the labs' mean, and the errors' bias and skew.
        signed = np.empty((len(s), _M + 4 + len(odd)))
        distances = signed[:, : _M + 4]
        distances[:, :_M] = (members - middle[:, None]) / s[:, None]
        distances[:, _M:-1] = self.errors / s[:, None]
        distances[:, -1] = (middle - mean) / spread
        np.arcsinh(distances, out=distances)
        signed[:, _M + 4 :] = odd

        sizes = np.abs(distances)
        circumstances = [
            np.log(sd / s),
            np.log(s / spread),
            np.arcsinh(novelty),
            np.arcsinh(3 * doubt),
            np.minimum(np.log(age + 0.1), 3),
        ]
        shared = np.concatenate([np.array(circumstances).T, sizes], axis=1)
        own = np.empty((len(s), _M, 1 + signed.shape[1]))
        own[..., 0] = sizes[:, :_M]
        # Each signed feature, turned so that it is positive where it points this member's way.
        np.multiply(np.tanh(4 * distances[:, :_M, None]), signed[:, None], out=own[..., 1:])
        return [own, records, shared[:, None], even], s
