"""Messages to readings and labs, by the feeds in the config."""

import json
import logging
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

from softsensor.config import Config
from softsensor.config.feeds import Feed, LabFeed
from softsensor.events import Lab, Readings, RejectedError
from softsensor.wire import topics
from softsensor.wire.documents import parse
from softsensor.wire.guessing import guess
from softsensor.wire.labs import LabSource, lab_messages
from softsensor.wire.measurements import MeasurementFeed
from softsensor.wire.names import TagMatcher
from softsensor.wire.output import is_output
from softsensor.wire.presets import LAB, LINE_PROTOCOL, PRESETS, looks_like
from softsensor.wire.problems import ProblemLog, Refusals
from softsensor.wire.readers import reader_for
from softsensor.wire.rebirths import Rebirths
from softsensor.wire.rows import MAX_NAME, MAX_PAYLOAD, Reader, WrongFormatError, too_large

log = logging.getLogger(__name__)

_MOST_TOPICS = 50_000  # whose feeds are remembered
_LAB_KEYS = "`sensor`, `sampled_at` and `value`"
_ROW_KEYS = "`time`, and `values` as an object of tags"


class _Feeds(NamedTuple):
    """The feeds that read one topic."""

    measurements: MeasurementFeed | None
    labs: Sequence[LabSource]
    own: bool = False  # it is the daemon's output


class Decoder:
    """Finds the feed for each message, and turns the message into readings or labs.

    Each method that takes a message raises RejectedError if nothing in it can be used.

    On a reload, pass the `previous` decoder: feeds that are unchanged then keep their Sparkplug
    births and their analysers' last results, and the counts go on.
    """

    def __init__(
        self,
        config: Config,
        previous: "Decoder | None" = None,
        warn: Callable[[str], object] = log.warning,
    ) -> None:
        self.faults: ProblemLog = previous.faults if previous else ProblemLog(warn)
        self.problems = self.faults.counts
        self.names = TagMatcher(config.tags, config.text_tags)
        self._prefix = config.mqtt.prefix
        self._rebirths: Rebirths = previous._rebirths if previous else Rebirths()
        self._topics: dict[str, _Feeds] = {}
        self._readers: list[tuple[Feed, Reader]] = []

        def reader(feed: Feed) -> Reader:
            kept = (r for old, r in previous._readers if old == feed) if previous else iter(())
            found = next(kept, None) or reader_for(
                feed, self.faults, self._rebirths, data_clock=config.clock == "data"
            )
            self._readers.append((feed, found))
            return found

        self._measurements = [
            MeasurementFeed(feed, reader(feed), config, self.names, self.faults)
            for feed in sorted(config.measurements, key=_breadth)
        ]
        self.lab_sources: list[LabSource] = [
            LabSource(feed, reader(feed), config, self.faults)
            for feed in sorted(config.lab_feeds, key=_breadth)
        ]
        for source, old in product(self.lab_sources, previous.lab_sources if previous else ()):
            if source.feed == old.feed:
                source.analysers = old.analysers

    def measurements(
        self, topic: str, payload: bytes, now: float, retained: bool = False
    ) -> list[Readings]:
        """The configured tags in a message of the measurements' connection, oldest first."""
        source, labs, own = self._topics.get(topic) or self._find(topic)
        if source is None or not 0 < len(payload) <= MAX_PAYLOAD:
            if own:
                return []
            raise _unusable(payload, "measurements", wanted=source is not None)
        try:
            rows = source.reader.read(topic, payload, now, retained)
        except WrongFormatError:
            _refuse_format(topic, payload, source.feed, unless=[lab.feed for lab in labs])
            return []
        return source.readings(rows, now, retained)

    def labs(self, topic: str, payload: bytes, now: float, retained: bool = False) -> list[Lab]:
        """The labs in a message of the labs' connection."""
        measurements, sources, own = self._topics.get(topic) or self._find(topic)
        if not sources or not 0 < len(payload) <= MAX_PAYLOAD:
            if own:
                return []
            raise _unusable(payload, "labs", wanted=bool(sources))
        first = sources[0]
        try:
            if first.feed.format == "json" and first.feed.layout is None:
                if items := lab_messages(payload):
                    return first.from_messages(items, topic)
                if measurements and first.feed.tags is None and first.feed.delay is None:
                    raise WrongFormatError  # a measurement named like a sensor is not its lab
            rows = first.reader.read(topic, payload, now, retained)
        except WrongFormatError:
            others = [measurements.feed] if measurements else []
            _refuse_format(topic, payload, first.feed, unless=others)
            return []
        labs: list[Lab] = []
        refused: Refusals = []
        served: set[str] = set()  # by a more specific feed
        for source in sources:
            labs += source.from_rows(rows, now, retained, served, refused)
            served.update(source.sensors)
        self.faults.settle(refused, any_kept=bool(labs))
        if not (labs or measurements) and len(sources) == 1:
            first.refuse_strays(rows)
        return labs

    def requests(self) -> list[tuple[str, bytes]]:
        """Sparkplug rebirth requests to publish now."""
        return self._rebirths.take()

    def disconnected(self, now: float) -> list[Readings]:
        """The measurements' connection is lost, so silence no longer means unchanged."""
        return [
            readings
            for source in self._measurements
            for readings in source.readings(source.reader.disconnected(now), now, retained=False)
        ]

    def _find(self, topic: str) -> _Feeds:
        """The most specific feed for measurements, and the lab feeds that share one format."""
        if len(topic) > MAX_NAME:
            raise RejectedError("too_large", f"the topic is over {MAX_NAME} characters")
        if len(self._topics) >= _MOST_TOPICS:
            self._topics.clear()
        if is_output(self._prefix, topic):
            found = _Feeds(None, (), own=True)
        else:
            labs = [lab for lab in self.lab_sources if topics.matches(lab.feed.topic, topic)]
            found = _Feeds(
                next((m for m in self._measurements if topics.matches(m.feed.topic, topic)), None),
                [lab for lab in labs if _alike(lab.feed, labs[0].feed)],
            )
        self._topics[topic] = found
        return found


