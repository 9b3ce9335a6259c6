"""The reader for each format."""

import msgspec

from softsensor.config.feeds import Feed, LabFeed
from softsensor.wire.documents import Walker, parse
from softsensor.wire.presets import LINE_PROTOCOL, PRESETS, is_foreign, looks_like
from softsensor.wire.problems import ProblemLog
from softsensor.wire.rebirths import Rebirths
from softsensor.wire.rows import Reader, Row, WrongFormatError

_NOT_ONE_VALUE = ("sparkplug", LINE_PROTOCOL)


def reader_for(
    feed: Feed, problems: ProblemLog, rebirths: Rebirths, data_clock: bool = False
) -> Reader:
    if feed.format == "sparkplug":
        from softsensor.wire.sparkplug import SparkplugReader  # protobuf is slow to import

        asks = rebirths if feed.rebirth else None
        if isinstance(feed, LabFeed):
            return SparkplugReader(problems, asks, "samples" if feed.delay is None else "analyser")
        return SparkplugReader(problems, asks, "history" if data_clock else "live")
    if feed.format == "number":
        return NumberReader(feed.decimal_comma)
    if feed.format == "json" and feed.layout is None:
        return NativeReader(feed, problems)
    return JsonReader(feed, problems)


class NumberReader(Reader):
    """One value as text. The topic is its name."""

    _decode = msgspec.json.Decoder(float).decode

    def __init__(self, decimal_comma: bool) -> None:
        self._decimal_comma = decimal_comma

    def read(self, topic: str, payload: bytes, now: float, retained: bool) -> list[Row]:
        try:
            value = self._decode(payload)
        except ValueError:
            return self._text(topic, payload)
        if self._decimal_comma and b"." in payload:  # the point may mark thousands
            return self._text(topic, payload)
        return [Row(topic, None, {"": value}, True)]

    def _text(self, topic: str, payload: bytes) -> list[Row]:
        text = payload.decode("utf-8-sig", errors="replace").strip()
        if text.startswith(("{", "[")) or looks_like(topic, payload) in _NOT_ONE_VALUE:
            raise WrongFormatError
        return [Row(topic, None, {"": None if text == "null" else text.strip('"')})]


class JsonReader(Reader):
    """Reads JSON by a gateway's preset, with any changes from the feed's `layout`."""

    def __init__(self, feed: Feed, problems: ProblemLog) -> None:
        preset = PRESETS[feed.format]
        self._preset = preset.changed_by(feed.layout) if feed.layout else preset
        self._walker = Walker(self._preset)
        self._feed = feed
        self._problems = problems
        self.naming = self._preset.naming

    def read(self, topic: str, payload: bytes, now: float, retained: bool) -> list[Row]:
        feed = self._feed
        if feed.format == "ignition" and topic.endswith(".props"):  # a tag's settings
            return []
        document = parse(payload)
        if feed.layout is None and is_foreign(document, self._preset):
            raise WrongFormatError
        rows = self._walker.rows(document, topic)
        if self._walker.misfits:
            self._problems.note("format", feed.topic, "part of a message does not fit the format")
        return rows


class _NativeMessage(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """The usual message in our own format: a time, and a number for each tag."""

    time: str | int | float
    values: dict[str, float]


class NativeReader(JsonReader):
    """Our own format. The usual message, a time and numbers, needs no walk and no checks."""

    _decode = msgspec.json.Decoder(_NativeMessage).decode

    def read(self, topic: str, payload: bytes, now: float, retained: bool) -> list[Row]:
        try:
            message = self._decode(payload)
        except ValueError:
            return super().read(topic, payload, now, retained)
        return [Row("", message.time, message.values, True)]
