"""Estimates as the payloads of a Sparkplug B edge node, and what hosts say to that node."""

import math
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import msgspec

from softsensor.config.sparkplug import SparkplugOutput
from softsensor.events import OUTLOOK, QUALITIES, Predictions, RejectedError
from softsensor.wire.rows import WrongFormatError
from softsensor.wire.sparkplug_payload import REBIRTH, parse
from softsensor.wire.sparkplug_schema import Payload

SEQUENCE_LENGTH = 256  # seq and bdSeq wrap to 0 here

_BAD = QUALITIES.index("bad")
# Sparkplug's quality for each status. It has no "uncertain", and that must not pass for good.
_QUALITY = (192, 500, 0)  # good, stale and bad
_GOOD = _QUALITY[QUALITIES.index("good")]


class _Datatype(IntEnum):
    """Sparkplug's codes for the types that we send."""

    INT32 = 3
    INT64 = 4
    DOUBLE = 10
    BOOLEAN = 11
    STRING = 12
    DATETIME = 13


_SLOTS: dict[_Datatype, tuple[str, Callable[[Any], object]]] = {  # where each goes, and as what
    _Datatype.INT32: ("int_value", int),
    _Datatype.INT64: ("long_value", int),
    _Datatype.DOUBLE: ("double_value", float),
    _Datatype.BOOLEAN: ("boolean_value", bool),
    _Datatype.STRING: ("string_value", str.encode),
    _Datatype.DATETIME: ("long_value", lambda seconds: round(seconds * 1000)),
}


class _MetricKind(NamedTuple):
    """One of the metrics that every sensor has."""

    datatype: _Datatype
    read: Callable[[Predictions], Any]  # from the newest row
    estimated: bool = False  # it has the estimate's quality, and is null when that is bad
    has_unit: bool = False


_METRICS = {
    "status": _MetricKind(_Datatype.INT32, lambda p: int(p.status[-1])),
    "reasons": _MetricKind(_Datatype.STRING, lambda p: "; ".join(p.reasons[-1])),
    "value": _MetricKind(_Datatype.DOUBLE, lambda p: _last(p.value), estimated=True, has_unit=True),
    "low": _MetricKind(_Datatype.DOUBLE, lambda p: _last(p.low), estimated=True, has_unit=True),
    "high": _MetricKind(_Datatype.DOUBLE, lambda p: _last(p.high), estimated=True, has_unit=True),
    "off_spec": _MetricKind(_Datatype.DOUBLE, lambda p: _last(p.off_spec), estimated=True),
    "heading": _MetricKind(
        _Datatype.DOUBLE, lambda p: _last(p.heading), estimated=True, has_unit=True
    ),
    "valid_until": _MetricKind(_Datatype.DATETIME, lambda p: _last(p.valid_until)),
}


@dataclass
class _SensorMetrics:
    """What a sensor's metrics are now, and what the hosts were last told."""

    unit: str | None
    with_spec: bool
    values: dict[str, Any]  # one that is missing is null
    time: float = 0.0
    sent: dict[str, tuple[Any, int]] = field(default_factory=dict)  # value and quality
    stamp: int = 0  # of the last metrics sent

    def current(self, name: str) -> tuple[Any, int]:
        value, status = self.values.get(name), self.values["status"]
        if not _METRICS[name].estimated:
            return value, _GOOD
        return (
            (None, _QUALITY[_BAD]) if value is None or status == _BAD else (value, _QUALITY[status])
        )