def _breadth(feed: Feed) -> tuple[int, bool]:
    return topics.breadth(feed.topic)


def _alike(one: Feed, other: Feed) -> bool:
    return (one.format, one.layout) == (other.format, other.layout)


def _unusable(payload: bytes, section: str, wanted: bool) -> RejectedError:
    if not wanted:
        return RejectedError("no_feed", f"no entry under `{section}` in the config has this topic")
    return too_large() if payload else RejectedError("empty", "the payload is empty")


def _refuse_format(topic: str, payload: bytes, feed: Feed, unless: Sequence[Feed]) -> None:
    """Raises, unless the message is meant for a feed of the other connection."""
    look = looks_like(topic, payload)
    for other in unless:
        if other.layout or other.format == ("json" if look == LAB else look):
            return
    expected = "in the feed's layout" if feed.layout else f"in format {feed.format}"
    if look == LAB:
        advice = "it looks like a lab message, which a `labs` entry of format json reads"
    elif look == LINE_PROTOCOL:
        advice = 'it looks like line protocol; set data_format = "json" in Telegraf'
    elif look in PRESETS and (found := guess(topic, [parse(payload)], look)).layout:
        layout = json.dumps(found.settings()["layout"])
        advice = f"set `format: {found.format}` and `layout: {layout}` on the feed"
        advice = ". ".join([advice, *found.questions])
    elif look not in (None, feed.format):
        advice = f"it looks like {look}; set `format: {look}` on the feed"
    elif payload.lstrip().startswith((b"{", b"[")) and _is_json(payload):
        advice = "for JSON of your own, give the feed a `layout` that says which keys hold what"
        advice += "; `softsensor init --broker` proposes one"
        if feed.format == "json" and not feed.layout:
            advice = f"it needs {_LAB_KEYS if isinstance(feed, LabFeed) else _ROW_KEYS}; {advice}"
    else:
        raise RejectedError("malformed", f"the payload is not {expected}: {payload[:80]!r}")
    raise RejectedError("format", f"the payload is not {expected}: {advice}")


def _is_json(payload: bytes) -> bool:
    try:
        parse(payload)
    except WrongFormatError:
        return False
    return True
