"""One sensor's past: its inputs, and notes on what was published.

Each value holds until the next row. A running integral makes the mean over any span one
subtraction. Old rows are merged by a rule that depends on the stamps alone, so the size stays
bounded and a lab that is hours or months late can still be joined.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from softsensor.engine.rows import BLANK, NOTE, PUBLISHED, Notes
from softsensor.learning.types import LADDER, Array, Arrays
from softsensor.store.samples import align

EXACT_ROWS = 512  # the newest rows are never merged
ROWS_PER_OCTAVE = 128  # of age, beyond those
GROWTH = 512  # rows that are added between two mergings
BOUNDARIES = 256  # the newest starts and stops of batches and of the plant are never merged over
HORIZON = float(LADDER[-1])


class Stretch(NamedTuple):
    """Consecutive rows of history."""

    time: Array
    values: Array  # [row, column], as read at the row's time
    means: Array  # until the next row: the same, unless rows have been merged into this one
    notes: Notes


class History:
    """A table that grows at its end and is thinned with age. Only its methods change it."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = list(columns)
        self._full = 2 * EXACT_ROWS  # the size at which rows are next merged
        self._unsaved = np.inf  # the oldest time that has changed since `changes`
        # Areas are taken about a recent value, or a large offset would drown short bands.
        self._base = np.zeros(len(columns))
        nothing = np.empty((0, len(columns)))
        self._rewrite(np.empty(0), nothing, nothing, BLANK[:0])

    def __len__(self) -> int:
        return len(self.time)

    def _rewrite(self, time: Array, values: Array, means: Array, notes: Notes) -> None:
        room = len(time) + GROWTH
        self._time, self._notes = np.empty(room), np.empty(room, NOTE)
        self._values, self._means, self._area = np.zeros((3, room, len(self._columns)))
        self._lost: Array | None = None  # ∫ missing dt, kept only once something is missing
        self._missing_until = -np.inf  # the time of the last row with a missing value
        self._write(0, time, values, means, notes)

    def _write(self, start: int, time: Array, values: Array, means: Array, notes: Notes) -> None:
        end = start + len(time)
        if end > len(self._time):
            kept = self.time, self.values, self.means, self.notes
            parts = zip(kept, (time, values, means, notes), strict=True)
            self._rewrite(*(np.concatenate([old[:start], new]) for old, new in parts))
            return
        self._time[start:end], self._notes[start:end] = time, notes
        self._values[start:end], self._means[start:end] = values, means
        self.time: Array = self._time[:end]
        self.values: Array = self._values[:end]
        self.means: Array = self._means[:end]
        self.notes: Notes = self._notes[:end]
        first = max(start - 1, 0)
        widths = (self.time[first + 1 :] - self.time[first:-1])[:, None]
        level, missing = self.means[first:] - self._base, np.isnan(self.means[first:])
        if missing.any():
            self._missing_until = self.time[first:][missing.any(axis=1)][-1]
            self._lost = np.zeros_like(self._area) if self._lost is None else self._lost
        if self._lost is not None:
            level[missing] = 0
            _integrate(self._lost[first:end], missing[:-1] * widths)
        _integrate(self._area[first:end], level[:-1] * widths)

    def append(self, time: Array, values: Array, notes: Notes) -> None:
        if not len(self):
            self._base = np.nan_to_num(values[0])
        self._unsaved = min(self._unsaved, time[0])
        self._write(len(self), time, values, values, notes)

    def replace_from(self, start: int, rows: Stretch) -> None:
        """Put these rows in place of those from `start` on."""
        self._unsaved = min([self._unsaved, *self.time[start : start + 1], *rows.time[:1]])
        self._write(start, *rows)

    def at(self, time: Array) -> Stretch:
        """A copy of the row in force at each time. Before the first, nothing is known."""
        row = self.row_at(time)
        values, means = np.full((2, len(time), len(self._columns)), np.nan)
        rows, known = Stretch(time, values, means, BLANK.repeat(len(time))), row >= 0
        for copy, table in zip(rows[1:], (self.values, self.means, self.notes), strict=True):
            copy[known] = table[row[known]]
        return rows

    def annotate(self, time: Array, notes: Notes) -> None:
        """Note what stood at these rows: the newest of these predictions, or the one before."""
        rows = self.row_at(time)
        if len(notes) < len(time):
            before = self.notes[[max(rows[0] - 1, 0)]]
            notes = np.concatenate([before, notes])[notes["at"].searchsorted(time, "right")]
        self.notes[PUBLISHED][rows] = notes[PUBLISHED]
        self._unsaved = min(self._unsaved, time[0])

    def row_at(self, time: Array | float) -> Any:
        """The row in force at each time; −1 before the first."""
        return self.time.searchsorted(time, "right") - 1

    def bands(self, time: Array, ages: Array, origin: Array) -> Array:
        """[time, band, column]. Before `origin`, a row's time, that row's values are assumed."""
        at = time[:, None]
        row = self.row_at(np.maximum(at - ages, np.maximum(origin, self.time[0])[:, None]))
        into = ((at - self.time[row]) - ages)[:, :, None]  # in this order, to stay exact
        widths = (ages[1:] - ages[:-1])[:, None]
        area: Array = self.means.take(row, axis=0)
        bands = np.empty_like(area)
        bands[:, 0] = self.values[row[:, 0]]
        area -= self._base
        if self._lost is not None and self._missing_until >= self.time[row[:, -1].min()]:
            missing = np.isnan(area)
            area[missing] = 0
            lost = self._lost.take(row, axis=0) + missing * into
            known = widths - (lost[:, :-1] - lost[:, 1:])
            widths = np.where(known > 0.1 * widths, known, np.nan)
        area *= into
        area += self._area.take(row, axis=0)  # ∫ (x − base) dt up to each edge
        means = np.subtract(area[:, :-1], area[:, 1:], out=bands[:, 1:])
        means /= widths
        means += self._base
        return bands

    def measured(self, time: Array, ages: Array, origin: Array) -> Array:
        """The share of each of those bands that readings cover."""
        edges = np.maximum(time[:, None] - ages, origin[:, None])
        row = self.row_at(np.maximum(edges, self.time[0]))
        into = (edges - self.time[row])[:, :, None]  # negative before the first row
        missing = np.isnan(self.means[row]) | (into < 0)
        lost = missing * into + (0 if self._lost is None else self._lost[row])
        shares = 1 + np.diff(lost, axis=1) / np.diff(ages)[:, None]
        return np.concatenate([~missing[:, :1], shares], axis=1)

    @property
    def room(self) -> int:
        return self._full - len(self)

    def make_room(self) -> None:
        """Merge old rows, if there is no room for another."""
        if self.room > 0:
            return
        time, values, notes = self.time, self.values, self.notes
        age = time[-1] - time
        # Cells are a power of two wide, and each keeps its last row, at which a scan is complete.
        cell = np.exp2(np.floor(np.log2(age[:-1] / ROWS_PER_OCTAVE)))
        keep = np.append(np.floor(time[:-1] / cell) != np.floor(time[1:] / cell), True)
        keep[0] = True
        keep[-EXACT_ROWS:] = True
        start, running = notes["batch_start"], notes["running"] == 1
        turning = (start[1:] != start[:-1]) | (running[1:] != running[:-1])
        keep[np.flatnonzero(turning)[-BOUNDARIES:] + 1] = True
        keep[:-EXACT_ROWS] &= age[:-EXACT_ROWS] < HORIZON
        rows = np.flatnonzero(keep)
        means = self.means[rows]
        merged = np.flatnonzero(np.diff(rows) > 1)
        first, last = rows[merged], rows[merged + 1]
        known = widths = (time[last] - time[first])[:, None]
        if self._lost is not None:
            known = widths - (self._lost[last] - self._lost[first])
            known[known < widths / 2] = np.nan
        means[merged] = self._base + (self._area[last] - self._area[first]) / known
        notes["merged"][first] = widths[:, 0]
        self._base = np.nan_to_num(values[-1])
        self._rewrite(time[rows], values[rows], means, notes[rows])
        self._full = len(rows) + GROWTH

    def changes(self, *, whole: bool) -> Arrays:
        """The rows that have changed since the last call, or all of them."""
        rows = slice(0 if whole else self.time.searchsorted(self._unsaved), None)
        self._unsaved = np.inf
        arrays: Arrays = {name: self.notes[name][rows] for name in NOTE.names or ()}
        arrays |= {"time": self.time[rows], "values": self.values[rows], "base": self._base}
        arrays |= {"columns": np.array(self._columns), "full": np.array(self._full)}
        if self.notes["merged"][rows].any():
            arrays["means"] = self.means[rows]
        return arrays

    def restore(self, changes: Arrays, rename: Callable[[str], str]) -> None:
        time = changes["time"].astype(float)
        if not len(time):
            return
        columns = [rename(column) for column in changes["columns"].tolist()]
        parts = changes["base"], changes["values"], changes.get("means", changes["values"])
        base, values, means = (
            align(p.astype(float), columns, self._columns, np.nan) for p in parts
        )
        notes = BLANK.repeat(len(time))
        for name in NOTE.names or ():
            if changes[name].shape == notes[name].shape:
                notes[name] = changes[name]
        if not len(self):
            self._base = np.nan_to_num(base)
        self.replace_from(int(self.time.searchsorted(time[0])), Stretch(time, values, means, notes))
        self._full, self._unsaved = int(changes["full"].item()), np.inf


def _integrate(total: Array, increments: Array) -> None:
    """Continue a running sum from its first row, adding in the same order for any block size."""
    total[1:] = increments
    np.add.accumulate(total, out=total)
