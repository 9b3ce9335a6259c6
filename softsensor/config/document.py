"""YAML as a tree that remembers its lines.

Every scalar stays text until a key's type says otherwise, so tags called NO, 0101 or 1e3 survive.
No message quotes the file, since a line may hold a password.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import yaml

MAX_DEPTH = 20
MAX_NODES = 500_000  # with aliases written out

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_QUOTE_IT = "if this is a name or a password, put it in quotes"


class ConfigError(Exception):
    def __init__(self, line: int | None, problem: str) -> None:
        super().__init__(problem)
        self.line = line


@dataclass(frozen=True, slots=True)
class Node:
    value: "str | list[Node] | dict[str, Node]"
    line: int | None = None  # of its key, if it has one
    quoted: bool = False
    size: int = 1

    @property
    def is_null(self) -> bool:
        return not self.quoted and self.value in ("", "~", "null", "Null", "NULL")


def from_data(data: object) -> Node:
    if isinstance(data, Mapping):
        return Node({str(key): from_data(value) for key, value in data.items()})
    if isinstance(data, list | tuple):
        return Node([from_data(item) for item in data])
    return Node("null" if data is None else str(data), quoted=isinstance(data, str))


def from_yaml(source: bytes) -> Node:
    try:
        return _Reader(yaml.parse(source, _LOADER)).document()
    except yaml.MarkedYAMLError as error:
        mark, start = error.problem_mark, error.context_mark
        line = mark.line + 1 if mark else None
        if start and "block" not in (error.context or ""):  # the start of what was left open
            line = start.line + 1
        raise ConfigError(
            line,
            f"this is not valid YAML ({error.problem}); check the indentation, that a space "
            "follows each colon and that brackets close, and put text with special signs in quotes",
        ) from None
    except yaml.reader.ReaderError as error:
        line = source.count(b"\n", 0, error.position) + 1
        raise ConfigError(line, "this is not UTF-8 text; save the file as UTF-8") from None


class _Reader:
    def __init__(self, events: Iterator[yaml.Event]) -> None:
        self._events = events
        self._anchors: dict[str, Node] = {}

    def document(self) -> Node:
        nodes = [
            self._node(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent)
        ]
        nodes = [node for node in nodes if not node.is_null]
        if len(nodes) > 1:
            raise ConfigError(nodes[1].line, "a second document starts here; remove the --- above")
        return nodes[0] if nodes else Node({}, 1)

    def _node(self, event: yaml.Event, depth: int) -> Node:
        assert isinstance(event, yaml.NodeEvent)
        line = event.start_mark.line + 1 if event.start_mark else None
        if depth > MAX_DEPTH:
            raise ConfigError(line, f"this is nested more than {MAX_DEPTH} deep; flatten it")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise ConfigError(line, f"* refers to no & above it; {_QUOTE_IT}")
            return self._anchors[event.anchor]
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise ConfigError(line, f"a value cannot start with !; {_QUOTE_IT}")

        if isinstance(event, yaml.ScalarEvent):
            quoted = bool(event.style or event.tag)
            node = Node(event.value if quoted else event.value.strip(), line, quoted)
            if event.anchor and node.is_null:
                raise ConfigError(line, f"& marks an empty value; {_QUOTE_IT}")
        else:
            children, size = self._children(depth + 1, line)
            is_list = isinstance(event, yaml.SequenceStartEvent)
            node = Node(children if is_list else _mapping(children), line, size=size)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _children(self, depth: int, line: int | None) -> tuple[list[Node], int]:
        children, size = [], 1
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            children.append(self._node(event, depth))
            size += children[-1].size
            if size > MAX_NODES:
                raise ConfigError(
                    line,
                    f"this expands to over {MAX_NODES:,} values; split it over several configs",
                )
        return children, size


def _mapping(children: list[Node]) -> dict[str, Node]:
    own: dict[str, Node] = {}
    merged: dict[str, Node] = {}
    for key, node in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key.value, str):
            raise ConfigError(key.line, f"a key cannot start with [ or {{; {_QUOTE_IT}")
        if key.value in own:
            raise ConfigError(
                key.line,
                f"`{key.value}` is already given on line {own[key.value].line}; keep one of them",
            )
        if key.value != "<<" or key.quoted:
            own[key.value] = replace(node, line=key.line)
            continue
        for base in node.value if isinstance(node.value, list) else [node]:
            if not isinstance(base.value, dict):
                raise ConfigError(key.line, "<< takes a mapping, as in <<: *defaults")
            merged = base.value | merged
    return merged | own
