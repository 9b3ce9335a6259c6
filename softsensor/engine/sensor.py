"""One soft sensor: interleaves its rows, labs and retrains in the order of their times.

With `clock: wall` it also keeps publishing through silence. Those predictions leave no trace in
history, so what is learnt depends on the readings alone.
"""

import math
from collections.abc import Sequence

import numpy as np

from softsensor.config.sensors import Sensor
from softsensor.config.values import spoken
from softsensor.engine import amending
from softsensor.engine.history import PUBLISHED
from softsensor.engine.journal import Journal
from softsensor.engine.lab_bench import LabBench
from softsensor.engine.ledger import FUTURE
from softsensor.engine.publisher import Publisher
from softsensor.engine.quality import BAD
from softsensor.engine.recorder import Recorder, Rows
from softsensor.engine.standing import Logbook
from softsensor.engine.step import Step
from softsensor.engine.timer import GRACE, Timer
from softsensor.engine.trainer import Trainer
from softsensor.events import Predictions

MOST_WAITING = 200  # rows and late readings that may wait because they would publish nothing


class SoftSensor:
    """Its methods take `now` as None under the data clock."""

    def __init__(self, name: str, config: Sensor, journal: Journal) -> None:
        self.config = config
        self.book = book = Logbook(name, config.tags, journal)
        self.recorder = recorder = Recorder(config, book)
        self.intake = recorder.intake
        self.trainer = Trainer(recorder.inputs.spec, book, retrain_on_drift=config.retrain_on_drift)
        self.bench = LabBench(config, book, recorder, self.trainer)
        self.publisher = Publisher(config, book, recorder, self.trainer, self.bench)
        self.timer = Timer(recorder, config.publish_every)
        self.latest: Predictions | None = None
        self._rows: Rows | None = None  # in history, and still to be predicted
        self._published = recorder.history.published_at
        self._silent_until = -math.inf  # the timer has found no readings up to this time

    def set_time(self, now: float | None) -> None:
        """By the data clock, time stands still while rows wait for a retrain."""
        waiting = self.trainer.ticket and (self._rows or self.intake.queued)
        if now is not None:
            self.book.now = now
        elif self.intake.newest > -math.inf and not waiting:
            self.book.now = self.intake.newest

    def has_work(self) -> bool:
        """Whether new rows need attention now."""
        intake = self.intake
        if intake.queued + len(intake.late) > MOST_WAITING:
            return True
        due = min(self._published + 0.9 * self.config.publish_every, self.bench.ledger.next_due)
        return intake.queued > 0 and intake.closed >= due

    def advance(self, step: Step, now: float | None) -> None:
        if now is not None:
            self.set_time(now)
            if self.intake.late and self.recorder.end > now + FUTURE:
                # The clock has stepped back, and the readings agree with it.
                amending.rewind(self.recorder, now - GRACE)
                self._published = self._silent_until = -math.inf
                self.timer.arrived_at = None
        end = self.recorder.end
        if self._work_through_rows(step, now):
            self._repair()
            self.bench.rejoin_blind(end)
            if now is not None and self.timer.due(now):
                self._publish_through_silence(step, now)
            sampled_by = max(self.recorder.end, self._silent_until)
            self._apply_labs(step, sampled_by, now or sampled_by, now)
        self.book.report(step)
        self.set_time(now)

    def _repair(self) -> None:
        if amending.repair(self.recorder):
            self.bench.rejoin_blind(-math.inf)

    def _work_through_rows(self, step: Step, now: float | None) -> bool:
        """False if it has to wait for a retrain."""
        ledger = self.bench.ledger
        while self._rows or self.intake.queued:
            if not self._may_go_on(step, now):
                return False
            if not self._rows:
                self._repair()
                self._rows = self.recorder.record()
            if rows := self._rows:
                time = float(rows.time[0])
                if ledger.next_due <= time and not self._apply_labs(step, time, time, now):
                    return False
                count = int(rows.time.searchsorted(ledger.next_due))
                self._rows = rows[count:] if count < len(rows) else None
                self._publish(step, rows[:count] if self._rows else rows, now)
        return True

    def _may_go_on(self, step: Step, now: float | None) -> bool:
        if retrain := self.trainer.request():
            step.retrains.append(retrain)
        return now is not None or self.trainer.ticket is None

    def _apply_labs(
        self, step: Step, sampled_by: float, reported_by: float, now: float | None
    ) -> bool:
        """False if it has to wait for a retrain."""
        while self._may_go_on(step, now):
            if (record := self.bench.ledger.pop(sampled_by, reported_by)) is None:
                return True
            self.book.now = now or reported_by
            rows = self._rows
            # A lab that is reported as it is sampled must be judged before it counts.
            if rows and rows.time[0] <= record.sampled_at and math.isnan(rows.notes["value"][0]):
                self.publisher.note(rows[:1])
            self.bench.apply(record)
        return False

    def _publish(self, step: Step, rows: Rows, now: float | None) -> None:
        history = self.recorder.history
        first = int(history.row_at(rows.time[0]))
        if chosen := self._choose(rows):
            picked = rows if len(chosen) == len(rows) else rows[chosen]
            self._published = float(picked.time[-1])
            self._send(step, picked, now)
            if picked is not rows:
                rows.notes[chosen] = picked.notes
        if len(chosen) < len(rows):
            # The other rows note the prediction that stood at their time.
            standing = np.full(len(rows), max(first - 1, 0))
            standing[chosen] = np.add(chosen, first)
            rows.notes[PUBLISHED] = history.notes[np.maximum.accumulate(standing)][PUBLISHED]
        history.touch(first)

    def _choose(self, rows: Rows) -> list[int]:
        """The rows to publish: at most one per `publish_every`, and none in the midst of a scan."""
        time, last, every = rows.time, self._published, float(self.config.publish_every)
        # A feed at just the publishing rate would otherwise lose a row to each bit of jitter.
        every *= 0.9 if abs(self.recorder.period - every) < 0.05 * every else 1 - 1e-6
        ready: Sequence[int] = range(len(time))
        if rows.partial is not None and every:
            ready = np.flatnonzero(~rows.partial).tolist()
        elif time[0] - last >= every and (len(time) == 1 or np.diff(time).min() >= every):
            return list(ready)
        times, chosen = time.tolist(), []
        for row in ready:
            if times[row] - last >= every:
                chosen.append(row)
                last = times[row]
        return chosen

    def _send(self, step: Step, rows: Rows, now: float | None, fault: str = "") -> None:
        if now is None:
            until = rows.time + 3 * max(self.recorder.period, self.config.publish_every)
        else:
            until = np.maximum(rows.time, now) + (2 * self.timer.pause + 2)
        predictions = self.publisher.publish(rows, until, [(BAD, fault)] if fault else [])
        if now is not None:
            if rows.time[-1] < (live_from := self.timer.live_from(now)):
                return
            predictions, self.timer.spoke_at = predictions.since(live_from), now
        self.latest = predictions
        step.predictions.append(predictions)

    def _publish_through_silence(self, step: Step, now: float) -> None:
        end = self.recorder.end
        if time := self.timer.feed_time(now):
            self._silent_until = time
            self._send(step, self.recorder.probe(time), now)
            return
        side = "old" if end < now else "ahead of this clock"
        age = f"the newest is {spoken(abs(now - end))} {side}" if end > -math.inf else "none yet"
        self._send(step, self.recorder.probe(max(now, end + 1e-3)), now, f"no live readings: {age}")
