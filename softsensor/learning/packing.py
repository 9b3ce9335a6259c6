"""Nested dataclasses of arrays and numbers, to and from a snapshot's flat named arrays."""

from dataclasses import fields, is_dataclass
from functools import cache
from itertools import count, takewhile
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from softsensor.learning.types import Arrays

T = TypeVar("T")

_hints = cache(get_type_hints)


def pack(part: Any, path: str = "") -> Arrays:
    if is_dataclass(part):
        children = {field.name: getattr(part, field.name) for field in fields(part)}
    elif isinstance(part, list):
        children = {str(index): child for index, child in enumerate(part)}
    else:
        return {path.removesuffix("."): np.asarray(part)}
    return {
        key: array
        for name, child in children.items()
        for key, array in pack(child, f"{path}{name}.").items()
    }


def unpack(kind: type[T], arrays: Arrays) -> T:
    """The result shares no memory with `arrays`."""
    result: T = _unpack(kind, arrays, "")
    return result


def _unpack(kind: Any, arrays: Arrays, path: str) -> Any:
    if isinstance(kind, type) and is_dataclass(kind):
        hints = _hints(kind)
        return kind(**{name: _unpack(hints[name], arrays, f"{path}{name}.") for name in hints})
    if get_origin(kind) is list:
        paths = (f"{path}{index}." for index in count())
        present = takewhile(lambda item: any(key.startswith(item) for key in arrays), paths)
        return [_unpack(get_args(kind)[0], arrays, item) for item in present]
    array = arrays[path.removesuffix(".")]
    return kind(array) if kind in (bool, int, float) else np.array(array, order="C")
