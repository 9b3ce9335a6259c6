"""Predictions and events as MQTT messages."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec

from softsensor.events import QUALITIES, Event, Predictions, iso

_OUTPUTS = ("prediction", "status", "value", "event")
_STATUS = (b"0", b"1", b"2")
_BAD = QUALITIES.index("bad")
_encode = msgspec.json.Encoder().encode  # it writes NaN as null


class _PredictionMessage(msgspec.Struct, omit_defaults=True, gc=False):
    """The JSON on a sensor's `prediction` topic."""

    time: datetime
    value: float
    low: float
    high: float
    quality: str
    reasons: tuple[str, ...]
    valid_until: datetime | None
    version: int | None = None
    offset: float | None = None
    off_spec: float | None = None
    heading: float | None = None
    heading_off_spec: float | None = None
    heading_by: datetime | None = None


def encode_predictions(prefix: str, predictions: Predictions) -> Iterator[tuple[str, bytes]]:
    """Topics and payloads. The status goes before the value, which is never read without it."""
    base = f"{prefix}/{predictions.sensor}/"
    to_prediction, to_status, to_value = base + "prediction", base + "status", base + "value"
    for time, value, low, high, status, reasons, until, *optional in zip(
        predictions.time.tolist(),
        predictions.value.tolist(),
        predictions.low.tolist(),
        predictions.high.tolist(),
        predictions.status.tolist(),
        predictions.reasons,
        predictions.valid_until.tolist(),
        *_optional_columns(predictions),
        strict=True,
    ):
        message = _PredictionMessage(
            datetime.fromtimestamp(time, UTC),
            value,
            low,
            high,
            QUALITIES[status],
            reasons,
            datetime.fromtimestamp(until, UTC) if math.isfinite(until) else None,
            predictions.version,
            *optional,
        )
        yield to_prediction, _encode(message)
        yield to_status, _STATUS[status]
        if status != _BAD and math.isfinite(value):
            yield to_value, _encode(value)


def _optional_columns(predictions: Predictions) -> list[list[Any]]:
    """Those that follow `version` in a message, as far as the sensor has any."""
    offset, absent = predictions.offset, [None] * len(predictions.reasons)
    columns = [absent if offset is None else offset.tolist()]
    if predictions.off_spec is not None:
        columns.append(predictions.off_spec.tolist())
    if predictions.heading is not None:
        assert predictions.heading_off_spec is not None
        assert predictions.heading_by is not None
        by = [datetime.fromtimestamp(time, UTC) for time in predictions.heading_by.tolist()]
        columns += [predictions.heading.tolist(), predictions.heading_off_spec.tolist(), by]
    return columns


def encode_event(prefix: str, event: Event) -> tuple[str, bytes]:
    message = msgspec.structs.asdict(event) | {"time": iso(event.time)}
    # A lab may name any sensor, also one that cannot be a level of a topic.
    level = "".join(c if c.isprintable() and c not in "/+#" else "_" for c in event.sensor)
    return f"{prefix}/{level}/event", _encode(message)


def is_output(prefix: str, topic: str) -> bool:
    """Whether the daemon itself publishes on this topic."""
    ours = topic.startswith(f"{prefix}/") and topic.rpartition("/")[2] in _OUTPUTS
    return ours or topic.startswith(f"{prefix}/daemon/")
