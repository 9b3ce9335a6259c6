"""Gathers one sensor's readings into rows.

A stamp closes when every tag has reported for it, a later stamp arrives, or the sensor says so.
Results therefore do not depend on how readings are packed into messages.

A reading for a stamp that has closed is late, and goes to its own place in history. If it is also
its tag's newest, the next row carries it, unless it is too old to be live: the tag is then stale.
"""

import heapq
import math
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from softsensor.engine.inputs.health import EXPIRED
from softsensor.events import SILENT, RejectedError
from softsensor.learning.types import Array

LIVE = 300.0  # seconds for which any reading may be on its way, however quick its tag
MAX_BACKLOG = 4_000_000  # queued values per sensor: 130,000 rows of 30 tags

Route = Sequence[tuple[int, int]]  # (position in the message, column in the row)
Late = tuple[float, int, float]  # time, column, value


class Intake:
    """The open stamp, the closed rows and the late readings of one sensor."""

    def __init__(self, width: int, lifetime: Callable[[int], float]) -> None:
        self._lifetime = lifetime  # of a reading in the given column
        self.newest = -math.inf  # the newest stamp seen
        self.closed = -math.inf  # the newest stamp closed
        self.queued = 0
        self.late: list[Late] = []
        self._ahead: list[Late] = []  # a heap of historical readings that are newer than any row
        self._width = width
        self._open: list[float] | None = None
        self._awaited: set[int] = set()
        self._carried: dict[int, float] = {}  # late readings that the next row will hold
        self._stamps = [-math.inf] * width  # of each tag's newest live reading
        self._arrivals = [math.inf] * width  # the feed's time when each tag's last late one came
        self._times: list[float] = []
        self._rows: list[list[float]] = []
        self._blocks: deque[tuple[Array, Array]] = deque()

    def resume(self, time: float) -> None:
        """Take up after rows that end at `time`."""
        self._open = None
        self.newest = self.closed = time
        self._stamps = [time] * self._width

    def add(self, time: float, route: Route, values: Sequence[float], historical: bool) -> None:
        if self.queued * self._width + len(self.late) + len(self._ahead) > MAX_BACKLOG:
            raise RejectedError("backlog", "readings arrive faster than they can be worked through")
        if time > self.newest and not historical:
            self.close()
            self.newest = time
            self._open = [SILENT] * self._width
            self._awaited = set(range(self._width))
        row, stamps = self._open, self._stamps
        if row is None or time < self.newest or historical:
            for position, column in route:
                self._add_late(time, column, values[position], historical)
            return
        for position, column in route:
            if (value := values[position]) == value:  # not SILENT
                row[column], stamps[column] = value, time
            self._awaited.discard(column)
        if not self._awaited:
            self.close()

    def _add_late(self, time: float, column: int, value: float, historical: bool) -> None:
        if time > self.newest:
            heapq.heappush(self._ahead, (time, column, value))
            return
        self.late.append((time, column, value))
        if time < self._stamps[column] or historical or math.isnan(value):
            return
        # A tag that reports on change may have an old stamp. But if this reading was already old
        # when the one before it came, its gateway is behind.
        arrival, self._arrivals[column] = self._arrivals[column], self.newest
        behind = time < arrival - LIVE < math.inf
        expired = self.newest - time > max(self._lifetime(column), LIVE)
        if time > self._stamps[column] and (behind or expired):
            value = EXPIRED
        else:
            self._stamps[column] = time
        self._carried[column] = value

    def add_block(self, time: Array, values: Array) -> None:
        self.close()
        self._gather()
        fresh = time > self.closed
        for row, column in np.argwhere(~np.isnan(values[~fresh])).tolist():
            self.late.append((time[row], column, values[row, column]))
        if fresh.any():
            self._blocks.append((time, values) if fresh.all() else (time[fresh], values[fresh]))
            self.queued += int(fresh.sum())
            self.resume(float(time[-1]))

    def close(self) -> None:
        if (row := self._open) is None:
            return
        while self._carried:
            column, value = self._carried.popitem()
            if math.isnan(row[column]):
                row[column] = value
        while self._ahead and self._ahead[0][0] <= self.newest:
            self.late.append(heapq.heappop(self._ahead))
        self._times.append(self.newest)
        self._rows.append(row)
        self._open, self.closed = None, self.newest
        self.queued += 1

    def take_late(self) -> list[Late]:
        """The late readings that are older than every row still to come."""
        horizon = math.inf if self._open is None else self.newest
        if self.queued:
            horizon = float(self.peek(1)[0][0])
        taken = [reading for reading in self.late if reading[0] < horizon]
        self.late = [reading for reading in self.late if reading[0] >= horizon]
        return taken

    def peek(self, most: int) -> tuple[Array, Array]:
        """The oldest closed rows, which stay queued until `drop`."""
        self._gather()
        time, values = self._blocks[0]
        return time[:most], values[:most]

    def drop(self, count: int) -> None:
        time, values = self._blocks.popleft()
        if count < len(time):
            self._blocks.appendleft((time[count:], values[count:]))
        self.queued -= count

    def _gather(self) -> None:
        if self._rows:
            self._blocks.append((np.array(self._times, float), np.array(self._rows, float)))
            self._times, self._rows = [], []
