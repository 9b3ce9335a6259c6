"""One soft sensor: interleaves its rows, labs and retrains in the order of their times.

With `clock: wall` it also keeps publishing through silence. Those predictions leave no trace in
history, so what is learnt depends on the readings alone.
"""

import math

import numpy as np

from softsensor.config.sensors import Sensor
from softsensor.config.values import spoken
from softsensor.engine.journal import Journal
from softsensor.engine.lab_bench import LabBench
from softsensor.engine.ledger import FUTURE
from softsensor.engine.publisher import Publisher
from softsensor.engine.quality import BAD
from softsensor.engine.recorder import Recorder, Rows
from softsensor.engine.standing import Logbook
from softsensor.engine.step import Step
from softsensor.engine.trainer import Trainer
from softsensor.learning.types import Array

GRACE = 0.5  # seconds that an open stamp waits for its other tags
LONGEST_PAUSE = 90.0  # seconds of silence after which the timer publishes, however slow the tags
TOO_OLD = 300.0  # seconds behind the wall clock from which a reading is no longer live

_FORECAST = ["value", "low", "high", "status", "candidate", "last_lab", "memo"]


class SoftSensor:
    def __init__(self, name: str, config: Sensor, journal: Journal, *, wall_clock: bool) -> None:
        self.config = config
        self.book = book = Logbook(name, config.tags, journal)
        self.recorder = Recorder(config, book)
        self.intake = self.recorder.intake
        spec = self.recorder.inputs.spec
        self.trainer = Trainer(spec, book, retrain_on_drift=config.retrain_on_drift)
        self.bench = LabBench(config, book, self.recorder, self.trainer)
        self.publisher = Publisher(config, book, self.recorder, self.trainer, self.bench)
        self._wall_clock = wall_clock
        self._rows: Rows | None = None  # in history, and still to be predicted
        self._published = (
            self.recorder.end if config.publish_every <= self.recorder.period else -math.inf
        )
        self._silent_until = -math.inf  # the timer has found no readings up to this time
        # By the wall clock:
        self.arrived_at: float | None = None
        self._spoke_at = -math.inf
        self.set_time(None)

    @property
    def _behind(self) -> bool:
        return self.trainer.ticket is not None and bool(self._rows or self.intake.queued)

    def set_time(self, now: float | None) -> None:
        """By the data clock, time stands still while rows wait for a retrain."""
        if self._wall_clock:
            self.book.now = now or self.book.now
        elif self.intake.newest > -math.inf and not self._behind:
            self.book.now = self.intake.newest

    def advance(self, step: Step, now: float | None) -> None:
        if self._wall_clock and now is not None:
            self.set_time(now)
            self._follow_wall_clock(now)
        if self._work_through_rows(step, now):
            self.recorder.repair()
            if self._wall_clock and now is not None:
                self._publish_through_silence(step, now)
            sampled_by = max(self.recorder.end, self._silent_until)
            self._apply_labs(step, sampled_by, now if self._wall_clock and now else sampled_by)
        self.book.report(step)
        self.set_time(now)

    def has_work(self) -> bool:
        """Whether new rows need attention now. Those that publish nothing can wait for company."""
        intake = self.intake
        due = min(self._published + 0.9 * self.config.publish_every, self.bench.ledger.next_due)
        return (intake.queued > 0 and intake.closed >= due) or intake.queued + len(
            intake.late
        ) > 200

    def _work_through_rows(self, step: Step, now: float | None) -> bool:
        """False if it has to wait for a retrain."""
        while self._rows or self.intake.queued:
            if not self._may_go_on(step):
                return False
            if not (rows := self._rows or self.recorder.record()):
                continue
            self._rows, time = rows, float(rows.time[0])
            if self.bench.ledger.next_due <= time and not self._apply_labs(step, time, time):
                return False
            count = int(rows.time.searchsorted(self.bench.ledger.next_due))
            self._rows = rows[count:] if count < len(rows) else None
            self._publish(step, rows[:count] if self._rows else rows, now)
        return True

    def _may_go_on(self, step: Step) -> bool:
        if retrain := self.trainer.request():
            step.retrains.append(retrain)
        return self._wall_clock or self.trainer.ticket is None

    def _apply_labs(self, step: Step, sampled_by: float, reported_by: float) -> bool:
        """False if it has to wait for a retrain."""
        while self._may_go_on(step):
            if (record := self.bench.ledger.pop(sampled_by, reported_by)) is None:
                return True
            if not self._wall_clock:
                self.book.now = reported_by
            rows = self._rows
            if rows and rows.time[0] <= record.sampled_at and math.isnan(rows.notes["value"][0]):
                self.publisher.note(
                    rows[:1]
                )  # reported as it was sampled: judge it before it counts
            self.bench.apply(record)
        return False

    def _publish(self, step: Step, rows: Rows, now: float | None) -> None:
        history = self.recorder.history
        first = int(history.row_at(rows.time[0]))
        live_from = -math.inf
        if self._wall_clock and now is not None:
            live_from = now - max(TOO_OLD, 3 * self.recorder.period)
        chosen = self._choose(rows.time)
        if len(chosen):
            picked = rows if len(chosen) == len(rows) else rows[chosen]
            self._published = float(picked.time[-1])
            predictions = self.publisher.publish(picked, self._valid_until(picked.time, now), [])
            if picked is not rows:
                rows.notes[chosen] = picked.notes
            if self._published >= live_from:
                step.predictions.append(predictions.since(live_from))
                self._spoke_at = now or 0.0
        if len(chosen) < len(rows):
            # The other rows note the prediction that stood at their time.
            standing = np.full(len(rows), max(first - 1, 0))
            standing[chosen] = np.add(chosen, first)
            rows.notes[_FORECAST] = history.notes[np.maximum.accumulate(standing)][_FORECAST]
        history.touch(first)

    def _choose(self, time: Array) -> list[int]:
        """The rows to publish: at most one per `publish_every`."""
        every, last, chosen = float(self.config.publish_every), self._published, []
        # A feed at just the publishing rate would otherwise lose a row to each bit of jitter.
        every *= 0.9 if abs(self.recorder.period - every) < 0.05 * every else 1 - 1e-6
        if time[0] - last >= every and (time[1:] - time[:-1] >= every).all():
            return list(range(len(time)))
        for row, at in enumerate(time.tolist()):
            if at - last >= every:
                chosen.append(row)
                last = at
        return chosen

    @property
    def _pause(self) -> float:
        """The longest that consumers wait for the next prediction."""
        period = min(self.recorder.period, LONGEST_PAUSE / 2)
        return max(self.config.publish_every + period, 2 * period, 1.0) + GRACE

    def _valid_until(self, time: Array, now: float | None) -> Array:
        if self._wall_clock and now is not None:
            return np.maximum(time, now) + (2 * self._pause + 2)
        return time + 3 * max(self.recorder.period, self.config.publish_every)

    def timer_due(self, now: float) -> bool:
        return not 0 <= now - self._spoke_at < self._pause

    def _follow_wall_clock(self, now: float) -> None:
        if self._spoke_at == -math.inf or self._spoke_at > now:
            self._spoke_at = now
        if self.arrived_at is not None:
            self.arrived_at = min(self.arrived_at, now)
        if self.recorder.end > now + FUTURE:  # the clock has stepped back
            self.recorder.rewind(now - GRACE)
            self._published = self._silent_until = -math.inf
            self.arrived_at = None

    def _publish_through_silence(self, step: Step, now: float) -> None:
        if now >= self._spoke_at + self._pause:
            self._spoke_at, end, causes = now, self.recorder.end, []
            # Follow the gateway's clock where it is a little off, so its next stamp is not late.
            time = end + now - self.arrived_at - GRACE if self.arrived_at else -math.inf
            if now - time <= max(TOO_OLD, 3 * self.recorder.period) and time > end:
                self._silent_until = time
            else:
                time = max(now, end + 1e-3)
                age = f"the newest is {spoken(now - end)} old" if end > -math.inf else "none yet"
                causes = [(BAD, f"no live readings: {age}")]
            rows = self.recorder.probe(time)
            step.predictions.append(
                self.publisher.publish(rows, self._valid_until(rows.time, now), causes)
            )
