"""Joining a historian's compressed points by straight lines."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from softsensor.events import SILENT
from softsensor.files.spool import Times, Values
from softsensor.files.times import SECOND

Blocks = Iterable[tuple[Times, Values]]
Point = tuple[int, float]

STEP = 60 * SECOND
MAX_STEPS = 16  # between two rows


def joined_by_lines(
    blocks: Callable[[], Blocks], columns: list[int]
) -> Iterator[tuple[Times, Values]]:
    """The blocks, with the silent cells of these columns filled in between two good points.

    A point's successor can be months away, so a first pass notes the one after each block.
    """
    firsts = [[_end(time, values[:, c], 0) for c in columns] for time, values in _denser(blocks())]
    following: list[list[Point | None]] = [[None] * len(columns)]
    for first in reversed(firsts[1:]):
        following.append([near or far for near, far in zip(first, following[-1], strict=True)])

    before: list[Point | None] = [None] * len(columns)
    for time, values in _denser(blocks()):
        for index, (column, after) in enumerate(zip(columns, following.pop(), strict=True)):
            last = _end(time, values[:, column], -1)
            _fill(time, values[:, column], before[index], after)
            before[index] = last or before[index]
        yield time, values


def _denser(blocks: Blocks) -> Iterator[tuple[Times, Values]]:
    """With silent rows in the gaps, since the engine holds each value until the next row."""
    last = None
    for whole, all_values in blocks:
        size = -(-len(whole) // MAX_STEPS)
        for first in range(0, len(whole), size):
            time, values = whole[first : first + size], all_values[first : first + size]
            gaps = np.diff(time, prepend=time[0] if last is None else last)
            steps = np.clip(gaps // STEP, 1, MAX_STEPS)
            own = np.cumsum(steps) - 1  # where each row goes
            row = np.repeat(np.arange(len(time)), steps)
            back = (own[row] - np.arange(len(row))) * (gaps // steps // SECOND * SECOND)[row]
            dense = np.full((len(row), values.shape[1]), SILENT)
            dense[own] = values
            yield time[row] - back, dense
            last = time[-1]


def _end(time: Times, values: Values, which: int) -> Point | None:
    rows = np.flatnonzero(~np.isnan(values))
    return (int(time[rows[which]]), float(values[rows[which]])) if len(rows) else None


def _fill(time: Times, values: Values, before: Point | None, after: Point | None) -> None:
    silent = np.isnan(values)
    start, end = before or (time[0] - 1, np.nan), after or (time[-1] + 1, np.nan)
    t = np.concatenate([[start[0]], time[~silent], [end[0]]])
    v = np.concatenate([[start[1]], values[~silent], [end[1]]])
    v[np.isinf(v)] = np.nan  # no line leads to or from a bad reading
    i = np.searchsorted(t, time[silent]) - 1
    values[silent] = v[i] + (v[i + 1] - v[i]) * ((time[silent] - t[i]) / (t[i + 1] - t[i]))
