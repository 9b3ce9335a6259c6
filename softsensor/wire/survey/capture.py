"""Captured messages, and the shortest ways to write the names in them."""

from collections import Counter
from collections.abc import Iterable
from typing import Protocol

from softsensor.wire.names import levels, written_endings


class CapturedMessage(Protocol):
    """What the survey needs of an MQTT message."""

    @property
    def topic(self) -> str: ...
    @property
    def payload(self) -> bytes: ...
    @property
    def retained(self) -> bool: ...


def silently(warning: str) -> None:
    """The survey reports problems itself."""


def short_names(sources: Iterable[str], whole: Iterable[str] = ()) -> dict[str, str]:
    """For each source, its shortest ending that no other source has."""
    ways = {source: spellings(source) for source in sources}
    claims = Counter(levels(name) for names in ways.values() for name in names)
    return {
        source: next((name for name in names if claims[levels(name)] == 1 and _tells(name)), source)
        for source, names in ways.items()
    } | {source: source for source in whole if source in ways}


def spellings(source: str) -> list[str]:
    """Shortest first, and those without a last level `value` before those with it."""
    bare = [source[: -len("/value")]] if levels(source)[1:][-1:] == ("value",) else []
    return [ending for name in (*bare, source) for ending in written_endings(name)]


def _tells(name: str) -> bool:
    """Whether a name says which tag it is, as `PV` and `7` do not."""
    return name.lower() not in ("pv", "sp", "op", "value") and not name.isdecimal()
