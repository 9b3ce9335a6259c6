"""The quality of the estimates that a replay is scored on. The record does not keep it."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from softsensor.events import Lab, Predictions


class Qualities:
    """Notes, as a replay runs, whether the estimate in force at each sample time was `good`."""

    def __init__(self, labs: Iterable[Lab]) -> None:
        sampled = defaultdict(list)
        for lab in labs:
            if lab.sampled_at is not None:
                sampled[lab.sensor].append(lab.sampled_at)
        self._sampled = {sensor: np.unique(times) for sensor, times in sampled.items()}
        self._good = {sensor: np.zeros(len(times), bool) for sensor, times in self._sampled.items()}
        self._all_count, self._good_count = Counter[str](), Counter[str]()

    def add(self, predictions: Predictions) -> None:
        sensor, time, good = predictions.sensor, predictions.time, predictions.status == 0
        self._all_count[sensor] += len(good)
        self._good_count[sensor] += int(good.sum())
        if sensor not in self._sampled or not len(time):
            return
        sampled = self._sampled[sensor]
        later = slice(sampled.searchsorted(time[0]), None)  # the next predictions overwrite these
        row = time.searchsorted(sampled[later], side="right") - 1
        self._good[sensor][later] = good[row] & (sampled[later] <= predictions.valid_until[row])

    def good_times(self, sensor: str) -> list[float]:
        """The sample times with a `good` estimate. `np.isin(appraisal.time, these)` picks them."""
        if sensor not in self._sampled:
            return []
        return list(self._sampled[sensor][self._good[sensor]].tolist())

    def good_share(self, sensor: str) -> float:
        """Of all the predictions, not only those at a sample time."""
        return self._good_count[sensor] / max(self._all_count[sensor], 1)
