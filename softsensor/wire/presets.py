"""The JSON formats of known gateways, and telling which format a payload is in."""

import re
from typing import Any

from softsensor.events import RejectedError
from softsensor.wire.documents import Object, Preset, one_of, parse
from softsensor.wire.rows import IGNITION_GOOD, WrongFormatError

LAB = "lab"  # what a lab message looks like; its feed's format is json
LINE_PROTOCOL = "line protocol"

_HEX_CODE = re.compile(r"\b0x([0-9a-f]{1,8})\b", re.IGNORECASE)
_FAULT_NAME = re.compile(r"(?i:(status_?)?(bad|uncertain))")
_STATUS_TYPES = (19, "StatusCode")  # OPC UA's built-in type, by number or name
_STATUS_KEYS = frozenset(("Code", "Symbol"))
_IGNITION_NAMES = ("good", "good_provisional", "good_initial", "good_overload", "good_backfill")
_LINE = re.compile(rb"[^\s{\[]+ [^\s=]+=\S")
_NUMBER = re.compile(rb'\s*"?([+-]?[0-9.,]+([eE][+-]?[0-9]+)?|true|false)"?\s*')
_OPCUA_DATA = (None, "ua-data", "ua-keyframe", "ua-deltaframe")
# Keys of other formats that also have a `value`.
_NOT_HIVEMQ = ("time", "ts", "timestamp_ms", "sampled_at", "sensor", "quality", "qualityCode")


def _opcua_good(status: Any) -> bool:
    """The top two of a status code's 32 bits are 0 if good, 1 if uncertain and 2 if bad."""
    if type(status) is dict:
        parts = {key.lower(): part for key, part in status.items()}
        return not parts or _opcua_good(parts.get("code", parts.get("symbol")))
    if type(status) is str:
        if code := _HEX_CODE.search(status):
            return int(code[1], 16) >> 30 == 0
        if not (status.isdecimal() and len(status) <= 10):
            return status.lower().startswith("good")
        status = int(status)
    # A message's own status is just the top 16 bits, so a number that small is read as those.
    return type(status) is int and status >> 30 == 0 and not 0x4000 <= status <= 0xFFFF


def _is_fault(item: Any) -> bool:
    """Whether this is surely a bad or uncertain OPC UA status, and not some other value."""
    if type(item) is dict:
        return _STATUS_KEYS.issuperset(item) and any(map(_is_fault, item.values()))
    if type(item) is str:
        if _HEX_CODE.search(item) or (item.isdecimal() and len(item) <= 10):
            return not _opcua_good(item)
        return bool(_FAULT_NAME.match(item))
    return type(item) is int and item >> 30 in (1, 2, -2)  # -2 is bad, as a signed number


def _opcua_status(node: Object) -> bool:
    """Part 14 sends a bad field's status in the place of its value."""
    if "Value" in node or "Body" in node:
        return (node.get("UaType") or node.get("Type")) in _STATUS_TYPES
    return ("Code" in node or "Symbol" in node) and _is_fault(node)


def _telegraf_good(quality: Any) -> bool:
    """Only the OPC UA input's text is a status. Any other `Quality` is an ordinary field."""
    return type(quality) is not str or not _is_fault(quality)


def _first(items: Any) -> Object:
    """The object itself, or the first of a list of them."""
    item = items[0] if type(items) is list and items else items
    return item if type(item) is dict else {}


def _is_neuron(node: Object) -> bool:
    source = "node" in node or "node_name" in node or "device" in node
    grouped = "group" in node or "group_name" in node
    return source and (
        "name" in _first(node.get("tags")) or ("values" in node and (grouped or "errors" in node))
    )


def _is_opcua(node: Object) -> bool:
    if "Messages" in node or "Payload" in node or "MessageType" in node:
        return True
    return not _first(next(iter(node.values()), None)).keys().isdisjoint(("Value", "Body"))


def is_lab(node: Object) -> bool:
    return "sampled_at" in node or "withdrawn" in node or ("sensor" in node and "value" in node)


