"""YAML as a tree that remembers its lines.

PyYAML composes the tree but converts no value. Every scalar stays text until a key's type says
otherwise, so tags called NO, 0101 or 1e3 survive.

No message quotes a value from the file, since it may be a password.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import yaml
from yaml.composer import Composer

MAX_DEPTH = 20
MAX_NODES = 500_000  # with aliases written out

_TEXT = "tag:yaml.org,2002:str"
_NULLS = ("", "~", "null", "Null", "NULL")
_QUOTE_IT = "if this is a name or a password, put it in quotes"


class ConfigError(Exception):
    """A mistake in the config, and its line if it came from a file."""

    def __init__(self, line: int | None, problem: str) -> None:
        super().__init__(problem)
        self.line = line


@dataclass(frozen=True, slots=True)
class Node:
    """One value in the config: text, a list or a mapping."""

    value: "str | list[Node] | dict[str, Node]"
    line: int | None = None  # of its key, if it has one
    quoted: bool = False

    @property
    def is_null(self) -> bool:
        return not self.quoted and self.value in _NULLS


def from_data(data: object) -> Node:
    if isinstance(data, Mapping):
        return Node({str(key): from_data(value) for key, value in data.items()})
    if isinstance(data, list | tuple):
        return Node([from_data(item) for item in data])
    return Node("null" if data is None else str(data), quoted=isinstance(data, str))


def from_yaml(source: bytes) -> Node:
    try:
        documents = [_tree(root) for root in yaml.compose_all(source, _LimitedLoader)]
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
    documents = [document for document in documents if not document.is_null]
    if len(documents) > 1:
        raise ConfigError(documents[1].line, "a second document starts here; remove the --- above")
    return documents[0] if documents else Node({}, 1)


class _LimitedLoader(Composer, yaml.CBaseLoader):
    """PyYAML's composer on its fast parser, with the limits on nesting and size that it lacks."""

    def __init__(self, source: bytes) -> None:
        yaml.CBaseLoader.__init__(self, source)
        Composer.__init__(self)
        self._parents: list[int | None] = []  # their lines
        self._count = 0  # of values so far, with aliases written out
        self._sizes: dict[yaml.Node | None, int] = {}  # of each complete node that has an anchor

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event: Any = self.peek_event()
        line, before = _line(event), self._count
        self._check(event, line)
        if isinstance(event, yaml.AliasEvent):
            self._count += self._sizes[self.anchors[str(event.anchor)]]
        else:
            self._count += 1
            self.anchors.pop(event.anchor, None)  # YAML lets a name be used again; PyYAML does not
        if self._count > MAX_NODES:
            problem = f"this expands to over {MAX_NODES:,} values; split it over several configs"
            raise ConfigError(self._parents[0] if self._parents else line, problem)
        self._parents.append(line)
        node: yaml.Node = super().compose_node(parent, index)
        self._parents.pop()
        if isinstance(node, yaml.ScalarNode) and getattr(event, "tag", None):
            node.style = "'"  # !!str means the same as quotes
        if event.anchor:
            self._sizes[node] = self._count - before
        return node

    def _check(self, event: Any, line: int | None) -> None:
        """A stray *, ! or & is often just the first character of a password."""
        if len(self._parents) > MAX_DEPTH:
            raise ConfigError(line, f"this is nested more than {MAX_DEPTH} deep; flatten it")
        if isinstance(event, yaml.AliasEvent):
            if self.anchors.get(str(event.anchor)) not in self._sizes:
                raise ConfigError(line, f"* refers to no & above it; {_QUOTE_IT}")
        elif event.tag not in (None, _TEXT):
            raise ConfigError(line, f"a value cannot start with !; {_QUOTE_IT}")
        unquoted = isinstance(event, yaml.ScalarEvent) and not (event.style or event.tag)
        if unquoted and event.anchor and event.value.strip() in _NULLS:
            raise ConfigError(line, f"& marks an empty value; {_QUOTE_IT}")


def _line(item: yaml.Event | yaml.Node) -> int | None:
    return item.start_mark.line + 1 if item.start_mark else None


def _tree(root: yaml.Node) -> Node:
    @cache  # an alias shares the node of its anchor
    def convert(node: yaml.Node) -> Node:
        if isinstance(node, yaml.MappingNode):
            pairs = [(convert(key), convert(value)) for key, value in node.value]
            return Node(_mapping(pairs), _line(node))
        if isinstance(node, yaml.SequenceNode):
            return Node([convert(item) for item in node.value], _line(node))
        quoted = isinstance(node, yaml.ScalarNode) and bool(node.style)
        return Node(node.value if quoted else node.value.strip(), _line(node), quoted)

    return convert(root)


def _mapping(pairs: list[tuple[Node, Node]]) -> dict[str, Node]:
    """Refuses a repeated key, and merges in what << names."""
    own: dict[str, Node] = {}
    merged: dict[str, Node] = {}
    for key, node in pairs:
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
