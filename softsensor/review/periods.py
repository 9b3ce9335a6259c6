"""Works out each sensor's figures for a period, and for the one before it.

Nothing is estimated again: each lab is scored against the estimate that the record holds for it.
Published estimates are never mixed with a backtest's. If anything was published in the period, only
that is scored, and the other labs are counted as left out.
"""

import math
from collections import Counter
from importlib.metadata import version

import numpy as np
from msgspec.structs import replace

from softsensor.config import Config
from softsensor.config.sensors import Sensor
from softsensor.events import EventKind, LabRecord, UsageError, iso
from softsensor.replay.appraisal import appraise
from softsensor.replay.excursions import count_excursions
from softsensor.replay.report import evidence_of
from softsensor.replay.verdict import MIN_GOOD, judge, overall
from softsensor.review.gains import changed_gains
from softsensor.review.published import PublishedHours
from softsensor.store.reading import RecordReader
from softsensor.views.outline import points_each
from softsensor.views.report import Conclusion
from softsensor.views.review import Origin, Period, Review, SensorReview

USUAL_SPAN = 30 * 86400.0
ACTIONS: tuple[EventKind, ...] = ("command", "config", "backfill")
LABELS: dict[Origin, str] = {
    "published": "",
    "backtest": "A backtest, never published. ",
    "unconfirmed": "Perhaps a backtest: the record does not show that this was published. ",
}


def review_of(
    config: Config, record: RecordReader, start: float | None, end: float | None
) -> Review:
    end = max(map(record.end, config.sensors)) if end is None else end
    if math.isinf(end):
        raise UsageError(f"the record in {config.state_dir} has no estimates of these sensors yet")
    if (start := end - USUAL_SPAN if start is None else start) >= end:
        raise UsageError(f"--from must be before the period's end, which is {iso(end)}")
    points = points_each(len(config.sensors))
    sensors = [
        _Reviewer(record, name, sensor).review(start, end, points)
        for name, sensor in config.sensors.items()
    ]
    verdict = overall({each.name: each.now.verdict for each in sensors})
    origins = {each.now.origin for each in sensors if each.now.evidence}
    if len(sensors) > 1 and origins - {"published"}:
        warning = "Not all of this was published; see each sensor's source."
        verdict = replace(verdict, headline=f"{verdict.headline} {warning}")
    zone = config.timezone or "UTC"
    return Review(version("softsensor-daemon"), zone, start, end, verdict, sensors)


class _Reviewer:
    """Reads one sensor's part of the record."""

    def __init__(self, record: RecordReader, name: str, sensor: Sensor) -> None:
        self._record, self._name, self._sensor = record, name, sensor

    def review(self, start: float, end: float, points: int) -> SensorReview:
        span, spec = end - start, self._sensor.spec
        # In each period, the constant is the mean of the labs since the period before it began.
        labs = self._record.labs_between(self._name, start - 2 * span, end)
        now, before = (self._published(first, first + span) for first in (start, start - span))
        return SensorReview(
            name=self._name,
            unit=self._sensor.unit,
            spec_min=spec.min if spec else None,
            spec_max=spec.max if spec else None,
            now=self._period(start, end, labs, now),
            before=self._period(start - span, start, labs, before),
            trend=now.trend(points),
            labs=[each for each in labs if each.sampled_at >= start],
        )

    def _published(self, start: float, end: float) -> PublishedHours:
        return PublishedHours(
            self._record.hours(self._name, start, end), self._sensor.publish_every
        )

    def _period(
        self, start: float, end: float, labs: list[LabRecord], hours: PublishedHours
    ) -> Period:
        known = [each for each in labs if 2 * start - end <= each.sampled_at < end]
        inside = [each for each in known if each.sampled_at >= start]
        estimated = [r for r in inside if r.verdict == "learned" and r.estimate is not None]
        origins = Counter(map(hours.origin, estimated))
        origin = "published" if hours.predictions or not origins else origins.most_common()[0][0]
        scored = [each for each in estimated if hours.origin(each) == origin]
        whole = appraise(known)
        appraisal = whole and whole.only(np.isin(whole.time, [r.sampled_at for r in scored]))
        good_times = [each.sampled_at for each in scored if hours.was_good(each)]
        verdict, spec = judge(appraisal, hours.good_share()), self._sensor.spec
        excursions = None
        if origin == "published":
            live_from = self._record.live_from(self._name)
            live = [each for each in inside if each.sampled_at >= live_from]
            # An excursion while the daemon was down is missed, whatever a replay made of it later.
            excursions = count_excursions(live, good_times, spec) if spec else None
            verdict = _with_outages(verdict, live, scored)
        return Period(
            origin=origin,
            left_out={each: count for each, count in origins.items() if each != origin},
            verdict=replace(verdict, headline=LABELS[origin] + verdict.headline),
            evidence=evidence_of(appraisal, good_times if hours.predictions else None),
            excursions=excursions,
            good_share=hours.good_share(),
            rejected=sum(each.verdict == "rejected" for each in inside),
            gains=changed_gains(self._record, self._name, start, end),
            faults=hours.faults(),
            actions=self._record.events_between(self._name, ACTIONS, start, end),
        )


def _with_outages(
    verdict: Conclusion, live: list[LabRecord], scored: list[LabRecord]
) -> Conclusion:
    """The share of good predictions says nothing of the time in which none were made."""
    learnt = {each.sampled_at for each in live if each.verdict == "learned"}
    unserved = len(learnt - {each.sampled_at for each in scored})
    if unserved <= (1 - MIN_GOOD) * len(learnt):
        return verdict
    caution = f"There was no published estimate for {unserved} of the {len(learnt)} learnt labs."
    tone = "uncertain" if verdict.tone == "good" else verdict.tone
    return replace(verdict, tone=tone, cautions=[*verdict.cautions, caution])
