"""Lab messages, and labs that come as ordinary tags or from an analyser.

A lab needs the time at which its sample was drawn. A lab message states it. For a tag it is the
value's timestamp, or else its arrival, less the feed's `delay`. If it is unknown, the lab is
refused.

Gateways and analysers send the last result again and again, and it must be learnt only once. With
`repeats`, only a changed value is a new lab. By default, an equal value that comes again within
six minutes is the same lab.

One faulty lab does not spoil the others in its message.
"""

import reprlib
from collections.abc import Iterator, Set
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, Literal

import msgspec

from softsensor.config import Config
from softsensor.config.feeds import LabFeed
from softsensor.events import FUTURE, Lab, RejectedError, iso
from softsensor.wire import numbers
from softsensor.wire.documents import parse
from softsensor.wire.names import TagMatcher, source_name
from softsensor.wire.presets import is_lab
from softsensor.wire.problems import ProblemLog, Refusals
from softsensor.wire.rows import MAX_NAME, Mark, Reader, Row, undated_retained
from softsensor.wire.times import Calendar

MAX_LABS = 50_000  # in one message

_OUTAGE = 60.0  # the shortest silence that counts as one
_POLLED = 360.0  # a result that comes again within this many seconds is the same lab
_BURST = 2.0  # undated results that come closer together than this were queued

# A refused lab is quoted fully enough to be entered again.
_QUOTE = reprlib.Repr()
_QUOTE.maxlevel, _QUOTE.maxdict, _QUOTE.maxstring = 1, 12, 60


class _LabMessage(msgspec.Struct):
    """One lab in our own JSON format, before its times and value are checked."""

    sensor: str | int | None = None
    sampled_at: Any = None
    value: Any = None
    id: str | int | float | None = None
    reported_at: Any = None
    sampled_from: Any = None
    withdrawn: bool | None = None


def lab_messages(payload: bytes) -> list[Any] | None:
    """The items of a lab message, or None if this is other JSON."""
    document = parse(payload)
    items = document if type(document) is list else [document]
    return items if any(type(item) is dict and is_lab(item) for item in items) else None


@dataclass
class Analyser:
    """A tag that repeats its last result, so that only a change is news.

    The sample time follows from when the change was seen. Where that moment was missed, as for
    the first value after a start, the value is only something to compare the next one with.
    """

    result: object
    heard: float = 0.0
    changed: float = 0.0
    repeats_every: float | None = None

    def is_news(self, result: object, time: float, soonest: float) -> bool:
        silence = time - self.heard
        if silence < 0:  # delivered again, or out of order
            return False
        known, self.heard = self.heard, time
        if result == self.result:
            if known and silence:
                self.repeats_every = silence
            return False
        held = time - self.changed
        self.result, self.changed = result, time
        outage = self.repeats_every and silence > max(5 * self.repeats_every, _OUTAGE)
        if outage or held < soonest:
            raise RejectedError(
                "time", "it changed during an outage, so its sample time is unknown"
            )
        return True


