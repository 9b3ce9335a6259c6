"""What a Sparkplug B payload says by itself, without the session that it belongs to."""

import zlib
from typing import Any

from google.protobuf.message import DecodeError

from softsensor.wire.rows import IGNITION_GOOD, MAX_PAYLOAD, Mark, WrongFormatError, too_large
from softsensor.wire.sparkplug_schema import Payload

REBIRTH = b"Node Control/Rebirth"

_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}  # by datatype: Int8 to Int64
_BOOLEAN = 11
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


def parse(payload: bytes) -> Any:
    try:
        message = Payload.FromString(payload)
        if message.uuid == b"SPBV1.0_COMPRESSED":
            body = zlib.decompressobj(_ZLIB_OR_GZIP).decompress(message.body, MAX_PAYLOAD + 1)
            if len(body) > MAX_PAYLOAD:
                raise too_large()
            message = Payload.FromString(body)
    except (DecodeError, zlib.error):
        raise WrongFormatError from None
    if not (message.metrics or message.HasField("timestamp") or message.HasField("seq")):
        raise WrongFormatError  # other bytes can pass for unknown fields
    return message


def text(field: bytes) -> str:
    return field.decode(errors="replace")


def value_of(metric: Any, kind: str | None, datatype: int) -> Any:
    """The value in the field `kind`. A `datatype` of 0 is not known."""
    if kind is None or metric.is_null:
        return None
    value = getattr(metric, kind)
    if type(value) is not int:
        return text(value) if kind == "string_value" else value
    if bits := _SIGNED_BITS.get(datatype):
        # Two's complement, which encoders extend to the field's width or not.
        sign = 1 << bits - 1
        return (value & sign - 1) - (value & sign)
    if datatype == 0 and value.bit_length() in _SIGNED_BITS.values():
        return Mark.unknown_type
    return value


def is_good(properties: Any) -> bool:
    for key, quality in zip(properties.keys, properties.values, strict=False):
        if key == b"Quality":
            return (quality.int_value or quality.long_value) in IGNITION_GOOD
    return True


def birth_number(message: Any) -> int | None:
    """bdSeq, which ties a node's will to its birth."""
    numbers = (m.long_value or m.int_value for m in message.metrics if m.name == b"bdSeq")
    return next(numbers, None)


def rebirth_request(now: float) -> bytes:
    stamp = round(now * 1000)
    message = Payload(timestamp=stamp)
    message.metrics.add(name=REBIRTH, timestamp=stamp, datatype=_BOOLEAN, boolean_value=True)
    return bytes(message.SerializeToString())
