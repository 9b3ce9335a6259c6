"""Finds the gains that changed, from what each retrain's event says of them."""

import math

from softsensor.events import Event
from softsensor.store.reading import RecordReader
from softsensor.views.review import GainChange

IMPORTANT = 0.1  # an input with less of the importance has a gain that is mostly noise
FACTOR = 1.5


def changed_gains(
    record: RecordReader, sensor: str, start: float, end: float
) -> list[GainChange] | None:
    """Between the models at the period's start and end. None if the record lacks their gains."""
    events = record.events_between(sensor, ["retrain"], -math.inf, start, limit=1)
    events += record.events_between(sensor, ["retrain"], start, end)
    if not (models := list(filter(None, map(_gains, events)))):
        return None
    changes = []
    for name in dict.fromkeys([*models[-1], *models[0]]):
        (old, mattered), (new, matters) = (models[i].get(name, (0.0, 0.0)) for i in (0, -1))
        similar = old * new > 0 and 1 / FACTOR <= new / old <= FACTOR
        if max(mattered, matters) >= IMPORTANT and not similar:
            changes.append(GainChange(name, old, new))
    return changes


def _gains(retrain: Event) -> dict[str, tuple[float, float]]:
    """The gain and the importance of each input."""
    detail = retrain.detail
    names = [key.removeprefix("gain ") for key in detail if key.startswith("gain ")]
    return {
        name: (float(detail[f"gain {name}"] or 0), float(detail[f"importance {name}"] or 0))
        for name in names
    }
