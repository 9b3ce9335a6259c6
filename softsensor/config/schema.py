"""The config's JSON Schema, for editors.

To renew the committed one: python -m softsensor.config.schema > config/softsensor.schema.json
"""

import inspect
import json
import math
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Struct

from softsensor.config.formula import Formula
from softsensor.config.kinds import base, fields, options
from softsensor.config.root import Config
from softsensor.config.values import Duration

Schema = dict[str, Any]

_SCALARS: dict[Any, Schema] = {
    str: {"type": ["string", "number"]},  # a tag may be called 101
    Path: {"type": "string"},
    bool: {"type": "boolean"},
    int: {"type": "integer"},
    float: {"type": "number"},
    NoneType: {"type": "null"},
    Formula: {"type": "string", "description": "Arithmetic over tags, as in FI101 / FI102."},
    Duration: {
        "description": inspect.getdoc(Duration),
        "anyOf": [
            {"type": "string", "pattern": r"^(never|0|( *[0-9]+(\.[0-9]+)? *(ms|min|[smhd]))+)$"},
            {"const": 0},
        ],
    },
}


def schema() -> Schema:
    sections: Schema = {}
    root = _section(Config, sections)
    return {"$schema": "http://json-schema.org/draft-07/schema#", **root, "definitions": sections}


def _section(section: type[Struct], sections: Schema) -> Schema:
    described = {"description": inspect.cleandoc(section.__doc__)} if section.__doc__ else {}
    return {
        **described,
        "type": "object",
        "properties": {
            key: _of(field.type, sections) | _default(field.default)
            for key, field in fields(section).items()
        },
        "required": [key for key, field in fields(section).items() if field.required],
        "additionalProperties": False,
    }


def _of(kind: Any, sections: Schema) -> Schema:
    shape, arguments = base(kind), get_args(kind)
    if len(options(kind)) > 1:
        return {"anyOf": [_of(option, sections) for option in options(kind)]}
    if shape is Struct:
        sections[kind.__name__] = _section(kind, sections)
        return {"$ref": f"#/definitions/{kind.__name__}"}
    if shape is dict:
        names = {} if arguments[0] is str else {"propertyNames": _of(arguments[0], sections)}
        return {"type": "object", **names, "additionalProperties": _of(arguments[1], sections)}
    if shape in (list, tuple):
        return {"type": "array", "items": _of(arguments[0], sections)}
    if shape is Literal:
        return {"enum": list(arguments)}
    return msgspec.json.schema(kind) if get_origin(kind) is Annotated else _SCALARS[shape]


def _default(value: object) -> Schema:
    if isinstance(value, Duration):
        return {"default": f"{value:g}s" if math.isfinite(value) else "never"}
    return {"default": value} if isinstance(value, str | bool) and value != "" else {}


if __name__ == "__main__":
    print(json.dumps(schema(), indent=2))
