"""From a document to typed sections, with errors that name the line, the key and the fix.

The type annotations of the sections are the only description of the config. `build` walks a type
and a node together, and a scalar is converted only once its type is known.

Where a key takes several types, the node's shape decides: a mapping, a list or a scalar. Text is
tried last, so `true` is a switch and `"true"` is text.

A section checks its own values in `__post_init__`, and raises ValueError. The first `key` in
backticks in that message decides which line is reported.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct

from softsensor.config.document import ConfigError, Node
from softsensor.config.formula import Formula
from softsensor.config.hints import listed, nearest
from softsensor.config.kinds import base, fields, options
from softsensor.config.root import Config
from softsensor.config.values import Duration

Keys = tuple[str, ...]

_TRUTH = {"true": True, "false": False}
_SWITCH = {**_TRUTH, "yes": True, "no": False, "on": True, "off": False}
_SHAPES: dict[Any, str] = {
    str: "text (in quotes if it holds a colon, bracket or #)",
    Path: "a path",
    bool: "true or false",
    int: "a whole number",
    float: "a number such as 0.5",
    Duration: "a duration such as 30s, 5m or 4h",
    Formula: "a formula such as FI101 > 5",
}


def build(kind: Any, node: Node, keys: Keys, folder: Path) -> Any:
    """The value of this type that the node spells. Relative paths start at `folder`."""
    by_base = {base(option): option for option in options(kind)}
    value = node.value
    # A section with nothing below it is still there: a bare `control:` turns control on.
    is_bare = value == "" and node.is_null and by_base.keys() == {Struct, NoneType}
    if is_bare or (node.is_null and by_base.keys() <= {Struct, dict}):
        value = {}
    elif node.is_null and NoneType in by_base:
        return None

    if isinstance(value, dict) and Struct in by_base:
        return _section(_meant(kind, value, node, keys, folder), value, node, keys, folder)
    if isinstance(value, dict) and dict in by_base:
        name_kind, item_kind = get_args(by_base[dict])
        return {
            build(name_kind, Node(name, item.line, quoted=True), (*keys, name), folder): build(
                item_kind, item, (*keys, name), folder
            )
            for name, item in value.items()
        }
    if isinstance(value, list) and (sequence := by_base.get(list) or by_base.get(tuple)):
        item_kind = get_args(sequence)[0]
        if dict in by_base and (odd := [item for item in value if isinstance(item.value, dict)]):
            raise ConfigError(
                odd[0].line,
                f"`{_dotted(keys)}` mixes a list with settings; remove the dashes, and end each "
                "name with a colon",
            )
        return base(sequence)(
            build(item_kind, item, (*keys, f"[{index}]"), folder)
            for index, item in enumerate(value)
        )
    if isinstance(value, str) and (value or node.quoted) and "\0" not in value:
        try:
            for option in sorted(by_base.values(), key=lambda option: base(option) is str):
                if (found := _scalar(option, node, str in by_base, folder)) is not None:
                    return found
        except (ValueError, msgspec.ValidationError) as error:
            raise ConfigError(node.line, f"`{_dotted(keys)}`: {error}") from None
    raise ConfigError(node.line, _mismatch(by_base, node, keys))


def _scalar(kind: Any, node: Node, or_text: bool, folder: Path) -> Any:
    """None if the text is not of this kind. With `or_text`, only the plainest spellings count."""
    text, shape = str(node.value), base(kind)
    if shape is str:
        return msgspec.convert(text, kind)
    if or_text and node.quoted:
        return None
    if shape is Literal:
        return next((o for o in get_args(kind) if str(o).lower() == text.lower()), None)
    if shape is bool:
        return (_TRUTH if or_text else _SWITCH).get(text.lower())
    if shape in (int, float):
        try:
            number = shape(text.lower().replace(".inf", "inf"))
        except ValueError:
            return None
        return None if text.lower().lstrip("+-") == "nan" else msgspec.convert(number, kind)
    if shape is Duration:
        return Duration.parse(text)
    if shape is Path:
        return (folder / os.path.expanduser(text)).absolute() if text else None  # noqa: PTH111
    return Formula(text) if shape is Formula else None


def _meant(kind: Any, given: dict[str, Node], node: Node, keys: Keys, folder: Path) -> Any:
    """Of the sections that may stand here: the one with this `format`, or whose keys are given."""
    sections = [option for option in options(kind) if base(option) is Struct]
    formats = [fields(section).get("format") for section in sections]
    if len(sections) > 1 and all(formats):
        named = {get_args(f.type)[0]: s for f, s in zip(formats, sections, strict=True) if f}
        stated = given.get("format", Node("", node.line))
        return named[build(Literal[*named], stated, (*keys, "format"), folder)]
    return max(sections, key=lambda s: sum(f.required for k, f in fields(s).items() if k in given))


def _section(kind: Any, given: dict[str, Node], node: Node, keys: Keys, folder: Path) -> Any:
    known = fields(kind)
    for key, item in given.items():
        if key not in known:
            raise ConfigError(item.line, _unknown(key, item, kind, keys))
    for key, field in known.items():
        if field.required and key not in given:
            where = f"`{_dotted(keys)}`" if keys else "the config"
            shapes = _shapes({base(option): option for option in options(field.type)})
            raise ConfigError(node.line, f"{where} has no `{key}`; add it, as {shapes}")
    values = {
        known[key].name: build(known[key].type, item, (*keys, key), folder)
        for key, item in given.items()
    }
    try:
        return kind(**values)
    except ValueError as error:
        where = f"`{_dotted(keys)}`: " if keys else ""
        raise ConfigError(_blamed(node, str(error)).line, f"{where}{error}") from None


def _blamed(node: Node, message: str) -> Node:
    """The node of the key that a section's own check names first, as `key` or `key.inner`."""
    named = re.search(r"`([^`]+)`", message)
    rest = named[1] + "." if named else ""
    while isinstance(node.value, dict):
        key = max((key for key in node.value if rest.startswith(key + ".")), key=len, default=None)
        if key is None:
            break
        node, rest = node.value[key], rest[len(key) + 1 :]
    return node


