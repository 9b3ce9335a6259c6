"""Proposing a feed for JSON payloads: a format, and a layout where the format is not enough.

A guess must account for every flag, which is a key that could say that a value is not to be
used. Where it is not plain which of a flag's codes are good, the layout trusts none of them.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from softsensor.config.feeds import JsonLayout
from softsensor.events import RejectedError
from softsensor.wire.documents import Object, Preset
from softsensor.wire.presets import PRESETS
from softsensor.wire.times import Calendar

# Whole keys, in lower case and without separators. An earlier one is preferred.
_VALUES = ("value", "val", "v", "pv", "tagvalue", "reading", "result")
_TAGS = ("tagname", "tag", "name", "metric", "variable", "point", "tagid", "nodeid", "key", "id")
_DEVICES = ("devicename", "device", "deviceid", "node", "asset", "machine", "sensor", "sensorid")
_TIMES = ("sourcetimestamp", "timestamp", "time", "ts", "datetime")
_HEADERS = ("meta", "metadata", "header", "info", "properties")

# Words in a key.
_SOUND = {"success", "successful", "ok", "good", "valid", "healthy", "online", "connected"}
_FAULT = {"error", "errors", "err", "fault", "faulted", "failed", "failure", "bad", "invalid"}
_FAULT |= {"stale", "offline", "disconnected", "uncertain", "simulated", "substituted", "timeout"}
_CODED = {"quality", "qual", "q", "qc", "status", "validity", "health", "flag", "flags"}
_CODED |= {"qualifier", "available", "availability"}
_FLAGS = _SOUND | _FAULT | _CODED
_FILLERS = {"is", "has", "data", "value", "read", "sensor", "device", "comm", "opc", "code", "msg"}
_OF_TIME = {"time", "timestamp", "ts", "t", "date", "stamp", "at", "epoch", "utc"}

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_GOOD = (True, "good", "ok", 192)
_PLAIN_CODES = {"true", "false", "good", "ok", "bad", "uncertain", "192"}
_DEEPEST = 8
_MOST_RECORDS = 200  # that are looked at in one list


@dataclass
class Guess:
    """How to read a topic, and what only the user can say about it."""

    format: str
    layout: dict[str, Any] = field(default_factory=dict)
    questions: list[str] = field(default_factory=list)

    def settings(self) -> dict[str, Any]:
        """The feed's keys but for its topic, as a config has them."""
        layout = {
            role: (keys[0] if len(keys) == 1 else list(keys)) if type(keys) is tuple else keys
            for role, keys in self.layout.items()
        }
        return {"format": self.format} | ({"layout": layout} if layout else {})


def guess(topic: str, documents: Sequence[Any], look: str | None) -> Guess:
    """`look` is the format that the documents resemble, if any."""
    own = Guess("json", _own_layout(topic, documents))
    if look is not None:
        preset = PRESETS[look]
        flags = _Flags(preset, documents)
        # A lone value is weak evidence of a maker, so the preset must read all that matters.
        lone = "value" in own.layout and not {"records", "values"} & own.layout.keys()
        missed = {*own.layout.get("tag", ()), *own.layout.get("time", ())} - preset.known_keys()
        if not (lone and (missed or flags.unread)):
            return flags.added_to(Guess(look))
    return _Flags(PRESETS["json"].changed_by(JsonLayout(**own.layout)), documents).added_to(own)


def flags_in(record: Object) -> list[str]:
    return [key for key in record if not _FLAGS.isdisjoint(_words(key))]


