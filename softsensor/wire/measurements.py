"""Rows to readings."""

import math
from operator import attrgetter
from typing import Any

from softsensor.config import Config
from softsensor.config.feeds import Feed
from softsensor.events import BAD, SILENT, Readings, RejectedError
from softsensor.wire import numbers
from softsensor.wire.names import TagMatcher
from softsensor.wire.problems import ProblemLog
from softsensor.wire.rows import Mark, Reader, Row, undated_retained
from softsensor.wire.times import Calendar

_BY_TIME = attrgetter("time")


class MeasurementFeed:
    """Turns the rows of one entry of the config's `measurements` into readings."""

    def __init__(
        self, feed: Feed, reader: Reader, config: Config, names: TagMatcher, problems: ProblemLog
    ) -> None:
        self.feed = feed
        self.reader = reader
        self._names = names
        self._problems = problems
        self._text_tags = config.text_tags
        self._calendar = Calendar(config.timezone, feed.layout.time_format if feed.layout else None)
        # In a replay every row's time closes, whichever tags it has. So it does here.
        self._keeps_every_row = config.clock == "data" and feed.format == "json"

    def readings(self, rows: list[Row], now: float, retained: bool) -> list[Readings]:
        """The configured tags in these rows, oldest first."""
        readings = []
        refused = []
        for row, route in self._names.routes(rows, self.reader.naming):
            if not route.tags and not (self._keeps_every_row and row.stamp):
                continue
            try:
                if row.stamp is not None:
                    time = self._calendar.seconds(row.stamp, now)
                elif retained:
                    raise undated_retained()
                else:
                    time = round(now * 1e6) / 1e6
            except RejectedError as error:
                refused.append((route.tags[0] if route.tags else self.feed.topic, error))
                continue
            fields = row.fields
            values = [*fields.values()] if route.whole else [*map(fields.__getitem__, route.keys)]
            if not (route.plain and row.numeric):
                values = self._numbers(route.tags, values, route.plain)
            readings.append(Readings(time, route.tags, values, row.on_change, row.historical))
        if refused:
            self._problems.settle(refused, any_kept=bool(readings))
        if len(readings) > 1:
            readings.sort(key=_BY_TIME)
        return readings

    def _numbers(self, tags: tuple[str, ...], values: list[Any], plain: bool) -> list[float]:
        try:
            if plain and math.isfinite(sum(values, 0.0)):
                return [*map(float, values)]
        except (TypeError, OverflowError):
            pass
        return [*map(self._number, tags, values)]

    def _number(self, tag: str, raw: object) -> float:
        try:
            if ambiguity := self._names.ambiguity(tag):
                raise RejectedError("ambiguous", ambiguity)
            if raw is Mark.unsure:
                return SILENT
            if tag in self._text_tags:
                return numbers.label(raw)
            return numbers.reading(raw, self.feed.decimal_comma)
        except RejectedError as error:
            self._problems.note(error.reason, tag, str(error))
            return BAD
