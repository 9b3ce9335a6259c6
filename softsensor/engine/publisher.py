"""Makes a sensor's predictions: the model's forecast, ramped, limited and given its quality."""

import math

import numpy as np

from softsensor.config.sensors import Sensor
from softsensor.engine import approval
from softsensor.engine.approval import ApprovedModel
from softsensor.engine.health import MISSING, OK
from softsensor.engine.lab_bench import LabBench
from softsensor.engine.quality import BAD, UNCERTAIN, Assessor, Cause
from softsensor.engine.recorder import Recorder, Rows
from softsensor.engine.standing import Logbook
from softsensor.engine.trainer import Trainer
from softsensor.events import Predictions
from softsensor.learning import Model
from softsensor.learning.types import MEMO, Array, Forecast, Summary

WARM_UP = 16  # labs before an estimate can be good
SETTLING = 3  # labs after a turnaround before it can be good again


class Publisher:
    def __init__(
        self, config: Sensor, book: Logbook, recorder: Recorder, trainer: Trainer, bench: LabBench
    ) -> None:
        self._config = config
        self._book = book
        self._recorder = recorder
        self._trainer = trainer
        self._bench = bench
        self._assessor = Assessor(recorder.inputs)
        self._weighed: Summary | None = None
        self._ramp = (0.0, 0.0, 1.0)  # from this time, this much is taken out over this long
        self.codes = np.full(len(config.tags), MISSING)  # each tag's health at that prediction
        notes = recorder.history.notes
        # The time and value of the last prediction, from which a change is ramped in.
        self._last = (recorder.history.published_at, notes["value"][-1] if len(notes) else math.nan)
        self.load_approved()

    def load_approved(self) -> None:
        self.approved: ApprovedModel | None = None
        if control := self._config.control:
            spec = self._recorder.inputs.spec
            self.approved = approval.approved_model(spec, control, self._book, self._trainer)
        self._revision = -1

    @property
    def model(self) -> Model:
        return (self.approved or self._trainer).model

    @property
    def version(self) -> int:
        return self.approved.approval.version if self.approved else self._trainer.version

    @property
    def summary(self) -> Summary:
        return (self.approved or self._trainer).summary

    @property
    def overdue_at(self) -> float:
        scorecard = self._bench.scorecard
        patience = self._config.labs_overdue_after or scorecard.patience
        return scorecard.newest.sampled_at + patience if scorecard.newest else math.inf

    def predict(self, time: Array, x: Array) -> Forecast:
        """The published model's forecast from given bands, before ramping and limits."""
        return self.approved.predict(x) if self.approved else self._candidate(time, x)

    def _candidate(self, time: Array, x: Array | None = None) -> Forecast:
        model, history = self._trainer.model, self._recorder.history
        if not len(history):
            value, low, high, offset, novelty = np.full((5, len(time)), np.nan)
            return Forecast(value, low, high, offset, novelty, np.full((len(time), MEMO), np.nan))
        starts = history.notes["batch_start"][history.row_at(time)] if self._config.batch else None
        return model.predict(
            time, self._recorder.bands(time, model.ages) if x is None else x, starts
        )

    def _forecast(self, time: Array) -> tuple[Forecast, Forecast]:
        """Of the published model and of the learning one, which are the same unless approved."""
        candidate = self._candidate(time)
        if self.approved is None or not len(self._recorder.history):
            return candidate, candidate
        return self.approved.predict(self._recorder.bands(time, self.model.ages)), candidate

    def note(self, rows: Rows) -> Forecast:
        """Forecast the rows, and write into their notes what a lab sampled then is judged by."""
        if self._revision != self._trainer.revision:
            self._take_up_change()
        forecast, candidate = self._forecast(rows.time)
        value, low, high, limits = forecast.value, forecast.low, forecast.high, self._config.limits
        offset = forecast.offset
        if unmeasured := self._bench.scorecard.unmeasured:
            floor, ceiling = (end if math.isfinite(end) else math.nan for end in unmeasured)
            inside = (value >= unmeasured[0]) & (value <= unmeasured[1])
            low = np.where(inside, np.fmin(low, floor), low)
            high = np.where(inside, np.fmax(high, ceiling), high)
        if step := self._bench.scorecard.resolution:  # labs are rounded to this
            low, high = np.minimum(low, value - step / 2), np.maximum(high, value + step / 2)
        if self._config.control:
            start, size, duration = self._ramp
            rest = size * np.clip(1 - (rows.time - start) / duration, 0, 1)
            value, low, high = value + rest, low + np.minimum(rest, 0), high + np.maximum(rest, 0)
            offset = offset + rest
        if limits.min > -math.inf or limits.max < math.inf:
            value, low, high = np.clip([value, low, high], limits.min, limits.max)
        notes, newest = rows.notes, self._bench.scorecard.newest
        notes["value"], notes["low"], notes["high"], notes["memo"] = (
            value,
            low,
            high,
            candidate.memo,
        )
        notes["last_lab"] = newest.lab.value if newest else math.nan
        if self.approved:
            notes["candidate"] = candidate.value
        return Forecast(value, low, high, offset, forecast.novelty, candidate.memo)

    def _take_up_change(self) -> None:
        trainer, control = self._trainer, self._config.control
        self._revision = trainer.revision
        if self.approved:
            turns = trainer.turns(self.approved.approval.through)[-approval.MEMORY :]
            self.approved.follow(trainer.examples(turns))
        if self._weighed is not self.summary:
            self._weighed = self.summary
            self._assessor.weigh(self.summary, self._bench.scorecard.unexplained())
        time, published = self._last
        if control and not math.isnan(published):
            limits = self._config.limits
            fresh = np.clip(self._forecast(np.array([time]))[0].value[0], limits.min, limits.max)
            duration = self._bench.scorecard.interval if control.ramp is None else control.ramp
            self._ramp = (time, float(np.nan_to_num(published - fresh)), duration or 1e-9)

    def publish(self, rows: Rows, valid_until: Array, causes: list[Cause]) -> Predictions:
        forecast, overdue = self.note(rows), rows.time > self.overdue_at
        self.codes[:] = OK if rows.codes is None else rows.codes[-1]
        status, reasons = self._assessor.assess(
            rows.codes,
            rows.notes["running"],
            forecast.novelty,
            overdue,
            causes + self._doubts(rows.time[-1]),
        )
        rows.notes["status"], rows.notes["at"] = status, rows.time
        self._last = (rows.time[-1], forecast.value[-1])
        controlled = self._config.control is not None
        return Predictions(
            self._book.sensor,
            rows.time,
            forecast.value,
            forecast.low,
            forecast.high,
            status,
            reasons,
            valid_until,
            self.version if controlled else None,
            forecast.offset if controlled else None,
        )

    def _doubts(self, time: float) -> list[Cause]:
        """The causes that lie in the labs and the model."""
        trainer, bench, control = self._trainer, self._bench, self._config.control
        if not trainer.labs:
            return [(BAD, "no labs yet")]
        scorecard, turnaround = bench.scorecard, self._book.standing.turnaround
        settling = (
            turnaround is not None
            and turnaround <= time
            and sum(record.sampled_at >= turnaround for record in scorecard.records) < SETTLING
        )
        doubts = {
            f"warming up: {trainer.labs} of {WARM_UP} labs": trainer.labs < WARM_UP,
            "the model is being trained": trainer.labs >= WARM_UP and not self.version,
            "a lab far from the estimate awaits the next": bench.in_doubt,
            "the newest labs were far from the estimate": scorecard.missing_badly,
            "many of the newest labs were rejected": sum(bench.refuted) >= 3,
            "doing worse than the last lab": scorecard.worse_than_last_lab,
            "too few labs since the turnaround": settling,
            "no model is approved": control and control.approval and not self.approved,
            "the offset is at its clamp": self.approved and self.approved.at_limit,
        }
        return [(UNCERTAIN, reason) for reason, holds in doubts.items() if holds]
