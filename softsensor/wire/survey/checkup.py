"""Which of a config's tags and labs are arriving, and what is wrong with the others."""

import difflib
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec

from softsensor.config import Config
from softsensor.config.values import spoken
from softsensor.events import RejectedError
from softsensor.wire.decoder import Decoder
from softsensor.wire.names import TagMatcher, levels
from softsensor.wire.survey.capture import CapturedMessage, short_names, silently, spellings
from softsensor.wire.topics import matches

_MOST_REFUSALS = 20
_CLOCK_TOLERANCE = 600.0  # seconds, which include the time spent listening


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
    """Messages that were refused for one reason."""

    topic: str  # the first of them
    reason: str
    detail: str
    count: int = 0


@dataclass
class Checkup:
    """How each configured tag and each sensor's labs arrived, and what was refused."""

    tags: list[Arrival]
    labs: list[Arrival]
    refusals: list[Refusal]


def examine(config: Config, messages: Sequence[CapturedMessage]) -> Checkup:
    # A capture can have analysers' results without a change, and they still show the feed works.
    every_value = tuple(msgspec.structs.replace(feed, repeats=False) for feed in config.lab_feeds)
    decoder = Decoder(msgspec.structs.replace(config, labs=every_value), warn=silently)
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
        for feeds, take in (config.measurements, measurements), (config.lab_feeds, lab_results):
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


def _clock_problem(ahead: float) -> str:
    if abs(ahead) < _CLOCK_TOLERANCE:
        return ""
    side = "ahead of" if ahead > 0 else "behind"
    return f"its time is {spoken(abs(ahead))} {side} this machine's clock"


class _Suggestions:
    """The arriving names that match no tag, and that a tag may be a misspelling of."""

    def __init__(self, names: TagMatcher, sensors: Iterable[str] = ()) -> None:
        self._sensors = {name.casefold(): name for name in sensors}
        # By number of levels: each ending, and how to write it so that it is not ambiguous.
        self._endings: defaultdict[int, dict[str, str]] = defaultdict(dict)
        for source, short in short_names(names.unmatched()).items():
            for name in spellings(source):
                ending = self._endings[len(levels(name))]
                ending.setdefault(name.casefold(), max(name, short, key=len))

    def near(self, tag: str) -> list[str]:
        written = self._endings[1] | self._endings[len(levels(tag))] | self._sensors
        close = difflib.get_close_matches(tag.casefold(), written)
        return list(dict.fromkeys(written[name] for name in close))
