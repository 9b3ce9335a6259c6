"""The labs of one retrain, as the members learn them."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from softsensor.learning.covariance import Points
from softsensor.learning.types import Array

OLDER = 0.12  # the share of a sample that is not simply the newest labs


@dataclass
class TrainingSet:
    """Labs with their inputs, oldest first."""

    points: Points  # z is [lab, band, input]: standardised and complete
    y: Array
    noise: Array  # beyond a normal lab's, in the target's units squared
    prior_weight: Array = field(default_factory=lambda: np.zeros(0))  # by input

    @property
    def spread(self) -> float:
        return spread_of(self.y)

    def sample(self, limit: int) -> Self:
        """The newest labs, and enough of the older ones that past regions keep a say."""
        count, older = len(self.y), int(OLDER * limit)
        if count <= limit:
            return self
        newest = np.arange(count - limit + older, count)
        rows = np.concatenate([np.linspace(0, newest[0] - 1, older).astype(int), newest])
        return type(self)(self.points[rows], self.y[rows], self.noise[rows], self.prior_weight)


def spread_of(y: Array) -> float:
    """The sd, or for equal labs a tenth of their size, since nothing else gives a scale."""
    size = float(np.abs(y).max())
    return float(y.std()) if y.std() > 1e-12 * size else 0.1 * size or 1.0
