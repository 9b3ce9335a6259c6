"""Matching the names in messages to the tags in the config.

A configured tag matches a source whose name ends with its levels, so TI101 matches
Col1.PLC.TI101. A source that is named exactly like the tag wins over such matches. If several
sources still match, the tag is ambiguous, and none of them is read.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from msgspec import Struct

from softsensor.wire.rows import Naming, Row

_SEPARATOR = re.compile(r"[./]|[;#]s=")  # the last is an OPC UA node id's: ns=2;s=TI101
_MOST_SOURCES = 8  # that are remembered for one tag
_CACHE_BYTES = 32 << 20
_ENTRY_BYTES = 100  # roughly, beside the characters


class Route(Struct, gc=False):
    """The configured tags that a row brings, and the key of each."""

    tags: tuple[str, ...]
    keys: tuple[str, ...]
    whole: bool  # these are all of the row's keys, in order
    plain: bool  # none of the tags is text or ambiguous


def levels(name: str) -> tuple[str, ...]:
    return tuple(_SEPARATOR.split(name))


def written_endings(name: str) -> list[str]:
    """The name from each of its levels on, shortest first."""
    starts = [0, *(separator.end() for separator in _SEPARATOR.finditer(name))]
    return [name[start:] for start in reversed(starts) if start < len(name)]


def source_name(scope: str, key: str) -> str:
    """The full name. Some gateways repeat the end of the topic as the key."""
    if not key or scope.endswith(f"/{key}"):
        return scope
    return f"{scope}/{key}" if scope else key


def endings(scope: str, key: str, naming: Naming, longest: int) -> Iterator[tuple[str, ...]]:
    """The levels of every tag that would match this source, shortest first."""
    full = levels(source_name(scope, key))
    spellings = [(full, len(levels(key)) if naming == "whole" else 1)]
    if full[-1] == "value" and (naming != "whole" or key in ("", "value")):
        spellings.insert(0, (full[:-1], 1))
    if naming == "topic":
        spellings.append((levels(scope), 1))
    for spelling, shortest in spellings:
        for length in range(shortest, min(len(spelling), longest) + 1):
            yield spelling[-length:]


class TagMatcher:
    """Finds the configured tags in rows, and remembers the answer for each set of keys."""

    def __init__(self, tags: Iterable[str], text_tags: Collection[str] = ()) -> None:
        self._tags: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        for tag in tags:
            self._tags[levels(tag)].append(tag)
        self._longest = max(map(len, self._tags), default=0)
        self._text_tags = frozenset(text_tags)
        self.sources: dict[str, list[str]] = {}  # for each tag, the best matches so far
        self._matches: dict[tuple[str, str, str], tuple[str, list[str]]] = {}
        self._routes: dict[tuple[str, ...], Route] = {}
        self._cached = 0
        self._revision = 0  # rises when a tag's sources change

    def routes(self, rows: list[Row], naming: Naming) -> list[tuple[Row, Route]]:
        revision = self._revision
        routed = []
        for row in rows:
            shape = (naming, row.scope, *row.fields)
            if (route := self._routes.get(shape)) is None:
                self._make_room(shape)
                route = self._routes[shape] = self._build(row, naming)
            routed.append((row, route))
        # A later row may have made an earlier row's name ambiguous.
        return routed if revision == self._revision else self.routes(rows, naming)

    def ambiguity(self, tag: str) -> str | None:
        """What to tell the user, if the tag is ambiguous."""
        if len(sources := self.sources[tag]) == 1:
            return None
        return (
            f"the name is ambiguous, since it matches {' and '.join(map(repr, sources))}; "
            "write enough of the one you mean in the config, or reload if the others are gone"
        )

    def unmatched(self) -> list[str]:
        """Sources seen lately that match no tag."""
        return [source for source, tags in self._matches.values() if not tags]

    def _build(self, row: Row, naming: Naming) -> Route:
        found = ((key, *self._match(row.scope, key, naming)) for key in row.fields)
        matches = [(key, source, tags) for key, source, tags in found if tags]
        keys = {
            tag: key
            for key, source, tags in matches
            for tag in tags
            if source in self.sources[tag] or len(self.sources[tag]) > 1
        }
        return Route(
            tags=tuple(keys),
            keys=tuple(keys.values()),
            whole=list(keys.values()) == list(row.fields),
            plain=self._text_tags.isdisjoint(keys) and not any(map(self.ambiguity, keys)),
        )

    def _match(self, scope: str, key: str, naming: Naming) -> tuple[str, list[str]]:
        """The source's full name, and the tags that it matches."""
        match = self._matches.get((naming, scope, key))
        if match is None:
            source = source_name(scope, key)
            found = endings(scope, key, naming, self._longest)
            tags = [tag for ending in found for tag in self._tags.get(ending, ())]
            for tag in tags:
                self._claim(tag, source)
            self._make_room((source, key))
            match = self._matches[naming, scope, key] = source, tags
        return match

    def _claim(self, tag: str, source: str) -> None:
        def fit(name: str) -> int:
            return (name == tag) + (levels(name) == levels(tag))

        known = self.sources.get(tag, [])
        rivals = list(dict.fromkeys([*known, source]))
        best = max(map(fit, rivals))
        self.sources[tag] = [name for name in rivals if fit(name) == best][:_MOST_SOURCES]
        if known and self.sources[tag] != known:
            self._revision += 1
            self._routes.clear()

    def _make_room(self, entry: tuple[str, ...]) -> None:
        self._cached += sum(map(len, entry)) + _ENTRY_BYTES * len(entry)
        if self._cached > _CACHE_BYTES:
            self._cached = 0
            self._matches.clear()
            self._routes.clear()
