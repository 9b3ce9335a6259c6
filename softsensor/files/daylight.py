"""The hour that a clock shows twice when daylight saving ends."""

import numpy as np

from softsensor.files.spool import Indices, Times, Values


def passes(wall: Times, values: Values) -> tuple[Indices, Indices] | None:
    """One series' rows in the first and in the second pass of that hour, or None if nothing tells.

    The rows are in the order of recording. An hour that is there once counts as the first pass.
    """
    found = _split(wall, np.arange(len(wall)))
    if found is None or not len(found[1]):  # repeated rows may hide the pattern
        rows = np.column_stack([wall, np.ascontiguousarray(values).view(np.int64)])
        found = _split(wall, np.sort(np.unique(rows, axis=0, return_index=True)[1]))
    return found


def _split(wall: Times, rows: Indices) -> tuple[Indices, Indices] | None:
    steps = np.diff(wall[rows])
    back = np.flatnonzero(steps < 0)
    if len(back):
        return (rows[: back[0] + 1], rows[back[0] + 1 :]) if len(back) == 1 else None
    # Hourly rows, or rows sorted by the clock, show each time twice running.
    if len(rows) % 2 == 0 and not steps[::2].any() and steps[1::2].all():
        return rows[::2], rows[1::2]
    return rows, rows[:0]
