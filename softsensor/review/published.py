"""What the hourly summaries tell of the estimates on record.

Only a running daemon adds to those summaries, so they are the proof that something was published.
The mark of a backtest is not enough: format 1 had no such mark, and a lab that arrives after
`replay --save-state` takes its estimate, unmarked, from the replayed history.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import get_args

import numpy as np

from softsensor.events import QUALITIES, LabRecord, Predictions
from softsensor.readouts import Health, Trend
from softsensor.store.reading import Hour
from softsensor.store.trail import HOUR
from softsensor.views.outline import Outline
from softsensor.views.review import Origin

FAULTS = {health.replace("_", " ") for health in get_args(Health)}
SAME = 1e-6  # an estimate on record may have lost digits beyond this share of its size


class PublishedHours:
    """The hourly summaries of what one sensor published in a period."""

    def __init__(self, hours: Sequence[Hour], publish_every: float) -> None:
        self._hours, self._starts = hours, [hour.start for hour in hours]
        gaps = np.diff(np.unique(self._starts))
        # How old the prediction in force can be. A slow feed leaves whole hours without one.
        self._age = max(60.0, publish_every, float(np.median(gaps)) - HOUR if len(gaps) else 0.0)
        self.predictions = sum(hour.predictions for hour in hours)

    def _around(self, record: LabRecord) -> Sequence[Hour]:
        start, end = record.period
        first = bisect_right(self._starts, start - self._age - HOUR)
        return self._hours[first : bisect_right(self._starts, end)]

    def origin(self, record: LabRecord) -> Origin:
        if record.backtest:
            return "backtest"
        return "published" if self._around(record) else "unconfirmed"

    def was_good(self, record: LabRecord) -> bool:
        """Whether the estimate for this lab was published as good.

        In an hour of mixed quality, its value must lie outside the range of those that were not
        good.
        """
        hours = self._around(record)
        if record.lab.sampled_from is None:
            hours = [hour for hour in hours if _spans(hour, record.estimate)] or hours
        return {hour.quality for hour in hours} == {"good"}

    def good_share(self) -> float | None:
        good = sum(hour.predictions for hour in self._hours if hour.quality == "good")
        return good / self.predictions if self.predictions else None

    def faults(self) -> list[tuple[str, float]]:
        """Each tag's fault, with the share of the predictions that named it, commonest first."""
        counts: Counter[str] = Counter()
        for hour in self._hours:
            for reason in hour.reasons:
                if reason.rpartition(": ")[2] in FAULTS:
                    counts[reason] += hour.predictions
        return [(fault, count / self.predictions) for fault, count in counts.most_common()]

    def trend(self, points: int) -> Trend:
        """Each hour's mean, with the quality that most of its predictions had."""
        outline, rows, previous = Outline(), [], np.inf
        for start, group in groupby(self._hours, lambda hour: hour.start):
            if start - previous > HOUR + 2 * self._age:  # an outage
                rows.append((previous + HOUR, np.nan, np.nan, QUALITIES.index("bad")))
            parts, previous = list(group), start
            count = sum(part.predictions for part in parts if part.total is not None)
            mean = sum(part.total or 0 for part in parts) / count if count else np.nan
            commonest = max(parts, key=lambda part: part.predictions)
            rows.append((start + HOUR / 2, mean, np.nan, QUALITIES.index(commonest.quality)))
        time, value, blank, status = np.array(rows).reshape(-1, 4).T
        outline.add(Predictions("", time, value, blank, blank, status.astype(np.int8), [], blank))
        return outline.trend(points)


def _spans(hour: Hour, value: float | None) -> bool:
    if value is None or hour.lowest is None or hour.highest is None:
        return True
    return hour.lowest - SAME * abs(value) <= value <= hour.highest + SAME * abs(value)