def _own_layout(topic: str, documents: Sequence[Any]) -> dict[str, Any]:
    found: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def note(role: str, key: str | None) -> None:
        if key:
            found[role][key] = None

    def visit(node: Object, room: int) -> None:
        paths = dict(_leaves(node, room=1))
        note("time", _time_key(node) or _time_key(_headers(node)))
        device = _named(node, _DEVICES, (str, int))
        if device and str(node[device]) not in topic.split("/"):
            note("group", device)
        lists = [path for path, item in paths.items() if type(item) is list and any(_objects(item))]
        if any(map(_is_measured, paths.values())):  # then a list may be a mere appendix
            lists = [path for path in lists if _value_key(_objects(paths[path])[0])]
        if value := _value_key(node):
            note("value", value)
            note("tag", _named(node, _TAGS, (str,)) or _named(node, _TAGS, (int,)))
        elif lists and room:
            note("records", lists[0])
            for record in _objects(paths[lists[0]]):
                visit(record, room - 1)
        else:
            note("values", ".")
            for inner in _nested(node, room):
                if value := _value_key(inner):
                    note("value", value)
                    note("time", _time_key(inner))

    for document in documents:
        for record in _objects(document):
            visit(record, _DEEPEST)
    return {role: tuple(keys) for role, keys in found.items()} | {"topic": True}


class _Flags:
    """The flags in some documents, each under the path that a layout would give it."""

    def __init__(self, preset: Preset, documents: Sequence[Any]) -> None:
        self._preset = preset
        self._known = preset.known_keys()
        self._seen: defaultdict[str, list[Any]] = defaultdict(list)
        for document in documents:
            for record in _objects(document):
                self._scan(record, _DEEPEST)
        self.unread = [path for path in self._seen if path not in preset.quality]

    def added_to(self, guess: Guess) -> Guess:
        faults = [path for path in self.unread if _says(path, _FAULT)]
        qualities = [path for path in self.unread if path not in faults]
        if faults:
            guess.layout["fault"] = tuple(faults)
        if not qualities:
            return guess
        preset = self._preset
        read = [path for path in preset.quality if path in self._seen]
        codes = [code for path in read for code in self._seen[path] if preset.is_good(code)]
        good = {str(code): code for code in (*_GOOD, *codes) if type(code) in (bool, int, str)}
        unsure = [path for path in qualities if not self._is_plain(path)]
        guess.layout["quality"] = (
            *(read if guess.format == "json" else preset.quality),
            *qualities,
        )
        guess.layout["good"] = [] if unsure else list(good.values())
        for path in unsure:
            heard = ", ".join(sorted({str(code)[:20] for code in self._seen[path]})[:5])
            guess.questions.append(
                f"`{path}` (heard: {heard}) may say whether a value can be used. List the codes "
                "to trust under `good`, or take the key out of `quality`. Until then, values "
                "that have it are bad."
            )
        return guess

    def _is_plain(self, path: str) -> bool:
        codes = {str(code).lower() for code in self._seen[path]}
        words = set(_words(path))
        return (
            _says(path, _SOUND | _CODED - {"flag", "flags"})
            and codes - {"none", "0"} <= _PLAIN_CODES
            and bool(codes & _PLAIN_CODES)
            and (not codes & {"true", "false"} or "status" not in words or bool(words & _SOUND))
        )

    def _scan(self, node: Object, room: int, prefix: str = "") -> None:
        """`prefix` is the path of a preset's object of tags, where a `Status` is just a tag."""
        preset = self._preset
        value = _value_key(node)
        lone = value is not None
        names = {tuple(_words(key)) for key in node}
        for key, item in node.items() if room else ():
            path = prefix + key
            if path in preset.quality:
                self._seen[path].append(item)
            elif any(path == records.split(".")[0] for records in preset.records):
                lists = [item] if path in preset.records else dict(_leaves(node, 1)).values()
                for record in (record for each in lists for record in _objects(each)):
                    self._scan(record, room - 1)
            elif type(item) is dict and path in preset.values:
                self._scan(item, room - 1, f"{path}.")
            elif type(item) is dict and path in preset.value:
                self._scan(item, room - 1)
            elif path in self._known:
                continue
            elif _is_flag(key, names, lone) and not _is_tag(key, item, bool(prefix) and not lone):
                for leaf, code in _leaves({path: item}, room):
                    self._seen[leaf].append(code)
            elif type(item) is dict and (lone or _is_header(key, item)):
                for leaf, code in _leaves({path: item}, room):
                    if not _FLAGS.isdisjoint(_words(leaf)) and not self._is_beside_quality(leaf):
                        self._seen[leaf].append(code)
            elif type(item) is dict:
                self._scan(item, room - 1)
            elif lone and type(item) is bool and key != value:
                self._seen[path].append(item)

    def _is_beside_quality(self, path: str) -> bool:
        """Whether it only spells out a quality that is read, as a symbol beside a code does."""
        parent = path.rpartition(".")[0]
        return any(
            path != quality and quality.rpartition(".")[0] == parent and _says(parent, _CODED)
            for quality in self._preset.quality
        )


