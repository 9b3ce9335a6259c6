"""One soft sensor: builds its parts, and puts its rows, labs and retrains in the order of time.

A block of rows is split wherever a lab falls due, so each row is predicted by the model that knew
just the labs reported by then. `wall` is the wall clock throughout, or None in a replay.
"""

import math
from collections.abc import Sequence

import numpy as np

from softsensor.config.sensors import Control, Sensor
from softsensor.engine.cases import Cases
from softsensor.engine.clock import GRACE, DataClock
from softsensor.engine.columns import InputColumns
from softsensor.engine.commands import Commands
from softsensor.engine.describing import Describer
from softsensor.engine.estimating import Estimator
from softsensor.engine.inputs import Recorder, Route
from softsensor.engine.labs import Ledger, Scorecard, Source
from softsensor.engine.models import Pins, Snapshots
from softsensor.engine.output import Publisher
from softsensor.engine.rows import BLANK, Notes, Rows
from softsensor.engine.step import Step
from softsensor.engine.training import Training
from softsensor.events import FUTURE, Lab
from softsensor.learning.types import Array, Arrays
from softsensor.store import Store
from softsensor.store.logbook import Logbook
from softsensor.store.samples import Sample

MOST_WAITING = 200  # rows and late readings that may wait because they would publish nothing
LONGEST_REJOIN_WAIT = 3600.0  # seconds between two joins of the labs that late readings bear on
LULL = 600.0  # seconds without such a join, after which the next is prompt again


