"""The labs of one retrain, as the members learn them."""

from dataclasses import dataclass

import numpy as np

from softsensor.learning.covariance import Points
from softsensor.learning.types import Array, Indices


@dataclass
class Labs:
    points: Points  # z is [lab, band, input]: standardised and complete
    y: Array
    noise: Array  # beyond a normal lab's, in the target's units squared
    doubt: Array  # the share of the target's variance that missing inputs hide
    spread: float  # of y; never zero
    promise: Array  # [input]: its prior weight, which is zero if it is not used

    def evidence(self, limit: int) -> Indices:
        """The newest labs, and a sample of the older ones so that past regions keep a say."""
        count = len(self.y)
        if count <= limit:
            return np.arange(count)
        newest = limit * 4 // 5
        older = np.linspace(0, count - newest - 1, limit - newest).astype(np.intp)
        return np.concatenate([older, np.arange(count - newest, count)])


def spread_of(y: Array) -> float:
    """The sd, or for equal labs a tenth of their size, since nothing else gives a scale."""
    size = float(np.abs(y).max())
    return float(y.std()) if y.std() > 1e-12 * size else 0.1 * size or 1.0
