"""The feeds, tags and sensors that a config could name."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, get_args

import msgspec

from softsensor.config.feeds import Feed, Format
from softsensor.events import RejectedError
from softsensor.wire import numbers
from softsensor.wire.documents import parse
from softsensor.wire.guessing import Guess, flags_in, guess
from softsensor.wire.labs import lab_messages
from softsensor.wire.names import source_name
from softsensor.wire.output import is_output
from softsensor.wire.presets import LAB, PRESETS, looks_like
from softsensor.wire.problems import ProblemLog
from softsensor.wire.readers import reader_for
from softsensor.wire.rebirths import Rebirths
from softsensor.wire.rows import MAX_PAYLOAD, Mark, Reader, Row, WrongFormatError
from softsensor.wire.survey.capture import CapturedMessage, short_names, silently
from softsensor.wire.times import Calendar

_NOT_TAGS = ("bdSeq", "Node Control/", "Device Control/")  # Sparkplug's own metrics
_IDENTIFIER = re.compile(r"(?i:(.*[_ -])?id)|.*[a-z](Id|ID)")
_KEY = re.compile(rb'"([^"]*)"\s*:')
_MOST_STUDIED = 50  # of one topic's messages, spread over the capture


@dataclass
class Topic:
    """What was heard on one topic."""

    topic: str
    format: str | None  # also "lab" and "line protocol". None is not recognised
    messages: int
    tags: list[str]
    settings: dict[str, Any] = field(default_factory=dict)  # of its feed


@dataclass
class Discovery:
    """All that was heard on the broker, and the config entries that would read it."""

    topics: list[Topic]
    measurements: list[dict[str, Any]]  # entries for the config
    labs: list[dict[str, str]]
    tags: list[str]  # each by its shortest name that is not ambiguous
    sensors: list[str]  # that lab messages name
    questions: list[str]  # that the user must settle before the config is right


def discover(
    messages: Iterable[CapturedMessage], prefix: str = "softsensor", timezone: str | None = None
) -> Discovery:
    heard: defaultdict[str, list[CapturedMessage]] = defaultdict(list)
    for message in messages:
        if not is_output(prefix, message.topic) and 0 < len(message.payload) <= MAX_PAYLOAD:
            heard[message.topic].append(message)
    survey = _Survey(timezone)
    studied = [survey.study(name, heard[name]) for name in heard]
    topics = sorted(studied, key=lambda topic: topic.topic)
    short = short_names(survey.sources, survey.whole)
    for topic in topics:
        topic.tags = [short[name] for name in topic.tags]
    feeds = {repr(topic.settings): topic.settings for topic in topics if topic.settings}
    return Discovery(
        topics,
        measurements=[
            {"topic": topic_filter, **settings}
            for name in get_args(Format)
            for settings in feeds.values()
            if settings["format"] == name
            for topic_filter in _filters(topics, name, settings)
        ],
        labs=[{"topic": topic_filter} for topic_filter in _filters(topics, LAB, {})],
        tags=list(dict.fromkeys(tag for topic in topics for tag in topic.tags)),
        sensors=list(survey.sensors),
        questions=[f"On {topic}: {question}" for question, topic in survey.questions.items()],
    )


class _Survey:
    """Studies topics one by one, and gathers the names and questions that they bring."""

    def __init__(self, timezone: str | None) -> None:
        self.sources: set[str] = set()
        self.whole: set[str] = set()  # the sources that a config must name in full
        self.sensors: dict[str, None] = {}
        self.questions: dict[str, str] = {}  # each with the first topic that raised it
        self._calendar = Calendar(timezone)
        self._readers: dict[str, Reader] = {}

    def study(self, name: str, messages: list[CapturedMessage]) -> Topic:
        """The topic, with the full names of its numeric tags."""
        looks = Counter(looks_like(name, message.payload) for message in messages)
        look = next((look for look, _ in looks.most_common() if look), None)
        topic = Topic(name, look, len(messages), [])
        if look == LAB:
            self._labs(name, messages)
            return topic
        if look in ("number", "sparkplug"):
            found = Guess(look)
        elif look in PRESETS or (look is None and not name.endswith(".props")):
            found = guess(name, _documents(messages), look)
        else:
            return topic
        reader = self._reader(found.settings())
        rows = list(_rows(reader, messages, skip_retained=look is None))
        numeric: dict[str, bool] = {}
        keys = (key for role in ("time", "quality", "fault") for key in found.layout.get(role, ()))
        not_tags = {key.rpartition(".")[2] for key in keys}
        for row in rows:
            for key, raw in row.fields.items():
                source = source_name(row.scope, key)
                is_id = look is None and _IDENTIFIER.fullmatch(key)
                if not (is_id or key.startswith(_NOT_TAGS) or key in not_tags):
                    numeric[source] = numeric.get(source) or _is_numeric(raw)
        topic.tags = [source for source in numeric if numeric[source]]
        if look or topic.tags:
            topic.format, topic.settings = found.format, found.settings()
            self.sources.update(numeric)
            self.whole.update(numeric if reader.naming == "whole" else ())
            for question in *found.questions, *self._time_problem(rows if found.layout else []):
                self.questions.setdefault(question, name)
        return topic

    def _labs(self, name: str, messages: list[CapturedMessage]) -> None:
        for message in messages:
            with suppress(RejectedError, WrongFormatError):
                items = [item for item in lab_messages(message.payload) or () if type(item) is dict]
                self.sensors |= {str(item["sensor"]): None for item in items if item.get("sensor")}
                for key in (key for item in items for key in flags_in(item)):
                    question = f"a lab's `{key}` is not read. Publish only results that count."
                    self.questions.setdefault(question, name)

    def _reader(self, settings: dict[str, Any]) -> Reader:
        """Topics of one feed share a reader, since Sparkplug data needs its birth."""
        if (key := repr(settings)) not in self._readers:
            feed = msgspec.convert({"topic": "#", **settings}, Feed)
            self._readers[key] = reader_for(feed, ProblemLog(silently), Rebirths())
        return self._readers[key]

    def _time_problem(self, rows: list[Row]) -> list[str]:
        try:
            if rows and rows[0].stamp is not None:
                self._calendar.seconds(rows[0].stamp)
        except RejectedError as error:
            return [f"{error}."]
        return []


def _documents(messages: list[CapturedMessage]) -> list[Any]:
    """A sample, and one message for each set of keys: a flag may come only with a failure."""
    documents: dict[object, Any] = {}
    step = len(messages) // _MOST_STUDIED + 1
    for index, message in enumerate(messages):
        with suppress(RejectedError, WrongFormatError):
            keys = frozenset(_KEY.findall(message.payload))
            if keys not in documents or index % step == 0:
                documents[index if keys in documents else keys] = parse(message.payload)
    return list(documents.values())


def _rows(reader: Reader, messages: list[CapturedMessage], skip_retained: bool) -> Iterator[Row]:
    """Unknown JSON that is retained and has no time is taken for settings."""
    for message in messages:
        with suppress(RejectedError, WrongFormatError):
            for row in reader.read(message.topic, message.payload, time.time(), retained=False):
                if row.stamp is not None or not (skip_retained and message.retained):
                    yield row


def _is_numeric(raw: object) -> bool:
    try:
        numbers.reading(raw, decimal_comma=type(raw) is str and "," in raw)
    except RejectedError:
        return raw is None or isinstance(raw, Mark)
    return True


def _filters(topics: list[Topic], look: str, settings: dict[str, Any]) -> list[str]:
    """A few filters that cover the topics of one feed, and none of another."""
    ours = [topic.topic for topic in topics if (topic.format, topic.settings) == (look, settings)]
    if look == "sparkplug":
        groups = (topic.split("/")[1] for topic in ours if topic.startswith("spBv1.0/"))
        return [f"spBv1.0/{group}/#" for group in dict.fromkeys(groups)]
    # Above a topic of another format, a filter would catch that too. Other payloads, such as
    # text and settings, are at home beside bare numbers and Ignition's tags.
    tolerated = [(look, settings), *([(None, {})] if look in ("number", "ignition") else [])]
    others = [topic for topic in topics if (topic.format, topic.settings) not in tolerated]
    mixed = {
        tuple(parts[:length])
        for parts in (topic.topic.split("/") for topic in others)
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
