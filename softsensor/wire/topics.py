"""MQTT topic filters."""

import re

_SHARED = re.compile(r"^\$share/[^/]+/")


def matches(topic_filter: str, topic: str) -> bool:
    wanted, given = _levels(topic_filter), topic.split("/")
    if wanted[-1] == "#":
        wanted.pop()
        del given[len(wanted) :]
    return len(wanted) == len(given) and all(
        want in ("+", level) for want, level in zip(wanted, given, strict=True)
    )


def breadth(topic_filter: str) -> tuple[int, bool]:
    """A key that sorts the most specific filter first."""
    levels = _levels(topic_filter)
    return -sum(level not in ("+", "#") for level in levels), levels[-1] == "#"


def _levels(topic_filter: str) -> list[str]:
    return _SHARED.sub("", topic_filter).split("/")
