"""The model that learns: a snapshot plus the labs after it, and a watch for drift."""

import math
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum

import numpy as np
from river.drift import PageHinkley
from scipy.special import erfcx

from softsensor.learning.interval import NORMAL_90
from softsensor.learning.model import Model
from softsensor.learning.training import retrain_due
from softsensor.learning.types import Array, Arrays, Example, Forecast, Snapshot, Spec, Summary

MOST_APPLIED = 400  # labs on top of a snapshot, while the retrain that takes them in is under way


class Trigger(StrEnum):
    """Why a retrain is wanted."""

    NEW_LABS = "new labs"
    DRIFT = "drift"
    OPERATOR = "an operator's command"


class Candidate:
    """Learns each lab at once, and says when it wants a retrain."""

    def __init__(
        self,
        spec: Spec,
        base: Snapshot | None,
        later: Sequence[Example],
        labs: int,
        state: Arrays | None = None,
    ) -> None:
        """`labs` counts all that it has learnt, those in the snapshot included.

        Given the `state` of a candidate on the same snapshot, it goes on from there, and `later`
        holds only the labs that came after that.
        """
        self.trained = base is not None
        self.through = self.last_index = base.through if base else 0
        self.labs, self._since = labs, len(later)
        self._innovations: list[float] = []  # those that the drift detector has seen
        if base and state:
            base = Snapshot(base.through, base.retained, state)
            self.last_index, since = state["progress"].tolist()
            self._since += since
            self._innovations = state["innovations"].tolist()
        self._spec, self._model = spec, Model(spec, base)
        self._model.consider(None)
        self._detector = _detector(self._innovations)
        self._untrained = [] if base else list(later)
        for example in later[-MOST_APPLIED:]:
            self._apply(example)
        self.summary = self._model.summary()
        self.revision = 0  # rises whenever its forecasts change

    @property
    def ages(self) -> Array:
        return self._model.ages

    @property
    def delays(self) -> Array:
        return self._model.delays

    @property
    def wants_retrain(self) -> bool:
        return retrain_due(self.labs, self._since)

    def state(self) -> Arrays:
        """All that a trained candidate has learnt, for a new one to go on from."""
        progress, innovations = np.array([self.last_index, self._since]), self._innovations
        return self._model.state() | {"progress": progress, "innovations": np.array(innovations)}

    def present_summary(self) -> Summary:
        """`summary` is as of the snapshot. The weights and sizes move with each lab."""
        return self._model.summary()

    def predict(self, time: Array, x: Array, batch_start: Array | None = None) -> Forecast:
        return self._model.predict(time, x, batch_start)

    def forecast(self, example: Example) -> Forecast:
        return self._model.forecast(example)

    def with_memo(self, example: Example) -> Example:
        """A lab for whose sample time no forecast was made is judged by one made now."""
        if np.isnan(example.memo[-1]) and self.trained:
            return replace(example, memo=self.forecast(example).memo[0])
        return example

    def learn(self, example: Example, surprise: float | None = None) -> bool:
        """Whether this lab shows drift. A caller that has just asked for its surprise passes it."""
        self.labs, self._since, self.revision = self.labs + 1, self._since + 1, self.revision + 1
        if not self.trained:
            self._untrained = [*self._untrained[-MOST_APPLIED:], example]
        return self._apply(example, surprise)

    def _apply(self, example: Example, surprise: float | None = None) -> bool:
        innovation, self.last_index = self._model.learn(example, surprise), example.lab_index
        if math.isnan(innovation) or not self.trained:
            return False
        self._innovations.append(min(max(innovation, -3.0), 3.0))
        self._detector.update(self._innovations[-1])
        if drifted := self._detector.drift_detected or self._model.changed or example.step:
            self._innovations, self._detector = [], _detector([])
        return drifted

    def consider(self, example: Example | None) -> None:
        self._model.consider(example)
        self.revision += 1

    def forget(self, lab_index: int) -> None:
        """Take a lab back. That is possible only before the first retrain."""
        assert not self.trained
        self._untrained = [each for each in self._untrained if each.lab_index != lab_index]
        self._model = Model(self._spec, None, self._untrained)
        self.labs, self._since, self.revision = self.labs - 1, self._since - 1, self.revision + 1

    def uncensored(self, example: Example, low: float, high: float) -> Example:
        """A lab that says only that the value lies between bounds, as the value to expect there."""
        forecast, limit = self.forecast(example), example.value
        estimate, sd = forecast.value[0], (forecast.high[0] - forecast.value[0]) / NORMAL_90
        side, furthest = (-1, low) if limit == high else (1, high)
        if sd > 0:
            a = side * (limit - estimate) / sd
            mills = math.sqrt(2 / math.pi) / erfcx(a / math.sqrt(2))  # λ = φ(a) / (1 − Φ(a))
            mean = max(estimate + side * sd * mills, min(low, estimate))  # of the truncated normal
            variance = sd**2 * (1 + a * mills - mills**2 if a < 100 else a**-2)
        else:
            gap = abs(limit - furthest) if math.isfinite(furthest) else 0.0
            mean, variance = limit + side * gap / 2, gap**2 / 12
        # A value that is drawn from the estimate cannot judge the members.
        memo = np.append(example.memo[:1], np.full(len(example.memo) - 1, np.nan))
        return replace(example, value=float(mean), noise=example.noise + float(variance), memo=memo)


def _detector(innovations: list[float]) -> PageHinkley:
    detector = PageHinkley(min_instances=5, delta=0.75, threshold=6)
    # It measures against the mean so far, which for a sound model's innovations is zero.
    for innovation in [0.0] * 50 + innovations:
        detector.update(innovation)
    return detector
