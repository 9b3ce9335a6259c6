"""A long run of predictions, kept in bounded memory for a chart."""

import math

import numpy as np

from softsensor.events import Predictions
from softsensor.learning.types import Array
from softsensor.readouts import Trend

POINTS = 12_000

INDEX, TIME, VALUE, LOW, HIGH, STATUS = range(6)


def points_each(sensors: int) -> int:
    """Past ten sensors, they share the points, so that a report stays fit to send."""
    return max(POINTS * 10 // max(sensors, 10), 1000)


class Outline:
    """Thins predictions for a chart, without averaging any excursion away.

    Of each `stride` predictions it keeps the lowest, the highest and the one of worst quality, so
    every point that is drawn was published. The stride doubles as the run grows.
    """

    def __init__(self) -> None:
        self.count = 0
        self.stride = 1
        self._blocks: list[Array] = [np.empty((0, 6))]
        self._rows = 0

    def add(self, new: Predictions) -> None:
        index = self.count + np.arange(len(new.time))
        self._blocks.append(
            np.column_stack([index, new.time, new.value, new.low, new.high, new.status])
        )
        self.count += len(index)
        self._rows += len(index)
        if self._rows > 2 * POINTS:
            self._thin(POINTS)

    def trend(self, points: int = POINTS) -> Trend:
        rows = self._thin(points)
        value, low, high = (
            [None if math.isnan(each) else each for each in column]
            for column in rows[:, VALUE:STATUS].T.tolist()
        )
        return Trend(rows[:, TIME].tolist(), value, low, high, rows[:, STATUS].astype(int).tolist())

    def _thin(self, points: int) -> Array:
        rows = _extremes(np.concatenate(self._blocks), self.stride)
        while len(rows) > points:
            self.stride *= 2
            rows = _extremes(rows, self.stride)
        self._blocks, self._rows = [rows], len(rows)
        return rows


def _extremes(rows: Array, stride: int) -> Array:
    if not len(rows):
        return rows
    group = (rows[:, INDEX] // stride).astype(int)
    starts = np.flatnonzero(np.diff(group, prepend=-1))
    keep = np.zeros(len(rows), bool)
    keep[[0, -1]] = True
    for key in (rows[:, VALUE], -rows[:, VALUE]):
        keep[np.lexsort((key, group))[starts]] = True  # NaN sorts last
    worst = np.lexsort((-rows[:, STATUS], group))[starts]
    keep[worst[rows[worst, STATUS] > 0]] = True
    return rows[keep]