class NodePayloads:
    """Holds each sensor's newest estimate, and words it as a birth or as what has changed."""

    def __init__(self, units: Mapping[str, str | None], with_spec: Collection[str] = ()) -> None:
        self._sensors = {
            name: _SensorMetrics(
                unit, name in with_spec, {"status": _BAD, "reasons": "no estimate yet"}
            )
            for name, unit in units.items()
        }
        self._changed: dict[str, _SensorMetrics] = {}
        self._seq = 0

    def update(self, predictions: Predictions) -> None:
        values = {name: kind.read(predictions) for name, kind in _METRICS.items()}
        self._set(predictions.sensor, values, float(predictions.time[-1]))

    def expire(self, sensor: str, now: float) -> None:
        expired = {"status": _BAD, "reasons": "the estimate has expired"}
        self._set(sensor, self._sensors[sensor].values | expired, now)

    def birth(self, birth_number: int, now: float) -> bytes:
        self._seq = 0
        message = Payload(timestamp=_milliseconds(now), seq=0)
        _add(message, b"bdSeq", _Datatype.INT64, birth_number, message.timestamp)
        _add(message, REBIRTH, _Datatype.BOOLEAN, False, message.timestamp)
        for name, sensor in self._sensors.items():
            sensor.sent, sensor.time = {}, now
            _add_changes(message, name, sensor)
        self._changed.clear()
        return bytes(message.SerializeToString())

    def data(self, now: float) -> bytes | None:
        """The metrics that have changed since the last payload, if any have."""
        message = Payload(timestamp=_milliseconds(now))
        for name, sensor in self._changed.items():
            _add_changes(message, name, sensor)
        self._changed.clear()
        if not message.metrics:
            return None
        message.seq = self._seq = (self._seq + 1) % SEQUENCE_LENGTH
        return bytes(message.SerializeToString())

    def _set(self, name: str, values: dict[str, Any], time: float) -> None:
        sensor = self._changed[name] = self._sensors[name]
        sensor.values, sensor.time = values, time


class HostState(msgspec.Struct):
    """What a host application says of itself on its STATE topic."""

    online: bool
    timestamp: float

    def after(self, payload: bytes) -> "HostState":
        """An old will can arrive after a newer birth, and then changes nothing."""
        with suppress(msgspec.DecodeError, UnicodeError):
            told = msgspec.json.decode(payload, type=HostState)
            return told if told.timestamp >= self.timestamp else self
        return self


def node_topic(settings: SparkplugOutput, kind: str) -> str:
    return f"spBv1.0/{settings.group}/{kind}/{settings.node}"


def death(birth_number: int, now: float) -> bytes:
    message = Payload(timestamp=_milliseconds(now))
    _add(message, b"bdSeq", _Datatype.INT64, birth_number, message.timestamp)
    return bytes(message.SerializeToString())


def asks_rebirth(command: bytes) -> bool:
    """No other command is obeyed, since nothing here can be written."""
    with suppress(WrongFormatError, RejectedError):
        return any(each.name == REBIRTH and each.boolean_value for each in parse(command).metrics)
    return False


def _add_changes(message: Any, sensor_name: str, sensor: _SensorMetrics) -> None:
    # A host may ignore a value that is stamped before the one it has, so stamps only rise.
    sensor.stamp = max(_milliseconds(sensor.time), sensor.stamp + 1)
    for name, kind in _METRICS.items():
        if name in OUTLOOK and not sensor.with_spec:
            continue
        value, quality = current = sensor.current(name)
        if (sent := sensor.sent.get(name)) == current:
            continue
        sensor.sent[name] = current
        metric = _add(message, f"{sensor_name}/{name}".encode(), kind.datatype, value, sensor.stamp)
        properties = metric.properties
        properties.keys.append(b"Quality")
        properties.values.add(type=_Datatype.INT32, int_value=quality)
        if sent is None and kind.has_unit and sensor.unit:
            properties.keys.append(b"engUnit")
            properties.values.add(type=_Datatype.STRING, string_value=sensor.unit.encode())


def _add(message: Any, name: bytes, datatype: _Datatype, value: object, stamp: int) -> Any:
    # Only a birth must give the datatype, but Tahu's JavaScript reads no value without it.
    metric = message.metrics.add(name=name, timestamp=stamp, datatype=datatype)
    if value is None:
        metric.is_null = True
    else:
        slot, convert = _SLOTS[datatype]
        setattr(metric, slot, convert(value))
    return metric


def _last(column: Any) -> float | None:
    return value if column is not None and math.isfinite(value := float(column[-1])) else None


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
