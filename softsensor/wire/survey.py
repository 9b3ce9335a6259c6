"""What captured messages hold: for writing a config, and for checking one against a broker."""

import difflib
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Protocol, get_args

import msgspec

from softsensor.config import Config
from softsensor.config.feeds import Feed, Format
from softsensor.config.values import spoken
from softsensor.events import RejectedError
from softsensor.wire import numbers
from softsensor.wire.decoder import Decoder
from softsensor.wire.labs import lab_messages
from softsensor.wire.names import Names, levels, source_name, written_endings
from softsensor.wire.output import is_output
from softsensor.wire.presets import LAB, looks_like
from softsensor.wire.problems import Problems
from softsensor.wire.readers import reader_for
from softsensor.wire.rebirths import Rebirths
from softsensor.wire.rows import MAX_PAYLOAD, Mark, Reader, WrongFormatError
from softsensor.wire.topics import matches

_MOST_REFUSALS = 20
_CLOCK_TOLERANCE = 600.0  # seconds, which include the time spent listening
_NOT_TAGS = ("bdSeq", "Node Control/", "Device Control/")  # Sparkplug's own metrics


class Message(Protocol):
    @property
    def topic(self) -> str: ...
    @property
    def payload(self) -> bytes: ...
    @property
    def retained(self) -> bool: ...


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


@dataclass
class Arrival:
    """How a configured tag, or a sensor's labs, came in."""

    name: str
    count: int = 0  # of usable values
    last: float | None = None
    problem: str = ""
    near: list[str] = field(default_factory=list)


@dataclass
class Refusal:
    topic: str  # the first of them
    reason: str
    detail: str
    count: int = 0


@dataclass
class Checkup:
    tags: list[Arrival]
    labs: list[Arrival]
    refusals: list[Refusal]


def discover(messages: Iterable[Message], prefix: str = "softsensor") -> Discovery:
    looks: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
    sources: defaultdict[str, dict[str, bool]] = defaultdict(dict)  # by topic; true if numeric
    whole: set[str] = set()
    sensors: dict[str, None] = {}
    readers: dict[str, Reader] = {
        name: reader_for(Feed("#", name), Problems(_silently), Rebirths())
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
    short = _short_names({name for names in sources.values() for name in names}, whole)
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


def examine(config: Config, messages: Sequence[Message]) -> Checkup:
    # A capture can have analysers' results without a change, and they still show the feed works.
    every_value = tuple(msgspec.structs.replace(feed, repeats=False) for feed in config.labs)
    decoder = Decoder(msgspec.structs.replace(config, labs=every_value), warn=_silently)
    tags = {name: Arrival(name) for name in config.tags}
    labs = {name: Arrival(name) for name in config.sensors}
    other_sensors = set()
    refusals: dict[tuple[str, str], Refusal] = {}
    now = time.time()

    def measurements(topic: str, payload: bytes, retained: bool) -> None:
        for readings in decoder.measurements(topic, payload, now, retained):
            for tag, value in zip(readings.tags, readings.values, strict=True):
                if math.isfinite(value):
                    tags[tag].count += 1
                    tags[tag].last = None if tag in config.text_tags else value
                    if config.clock == "wall" and not (retained or readings.historical):
                        tags[tag].problem = _clock_problem(readings.time - now)

    def lab_results(topic: str, payload: bytes, retained: bool) -> None:
        for lab in decoder.labs(topic, payload, now, retained):
            if arrival := labs.get(lab.sensor):
                arrival.count += 1
                arrival.last = lab.value
            else:
                other_sensors.add(lab.sensor)

    for message in messages:
        for feeds, take in (config.measurements, measurements), (config.labs, lab_results):
            try:
                if any(matches(feed.topic, message.topic) for feed in feeds):
                    take(message.topic, message.payload, message.retained)
            except RejectedError as error:
                refusal = Refusal(message.topic, error.reason, str(error))
                kind = error.reason, str(error) if error.reason == "format" else message.topic
                refusals.setdefault(kind, refusal).count += 1

    told = {subject: detail for (_, subject), detail in decoder.faults.told.items()}
    suggestions = _Suggestions(decoder.names)
    for arrival in tags.values():
        arrival.problem = told.pop(arrival.name, arrival.problem)
        if not arrival.count and not arrival.problem:
            arrival.near = suggestions.near(arrival.name)
    for source in decoder.lab_sources:
        suggestions = _Suggestions(source.names, other_sensors)
        for tag, sensor in source.sensors.items():
            if sensor in labs and not (arrival := labs[sensor]).count:
                arrival.problem = arrival.problem or told.pop(tag, "")
                arrival.near = arrival.near or suggestions.near(tag)
    for (reason, subject), detail in decoder.faults.told.items():
        if subject in told:
            refusals[reason, subject] = Refusal(subject, reason, detail, decoder.problems[reason])
    worst = sorted(refusals.values(), key=lambda refusal: -refusal.count)
    return Checkup(list(tags.values()), list(labs.values()), worst[:_MOST_REFUSALS])


def _silently(warning: str) -> None:
    """The survey reports problems itself."""


def _clock_problem(ahead: float) -> str:
    if abs(ahead) < _CLOCK_TOLERANCE:
        return ""
    side = "ahead of" if ahead > 0 else "behind"
    return f"its time is {spoken(abs(ahead))} {side} this machine's clock"


def _is_numeric(raw: object) -> bool:
    try:
        numbers.reading(raw, decimal_comma=True)
    except RejectedError:
        return raw is None or isinstance(raw, Mark)
    return True


def _short_names(sources: Iterable[str], whole: Iterable[str] = ()) -> dict[str, str]:
    """For each source, its shortest ending that no other source has."""
    spellings = {source: _spellings(source) for source in sources}
    claims = Counter(levels(name) for names in spellings.values() for name in names)
    return {
        source: next((name for name in names if claims[levels(name)] == 1 and _tells(name)), source)
        for source, names in spellings.items()
    } | {source: source for source in whole if source in spellings}


def _spellings(source: str) -> list[str]:
    """Shortest first, and those without a last level `value` before those with it."""
    bare = [source[: -len("/value")]] if levels(source)[1:][-1:] == ("value",) else []
    return [ending for name in (*bare, source) for ending in written_endings(name)]


def _tells(name: str) -> bool:
    """Whether a name says which tag it is, as `PV` and `7` do not."""
    return name.lower() not in ("pv", "sp", "op", "value") and not name.isdecimal()


class _Suggestions:
    """The arriving names that match no tag, and that a tag may be a misspelling of."""

    def __init__(self, names: Names, sensors: Iterable[str] = ()) -> None:
        self._sensors = {name.casefold(): name for name in sensors}
        # By number of levels: each ending, and how to write it so that it is not ambiguous.
        self._endings: defaultdict[int, dict[str, str]] = defaultdict(dict)
        for source, short in _short_names(names.unmatched()).items():
            for name in _spellings(source):
                ending = self._endings[len(levels(name))]
                ending.setdefault(name.casefold(), max(name, short, key=len))

    def near(self, tag: str) -> list[str]:
        written = self._endings[1] | self._endings[len(levels(tag))] | self._sensors
        close = difflib.get_close_matches(tag.casefold(), written)
        return list(dict.fromkeys(written[name] for name in close))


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