def _mismatch(by_base: dict[Any, Any], node: Node, keys: Keys) -> str:
    subject = f"`{_dotted(keys)}`" if keys else "the config"
    if node.value == "":
        return f"{subject} has no value; give it {_shapes(by_base)}, or remove it"
    hint = ""
    if Literal in by_base and isinstance(node.value, str):
        near = nearest(node.value, map(str, get_args(by_base[Literal])))
        hint = f"; did you mean {near}?" if near else ""
    return f"{subject} takes {_shapes(by_base)}{hint}"


def _shapes(by_base: dict[Any, Any]) -> str:
    return ", or ".join(_shape(kind) for shape, kind in by_base.items() if shape is not NoneType)


def _shape(kind: Any) -> str:
    shape, arguments = base(kind), get_args(kind)
    if shape is Literal:
        return "one of " + listed(dict.fromkeys(map(str, arguments)), 20)
    if shape is Struct:
        return f"keys with values, indented below it ({listed(fields(kind), 4)})"
    if shape not in (dict, list, tuple):
        return _SHAPES[shape]
    item = options(arguments[1 if shape is dict else 0])[0]
    keys = fields(item) if base(item) is Struct else {}
    if shape is dict:
        values = f"their own keys ({listed(keys, 4)})" if keys else "values"
        return f"names with {values}, indented below it"
    if keys:
        return f"a list whose entries start with a dash, as in `- {next(iter(keys))}: ...`"
    return "a list such as [a, b]"


def _unknown(key: str, node: Node, kind: Any, keys: Keys) -> str:
    # A comma or a missing space turns a password, or a part of it, into a key with no value.
    if not re.fullmatch(r"[\w -]{1,40}", key) or (node.value == "" and keys[:1] == ("mqtt",)):
        where = f"`{_dotted(keys)}`" if keys else "the config"
        return (
            f"{where} has a key that is not known; put a space after each colon, and quotes "
            "around a value that holds a comma"
        )
    homes = [_dotted(home) for home, section in _sections(Config, ()) if key in fields(section)]
    near = nearest(key, fields(kind))
    if near and (not homes or near == key.lower()):
        fix = f"did you mean `{near}`?"
    elif homes:
        places = (f"under `{home}`" if home else "at the top, unindented" for home in homes)
        fix = f"it belongs {' or '.join(places) if homes[0] else next(places)}"
    else:
        fix = f"use one of {listed(fields(kind), 30)}"
    return f"`{_dotted((*keys, key))}` is not a known key; {fix}"


def _sections(kind: Any, keys: Keys) -> Iterator[tuple[Keys, Any]]:
    """Every section that can stand at or below these keys."""
    for option in options(kind):
        if base(option) is Struct:
            yield keys, option
            for key, field in fields(option).items():
                yield from _sections(field.type, (*keys, key))
        elif base(option) is dict:
            yield from _sections(get_args(option)[1], (*keys, "NAME"))
        elif base(option) in (list, tuple):
            yield from _sections(get_args(option)[0], (*keys, "[]"))


def _dotted(keys: Keys) -> str:
    return ".".join(keys).replace(".[", "[")
