"""Gets the forecast from the published model, and gathers the reasons to doubt it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from softsensor.config.sensors import Sensor
from softsensor.engine.cases import Cases
from softsensor.engine.columns import InputColumns
from softsensor.engine.inputs import Recorder
from softsensor.engine.labs import Scorecard
from softsensor.engine.models import PinnedModel, Pins
from softsensor.engine.output import BAD, UNCERTAIN, Doubt, LabFacts, Publisher, Shaped
from softsensor.engine.rows import BLANK, Notes, Rows
from softsensor.engine.training import Training
from softsensor.events import Predictions
from softsensor.learning.candidate import Candidate
from softsensor.learning.types import Array, Forecast, Summary
from softsensor.store.logbook import Logbook

WARM_UP = 16  # labs before an estimate can be good
SETTLING = 3  # labs after a turnaround before it can be good again
LEADING = 0.25  # of the top input's importance, from which an input sets the time to settle
ROLLBACK_RAMP = 300.0  # seconds at most, since the model that it replaces has been found wrong


@dataclass
class Estimator:
    """Passes inputs to the models, and their forecasts to the publisher."""

    _config: Sensor
    _book: Logbook
    _recorder: Recorder
    _scorecard: Scorecard
    _training: Training
    _pins: Pins
    _cases: Cases
    _publisher: Publisher
    _columns: InputColumns
    _followed: tuple[object, int] = (None, 0)  # the model, and its revision

    @property
    def model(self) -> Candidate | PinnedModel:
        """The one that is published."""
        return self._pins.model or self._training.candidate

    @property
    def version(self) -> int:
        return self._training.version if self._pins.version is None else self._pins.version

    def summary(self) -> Summary:
        return self.model.present_summary()

    def lab_facts(self) -> LabFacts:
        scores, newest = self._scorecard, self._scorecard.newest
        patience = self._config.labs_overdue_after or scores.overdue_after
        overdue_at = newest.sampled_at + patience if newest else math.inf
        (low, high), resolution = self._training.labs_look
        known = self.model.labs >= WARM_UP
        lab_range = (low, high) if known else (-math.inf, math.inf)
        return LabFacts(lab_range, resolution, scores.unmeasured, scores.usual_width, overdue_at)

    def _forecast(self, model: Candidate | PinnedModel, time: Array) -> Forecast:
        if self._recorder.end == -math.inf:
            return Forecast.unknown(len(time))
        starts = self._recorder.notes(time)["batch_start"] if self._config.batch else None
        return model.predict(time, self._recorder.bands(time, model.ages, model.delays), starts)

    def estimate(self, time: Array) -> tuple[Shaped, Notes]:
        """The estimates, and the notes by which a lab sampled at one of these times is judged."""
        self._follow_model()
        candidate = forecast = self._forecast(self._training.candidate, time)
        notes, newest = BLANK.repeat(len(time)), self._scorecard.newest
        if self._pins.model:
            forecast, notes["candidate"] = self._forecast(self._pins.model, time), candidate.value
        shaped = self._publisher.shape(time, forecast, self.lab_facts())
        notes["value"], notes["low"], notes["high"] = shaped.value, shaped.low, shaped.high
        notes["memo"], notes["last_lab"] = candidate.memo, newest.lab.value if newest else math.nan
        return shaped, notes

    def predict(self, rows: Rows, until: Array, fault: str = "") -> tuple[Predictions, Notes]:
        shaped, notes = self.estimate(rows.time)
        doubts = [(BAD, fault)] * bool(fault) + self._doubts(rows.time[-1])
        predictions = self._publisher.predictions(rows, shaped, doubts, until, self.version)
        notes["status"], notes["at"] = predictions.status, rows.time
        # A batch's inputs never stay as they are, so it is heading nowhere in particular.
        if self._config.spec and not self._config.batch and self._recorder.end > -math.inf:
            predictions = self._with_heading(predictions)
        return predictions, notes

    def _with_heading(self, predictions: Predictions) -> Predictions:
        model, summary = self.model, self.model.summary
        # An input's dead time passes, and then most of its effect arrives in two half-times.
        settling = self._columns.delays + 2 * summary.delay - summary.dead_time
        leading = summary.importance >= LEADING * summary.importance.max()
        by = predictions.time + round(float(np.nan_to_num(settling[leading]).max()))
        forecast = model.predict(by, self._recorder.held(predictions.time, model.ages))
        ahead = self._publisher.shape(by, forecast, self.lab_facts())
        return replace(
            predictions, heading=ahead.value, heading_off_spec=ahead.off_spec, heading_by=by
        )

    def _follow_model(self) -> None:
        """If the published model has changed, weigh its inputs again and ramp to its value."""
        self._pins.follow(self._training.revision, self._cases.examples)
        model, control = self.model, self._config.control
        if (model, model.revision) == self._followed:
            return
        if model is not self._followed[0]:
            self._publisher.weigh_inputs(model.summary, self._scorecard.unexplained())
        self._followed = model, model.revision
        if control and (time := self._publisher.last_time) > -math.inf:
            ramp = (self._scorecard.interval or 0) if control.ramp is None else control.ramp
            if (left := self._pins.rolled_back_at + ROLLBACK_RAMP - time) > 0:
                ramp = min(ramp, left)
            self._publisher.ramp_to(
                float(self._forecast(model, np.array([time])).value[0]), ramp, self.lab_facts()
            )

    def _doubts(self, time: float) -> list[Doubt]:
        training, scores, pinned = self._training, self._scorecard, self._pins.model
        if not (labs := self.model.labs):
            return [(BAD, "no labs yet")]
        turnarounds = (each.at or 0.0 for each in self._book.declared("turnaround"))
        settling = any(at <= time and scores.count_since(at) < SETTLING for at in turnarounds)
        untrained = not self.version or (training.standing_in and not pinned)
        doubts = {
            f"warming up: {labs} of {WARM_UP} labs": labs < WARM_UP,
            "the model is being trained": labs >= WARM_UP and untrained,
            training.doubt: training.doubt,
            "the newest labs were far from the estimate": scores.missing_badly,
            "doing worse than the last lab": scores.still_worse,
            "too few labs since the turnaround": settling,
            "the offset is at its clamp": pinned and pinned.at_limit,
        }
        objections = [(BAD, self._pins.objection)] * bool(self._pins.objection)
        return objections + [(UNCERTAIN, reason) for reason, holds in doubts.items() if holds]
