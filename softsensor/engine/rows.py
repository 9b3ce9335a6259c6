"""Rows of readings as the parts pass them to each other, and operations down their columns.

In a [row, column] array NaN is an absent value.
"""

from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from softsensor.learning.types import MEMO, Array, Mask
from softsensor.readouts import Health

HEALTH: tuple[Health, ...] = get_args(Health)
OK, MISSING, STALE, BAD_QUALITY, OUT_OF_RANGE, FROZEN, SPIKE, DISAGREES, MAINTENANCE = range(
    len(HEALTH)
)
Codes = NDArray[np.int8]  # indices into HEALTH

# History notes two things beside each row: the state of the plant, and what was published.
# `merged` is the seconds that a row stands for once others have been merged into it.
Notes = NDArray[Any]
PLANT = {"running": 1.0, "blind": 0.0, "batch_start": -np.inf, "merged": 0.0}
PUBLISHED = ["at", "value", "low", "high", "status", "candidate", "last_lab", "memo"]
NOTE = np.dtype([(name, float, MEMO if name == "memo" else ()) for name in [*PLANT, *PUBLISHED]])
BLANK = np.array([(*PLANT.values(), *[np.nan] * len(PUBLISHED))], NOTE)


@dataclass(frozen=True)
class Rows:
    """Rows that are ready to be predicted."""

    time: Array
    running: Array  # 1 or 0, or NaN where it cannot be told
    codes: Codes | None  # [row, tag]; None where all is well
    partial: Mask | None = None  # rows in the midst of a scan whose tags have their own stamps

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | list[int]) -> "Rows":
        codes = None if self.codes is None else self.codes[rows]
        partial = None if self.partial is None else self.partial[rows]
        return Rows(self.time[rows], self.running[rows], codes, partial)


def latest_row(mask: Mask) -> NDArray[np.intp]:
    """For each cell, the newest row so far in which the mask is set; 0 before the first."""
    return np.maximum.accumulate(mask * np.arange(len(mask))[:, None])


def hold(values: Array) -> Array:
    """Each absent value replaced by the one before it."""
    return np.take_along_axis(values, latest_row(~np.isnan(values)), axis=0)


def quantiles(values: Array, *levels: float) -> Array:
    """[level, column], to the nearest present value; many times quicker than np.nanquantile."""
    top = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
    rank = np.rint(np.outer(levels, top)).astype(np.intp)
    return np.sort(values, axis=0)[rank, np.arange(values.shape[1])]
