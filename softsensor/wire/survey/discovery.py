"""The feeds, tags and sensors that a config could name."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import get_args

from softsensor.config.feeds import Feed, Format
from softsensor.events import RejectedError
from softsensor.wire import numbers
from softsensor.wire.labs import lab_messages
from softsensor.wire.names import source_name
from softsensor.wire.output import is_output
from softsensor.wire.presets import LAB, looks_like
from softsensor.wire.problems import Problems
from softsensor.wire.readers import reader_for
from softsensor.wire.rebirths import Rebirths
from softsensor.wire.rows import MAX_PAYLOAD, Mark, Reader, WrongFormatError
from softsensor.wire.survey.capture import Message, short_names, silently

_NOT_TAGS = ("bdSeq", "Node Control/", "Device Control/")  # Sparkplug's own metrics


@dataclass
class Topic:
    topic: str
    format: str | None  # also "lab" and "line protocol". None is not recognised
    messages: int
    tags: list[str]


@dataclass
class Discovery:
    topics: list[Topic]
    measurements: list[dict[str, str]]  # entries for the config
    labs: list[dict[str, str]]
    tags: list[str]  # each by its shortest name that is not ambiguous
    sensors: list[str]  # that lab messages name


def discover(messages: Iterable[Message], prefix: str = "softsensor") -> Discovery:
    looks: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
    sources: defaultdict[str, dict[str, bool]] = defaultdict(dict)  # by topic; true if numeric
    whole: set[str] = set()
    sensors: dict[str, None] = {}
    readers: dict[str, Reader] = {
        name: reader_for(Feed("#", name), Problems(silently), Rebirths())
        for name in get_args(Format)
    }
    for message in messages:
        topic, payload = message.topic, message.payload
        if is_output(prefix, topic) or not 0 < len(payload) <= MAX_PAYLOAD:
            continue
        look = looks_like(topic, payload)
        looks[topic][look] += 1
        with suppress(RejectedError, WrongFormatError):
            if look == LAB:
                items = [item for item in lab_messages(payload) or () if type(item) is dict]
                sensors |= {str(item["sensor"]): None for item in items if item.get("sensor")}
            elif reader := readers.get(look or ""):
                for row in reader.read(topic, payload, time.time(), retained=False):
                    for key, raw in row.fields.items():
                        name = source_name(row.scope, key)
                        if not key.startswith(_NOT_TAGS):
                            sources[topic][name] = sources[topic].get(name) or _is_numeric(raw)
                        if reader.naming == "whole":
                            whole.add(name)
    short = short_names({name for names in sources.values() for name in names}, whole)
    topics = [
        Topic(
            topic,
            next((look for look, _ in counts.most_common() if look), None),
            counts.total(),
            [short[name] for name, numeric in sources[topic].items() if numeric],
        )
        for topic, counts in sorted(looks.items())
    ]
    return Discovery(
        topics,
        measurements=[
            {"topic": topic_filter, "format": name}
            for name in readers
            for topic_filter in _filters(topics, name)
        ],
        labs=[{"topic": topic_filter} for topic_filter in _filters(topics, LAB)],
        tags=list(dict.fromkeys(tag for topic in topics for tag in topic.tags)),
        sensors=list(sensors),
    )


def _is_numeric(raw: object) -> bool:
    try:
        numbers.reading(raw, decimal_comma=True)
    except RejectedError:
        return raw is None or isinstance(raw, Mark)
    return True


def _filters(topics: list[Topic], look: str) -> list[str]:
    """A few filters that cover the topics of one format, and none of another."""
    ours = [topic.topic for topic in topics if topic.format == look]
    if look == "sparkplug":
        groups = (topic.split("/")[1] for topic in ours if topic.startswith("spBv1.0/"))
        return [f"spBv1.0/{group}/#" for group in dict.fromkeys(groups)]
    # Above a topic of another format, a filter would catch that too. Other payloads, such as
    # text and settings, are at home beside bare numbers and Ignition's tags.
    tolerated = (look, None) if look in ("number", "ignition") else (look,)
    mixed = {
        tuple(parts[:length])
        for parts in (topic.topic.split("/") for topic in topics if topic.format not in tolerated)
        for length in range(len(parts) + 1)
    }
    branches = defaultdict(list)
    for parts in (topic.split("/") for topic in ours):
        free = (n for n in range(1, len(parts)) if tuple(parts[:n]) not in mixed)
        branches[tuple(parts[: next(free, None)])].append(parts)
    return [_cover(root, branch) for root, branch in branches.items()]


def _cover(root: tuple[str, ...], branch: list[list[str]]) -> str:
    """The narrowest filter for these topics and their siblings, which may not have spoken yet."""
    if branch == [list(root)]:
        return "/".join(root)
    parents = (parts[: max(len(parts) - 1, len(root))] for parts in branch)
    shared = takewhile(lambda column: len(set(column)) == 1, zip(*parents, strict=False))
    return "/".join([*(column[0] for column in shared), "#"])
