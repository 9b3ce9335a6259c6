"""Reading the type annotations of the sections."""

from functools import cache
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from msgspec import Struct, structs


@cache
def fields(section: type[Struct]) -> dict[str, structs.FieldInfo]:
    return {field.encode_name: field for field in structs.fields(section)}


@cache
def options(kind: Any) -> tuple[Any, ...]:
    """The alternatives of a union, or the type alone."""
    return get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)


@cache
def base(kind: Any) -> Any:
    """`list` for list[str], `float` for a float with limits, `Struct` for any section."""
    if get_origin(kind) is Annotated:
        return base(get_args(kind)[0])
    is_section = get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Struct)
    return Struct if is_section else get_origin(kind) or kind
