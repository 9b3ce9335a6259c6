"""Takes a sensor's rows from intake through health checks into history, and reads them back."""

import math
from dataclasses import dataclass

import numpy as np

from softsensor.config.sensors import Sensor
from softsensor.engine.columns import latest_row
from softsensor.engine.health import OK, OUT_OF_RANGE, Codes, Monitor, Scan
from softsensor.engine.history import BLANK, History, Notes
from softsensor.engine.inputs import Inputs
from softsensor.engine.intake import Intake
from softsensor.engine.standing import Calibration, Logbook
from softsensor.learning.types import Array

REWRITE_AFTER = 256  # checkpoints of changes, after which one whole checkpoint replaces them


@dataclass(frozen=True)
class Rows:
    """Rows that are ready to be predicted."""

    time: Array
    notes: Notes
    codes: Codes | None  # [row, tag]; None where all is well

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | list[int]) -> "Rows":
        codes = None if self.codes is None else self.codes[rows]
        return Rows(self.time[rows], self.notes[rows], codes)


class Recorder:
    def __init__(self, config: Sensor, book: Logbook) -> None:
        self._config = config
        self._book = book
        self.inputs = Inputs(config)
        self.intake = Intake(len(config.tags))
        self.monitor = Monitor(config)
        self.history = History(self.inputs.columns)
        checkpoints = book.journal.checkpoints(book.sensor)
        self._checkpoints = len(checkpoints)
        for checkpoint in checkpoints:
            self.history.restore(checkpoint, book.renamed)
        if len(self.history):
            self.monitor.restore(checkpoints[-1], book.renamed)
            self.intake.resume(self.end)

    @property
    def end(self) -> float:
        return float(self.history.time[-1]) if len(self.history) else -math.inf

    @property
    def period(self) -> float:
        """The usual seconds between readings."""
        if not math.isnan(self.monitor.period):
            return self.monitor.period
        return float(np.median(np.diff(self.history.time))) if len(self.history) > 1 else 1.0

    def record(self) -> Rows | None:
        """Move the next closed rows into history. Their notes are still to be filled in."""
        self.repair()
        self.history.make_room()
        time, x = self.intake.peek(min(self.monitor.room, self.history.room))
        limit = self.monitor.feed_limit
        # A gap gets a row of its own, from which on the tags are stale and no longer held.
        if self.end < (stale_at := self.monitor.heard_at + 1.001 * limit) < time[0]:
            self._append(np.array([stale_at]), np.full_like(x[:1], np.nan))
            return None
        if time[-1] - time[0] > limit and len(gaps := np.flatnonzero(np.diff(time) > limit)):
            time, x = time[: gaps[0] + 1], x[: gaps[0] + 1]
        self.intake.drop(len(time))
        return self._append(time, self._calibrated(time, x))

    def _append(self, time: Array, x: Array) -> Rows:
        scan = self.monitor.scan(time, x)
        values, notes, codes = self._columns(time, scan)
        start = len(self.history)
        self.history.replace_from(start, time, values, notes)
        running = self._config.running is None or bool((notes["running"] == 1).all())
        self.monitor.keep(len(time), running=running)
        return Rows(time, self.history.notes[start:], codes)

    def _columns(self, time: Array, scan: Scan) -> tuple[Array, Notes, Codes | None]:
        inputs, history, codes = self.inputs, self.history, scan.codes
        values, notes = inputs.derive(scan.clean), BLANK.repeat(len(time))
        if scan.blind is not None:
            notes["blind"] = scan.blind
        if values is not scan.clean and np.isnan(values).any():
            codes = self._blame(values, codes)
        if self._config.running:
            notes["running"] = inputs.running(scan.raw)
            labels = [tag in self._config.text_tags for tag in inputs.columns[: inputs.stateless]]
            values = np.where((notes["running"] == 1)[:, None] | labels, values, np.nan)
        if self._config.batch_tag:
            table = np.full((len(time) + 1, len(inputs.columns)), np.nan)
            table[1:, : inputs.stateless] = values
            before, start = time[0], -math.inf
            if len(history):
                table[0], before = history.values[-1], history.time[-1]
                start = history.notes["batch_start"][-1]
                tag = inputs.tags.index(self._config.batch_tag)
                table[0, tag] = history.values[history.row_at(start) :, tag][0]
            notes["batch_start"] = inputs.batch(np.append(before, time), table, start)
            values = table[1:]
        return values, notes, codes

    def _blame(self, values: Array, codes: Codes | None) -> Codes:
        """Mark the tags of a derived input that has no value although they are all healthy."""
        inputs = self.inputs
        blamed = np.zeros((len(values), len(inputs.tags)), np.int8) if codes is None else codes
        for column, tags in zip(inputs.picks, inputs.sources, strict=True):
            if len(inputs.tags) <= column < inputs.stateless:
                undefined = np.isnan(values[:, column]) & (blamed[:, tags] == OK).all(axis=1)
                blamed[np.ix_(undefined, tags)] = OUT_OF_RANGE
        return blamed

    def probe(self, time: float) -> Rows:
        """A row for a time after the newest, in which nothing has reported. It is not kept."""
        at = np.array([time])
        scan = self.monitor.scan(at, np.full((1, len(self.inputs.tags)), np.nan))
        return Rows(
            at, (self.history.notes[-1:] if len(self.history) else BLANK).copy(), scan.codes
        )

    def bands(self, time: Array, ages: Array) -> Array:
        """[time, band, input] as the model takes it, for times from the history's start on."""
        inputs, history = self.inputs, self.history
        origin = history.time[:1]
        if self._config.batch_tag:
            origin = history.notes["batch_start"][history.row_at(time)]
        if inputs.plain:
            bands = history.bands(time, ages, origin)
        else:
            bands = np.empty((len(time), len(ages), len(inputs.names)))
            for delay, group in inputs.by_delay.items():
                delayed = history.bands(time - delay, ages, origin)
                bands[:, :, group] = delayed[:, :, inputs.picks[group]]
        if time[-1] > self.end and (codes := self.probe(time[-1]).codes) is not None:
            bands[-1, :, [codes[0, tags].any() for tags in inputs.sources]] = np.nan
        return bands

    def repair(self) -> None:
        """Put late readings in their place. Each holds until the next reading known there."""
        history, width = self.history, len(self.inputs.tags)
        if not (self.intake.late and len(history) and (taken := self.intake.take_late())):
            return
        stamps, columns, readings = np.array(taken).T
        start = max(int(history.row_at(stamps.min())), 0)
        time = np.union1d(history.time[start:], stamps)
        late = np.full((len(time), width), np.nan)
        late[time.searchsorted(stamps), columns.astype(int)] = readings
        late = self._calibrated(time, late)
        late[~self.monitor.plausible(late)] = np.nan

        source = history.row_at(time)
        values = np.where(source[:, None] < 0, np.nan, history.values[source])
        notes = np.where(source < 0, BLANK, history.notes[source])
        tags = values[:, :width]
        known = ~np.isnan(tags)
        known[1:] &= tags[1:] != tags[:-1]
        late_row = latest_row(~np.isnan(late))
        held = np.take_along_axis(late, late_row, axis=0)
        fresh = time[:, None] - time[late_row] <= self.monitor.silence_limit
        applies = ~np.isnan(held) & (late_row >= latest_row(known)) & fresh
        applies &= (notes["running"] == 1)[:, None]
        values[:, : self.inputs.stateless] = self.inputs.derive(np.where(applies, held, tags))
        history.replace_from(start, time, values, notes)

    def _calibrated(self, time: Array, x: Array) -> Array:
        """Readings on the scale that the model first learnt them in."""
        for change in reversed(self._book.standing.calibrations):
            if (tag := self._book.renamed(change.tag)) in self.inputs.tags:
                applies = np.outer(time >= change.at, np.equal(self.inputs.tags, tag))
                x = np.where(applies, (x - change.offset) / change.gain, x)
        return x

    def recalibrate(self, change: Calibration) -> None:
        """Take a transmitter's new scale out of the readings from `change.at` on."""
        history, column = self.history, self.inputs.tags.index(change.tag)
        gain, offset = self.scale(change.tag)

        def convert(values: Array) -> Array:
            reading = gain * values + offset
            return ((reading - change.offset) / change.gain - offset) / gain

        self._book.standing.calibrations.append(change)
        self.monitor.convert(column, change.at, convert)
        start = int(history.time.searchsorted(change.at))
        if start < len(history):
            values = history.values[start:].copy()
            values[:, column] = convert(values[:, column])
            tags = values[:, : len(self.inputs.tags)]
            values[:, : self.inputs.stateless] = self.inputs.derive(tags)
            history.replace_from(start, history.time[start:], values, history.notes[start:])

    def scale(self, tag: str) -> tuple[float, float]:
        """Gain and offset from the value that history keeps to what the transmitter now reads."""
        gain, offset = 1.0, 0.0
        for change in self._book.standing.calibrations:
            if self._book.renamed(change.tag) == tag:
                gain, offset = change.gain * gain, change.gain * offset + change.offset
        return gain, offset

    def slope(self, name: str) -> float:
        """The model's input per unit of the input as the plant shows it, at its newest value."""
        setting, inputs = self._config.settings.get(name), self.inputs
        if setting is None:
            return 1.0
        value = self.history.values[-1:, inputs.picks[inputs.names.index(name)]]
        return inputs.slope(setting, value[0] if len(value) else math.nan) / self.scale(name)[0]

    def rewind(self, time: float) -> None:
        """Forget the rows after `time`, which a wrong clock has put in the future."""
        history = self.history
        rows = slice(history.row_at(time) + 1)
        history.replace_from(
            0, history.time[rows], history.values[rows], history.notes[rows], history.means[rows]
        )
        self.monitor.forget_times()
        self.intake.clear()
        self.intake.resume(self.end)
        self.save(whole=True)

    def save(self, *, whole: bool) -> None:
        whole |= self._checkpoints >= REWRITE_AFTER
        arrays = self.history.changes(whole=whole)
        if whole or len(arrays["time"]):
            arrays |= self.monitor.state(whole=whole)
            self._book.journal.add_checkpoint(self._book.sensor, arrays, replace=whole)
            self._checkpoints = 1 if whole else self._checkpoints + 1