class SoftSensor:
    """All that the engine sees of one sensor."""

    def __init__(
        self, name: str, config: Sensor, store: Store, clock: type[DataClock], wall: float | None
    ) -> None:
        self._book = book = Logbook(name, config.tags, store)
        columns, scorecard = InputColumns(config), Scorecard()
        self._recorder = recorder = Recorder(config, columns, book, store)
        self._clock = clock(recorder, config.publish_every, len(config.tags))
        self._rows: Rows | None = None  # in history, and still to be predicted
        self._silent_until = -math.inf  # the timer has found no readings up to this time
        self._rejoined_at, self._rejoin_pause = -math.inf, 0.0
        self.behind = False  # labs are due that the last step had no budget for
        self.set_time(wall)
        self._ledger = ledger = Ledger(book, store, scorecard)
        self._cases = cases = Cases(book, store, recorder)
        snapshots = Snapshots(columns.spec, book, store)
        self._training = training = Training(
            config, columns.spec, book, store, recorder, ledger, cases, snapshots
        )
        self._pins = pins = Pins(config.control or Control(), columns.spec, book, store, snapshots)
        self._publisher = publisher = Publisher(
            name, config, columns, store, recorder.last_published()
        )
        shared = config, book, recorder, scorecard, training, pins
        self._estimator = estimator = Estimator(*shared, cases, publisher, columns)
        commands = Commands(*shared, estimator, cases, store, ledger, snapshots)
        self.concerns, self.carry_out = commands.concerns, commands.carry_out
        describer = Describer(*shared, estimator, publisher, columns, ledger)
        self.view, self.trend, self.movement = describer.view, describer.trend, describer.movement
        self.examples = cases.examples

    def set_time(self, wall: float | None) -> None:
        # By the data clock, time stands still while rows wait.
        if not (self._clock.waits and self._rows):
            now = self._clock.now(wall, self._recorder.newest)
            self._book.now = now if now > -math.inf else None

    @property
    def horizon(self) -> tuple[float, float] | None:
        """The end of its history and the seconds between rows, once that is known."""
        return (self._recorder.end, self._recorder.period) if self._recorder.knows_period else None

    @property
    def backlog(self) -> int:
        return self._recorder.queued

    @property
    def settled(self) -> bool:
        """Whether the model is in step with the record."""
        return not (
            self.behind
            or (self._training.working and (self._training.rebuilding or self._clock.waits))
        )

    def add_readings(
        self,
        time: float,
        route: Route,
        values: Sequence[float],
        historical: bool,
        wall: float | None,
    ) -> None:
        if wall is not None and not historical:
            time = self._clock.stamp(time, route, wall)
        self._recorder.add(time, route, values, historical)

    def add_block(self, time: Array, values: Array) -> None:
        self._recorder.add_block(time, values)

    def trust_silence(self, route: Route, *, trusted: bool) -> None:
        self._recorder.trust_silence([column for _, column in route], trusted=trusted)

    def add_lab(self, lab: Lab, wall: float | None, source: Source, by: str) -> bool:
        """Whether it is new to the record."""
        # If the wall clock was set back, compare the lab's time with the newest reading instead.
        now = wall if self._clock.waits else wall and max(wall, self._recorder.newest)
        new = self._ledger.receive(lab, now, source)
        if source is Source.OPERATOR:
            what = "withdrawn" if lab.withdrawn else "entered"
            self._book.announce("command", f"lab {what} by {by}", action="lab", by=by)
        if new and wall is not None:
            self._recorder.save(whole=False)  # or a crash could leave this lab without inputs
        return new

    def fill(self, item: Sample | Arrays) -> int:
        """Take a backfill's sample or history. Returns how many labs on record it joins anew."""
        if isinstance(item, Sample):
            return self._training.fill(item)
        self._recorder.fill_in_history(item)
        return 0

    def poll(self, wall: float, newest_of_all: float, *, timers: bool, final: bool) -> bool:
        """Close the open stamp if its time is up. Returns whether there is work to do."""
        recorder = self._recorder
        if final or (
            recorder.closed < recorder.newest and self._clock.closes_stamp(wall, newest_of_all)
        ):
            recorder.close_stamp()
        waiting = recorder.late or recorder.has_changed or (recorder.queued and self._clock.waits)
        return final or self.has_work() or bool(timers and (waiting or self._clock.silence(wall)))

    def has_work(self) -> bool:
        """Whether new rows need attention now."""
        recorder, due = self._recorder, min(self._publisher.next_at, self._ledger.due_at())
        crowded = recorder.queued + recorder.late > MOST_WAITING
        return crowded or (recorder.queued > 0 and recorder.closed >= due)

    def advance(self, step: Step, wall: float | None) -> None:
        recorder, self.behind = self._recorder, False
        self.set_time(wall)
        if recorder.late and recorder.end > (now := self._clock.now(wall, math.inf)) + FUTURE:
            # The clock has stepped back, and the readings agree with it.
            recorder.rewind(now - GRACE)
            self._publisher.rewind()
            self._clock.restart()
            self._silent_until = -math.inf
        if self._work_through_rows(step, wall):
            self._fill_in(wall)
            if wall is not None and (silence := self._clock.silence(wall)):
                time, fault = silence
                self._silent_until = self._silent_until if fault else time
                self._send(step, recorder.probe(time), wall, fault)
            sampled_by = max(recorder.end, recorder.joined_until, self._silent_until)
            self._apply_labs(step, sampled_by, self._clock.now(wall, sampled_by), wall)
        if refit := self._pins.request_refit(self._cases.examples):
            step.retrains.append(refit)
        step.events += self._book.take_events()
        self.set_time(wall)

    def _fill_in(self, wall: float | None, *, at_once: bool = False) -> None:
        """Late readings may keep coming, so the wait between joins of their labs doubles."""
        self._recorder.fill_in_late_readings()
        since = math.inf if wall is None else abs(wall - self._rejoined_at)
        due = self._recorder.has_changed and (at_once or since >= self._rejoin_pause)
        if due and self._training.rejoin(*self._recorder.take_changed()) and wall and not at_once:
            pause = 0.25 if since > self._rejoin_pause + LULL else 2 * self._rejoin_pause
            self._rejoined_at, self._rejoin_pause = wall, min(pause, LONGEST_REJOIN_WAIT)

    def _work_through_rows(self, step: Step, wall: float | None) -> bool:
        """False if it has to wait."""
        recorder = self._recorder
        while self._rows or recorder.queued:
            if not self._rows:
                self._fill_in(wall, at_once=recorder.is_full)
                # Labs are joined to late readings before those are merged.
                if recorder.is_full and not self._apply_labs(
                    step, recorder.end, recorder.end, wall
                ):
                    return False
                self._rows = recorder.record(merge=not self.behind)
            if rows := self._rows:
                if not self._apply_labs(step, time := float(rows.time[0]), time, wall):
                    return False
                count = int(rows.time.searchsorted(self._ledger.due_at())) or len(rows)
                self._rows = rows[count:] if count < len(rows) else None
                self._publish(step, rows[:count] if self._rows else rows, wall)
        return True

    def _apply_labs(
        self, step: Step, sampled_by: float, reported_by: float, wall: float | None
    ) -> bool:
        """False if the rows have to wait. Live, they never wait for a flood of labs."""
        training = self._training
        while True:
            entry = self._ledger.next_due(sampled_by, reported_by)
            if not (entry and training.rebuilding) and (retrain := training.request()):
                step.retrains.append(retrain)
            waits = self._clock.waits and (wall is None or not training.flooded)
            if entry is None or (waits and training.busy):
                return not (waits and training.busy)
            if step.budget <= 0:
                self.behind = step.unfinished = True
                return not waits
            self._book.now = self._clock.now(wall, reported_by)
            # A lab that is reported as it is sampled must be judged before it counts.
            first = self._rows.time[:1] if self._rows else np.empty(0)
            if (first <= entry.sampled_at).any() and math.isnan(
                self._recorder.notes(first)["value"][0]
            ):
                self._recorder.annotate(first, self._estimator.estimate(first)[1])
            step.budget -= training.take(entry, max(sampled_by, reported_by))

    def _publish(self, step: Step, rows: Rows, wall: float | None) -> None:
        notes = BLANK[:0]
        if chosen := self._publisher.choose(rows, self._recorder.period):
            notes = self._send(step, rows if len(chosen) == len(rows) else rows[chosen], wall)
        self._recorder.annotate(rows.time, notes)

    def _send(self, step: Step, rows: Rows, wall: float | None, fault: str = "") -> Notes:
        now = self._clock.now(wall, float(rows.time[-1]))
        predictions, notes = self._estimator.predict(
            rows, self._clock.valid_until(rows.time, now), fault
        )
        if live := self._clock.live_part(predictions, now):
            self._publisher.sent(live)
            step.predictions.append(live)
        return notes

    def save(self, step: Step, wall: float | None, *, whole: bool) -> None:
        if self._recorder.queued or self._recorder.late:  # they were waiting for a row to publish
            self.advance(step, wall)
        self._recorder.save(whole=whole)
        self._publisher.save()
        self._training.save(at_once=whole)