def _is_flag(key: str, names: set[tuple[str, ...]], lone: bool) -> bool:
    """Beside many tags, `valid` and `TI101_quality` are flags, but `pump_fault` is a tag."""
    words = _words(key)
    if lone:
        return "state" in words or not _FLAGS.isdisjoint(words)
    if _FLAGS.isdisjoint(words):
        return False
    rest = [word for word in words if word not in _FLAGS and word not in _FILLERS]
    return not rest or tuple(rest) in names


def _is_tag(key: str, item: Any, among_tags: bool) -> bool:
    """Whether it is a measurement whose name only sounds like a flag, as a flow Q does."""
    if type(item) is dict:
        return any(map(_is_measured, item.values())) or (among_tags and bool(_value_key(item)))
    plain = type(item) in (int, float) or "status" in _words(key)
    return _is_measured(item) or (among_tags and plain)


def _is_measured(item: Any) -> bool:
    return type(item) is float and not item.is_integer() and not _is_time(item)


def _is_header(key: str, node: Object) -> bool:
    """Whether an object describes its neighbours, and has no measurements of its own."""
    return key.lower() in _HEADERS or not any(
        type(item) in (int, float, dict, type(None))
        for name, item in node.items()
        if (_FLAGS | _OF_TIME).isdisjoint(_words(name))
    )


def _says(path: str, kind: set[str]) -> bool:
    words = set(_words(path))
    opposite = _SOUND if kind is _FAULT else _FAULT
    return bool(words & kind) and words.isdisjoint({*opposite, "no", "not"})


def _value_key(node: Object) -> str | None:
    """The key of the object's one value. Beside other measurements, `V` or `PV` is just a tag."""
    key = _named(node, _VALUES, (str, int, float, bool, type(None)))
    others = (item for name, item in node.items() if name != key and type(item) is float)
    return key if key and (key.lower() == "value" or all(map(_is_time, others))) else None


def _time_key(node: Object) -> str | None:
    """A key that is plainly the time counts even if unreadable, so that it is asked about."""
    named = (key for key in node if not _OF_TIME.isdisjoint(_words(key)))
    times = {key: node[key] for key in named if _is_time(node[key])}
    return _named(times, _TIMES) or next(iter(times), None) or _named(node, _TIMES, (str,))


def _is_time(stamp: object) -> bool:
    try:
        Calendar("UTC").seconds(stamp)
    except RejectedError:
        return False
    return True


def _headers(node: Object) -> Object:
    """The paths into objects that speak for the whole record, as a sole wrapper does."""
    if len(node) == 1:
        return dict(_leaves(node, 1))
    inner = {key: item for key, item in node.items() if type(item) is dict}
    return dict(_leaves({key: item for key, item in inner.items() if _is_header(key, item)}, 1))


def _named(node: Object, names: Sequence[str], types: Sequence[type] = ()) -> str | None:
    keys = {"".join(_words(key)): key for key in node if not types or type(node[key]) in types}
    return next((keys[name] for name in names if name in keys), None)


def _words(key: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(key)]


def _objects(item: Any) -> list[Object]:
    items = item[:_MOST_RECORDS] if type(item) is list else [item]
    return [each for each in items if type(each) is dict]


def _nested(node: Object, room: int) -> Iterator[Object]:
    for item in node.values():
        if type(item) is dict and room:
            yield item
            yield from _nested(item, room - 1)


def _leaves(node: Object, room: int) -> Iterator[tuple[str, Any]]:
    """Each dotted path, down to `room` levels, with what it holds."""
    for key, item in node.items():
        if type(item) is dict and room:
            yield from ((f"{key}.{path}", leaf) for path, leaf in _leaves(item, room - 1))
        else:
            yield key, item
