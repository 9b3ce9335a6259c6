"""How the estimate has done against the newest labs, and how often those come."""

import math
from collections import deque
from collections.abc import Iterable
from itertools import islice
from operator import sub

import numpy as np

from softsensor.events import LabRecord
from softsensor.readouts import Score

WINDOW = 100  # labs in the rolling scores
COMPARED = 30  # labs over which the estimate is held against the last lab
WORSE, RECOVERED = 1.25, 1.1  # ratios of RMSE; the gap between them stops flicker


class Scorecard:
    def __init__(self, learnt: Iterable[LabRecord]) -> None:
        self.records: deque[LabRecord] = deque(maxlen=WINDOW)
        self.newest: LabRecord | None = None  # by sample time
        self.interval: float | None = None
        self.patience = math.inf  # seconds after the newest sample at which labs are long overdue
        self.worse_than_last_lab = False
        self.missing_badly = False  # a run of large errors
        self.resolution = 0.0  # the labs' last decimal place, while they take only a few values
        self.unmeasured: tuple[float, float] | None = None  # where most labs say only "in here"
        self._times: deque[float] = deque(maxlen=WINDOW)
        self._delays: deque[float] = deque(maxlen=WINDOW)
        self._judged: deque[LabRecord] = deque(maxlen=WINDOW)
        self._squares: deque[tuple[float, float]] = deque(maxlen=COMPARED)
        self._misses: deque[float] = deque([0.0] * 4, maxlen=4)  # in half-widths of the interval
        for record in learnt:
            self._add(record)
        self._take_stock()

    def add(self, record: LabRecord) -> None:
        self._add(record)
        self._take_stock()

    def _add(self, record: LabRecord) -> None:
        self.records.append(record)
        self._times.append(record.sampled_at)
        self._delays.append(max(record.reported_at - record.sampled_at, 0))
        if self.newest is None or record.sampled_at >= self.newest.sampled_at:
            self.newest = record
        value, estimate, last = record.lab.value, record.estimate, record.last_lab
        if value is None or estimate is None or last is None or record.lab.censored:
            return
        self._judged.append(record)
        self._squares.append(((estimate - value) ** 2, (last - value) ** 2))
        ours, theirs = map(sum, zip(*self._squares, strict=True))
        ratio = RECOVERED if self.worse_than_last_lab else WORSE
        self.worse_than_last_lab = len(self._squares) >= 10 and ours > ratio**2 * theirs > 0

        bound = record.high if value > estimate else record.low
        reach = 0.0 if bound is None else abs(bound - estimate)
        self._misses.append(abs(value - estimate) / reach if reach else 0.0)
        self.missing_badly = min(self._misses) > 1 or min(self._misses[-1], self._misses[-2]) > 1.75

    def _take_stock(self) -> None:
        limits = [r.lab for r in islice(reversed(self.records), 10) if r.lab.censored]
        self.unmeasured = limits[0].bounds if 2 * len(limits) > min(len(self.records), 10) else None
        values = {record.lab.value for record in islice(reversed(self.records), 20)}
        decimals = (len(f"{value:.9f}".rstrip("0").partition(".")[2]) for value in values)
        self.resolution = 10.0 ** -max(decimals) if 0 < len(values) <= 5 else 0.0
        times = sorted(set(self._times))
        if len(times) > 1:
            gaps = sorted(map(sub, times[1:], times))
            delays = sorted(self._delays)
            self.interval = gaps[len(gaps) // 2]
            usual = max(5 * self.interval, 2 * gaps[int(0.9 * len(gaps))])
            self.patience = usual + delays[int(0.75 * len(delays))]

    def unexplained(self) -> float:
        """The newest labs' mean squared error, over the labs' variance."""
        spread = np.var([record.lab.value or 0.0 for record in self._judged] or 0)
        return float(np.mean([ours for ours, _ in self._squares]) / spread) if spread else 1.0

    def score(self, of: str = "estimate") -> Score:
        """Of the estimate, the `last_lab` or the `candidate`."""
        judged = [record for record in self._judged if getattr(record, of) is not None]
        if not judged:
            return Score()
        guess, value, low, high = np.array(
            [(getattr(r, of), r.lab.value, r.low, r.high) for r in judged], float
        ).T
        error = guess - value
        coverage = float(np.mean((low <= value) & (value <= high))) if of == "estimate" else None
        return Score(len(judged), math.sqrt(np.mean(error**2)), float(error.mean()), coverage)
