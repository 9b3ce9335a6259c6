"""A config as plain data that is fit for the record, and the difference between two of them."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct, json
from msgspec.structs import fields

from softsensor.config.formula import Formula
from softsensor.config.network import Mqtt
from softsensor.config.values import Duration

_HIDDEN = "(hidden)"


def plain(value: Any) -> Any:
    """The keys that differ from their defaults, as `parse` takes them, and without secrets."""
    match value:
        case Struct():
            given = {f.encode_name: (getattr(value, f.name), f) for f in fields(value)}
            document = {
                key: plain(part)
                for key, (part, field) in given.items()
                if part
                != (field.default_factory() if callable(field.default_factory) else field.default)
            }
            return _without_secrets(document, value) if isinstance(value, Mqtt) else document
        case dict():
            return {key: plain(part) for key, part in value.items()}
        case list() | tuple():
            return [plain(part) for part in value]
        case Duration():
            return "never" if math.isinf(value) else f"{value:f}".rstrip("0").rstrip(".") + "s"
        case Formula():
            return value.text
        case Path():
            return str(value.absolute())
    return value


def _without_secrets(document: dict[str, Any], mqtt: Mqtt) -> dict[str, Any]:
    secrets = {key: _HIDDEN for key in ("username", "password") if type(document.get(key)) is str}
    if mqtt.password and not mqtt.username:  # the user's name is in the URL
        secrets["username"] = _HIDDEN
    return document | secrets | ({"url": mqtt.address} if "url" in document else {})


def differences(
    old: Any, new: Any, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each key that has changed, and how. None stands for a default."""
    if isinstance(old or {}, dict) and isinstance(new or {}, dict) and (old or new):
        before, after = old or {}, new or {}
        for key in before | after:
            if key in before and key in after:
                yield from differences(before[key], after[key], (*path, key))
            elif key in before:
                yield (*path, key), f"removed (was {_text(before[key])})"
            else:
                yield (*path, key), f"added: {_text(after[key])}"
    elif old != new:
        yield path, f"{_text(old)} → {_text(new)}"


def _text(value: object) -> str:
    return json.format(json.encode(value), indent=0).decode()
