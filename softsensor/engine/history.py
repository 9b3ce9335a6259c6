"""One sensor's past: its inputs, and notes on what was published.

Each value holds until the next row. A running integral makes the mean over any span one
subtraction. Old rows are merged by a rule that depends on the stamps alone, so the size stays
bounded and a lab that is hours or months late can still be joined.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softsensor.engine.columns import align
from softsensor.learning.types import LADDER, MEMO, Array, Arrays

EXACT_ROWS = 512  # the newest rows are never merged
ROWS_PER_OCTAVE = 128  # of age, beyond those
GROWTH = 512  # rows that are added between two mergings
BOUNDARIES = 256  # the newest starts and stops of batches and of the plant are never merged over
HORIZON = float(LADDER[-1])

Notes = NDArray[Any]
NOTE = np.dtype(
    [(name, float) for name in ("running", "blind", "batch_start")]
    + [(name, float) for name in ("value", "low", "high", "status", "candidate", "last_lab")]
    + [("memo", float, MEMO)]
)
BLANK = np.array([(1.0, 0.0, -np.inf, *[np.nan] * 7)], NOTE)


class History:
    time: Array
    values: Array  # [row, column], as read at the row's time
    means: Array  # until the next row: the same, unless rows have been merged into this one
    notes: Notes

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = list(columns)
        self._full = 2 * EXACT_ROWS  # the size at which rows are next merged
        self._unsaved = np.inf  # the oldest time that has changed since `changes`
        nothing = np.empty((0, len(columns)))
        self._rewrite(np.empty(0), nothing, nothing, BLANK[:0])

    def __len__(self) -> int:
        return len(self.time)

    def _rewrite(self, time: Array, values: Array, means: Array, notes: Notes) -> None:
        size, room = len(time), len(time) + GROWTH
        self._time, self._notes = np.empty(room), np.empty(room, NOTE)
        self._values, self._means, self._area = np.zeros((3, room, len(self._columns)))
        self._lost: Array | None = None  # ∫ missing dt, kept only once something is missing
        self._missing_until = -np.inf  # the time of the last row with a missing value
        # Areas are taken about a recent value, or a large offset would drown short bands.
        self._base = np.nan_to_num(values[-1]) if size else np.zeros(len(self._columns))
        self._write(0, time, values, means, notes)

    def _write(self, start: int, time: Array, values: Array, means: Array, notes: Notes) -> None:
        """Replace the rows from `start` on."""
        end = start + len(time)
        if end > len(self._time):
            parts = (
                (self.time, time),
                (self.values, values),
                (self.means, means),
                (self.notes, notes),
            )
            self._rewrite(*(np.concatenate([old[:start], new]) for old, new in parts))
            return
        self._time[start:end], self._values[start:end], self._notes[start:end] = time, values, notes
        self.time, self.values, self.notes = self._time[:end], self._values[:end], self._notes[:end]
        self._means[start:end], self.means = means, self._means[:end]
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

    def replace_from(
        self, start: int, time: Array, values: Array, notes: Notes, means: Array | None = None
    ) -> None:
        """Put these rows in place of those from `start` on. At `len(self)` that appends them."""
        self._unsaved = min([self._unsaved, *self.time[start : start + 1], *time[:1]])
        means = values if means is None else means
        if start == 0:
            self._rewrite(time, values, means, notes)
        else:
            self._write(start, time, values, means, notes)

    def touch(self, row: int) -> None:
        """The notes from this row on have been changed in place."""
        self._unsaved = min(self._unsaved, self.time[row])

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

    def resolution(self, time: float) -> float:
        """The finest detail that is left at this time."""
        merged = self.row_at(time) < len(self) - EXACT_ROWS
        return float(_cell(self.time[-1] - np.float64(time))) if merged else 0.0

    @property
    def room(self) -> int:
        return self._full - len(self)

    def make_room(self) -> None:
        """Merge old rows, if there is no room for another."""
        if self.room > 0:
            return
        time, values, notes = self.time, self.values, self.notes
        age = time[-1] - time
        cell = _cell(age[1:])
        keep = np.append(True, np.floor(time[1:] / cell) != np.floor(time[:-1] / cell))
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
        self._rewrite(time[rows], values[rows], means, notes[rows])
        self._full = len(rows) + GROWTH

    def changes(self, *, whole: bool) -> Arrays:
        """The rows that have changed since the last call, or all of them."""
        rows = slice(0 if whole else self.time.searchsorted(self._unsaved), None)
        self._unsaved = np.inf
        notes = {name: self.notes[name][rows] for name in NOTE.names or ()}
        arrays = {
            "full": np.array(self._full),
            "time": self.time[rows],
            "values": self.values[rows],
            **notes,
        }
        return {"columns": np.array(self._columns), **arrays} | (
            {"means": self.means} if whole else {}
        )

    def restore(self, changes: Arrays, rename: Callable[[str], str]) -> None:
        time = changes["time"].astype(float)
        if len(time):
            columns = [rename(column) for column in changes["columns"].tolist()]
            values, means = (
                align(part.astype(float), columns, self._columns, np.nan)
                for part in (changes["values"], changes.get("means", changes["values"]))
            )
            notes = BLANK.repeat(len(time))
            for name in NOTE.names or ():
                if changes[name].shape == notes[name].shape:
                    notes[name] = changes[name]
            self.replace_from(int(self.time.searchsorted(time[0])), time, values, notes, means)
            self._full, self._unsaved = int(changes["full"].item()), np.inf


def _integrate(total: Array, increments: Array) -> None:
    """Continue a running sum from its first row, adding in the same order for any block size."""
    total[1:] = increments
    np.add.accumulate(total, out=total)


def _cell(age: Any) -> Any:
    """The width of the grid cell in which rows of this age are merged: a power of two."""
    return np.exp2(np.floor(np.log2(np.maximum(age, 1e-3) / ROWS_PER_OCTAVE)))
