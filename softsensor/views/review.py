"""The review of a period: what it holds."""

from typing import Literal

from msgspec import Struct

from softsensor.events import Event, LabRecord
from softsensor.readouts import Trend
from softsensor.views.report import Conclusion, Excursions, ScoredLabs

Origin = Literal["published", "backtest", "unconfirmed"]


class GainChange(Struct):
    """An input's gain at the start and at the end of a period. It is 0 where it played no part."""

    name: str
    old: float
    new: float


class Period(Struct):
    """How one sensor did in one period. None is what the record cannot tell."""

    origin: Origin  # of the estimates that are scored
    left_out: dict[Origin, int]  # labs whose estimates have another origin
    verdict: Conclusion
    evidence: ScoredLabs | None
    excursions: Excursions | None
    good_share: float | None
    rejected: int  # labs
    gains: list[GainChange] | None
    faults: list[tuple[str, float]]  # with the share of the predictions that named each
    actions: list[Event]


class SensorReview(Struct):
    """One sensor's period beside the one before, and what its chart shows."""

    name: str
    unit: str
    spec_min: float | None
    spec_max: float | None
    now: Period
    before: Period
    trend: Trend
    labs: list[LabRecord]


class Review(Struct):
    """All that `softsensor review` reports."""

    version: str
    timezone: str
    start: float
    end: float
    verdict: Conclusion
    sensors: list[SensorReview]