# Where two presets recognise a payload, it is taken for the earlier.
PRESETS: dict[str, Preset] = {
    "kepware": Preset(
        recognises=lambda node: {"id", "v"} <= _first(node.get("values", node)).keys(),
        records=("values",),
        tag=("id",),
        value=("v",),
        time=("t", "timestamp"),
        quality=("q",),
    ),
    "opcua": Preset(
        recognises=_is_opcua,
        skips=lambda node: node.get("MessageType") not in _OPCUA_DATA,
        records=("Messages",),
        values=("Payload", "."),
        tag=("DisplayName", "NodeId"),
        value=("Value", "Body"),
        time=("SourceTimestamp", "ServerTimestamp", "Timestamp"),
        quality=("Status", "StatusCode"),
        is_good=_opcua_good,
        is_status=_opcua_status,
        is_tag=lambda item: not _is_fault(item),
        aside=("UaType", "Type", "SourcePicoseconds", "ServerPicoseconds"),
        group=("PublisherId", "DataSetWriterId"),
        topic=True,
    ),
    "telegraf": Preset(
        recognises=lambda node: "fields" in _first(node.get("metrics", node)),
        records=("metrics",),
        values=("fields",),
        time=("timestamp",),
        quality=("fields.Quality",),
        is_good=_telegraf_good,
        group=("tags.host", "name", "tags"),
    ),
    "umh": Preset(
        recognises=lambda node: "timestamp_ms" in node,
        values=(".",),
        time=("timestamp_ms",),
        topic=True,
        dated=True,
    ),
    "neuron": Preset(
        recognises=_is_neuron,
        records=("tags",),
        values=("values",),
        errors=("errors",),
        tag=("name",),
        value=("value",),
        time=("timestamp",),
        quality=("error", "quality"),
        is_good=one_of(0, True, 192, "good"),  # an error code of 0 is no error
        group=("node", "node_name", "device", "group", "group_name"),
    ),
    "ignition": Preset(
        recognises=lambda node: (
            "dataType" in node
            or "qualityCode" in node
            or ("value" in node and "quality" in node and "timestamp" in node)
            or "metrics" in _first(node.get("payload"))
        ),
        records=("payload", "metrics"),
        tag=("name",),
        value=("value",),
        time=("timestamp",),
        quality=("qualityCode", "quality", "properties.Quality.value"),
        is_good=one_of(True, "ok", *IGNITION_GOOD, *_IGNITION_NAMES),
        group=("topic.groupId", "topic.edgeNodeId", "topic.deviceId"),
        topic=True,
        naming="topic",
    ),
    "hivemq": Preset(
        recognises=lambda node: (
            "tagValue" in _first(node.get("samples"))
            or ("value" in node and node.keys().isdisjoint(_NOT_HIVEMQ))
        ),
        records=("samples",),
        tag=("tagName",),
        value=("value", "tagValue"),
        time=("metadata.sourceTimestamp", "timestamp"),
        quality=("metadata.statusCode.code",),
        is_good=_opcua_good,
        topic=True,
        naming="topic",
    ),
    "json": Preset(
        recognises=lambda node: type(node.get("values")) is dict and not _is_neuron(node),
        values=("values",),
        value=("value",),
        time=("time", "timestamp", "ts"),
        quality=("quality",),
        naming="whole",
    ),
}


def is_foreign(document: Any, preset: Preset) -> bool:
    """Whether a document is in another format, which the preset might misread."""
    node = document if type(document) is dict else _first(document)
    return not preset.recognises(node) and _format_of(node) is not None


def looks_like(topic: str, payload: bytes) -> str | None:
    """A format, LAB or LINE_PROTOCOL."""
    if topic.startswith("spBv1.0/") and not payload.startswith((b"{", b"[")):
        return "sparkplug"
    if _NUMBER.fullmatch(payload):
        return "number"
    try:
        return _format_of(_first(parse(payload)))
    except (WrongFormatError, RejectedError):
        if payload.startswith(b"\x08"):  # protobuf's field 1, where Sparkplug has its time
            return "sparkplug"
        return LINE_PROTOCOL if _LINE.match(payload) else None


def _format_of(node: Object) -> str | None:
    if is_lab(node):
        return LAB
    return next((name for name, preset in PRESETS.items() if preset.recognises(node)), None)
