"""Takes a sensor's readings through the health checks into history, and reads them back.

Whenever the past changes, by a late reading or by rows that follow a lab, the recorder notes the
stretch of time. The labs sampled in it are then joined again.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from softsensor.config.sensors import Sensor
from softsensor.engine.columns import InputColumns
from softsensor.engine.inputs import filling
from softsensor.engine.inputs.crosscheck import Crosscheck
from softsensor.engine.inputs.health import Monitor, Scan
from softsensor.engine.inputs.history import HORIZON, History, Stretch
from softsensor.engine.inputs.intake import Intake, Route
from softsensor.engine.inputs.joining import Joiner
from softsensor.engine.inputs.recalibration import Scale
from softsensor.engine.rows import BLANK, MAINTENANCE, OK, OUT_OF_RANGE, STALE, Codes, Notes, Rows
from softsensor.events import BAD
from softsensor.learning.types import LADDER, Array, Arrays, Mask
from softsensor.store import Store
from softsensor.store.logbook import Logbook
from softsensor.store.samples import Period, Published, Sample

LONG_GAP = 86400.0  # seconds without readings, after which no tag's last value is believed
REWRITE_AFTER = 256  # checkpoints of changes, after which one whole checkpoint replaces them
UNCHANGED = (math.inf, -math.inf)


class Recorder:
    """One sensor's readings, from their arrival to the samples that its labs are learnt from."""

    def __init__(self, config: Sensor, columns: InputColumns, book: Logbook, store: Store) -> None:
        self._config, self._columns, self._book, self._store = config, columns, book, store
        self._monitor, self._history = Monitor(config), History(columns.columns)
        self._crosscheck = Crosscheck(config)
        self._joiner = Joiner(config, columns, self._history)
        self._scale = self._declared_scale()
        self._gaps: deque[Period] = deque(maxlen=4)
        self._changed = UNCHANGED
        checkpoints = store.checkpoints(book.sensor)
        self._checkpoints = len(checkpoints)
        for checkpoint in checkpoints:
            self._history.restore(checkpoint, book.renamed)
            self._crosscheck.restore(checkpoint, book.renamed)
        if len(self._history):
            self._monitor.restore(checkpoints[-1], book.renamed)
            self._changed = tuple(checkpoints[-1].get("changed", np.array(UNCHANGED)).tolist())
        self.joined_until = store.last_sample_time(book.sensor)
        self._start_intake()

    def _start_intake(self) -> None:
        self._intake = Intake(len(self._columns.tags), lambda tag: self._monitor.silence_limit[tag])
        self._intake.resume(self.end)

    # Readings in

    def add(self, time: float, route: Route, values: Sequence[float], historical: bool) -> None:
        self._intake.add(time, route, values, historical)

    def add_block(self, time: Array, values: Array) -> None:
        self._intake.add_block(time, values)

    def close_stamp(self) -> None:
        self._intake.close()

    def trust_silence(self, columns: list[int], *, trusted: bool) -> None:
        self._monitor.trust_silence(columns, trusted=trusted)

    @property
    def newest(self) -> float:
        """The newest stamp seen."""
        return self._intake.newest

    @property
    def closed(self) -> float:
        """The newest stamp that has closed."""
        return self._intake.closed

    @property
    def queued(self) -> int:
        """Closed rows that are not in history yet."""
        return self._intake.queued

    @property
    def late(self) -> int:
        """Late readings that are not in history yet."""
        return len(self._intake.late)

    @property
    def start(self) -> float:
        return float(self._history.time[0]) if len(self._history) else math.inf

    @property
    def end(self) -> float:
        return float(self._history.time[-1]) if len(self._history) else -math.inf

    @property
    def period(self) -> float:
        """The usual seconds between readings; 1 until there are two."""
        first_gap = np.diff(self._history.time[:2]) if math.isnan(self._monitor.period) else None
        return self._monitor.period if first_gap is None else float(np.append(first_gap, 1)[0])

    @property
    def knows_period(self) -> bool:
        return not math.isnan(self._monitor.period)

    @property
    def is_full(self) -> bool:
        """Whether the next row is due to have old rows merged."""
        return self._history.room <= 0

    def record(self, *, merge: bool = True) -> Rows | None:
        """Move the next closed rows into history."""
        monitor, history = self._monitor, self._history
        if window := monitor.make_room():
            self._crosscheck.learn(window.clean, len(window.clean) * self.period)
        if merge:
            history.make_room()
        time, x = self._intake.peek(min(monitor.room, max(history.room, 1)))
        limit = monitor.feed_limit
        if time[0] - monitor.heard_at > 1.001 * limit and self._record_gap(float(time[0]), x[:1]):
            return None
        if time[-1] - time[0] > limit and len(gaps := np.flatnonzero(np.diff(time) > limit)):
            time, x = time[: gaps[0] + 1], x[: gaps[0] + 1]
        self._intake.drop(len(time))
        if self.end < self.joined_until:
            self._note_change(self.end, time[-1])
        return self._append(time, self._as_declared(time, x))

    def _record_gap(self, until: float, like: Array) -> bool:
        """A gap gets a row of its own, from which on the tags are stale and no longer held."""
        monitor = self._monitor
        start, limit = monitor.heard_at, monitor.feed_limit
        if not self.end < start + 1.001 * limit < until:
            return False
        self._append(np.array([start + 1.001 * limit]), np.full_like(like, np.nan))
        if until - start > max(LONG_GAP, 20 * limit):
            monitor.forget_readings(whole_window=False)
        self._gaps.append((start, until))
        silent = sum(end - start for start, end in self._gaps)
        if len(self._gaps) == self._gaps.maxlen and silent > 0.8 * (until - self._gaps[0][0]):
            monitor.relearn_rhythm()  # these are no outages: the feed has become slower
            self._gaps.clear()
        return True

    def _as_declared(self, time: Array, x: Array) -> Array:
        """Readings on the model's scale, and bad while their transmitter is out of service."""
        x = self._scale.taken_out(time, x)
        return x if (out := self._out_of_service(time)) is None else np.where(out, BAD, x)

    def _out_of_service(self, time: Array) -> Mask | None:
        """[row, tag], or None if no maintenance bears on these times."""
        masks = [
            np.outer(
                (time >= (each.at or 0)) & (time < (each.until or 0)),
                np.equal(self._columns.tags, self._book.renamed(each.tag or "")),
            )
            for each in self._book.declared("maintenance")
            if (each.at or 0) <= time[-1] and time[0] < (each.until or 0)
        ]
        return np.logical_or.reduce(masks) if masks else None

    def _name_maintenance(self, time: Array, scan: Scan) -> Scan:
        if (out := self._out_of_service(time)) is None or scan.codes is None:
            return scan
        return scan._replace(codes=np.where(out, MAINTENANCE, scan.codes).astype(np.int8))

    def _running(self, scan: Scan) -> Array | None:
        """By the configured condition. A tag that has fallen silent cannot vouch for it."""
        if not self._config.running:
            return None
        stale = np.zeros(scan.raw.shape, bool) if scan.codes is None else scan.codes == STALE
        silent = stale & ~stale.all(axis=1, keepdims=True)  # an outage of the feed stops no plant
        return self._columns.running(np.where(silent, np.nan, scan.raw))

    def _append(self, time: Array, x: Array) -> Rows:
        scan = self._monitor.scan(time, x)
        scan, running = self._crosscheck.check(
            self._name_maintenance(time, scan), self._running(scan)
        )
        values, notes, codes = self._derive(time, scan, running)
        self._history.append(time, values, notes)
        self._monitor.accept(notes["running"] == 1)
        return Rows(time, notes["running"], codes, scan.partial)

    def _derive(
        self, time: Array, scan: Scan, running: Array | None
    ) -> tuple[Array, Notes, Codes | None]:
        columns, history, codes = self._columns, self._history, scan.codes
        values, notes = columns.derive(scan.clean), BLANK.repeat(len(time))
        if scan.blind is not None:
            notes["blind"] = scan.blind
        if values is not scan.clean and np.isnan(values).any():
            codes = self._blame(values, codes)
        if running is not None:
            notes["running"] = running
            values = np.where((notes["running"] == 1)[:, None] | columns.labels, values, np.nan)
        if self._config.batch_tag:
            last = history.at(history.time[-1:] if len(history) else time[:1])
            table = np.vstack([last.values, np.full((len(time), len(columns.columns)), np.nan)])
            table[1:, : columns.stateless] = values
            if math.isnan(table[0, tag := columns.tags.index(self._config.batch_tag)]):
                names = history.values[~np.isnan(history.values[:, tag]), tag]
                table[0, tag] = names[-1] if len(names) else math.nan  # the batch goes on
            start = last.notes["batch_start"][0]
            notes["batch_start"] = columns.batch(np.append(last.time, time), table, start)
            values = table[1:]
        return values, notes, codes

    def _blame(self, values: Array, codes: Codes | None) -> Codes:
        """Mark the tags of a derived input that has no value although they are all healthy."""
        columns = self._columns
        blamed = np.zeros((len(values), len(columns.tags)), np.int8) if codes is None else codes
        for column, tags in zip(columns.picks, columns.sources, strict=True):
            if len(columns.tags) <= column < columns.stateless:
                undefined = np.isnan(values[:, column]) & (blamed[:, tags] == OK).all(axis=1)
                blamed[np.ix_(undefined, tags)] = OUT_OF_RANGE
        return blamed

    def annotate(self, time: Array, notes: Notes) -> None:
        self._history.annotate(time, notes)

    # Changes to the past

    def fill_in_late_readings(self) -> None:
        late = self._intake.take_late() if self.late and len(self._history) else []
        if not (late := [reading for reading in late if reading[0] > self.end - HORIZON]):
            return
        time, tags, values = np.array(late).T
        stamps = np.unique(time)
        table = np.full((len(stamps), len(self._columns.tags)), np.nan)
        table[stamps.searchsorted(time), tags.astype(int)] = values
        table = self._as_declared(stamps, table)
        rows, changed = filling.with_late_readings(self._history, self._monitor, stamps, table)
        if len(changed):
            self._replace(rows)
            self._note_change(changed[0], changed[-1])

    def fill_in_history(self, checkpoint: Arrays) -> None:
        """From a backfill. One that is newer than this history, and has every tag, continues it."""
        other, monitor = History(self._columns.columns), Monitor(self._config)
        other.restore(checkpoint, str)
        monitor.restore(checkpoint, str)
        whole = (np.isnan(monitor.newest) <= np.isnan(self._monitor.newest)).all()
        continues = whole and other.time[-1] > self.newest and not self.queued
        if (until := float(other.time[-1]) if continues else self.end) > -math.inf:
            self._replace(
                filling.with_other_history(self._history, other, until, monitor.feed_limit)
            )
        if continues:
            self._monitor.restore(checkpoint, str)
            self._crosscheck.restore(checkpoint, str)
            self._intake.resume(until)
        self.save(whole=True)

    def rescale(self) -> None:
        """Bring history to the recalibrations that are now in force."""
        old, self._scale = self._scale, self._declared_scale()

        def convert(time: Array, values: Array) -> Array:
            gain, offset = self._scale.conversion(old, time)
            return np.where(np.isfinite(values), gain * values + offset, values)

        self._monitor.convert(convert)
        if len((rows := self._history.at(self._history.time.copy())).time):
            for table in (each[:, : len(self._columns.tags)] for each in (rows.values, rows.means)):
                table[:] = convert(rows.time[:, None], table)
            self._replace(rows)
            self.save(whole=True)

    def forget_relations(self) -> None:
        """The plant has changed, so how its tags go together is learnt anew."""
        self._crosscheck.learn_anew()
        self.save(whole=True)

    def take_as_running(self) -> None:
        """What looked like a shutdown is a new way of running."""
        if not self._config.running:
            self._crosscheck = Crosscheck(self._config)
            self._monitor.relearn_rhythm()  # starts a window without the old way's rows
            self.save(whole=True)

    def rewind(self, time: float) -> None:
        """Forget the rows after `time`, which a wrong clock has put in the future."""
        self._history.replace_from(
            0, self._history.at(self._history.time[self._history.time <= time])
        )
        self._monitor.forget_readings(whole_window=True)
        self._start_intake()
        self.save(whole=True)

    def _replace(self, rows: Stretch) -> None:
        filling.derive_again(rows, self._config, self._columns)
        self._history.replace_from(int(self._history.time.searchsorted(rows.time[0])), rows)

    def _note_change(self, start: float, end: float) -> None:
        self._changed = min(self._changed[0], start), max(self._changed[1], end)

    @property
    def has_changed(self) -> bool:
        return self._changed != UNCHANGED

    def take_changed(self) -> Period:
        changed, self._changed = self._changed, UNCHANGED
        return changed

    def _declared_scale(self) -> Scale:
        ids = [command.id for command in self._book.declared("recalibration")]
        return Scale(self._book, self._columns.tags, ids)

    def save(self, *, whole: bool) -> None:
        whole |= self._checkpoints >= REWRITE_AFTER
        arrays = self._history.changes(whole=whole)
        if whole or len(arrays["time"]):
            arrays |= self._monitor.state(whole=whole) | {"changed": np.array(self._changed)}
            arrays |= self._crosscheck.state(whole=whole)
            self._store.add_checkpoint(self._book.sensor, arrays, replace=whole)
            self._checkpoints = 1 if whole else self._checkpoints + 1

    # Inputs out

    def probe(self, time: float) -> Rows:
        """A row for a time after the newest, in which nothing has reported. It is not kept."""
        at = np.array([time])
        scan = self._monitor.scan(at, np.full((1, len(self._columns.tags)), np.nan))
        scan = self._crosscheck.as_before(self._name_maintenance(at, scan))
        return Rows(at, self.notes(at)["running"], scan.codes)

    def bands(self, time: Array, ages: Array, late: Array | None = None) -> Array:
        """[time, band, input] as the model takes it, for times from the history's start on."""
        bands = self._joiner.read(self._history.bands, time, ages, late)
        if time[-1] > self.end and (codes := self.probe(time[-1]).codes) is not None:
            bands[-1, :, [codes[0, tags].any() for tags in self._columns.sources]] = np.nan
        return bands

    def held(self, time: Array, ages: Array) -> Array:
        """The bands that the model would take if the inputs had long been as at these times."""
        return self.bands(time, ages[:1], -self._columns.delays).repeat(len(ages), axis=1)

    def past(self, time: Array | None = None) -> Stretch:
        """The rows in force at these times, or all of them."""
        return self._history.at(self._history.time if time is None else time)

    def notes(self, time: Array) -> Notes:
        return self.past(time).notes

    def last_published(self) -> tuple[float, float]:
        """The time and value of the newest prediction in history."""
        notes = np.append(BLANK, self._history.notes)
        return float(np.fmax.reduce(notes["at"], initial=-np.inf)), float(notes["value"][-1])

    def readings(self, rows: Stretch | None = None) -> Array:
        """[row, tag] as the transmitters read; by default the newest, trusted or not."""
        gain, offset = self._scale.at(math.inf if rows is None else rows.time[:, None])
        values = self._monitor.newest if rows is None else rows.values[:, : len(self._columns.tags)]
        return gain * values + offset

    @property
    def heard_at(self) -> float:
        return self._monitor.heard_at

    def slopes(self) -> list[float]:
        """Each of the model's inputs per unit of what the plant shows, at its newest value."""
        columns, values = self._columns, self.past(np.array([self.end])).values[0]
        gains = dict(zip(columns.tags, self._scale.at(math.inf)[0].tolist(), strict=True))
        return [
            columns.slope(index, values[columns.picks[index]]) / gains.get(name, 1.0)
            for index, name in enumerate(columns.names)
        ]

    def join(self, drawn: Period, known_at: float) -> tuple[Sample, Published, Array] | None:
        """As `Joiner.join`, or None if history does not reach back that far."""
        if drawn[0] < self.start:
            return None
        sample, published, forecasts = self._joiner.join(drawn, known_at, self.period, self.bands)
        return replace(sample, recalibrations=self._scale.ids), published, forecasts

    def store_sample(self, fresh: Sample, *, live: bool) -> tuple[Sample | None, Sample]:
        """Add to the record what a sample has that is new. Returns it as it was, and as it is."""
        if (old := self._stored(fresh.drawn)) is None:
            new = fresh
        else:
            new = old.improved(self._on_scale(fresh, old.recalibrations), live=live)
        self.joined_until = max(self.joined_until, fresh.drawn[1])
        if new is not old:
            self._store.set_sample(self._book.sensor, new)
        return old and self._for_model(old), self._for_model(new)

    def sample_on_record(self, drawn: Period) -> Sample | None:
        """With the present inputs, on the present scale."""
        return (stored := self._stored(drawn)) and self._for_model(stored)

    def sample(self, drawn: Period) -> Sample:
        """From the record or, failing that, from history or with no inputs."""
        if stored := self.sample_on_record(drawn):
            return stored
        nothing = Sample(drawn, drawn[1], (), *np.zeros((2, len(LADDER), 0)))
        return joined[0] if (joined := self.join(drawn, drawn[1])) else self._for_model(nothing)

    def _stored(self, drawn: Period) -> Sample | None:
        sample = self._store.sample(self._book.sensor, drawn)
        if sample and self._book.declared("rename"):
            return replace(sample, inputs=tuple(map(self._book.renamed, sample.inputs)))
        return sample

    def _for_model(self, sample: Sample) -> Sample:
        return self._on_scale(sample, self._scale.ids).with_inputs(self._columns.spec.inputs)

    def _on_scale(self, sample: Sample, ids: tuple[int, ...]) -> Sample:
        if sample.recalibrations == ids:
            return sample
        old, new = (Scale(self._book, self._columns.tags, i) for i in (sample.recalibrations, ids))
        return new.converted(sample, old, self._columns)