class LabSource:
    """Turns what arrives on one entry of the config's `labs` into labs."""

    def __init__(self, feed: LabFeed, reader: Reader, config: Config, problems: ProblemLog) -> None:
        self.feed = feed
        self.reader = reader
        self.sensors = feed.tags or {name: name for name in config.sensors}  # by tag
        self.names = TagMatcher(self.sensors)
        self.analysers: dict[str, Analyser] = {}
        self._repeats = feed.delay is not None if feed.repeats is None else feed.repeats
        self._calendar = Calendar(config.timezone, feed.layout.time_format if feed.layout else None)
        self._problems = problems

    def from_messages(self, items: list[Any], topic: str) -> list[Lab]:
        if len(items) > MAX_LABS:
            raise RejectedError("too_large", f"send at most {MAX_LABS:,} labs in one message")
        labs = []
        refused = []
        for item in items:
            try:
                labs.append(self._from_message(item, topic))
            except RejectedError as error:
                refused.append((f"the lab {_QUOTE.repr(item)}", error))
        self._problems.settle(refused, any_kept=bool(labs))
        return labs

    def from_rows(
        self, rows: list[Row], now: float, retained: bool, skip: Set[str], refused: Refusals
    ) -> list[Lab]:
        """The labs among ordinary tags. Those that cannot be read are added to `refused`."""
        results = []
        for tag, row, raw in self._values(rows, skip):
            try:
                if ambiguity := self.names.ambiguity(tag):
                    raise RejectedError("ambiguous", ambiguity)
                result = numbers.result(raw, self.feed.decimal_comma)
                undated = row.stamp is None
                if not (row.restated or (undated and retained)):
                    results.append((self._time(row.stamp, now), tag, result, undated))
                elif self._repeats:
                    self.analysers[tag] = Analyser(result)
                elif undated:
                    raise undated_retained()
            except RejectedError as error:
                refused.append((tag, error))
        labs = []
        for time, tag, result, undated in sorted(results, key=itemgetter(0)):
            try:
                if (
                    self._is_news(tag, result, time, undated)
                    if self._repeats
                    else not self._polled(tag, result, time)
                ):
                    labs.append(self._lab(tag, time, *result))
            except RejectedError as error:
                refused.append((tag, error))
        return labs

    def refuse_strays(self, rows: list[Row]) -> None:
        """Where each tag on a feed is some sensor's lab, a misspelt one must not just vanish."""
        if self.feed.tags or self._repeats or self.feed.format == "sparkplug":
            return
        names = [source_name(row.scope, key) for row in rows for key in row.fields]
        if names and not any(r.tags for _, r in self.names.routes(rows, self.reader.naming)):
            raise RejectedError(
                "no_sensor",
                f"no sensor is named like {_QUOTE.repr(names)[1:-1]}; if that is a sensor's lab, "
                "say whose under the feed's `tags`",
            )

    def _values(self, rows: list[Row], skip: Set[str]) -> Iterator[tuple[str, Row, Any]]:
        for row, route in self.names.routes(rows, self.reader.naming):
            for tag, key in zip(route.tags, route.keys, strict=True):
                if tag not in skip and row.fields[key] not in (Mark.offline, Mark.unsure):
                    yield tag, row, row.fields[key]

    def _lab(self, tag: str, time: float, value: float, sign: Literal["<", ">"] | None) -> Lab:
        if delay := self.feed.delay:
            return Lab(self.sensors[tag], round(time - delay, 6), value, time, censored=sign)
        return Lab(self.sensors[tag], time, value, censored=sign)

    def _time(self, stamp: Any, now: float) -> float:
        if stamp is None:
            if self.feed.delay is None:
                raise RejectedError("time", "it has no sample time; send one, or set `delay`")
            return round(now, 6)
        time = self._calendar.seconds(stamp, now if self._repeats else 0.0)
        if self._repeats and time > now + FUTURE:  # it would make every later one look old
            raise RejectedError("time", f"{iso(time)} is in the future; check the sender's clock")
        return time

    def _polled(self, tag: str, result: object, time: float) -> bool:
        """Whether a gateway that polls the tag has only read the last result again."""
        if self.feed.repeats is False:
            return False
        last = self.analysers.get(tag)
        if last and time <= last.heard:  # delivered again, or out of order
            return last.result == result and last.changed < time
        again = last is not None and last.result == result and time - last.heard <= _POLLED
        self.analysers[tag] = Analyser(result, time, last.changed if last and again else time)
        return again

    def _is_news(self, tag: str, result: object, time: float, undated: bool) -> bool:
        analyser = self.analysers.setdefault(tag, Analyser(result, time, time))
        if undated:  # arrival is in order, even if our clock steps back
            analyser.heard = min(analyser.heard, time)
        return analyser.is_news(result, time, min(self.feed.delay or 0, _BURST) if undated else 0)

    def _from_message(self, item: Any, topic: str) -> Lab:
        try:
            message = msgspec.convert(item, _LabMessage, strict=False)
        except ValueError as error:
            raise RejectedError("lab", str(error)) from None
        given = _text(message.sensor)
        name = given or topic.rpartition("/")[2]
        if not given and name not in self.sensors:
            raise RejectedError("lab", "it needs `sensor`")
        sensor, identity = self.sensors.get(name, name), _text(message.id)
        sampled_at, reported_at, sampled_from = (
            None if stamp in (None, "") else self._calendar.seconds(stamp)
            for stamp in (message.sampled_at, message.reported_at, message.sampled_from)
        )
        if message.withdrawn:
            if sampled_at is None and identity is None:
                raise RejectedError("lab", "to be withdrawn it needs `id` or `sampled_at`")
            return Lab(sensor, sampled_at, None, reported_at, identity, withdrawn=True)
        if sampled_at is None:
            raise RejectedError("lab", "it needs `sampled_at`, the time the sample was drawn")
        if sampled_from is not None and sampled_from > sampled_at:
            raise RejectedError("lab", "`sampled_from` must not be after `sampled_at`")
        value, censored = numbers.result(message.value, self.feed.decimal_comma)
        return Lab(sensor, sampled_at, value, reported_at, identity, sampled_from, censored)


def _text(name: str | float | None) -> str | None:
    """17, 17.0 and "17" are the same id."""
    if isinstance(name, float) and name.is_integer():
        name = int(name)
    text = "" if name is None else str(name).strip()
    if len(text) > MAX_NAME:
        raise RejectedError("too_large", f"its `sensor` or `id` is over {MAX_NAME} characters")
    return text or None
