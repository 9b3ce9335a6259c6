"""The one JSON decoder. A preset tells it which keys hold what.

An object may give a time, a quality and groups, which hold for all that is inside it. Beyond
those it has one of: records (more such objects), values (tag: value), or one tag's value.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any

import msgspec

from softsensor.config.feeds import JsonLayout
from softsensor.events import RejectedError
from softsensor.wire.rows import MAX_DEPTH, Mark, Naming, Row, WrongFormatError, qualify, too_deep
from softsensor.words import OPC_GOOD

Object = dict[str, Any]

_decode = msgspec.json.Decoder().decode
_ITSELF = "."
_NO_DATES = ("0001-01-01", "1601-01-01")  # OPC UA's ways to say that a time is not known


def parse(payload: bytes) -> Any:
    try:
        try:
            return _decode(payload)
        except ValueError:
            # Publishers write NaN and Infinity, which must not cost the values beside them.
            document = json.loads(payload)
            msgspec.json.encode(document)  # refuses half a surrogate pair, which json lets through
            return document
    except RecursionError:
        raise too_deep() from None
    except ValueError:
        raise WrongFormatError from None


def _is_clear(fault: Any) -> bool:
    return not fault or (type(fault) is str and fault.lower() in ("0", "false", "no", "none", "ok"))


def one_of(*good: object) -> Callable[[Any], bool]:
    words = {str(quality).lower() for quality in good}
    return lambda quality: type(quality) not in (dict, list) and str(quality).lower() in words


@dataclass(frozen=True, slots=True)
class Preset:
    """A complete layout: see `config.feeds.JsonLayout` for the keys."""

    recognises: Callable[[Object], bool]  # whether an object is surely in this format
    records: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    tag: tuple[str, ...] = ()
    value: tuple[str, ...] = ()
    time: tuple[str, ...] = ()
    quality: tuple[str, ...] = ()
    fault: tuple[str, ...] = ()
    group: tuple[str, ...] = ()
    topic: bool = False
    aside: tuple[str, ...] = ()  # other keys that stand beside one tag's value
    is_good: Callable[[Any], bool] = field(default=one_of(True, *OPC_GOOD, "good", "ok"))
    skips: Callable[[Object], bool] | None = None  # objects that hold no measurements
    is_status: Callable[[Object], bool] | None = None  # objects that say why there is no value
    is_tag: Callable[[Any], bool] | None = None  # what is no quality, if it stands among tags
    flagged_groups: bool = False  # a group of tags may have its own quality or fault
    naming: Naming = "levels"
    dated: bool = False  # a value without a time is a fault

    def changed_by(self, layout: JsonLayout) -> "Preset":
        given = {role.name: getattr(layout, role.name, None) for role in fields(self)}
        changes: Object = {
            role: (keys,) if isinstance(keys, str) else keys
            for role, keys in given.items()
            if keys is not None
        }
        if layout.good is not None:
            changes["is_good"] = one_of(*layout.good)
        if layout.quality or layout.fault:
            changes["flagged_groups"] = True
        if layout.quality or layout.good is not None:
            changes["is_tag"] = None
        if self.naming == "whole":
            changes["naming"] = "levels"
        return replace(self, **changes, dated=bool(layout.time))

    def known_keys(self) -> set[str]:
        holders = *self.records, *self.values, *self.errors
        about = *self.time, *self.quality, *self.fault, *self.group
        return {*holders, *about, *self.tag, *self.value, *self.aside}


class Walker:
    """Finds the rows in documents of one layout."""

    def __init__(self, preset: Preset) -> None:
        self._preset = preset
        self._flags = [(key, preset.is_good) for key in preset.quality]
        self._flags += [(key, _is_clear) for key in preset.fault]
        about_one = (*preset.time, *preset.quality, *preset.fault)
        self._about = (*about_one, *preset.group)
        self._of_one_tag = frozenset((*preset.value, *about_one, *preset.aside))
        self._holders = frozenset((*preset.records, *preset.values, *preset.errors))
        self._flat = _ITSELF in preset.values
        keys = (*self._about, *self._holders, *preset.tag, *preset.value)
        paths = [key for key in keys if "." in key.strip(".")]
        self._paths = [(path, *path.split(".", 1)) for path in paths]
        self._topic = ""
        self._rows: list[Row] = []
        self.misfits = 0  # the items of the last document that did not fit the layout

    def rows(self, document: Any, topic: str) -> list[Row]:
        self._topic, self._rows, self.misfits = topic, [], 0
        rows = self._rows
        self._record(document, topic if self._preset.topic else "", None, None, True, MAX_DEPTH)
        if self.misfits and not rows:
            raise WrongFormatError
        if self._preset.dated and any(row.stamp is None for row in rows):
            raise RejectedError("time", f"found no time under `{'` or `'.join(self._preset.time)}`")
        return rows

    def _record(
        self, node: Any, scope: str, name: str | None, stamp: Any, good: bool, room: int
    ) -> None:
        """Reads a record, or with a `name`, an object that describes that tag's value."""
        if room == 0:
            raise too_deep()
        if type(node) is not dict:
            if type(node) is list:
                for item in node:
                    self._record(item, scope, name, stamp, good, room - 1)
            else:
                self.misfits += 1
            return
        preset = self._preset
        if name is None and preset.skips and preset.skips(node):
            return
        if preset.is_status and preset.is_status(node):
            good = False
        for path, first, rest in self._paths:
            if first in node:
                _lift(node, path, node[first], rest)
        for key in preset.time:
            own = node.get(key)
            if own is not None and not (type(own) is str and own.startswith(_NO_DATES)):
                stamp = own
                if own:  # a zero is refused later, unless the next key has a time
                    break
        for key, is_good in self._flags:
            if (flag := node.get(key)) is not None and not is_good(flag):
                good = good and name is None and self._is_tag(node, key)

        if name is None:
            if preset.group:
                scope = self._grouped(node, scope)
            if not self._holders.isdisjoint(node) and self._many(node, scope, stamp, good, room):
                return
            for key in preset.tag:
                if type(own := node.get(key)) is str or type(own) is int:
                    name = str(own)
                    break
            if name is None and self._flat and not self._of_one_tag.issuperset(node):
                self._itself(node, scope, stamp, good, room)
                return
        for key in preset.value:
            if key in node:
                value = node[key]
                break
        else:
            if name is None:
                self._itself(node, scope, stamp, good, room)
                return
            value = None
        if name is None:
            scope, name = scope if preset.topic else qualify(self._topic, scope), ""
        self._value(value, scope, name, stamp, good, room)

    def _many(self, node: Object, scope: str, stamp: Any, good: bool, room: int) -> bool:
        """Reads the object's records or values, if it has any."""
        preset = self._preset
        for key in preset.records:
            if type(records := node.get(key)) is list or type(records) is dict:
                self._record(records, scope, None, stamp, good, room - 1)
                return True
        found = False
        for keys, trusted in (preset.values, good), (preset.errors, False):
            for key in keys:
                if type(values := node.get(key)) is dict:
                    self._values(values, scope, stamp, trusted, room - 1)
                    found = True
        return found

    def _itself(self, node: Object, scope: str, stamp: Any, good: bool, room: int) -> None:
        if not self._flat:
            self.misfits += 1
            return
        for key in self._about:
            if key in node and not self._is_tag(node, key):
                del node[key]
        self._values(node, scope, stamp, good, room)

    def _is_tag(self, node: Object, key: str) -> bool:
        """Whether the record is only tags, and one of them is named like a quality."""
        preset = self._preset
        return (
            preset.is_tag is not None
            and key in preset.quality
            and node.keys().isdisjoint((*self._holders, *preset.tag))
            and (node.keys().isdisjoint(preset.value) or not self._of_one_tag.issuperset(node))
            and preset.is_tag(node[key])
        )

    def _values(self, values: Object, scope: str, stamp: Any, good: bool, room: int) -> None:
        if room == 0:
            raise too_deep()
        if good and dict not in map(type, values.values()):
            self._rows.append(Row(scope, stamp, values))
        else:
            for name, value in values.items():
                self._value(value, scope, name, stamp, good, room)

    def _value(self, value: Any, scope: str, name: str, stamp: Any, good: bool, room: int) -> None:
        if type(value) is dict:
            if self._preset.value and self._describes_one(value):
                self._record(value, scope, name, stamp, good, room - 1)
                return
            if self._preset.flagged_groups:
                good = self._take_flags(value) and good
            self._values(value, qualify(scope, name), stamp, good, room - 1)
            return
        rows = self._rows
        if not rows or (row := rows[-1]).stamp != stamp or row.scope != scope:
            rows.append(row := Row(scope, stamp, {}))
        row.fields[name] = value if good else Mark.quality

    def _describes_one(self, node: Object) -> bool:
        """Whether this is one tag's value with its time or quality, and not a group of tags."""
        preset = self._preset
        return (
            not node.keys().isdisjoint(preset.value)
            or self._of_one_tag.issuperset(node)
            or (preset.is_status is not None and preset.is_status(node))
        )

    def _take_flags(self, group: Object) -> bool:
        """Whether a group's own flags are good. They are taken out, since they are no tags."""
        for path, first, rest in self._paths:
            if first in group:
                _lift(group, path, group[first], rest)
        flags = [(group.pop(key, None), is_good) for key, is_good in self._flags]
        return all(flag is None or is_good(flag) for flag, is_good in flags)

    def _grouped(self, node: Object, scope: str) -> str:
        groups = self._preset.group
        for key in groups:
            group = node.get(key)
            if type(group) is str or type(group) is int:
                scope = qualify(scope, str(group))
            elif type(group) is dict:  # labels, less those that have their own place
                for label in sorted(group):
                    if type(group[label]) in (str, int) and f"{key}.{label}" not in groups:
                        scope = qualify(scope, str(group[label]))
        return scope


def _lift(node: Object, path: str, inner: Any, rest: str) -> None:
    """Copies a nested value up to its dotted path, which is then a key like any other."""
    for key in rest.split("."):
        if type(inner) is not dict or key not in inner:
            return
        inner = inner[key]
    node[path] = inner
