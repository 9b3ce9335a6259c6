"""All that is shown of one sensor, on the status page and in the report alike."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from softsensor.events import Event, LabRecord
from softsensor.readouts import Movement, SensorView, Trend


class UnreadableLab(Struct):
    """A message on a lab topic that could not be decoded, so its sensor is not known."""

    time: float
    topic: str
    reason: str


class Detail(Struct):
    """One sensor's present state, with the history that its chart and tables show."""

    view: SensorView
    trend: Trend
    labs: list[LabRecord]
    events: list[Event]
    movement: Movement | None
    unreadable: Sequence[UnreadableLab] = ()


def current(view: SensorView) -> SensorView:
    """The view as a consumer must read it: past `valid_until`, a prediction is bad."""
    latest = view.prediction
    if latest is None or view.now is None or view.now <= latest.valid_until:
        return view
    reasons = ("the newest estimate has expired", *latest.reasons)
    return replace(view, prediction=replace(latest, quality="bad", reasons=reasons))
