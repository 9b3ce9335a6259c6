"""How the estimate has done against the newest labs, and how often those come."""

import math
from collections import deque
from collections.abc import Iterable
from itertools import islice
from operator import sub

import numpy as np

from softsensor.events import LabRecord
from softsensor.learning.timescale import lab_interval
from softsensor.readouts import Score

WINDOW = 100  # labs in the rolling scores
COMPARED = 30  # labs over which the estimate is held against the last lab
LATELY = 5  # labs that tell whether it is still doing worse
FAR_OUTSIDE = 2.0  # half-widths; at twice that, the doubt lasts for one lab more
WORSE, RECOVERED = 1.25, 1.1  # ratios of RMSE; the gap between them stops flicker


class Scorecard:
    """Running scores of what was published, against the labs that were learnt."""

    def __init__(self) -> None:
        self.start_over([])

    def start_over(self, learnt: Iterable[LabRecord]) -> None:
        self._records: deque[LabRecord] = deque(maxlen=WINDOW)
        self.newest: LabRecord | None = None  # by sample time
        self.interval: float | None = None
        self.overdue_after = math.inf  # seconds after the newest sample
        self.worse_than_last_lab = False
        self.still_worse = False
        self.missing_badly = False  # the newest lab, or a run of them, lay far outside
        self.usual_width = math.inf  # of the interval
        self.unmeasured: tuple[float, float] | None = None  # where most labs say only "in here"
        self._judged: deque[LabRecord] = deque(maxlen=WINDOW)
        self._squares: deque[tuple[float, float]] = deque(maxlen=COMPARED)
        self._misses: deque[float] = deque([0.0] * 4, maxlen=4)  # in half-widths of the interval
        for record in learnt:
            self._add(record)
        self._update_usual_figures()

    def add(self, record: LabRecord) -> None:
        self._add(record)
        self._update_usual_figures()

    def _add(self, record: LabRecord) -> None:
        self._records.append(record)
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
        ours, theirs = map(sum, zip(*islice(reversed(self._squares), LATELY), strict=True))
        self.still_worse = self.worse_than_last_lab and ours > WORSE**2 * theirs

        if record is self.newest and record.low is not None and record.high is not None:
            half_width = max(record.high - estimate, estimate - record.low, 1e-100)
            misses = self._misses
            misses.append(abs(value - estimate) / half_width)
            self.missing_badly = min(misses) > 1 or max(misses[-1], misses[-2] / 2) > FAR_OUTSIDE

    def _update_usual_figures(self) -> None:
        limits = [r.lab for r in islice(reversed(self._records), 10) if r.lab.censored]
        self.unmeasured = (
            limits[0].bounds if 2 * len(limits) > min(len(self._records), 10) else None
        )
        widths = sorted(
            r.high - r.low for r in self._judged if r.high is not None and r.low is not None
        )
        if len(widths) >= 10:
            # Where the width swings, as with each grade change, the wide ones are usual too.
            self.usual_width = max(widths[len(widths) // 2], 0.6 * widths[int(0.9 * len(widths))])
        times = sorted({record.sampled_at for record in self._records})
        if len(times) > 1:
            gaps = sorted(map(sub, times[1:], times))
            delays = sorted(max(r.reported_at - r.sampled_at, 0) for r in self._records)
            self.interval = lab_interval(np.array(times))
            usual = max(5 * self.interval, 2 * gaps[int(0.9 * len(gaps))])
            self.overdue_after = usual + delays[int(0.75 * len(delays))]

    def count_since(self, time: float) -> int:
        return sum(record.sampled_at >= time for record in self._records)

    def spread(self) -> float:
        """The standard deviation of the newest labs."""
        return float(np.std([record.lab.value or 0.0 for record in self._records] or 0))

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
