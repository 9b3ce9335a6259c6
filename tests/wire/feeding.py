"""Decoders from a few words of config, and a Sparkplug encoder that shares no code with ours."""

import json
import struct
from pathlib import Path

import pytest

from softsensor.config import parse
from softsensor.events import RejectedError
from softsensor.wire import Decoder

T = 1767225600.0
MS = 1767225600000
ISO = "2026-01-01T00:00:00Z"
TAHU = {
    name: bytes.fromhex(text)
    for name, text in json.loads(Path(__file__).with_name("tahu_vectors.json").read_text()).items()
}


def configured(feed="json", inputs=("TI101", "FI102"), sensor=None, **config):
    feed = {"topic": "#", "format": feed} if isinstance(feed, str) else {"topic": "#", **feed}
    sensors = {"butane": {"inputs": list(inputs), **(sensor or {})}}
    return parse({"sensors": sensors, "measurements": [feed], **config})


def raw(payload):
    return payload if isinstance(payload, bytes) else json.dumps(payload).encode()


class Wire:
    def __init__(self, *args, **config):
        self.warnings = []
        self.config = configured(*args, **config)
        self.decoder = Decoder(self.config, warn=self.warnings.append)
        self.problems = self.decoder.problems

    def readings(self, payload, topic="gw/col1", now=T + 1, retained=False):
        return self.decoder.measurements(topic, raw(payload), now, retained)

    def rows(self, *args, **more):
        return [
            (r.time, dict(zip(r.tags, r.values, strict=True))) for r in self.readings(*args, **more)
        ]

    def values(self, *args, **more):
        return {tag: value for _, row in self.rows(*args, **more) for tag, value in row.items()}

    def labs(self, payload, topic="plant/labs/lims", now=T + 7200, retained=False):
        return self.decoder.labs(topic, raw(payload), now, retained)


def rejected(reason, saying=None):
    return pytest.raises(RejectedError, match=saying, check=lambda error: error.reason == reason)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if value is None:
        return b""
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def metric(name=None, value=None, *, alias=None, at=None, datatype=None, long=False, null=None):
    slot = {int: 11 if long else 10, float: 13, str: 15, bytes: 18}.get(type(value), 0)
    parts = {1: name, 2: alias, 3: at, 4: datatype, 7: null, slot: value}
    return b"".join(field(number, part) for number, part in parts.items())


def sparkplug(*metrics, at=MS, seq=None):
    return field(1, at) + b"".join(field(2, item) for item in metrics) + field(3, seq)
