"""Takes a sensor's rows from intake through health checks into history, and reads them back."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from softsensor.config.sensors import Sensor
from softsensor.engine.health import OK, OUT_OF_RANGE, Codes, Monitor, Scan
from softsensor.engine.history import BLANK, History, Notes
from softsensor.engine.inputs import Inputs
from softsensor.engine.intake import Intake
from softsensor.engine.standing import Logbook
from softsensor.learning.types import Array, Mask

LONG_GAP = 86400.0  # seconds without readings, after which no tag's last value is believed
REWRITE_AFTER = 256  # checkpoints of changes, after which one whole checkpoint replaces them


@dataclass(frozen=True)
class Rows:
    """Rows that are ready to be predicted."""

    time: Array
    notes: Notes
    codes: Codes | None  # [row, tag]; None where all is well
    partial: Mask | None  # rows in the midst of a scan whose tags have their own stamps

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | list[int]) -> "Rows":
        codes = None if self.codes is None else self.codes[rows]
        partial = None if self.partial is None else self.partial[rows]
        return Rows(self.time[rows], self.notes[rows], codes, partial)


class Recorder:
    def __init__(self, config: Sensor, book: Logbook) -> None:
        self._config = config
        self._book = book
        self.inputs = Inputs(config)
        self.intake = Intake(len(config.tags))
        self.monitor = Monitor(config)
        self.history = History(self.inputs.columns)
        self._gaps: deque[tuple[float, float]] = deque(maxlen=4)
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
        return float(self.history.time[1] - self.history.time[0]) if len(self.history) > 1 else 1.0

    def record(self) -> Rows | None:
        """Move the next closed rows into history. Their notes are still to be filled in."""
        monitor = self.monitor
        monitor.make_room()
        self.history.make_room()
        time, x = self.intake.peek(min(monitor.room, self.history.room))
        limit = monitor.feed_limit
        if time[0] - monitor.heard_at > 1.001 * limit and self._record_gap(float(time[0]), x[:1]):
            return None
        if time[-1] - time[0] > limit and len(gaps := np.flatnonzero(np.diff(time) > limit)):
            time, x = time[: gaps[0] + 1], x[: gaps[0] + 1]
        self.intake.drop(len(time))
        return self._append(time, self.calibrated(time, x))

    def _record_gap(self, until: float, like: Array) -> bool:
        """A gap gets a row of its own, from which on the tags are stale and no longer held."""
        monitor = self.monitor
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

    def _append(self, time: Array, x: Array) -> Rows:
        scan = self.monitor.scan(time, x)
        values, notes, codes = self._columns(time, scan)
        self.history.append(time, values, notes)
        self.monitor.keep(notes["running"] == 1)
        return Rows(time, self.history.notes[-len(time) :], codes, scan.partial)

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
                if math.isnan(table[0, tag]):  # the batch goes on while its tag is down
                    names = history.values[~np.isnan(history.values[:, tag]), tag]
                    table[0, tag] = names[-1] if len(names) else math.nan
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
        notes = self.history.notes[-1:] if len(self.history) else BLANK
        return Rows(at, notes.copy(), scan.codes, None)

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

    def calibrated(self, time: Array, x: Array) -> Array:
        """Readings on the scale that the model first learnt them in."""
        for change in reversed(self._book.standing.calibrations):
            if (tag := self._book.renamed(change.tag)) in self.inputs.tags:
                applies = np.outer(time >= change.at, np.equal(self.inputs.tags, tag))
                x = np.where(applies, (x - change.offset) / change.gain, x)
        return x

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

    def save(self, *, whole: bool) -> None:
        whole |= self._checkpoints >= REWRITE_AFTER
        arrays = self.history.changes(whole=whole)
        if whole or len(arrays["time"]):
            arrays |= self.monitor.state(whole=whole)
            self._book.journal.add_checkpoint(self._book.sensor, arrays, replace=whole)
            self._checkpoints = 1 if whole else self._checkpoints + 1
