"""Sorts any amount of readings by time, through a temporary file.

This is an external merge sort. What is added is sorted and written in small pages. To read it back,
the pages are loaded in the order of their first times, and rows are given out up to the start of
the first page that is still on disk. So memory holds only the pages that overlap in time.
"""

import tempfile
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softsensor.events import SILENT

Times = NDArray[np.int64]
Values = NDArray[np.float64]
Indices = NDArray[np.intp]

PAGE_CELLS = 1 << 13  # merging holds one page of each run that overlaps the present time
BLOCK_CELLS = 1 << 18


@dataclass
class Run:
    """Some tags' values in rows of rising time."""

    time: Times
    columns: Indices
    values: Values

    def take(self, rows: int) -> "Run":
        """Removes the first rows and returns them."""
        head = Run(self.time[:rows], self.columns, self.values[:rows])
        self.time, self.values = self.time[rows:], self.values[rows:]
        return head


class _Page(NamedTuple):
    """Where one run of sorted rows lies in the temporary file."""

    start: int  # its first time
    offset: int  # in the file, so also the order of writing
    rows: int
    columns: Indices


class Spool:
    """Takes readings in any order, and gives them back in order of time.

    Where one tag has two values for one time, the one added later counts.
    """

    def __init__(self, width: int) -> None:
        self.conflicts = 0  # readings that another value replaced, in the latest pass
        self.span: tuple[int, int] | None = None
        self._width = width
        self._file = tempfile.TemporaryFile(prefix="softsensor-")  # noqa: SIM115 (see close)
        self._pages: list[_Page] = []

    def close(self) -> None:
        self._file.close()

    def add(self, time: Times, columns: Indices, values: Values) -> None:
        if not len(time):
            return
        if (np.diff(time) < 0).any():
            order = np.argsort(time, kind="stable")
            time, values = time[order], values[order]
        start, end = self.span or (time[0], time[-1])
        self.span = int(min(start, time[0])), int(max(end, time[-1]))
        rows = max(PAGE_CELLS // (len(columns) + 1), 1)
        for first in range(0, len(time), rows):
            page = time[first : first + rows]
            self._pages.append(_Page(int(page[0]), self._file.tell(), len(page), columns))
            self._file.write(page.tobytes() + values[first : first + rows].tobytes())

    def blocks(self) -> Iterator[tuple[Times, Values]]:
        """Everything that was added, as whole rows at strictly rising times."""
        self.conflicts = 0
        waiting = deque(sorted(self._pages, key=lambda page: page.start))
        runs: dict[int, Run] = {}
        rows = max(BLOCK_CELLS // self._width, 1)
        while waiting:
            # Loading as much as is held keeps the work of merging in proportion to the reading.
            budget = max(BLOCK_CELLS, sum(run.values.size for run in runs.values()) // 4)
            while waiting and budget > 0:
                page = waiting.popleft()
                runs[page.offset] = self._load(page)
                budget -= page.rows * (len(page.columns) + 1)
            ordered = [runs[offset] for offset in sorted(runs)]
            stamps = np.concatenate([run.time for run in ordered])
            stamps = _distinct(stamps[stamps < waiting[0].start] if waiting else stamps)
            for first in range(0, len(stamps), rows):
                time = stamps[first : first + rows]
                yield time, self._merge(time, ordered)
            runs = {offset: run for offset, run in runs.items() if len(run.time)}

    def _load(self, page: _Page) -> Run:
        self._file.seek(page.offset)
        data = self._file.read(8 * page.rows * (len(page.columns) + 1))
        values = np.frombuffer(data, np.float64, offset=8 * page.rows)
        time = np.frombuffer(data, np.int64, page.rows)
        return Run(time, page.columns, values.reshape(page.rows, len(page.columns)))

    def _merge(self, time: Times, runs: list[Run]) -> Values:
        merged = np.full((len(time), self._width), SILENT)
        written = np.zeros(self._width, int)  # in each column, the rows up to here may hold values
        for run in runs:
            if not len(run.time) or run.time[0] > time[-1]:
                continue
            part = run.take(int(np.searchsorted(run.time, time[-1], "right")))
            rows = np.searchsorted(time, part.time)
            if rows[0] >= written[part.columns].max() and np.diff(rows).all():
                merged[rows[:, None], part.columns] = part.values
            else:
                self._overlay(merged, rows, part)
            written[part.columns] = np.maximum(written[part.columns], rows[-1] + 1)
        return merged

    def _overlay(self, merged: Values, rows: Indices, part: Run) -> None:
        """Writes each cell's last report, where rows repeat or already hold values."""
        column, row = np.nonzero(~np.isnan(part.values.T))
        cell, value = rows[row] * self._width + part.columns[column], part.values[row, column]
        if not len(cell):
            return
        is_first = np.diff(cell, prepend=-1) != 0
        before = np.where(is_first, merged.flat[cell], np.roll(value, 1))
        self.conflicts += int(np.count_nonzero((before != value) & ~np.isnan(before)))
        is_last = np.roll(is_first, -1)
        merged.flat[cell[is_last]] = value[is_last]


def _distinct(stamps: Times) -> Times:
    stamps = np.sort(stamps)
    return stamps[np.diff(stamps, prepend=stamps[:1] - 1) > 0]
