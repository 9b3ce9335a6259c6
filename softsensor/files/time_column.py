"""Finds a table's column of times, and reads it as UTC.

A time's zone comes from the first of these that states one: the cell itself, the heading or the
unit below it, a title, a column of zones, and the config's `timezone`. Without any, it stops.

Whether 03/04 is in March or April is decided once for the whole export, by the dates that fit only
one order. If none decides it, the config's `date_order` must.
"""

import re
from collections.abc import Callable, Collection, Sequence
from functools import cache

import polars as pl

from softsensor.config.files import DateOrder
from softsensor.config.zones import known_zones
from softsensor.events import UsageError
from softsensor.files import times
from softsensor.files.grid import LINE
from softsensor.files.names import word
from softsensor.files.numbers import has_digit
from softsensor.files.problems import SettingError, quoted
from softsensor.files.table import Column, Table
from softsensor.files.zones import contradicts

_CLOCK_WORDS = ("time", "zeit", "heure", "hora", "tijd")
_ODD_CLOCK = re.compile(r"[\d\s.,:h-]{1,5}|[\d:]+ ?- ?[\d:]+")
_OWN_CLOCK = r":\d?[1-9]|[1-9]\d?:|^\d{10}"
_DOTTED_CLOCK = re.compile(r"\s*\d\d?\.\d\d\.\d\d([.,]\d+)?\s*$")
# 08.30.15 can only be a time of day. 08.05.00 is taken for one too, and not for a date in 2000.
_NO_DATE = r"^\s*\d\d?\.((00|1[3-9]|[2-5]\d)\.\d\d|\d\d\.(00|\d\d[.,]\d+))\s*$"
_UTC_HEADING = re.compile(r"(?i)(utc|gmt)(?![a-z]|\s*[+−-])")
# Not "(UTC+01:00) Berlin", which is how Windows names a zone that has daylight saving.
_OFFSET_HEADING = re.compile(
    r"(?i)(?:utc|gmt|[(\[](?=.\d\d:\d\d))\s*([+−-])(\d\d?(?:\.\d+)?):?(\d\d)?\W*(\[.*\])?$"
)
_ZONE_NAME = re.compile(r"[A-Z][a-z]+(?:/[A-Z][\w-]+)+")
_ABBREVIATION = re.compile(r"(?<![A-Za-z])([A-Z]{2,3}[TZK])(?:[)\]/]|$)")
_ZONE_TITLE = re.compile(r"(?i)\W*(time ?zone|zeitzone)[\s:=]*(utc|gmt)[\s\d:+−-]*$")
_ZONE_WORDS = ("timezone", "tz", "tzcd", "tzcode", "utcoffset", "gmtoffset", "zeitzone")


class TimeColumn:
    """The times of a table: one column, or a date column with a time of day or a zone beside it."""

    def __init__(self, table: Table, role: str, columns: Sequence[Column]) -> None:
        self.table, self.role, self.columns = table, role, tuple(columns)
        headings = [table.headings[column] for column in columns]
        for row in table.sample.select(*dict.fromkeys(columns)).head(3).fill_null("").rows():
            if row[0].strip()[:1].isdigit() or times.looks_like_time(row[0]):
                break
            headings += [f"({unit.strip()})" for unit in row]
        self._zone, self._ahead = table.zone, 0  # microseconds by which the clock leads its zone
        if not any(map(_UTC_HEADING.search, headings)):
            headings += filter(_ZONE_TITLE.match, map(" ".join, table.grid.above))
        self._abbreviations: list[str] = []
        if offset := next(filter(None, map(_OFFSET_HEADING.search, headings)), None):
            minutes = (round(60 * float(offset[2])) + int(offset[3] or 0)) * (
                1 if offset[1] == "+" else -1
            )
            self._zone, self._ahead = "UTC", minutes * 60 * times.SECOND
        elif any(map(_UTC_HEADING.search, headings)):
            self._zone = "UTC"
        elif named := [z for h in headings for z in _ZONE_NAME.findall(h) if z in known_zones()]:
            self._zone = named[0]
        elif not table.sample[columns[-1]].str.contains(r":\d\d\S* ?(Z|[+-]\d|[A-Z]{3})").any():
            self._abbreviations = [name for h in headings for name in _ABBREVIATION.findall(h)]
            self.columns += tuple(c for c, h in table.headings.items() if word(h) in _ZONE_WORDS)
        self._order = cache(self._find_order)
        names_zone = table.sample[self.columns[-1]].str.contains(r"\b[A-Z]{2,3}T\s*$").any()
        self._offsets = times.zone_offsets(self._zone) if self._zone and names_zone else {}
        if self._zone and len(self.columns) > len(columns):
            self._offsets[f" {self._zone}"] = ""

    @classmethod
    def headed(cls, table: Table, role: str, taken: Collection[Column]) -> "TimeColumn | None":
        """The column whose heading suits the role."""
        candidates = table.candidates(role, taken)
        if role in table.given:
            return cls(table, role, candidates[:2])
        clocks = [column for column in candidates if _is_clock(table, column)]
        dates = [column for column in candidates if column not in clocks]
        if not dates:
            return None
        date = next((column for column in dates if _is_date(table, column)), dates[0])
        # A time such as 8.30 or 0830 must be read or refused, never left out.
        odd = [
            column
            for column in dates
            if column != date
            and word(table.headings[column]).endswith(_CLOCK_WORDS)
            and _mostly(table.sample[column], _ODD_CLOCK.fullmatch)
        ]
        return cls.at(table, role, date, clocks + odd)

    @classmethod
    def at(
        cls, table: Table, role: str, date: Column, clocks: Sequence[Column] = ()
    ) -> "TimeColumn":
        """The date column, with the time of day from another if it has none of its own."""
        if table.sample[date].str.contains(_OWN_CLOCK).any():
            return cls(table, role, [date])
        beside = str(int(date) + 1)
        if beside in table.headings and _is_clock(table, beside):
            return cls(table, role, [date, beside])
        return cls(table, role, [date, *clocks[:1]])

    def read(self, chunk: pl.DataFrame) -> pl.DataFrame:
        """The columns `text`, `time` (microseconds, or null), `date_only` and `other`.

        In the hour that repeats when clocks go back, `time` is its first pass and `other` its
        second. Elsewhere they are equal.
        """
        text = self._text(chunk)
        if self.table.grid.form == "workbook" and times.is_half_converted(text):
            raise UsageError(
                f"{self.table.grid.name}: days up to the 12th are dates and later ones are text, "
                "so the spreadsheet has probably swapped days and months; use the original export"
            )
        read = times.parse(text, self._order).with_columns(
            text=text, local=pl.col("local") & pl.col("time").is_not_null()
        )

        def first(rows: pl.Series) -> str:
            row = rows.arg_true()[0]
            return f"{self.table.grid.place(chunk[LINE][row])}: {quoted(text[row])}"

        if not read["local"].any():
            return read.with_columns(other="time")
        if self._zone is None:
            raise SettingError(
                f"{first(read['local'])} has no time zone",
                "timezone",
                "the zone of that clock, such as Europe/Berlin or UTC",
            )
        if self._abbreviations and all(contradicts(a, self._zone) for a in self._abbreviations):
            raise self.table.setting_error(
                f"{self.table.grid.name}: the times are headed {self._abbreviations[0]}, which "
                f"cannot be {self._zone}. Correct the heading if it is wrong",
                "timezone",
                "the zone of that clock, such as America/New_York",
            )
        wall = (pl.col("time") - self._ahead).cast(pl.Datetime("us")).dt
        early, late = (
            wall.replace_time_zone(self._zone, ambiguous=which, non_existent="null").dt.epoch("us")
            for which in ("earliest", "latest")
        )
        read = read.with_columns(
            time=pl.when("local").then(early).otherwise("time"),
            other=pl.when("local").then(late).otherwise("time"),
        )
        if (skipped := read["local"] & read["time"].is_null()).any():
            raise self.table.setting_error(
                f"{first(skipped)} never was in {self._zone}, where the clocks skipped that hour. "
                "Correct it, unless this clock ignores daylight saving",
                "timezone",
                "a fixed zone in that case, such as UTC, or Etc/GMT-1 for one hour ahead of it",
            )
        return read

    def ask_about_clock(self, used: Collection[Column]) -> None:
        """Stops if these are bare dates, and an unused column beside them may be their times."""
        table, date = self.table, self.columns[0]
        if table.sample[date].str.contains(_OWN_CLOCK).any():
            return
        if any(word(table.headings[column]) not in _ZONE_WORDS for column in self.columns[1:]):
            return
        for column in (str(int(date) + 1), str(int(date) - 1)):
            if column in table.headings and column not in used and _may_be_clock(table, column):
                raise table.setting_error(
                    f"{table.grid.name}: {quoted(table.headings[column])} may hold the time of day",
                    f"columns.{self.role}",
                    f"[{table.headings[date]}, {table.headings[column]}] if it does, or else list "
                    "it under `ignore`",
                )

    def unreadable(self, line: int, text: str | None) -> UsageError:
        table, order = self.table, self.table.settings.date_order
        where, heading = table.grid.place(line), table.headings[self.columns[0]]
        return UsageError(
            f"{where}: {quoted(text)} under {quoted(heading)} "
            f"is not a date and time{f' in the order {order}' if order else ''}; write it like "
            f"2026-01-31 14:30:00, or name the right column in "
            f"`{table.section}.columns.{self.role}`"
        )

    def _text(self, chunk: pl.DataFrame) -> pl.Series:
        text = chunk[self.columns[0]]
        if len(self.columns) > 1:
            date = pl.col(self.columns[0])
            if word(self.table.headings[self.columns[1]]) not in _ZONE_WORDS:
                date = date.str.replace(r"[ T]00:00(:00(\.0+)?)?\s*$", "")
            joined = pl.concat_str(date, *self.columns[1:], separator=" ", ignore_nulls=True)
            text = chunk.select(joined).to_series()
        return text.str.replace_many(self._offsets) if self._offsets else text

    def _find_order(self) -> DateOrder:
        """The one order in which all the dates of this export make sense."""
        if self.table.settings.date_order:
            return self.table.settings.date_order
        left, doubtful = set(times.ORDERS), None
        for table in dict.fromkeys([self.table, *self.table.export]):
            for chunk in table.chunks():
                possible, example = times.possible_orders(self._text(chunk))
                left, doubtful = left & possible, doubtful or example
                if len(left) == 1:
                    return left.pop()
                if not left:
                    raise UsageError(
                        f"{table.grid.name}: some dates start with the day and some with the "
                        "month; write them all in one way, such as 2026-01-31"
                    )
            if doubtful is None:
                return min(left)
        raise self.table.setting_error(
            f"{self.table.grid.name}: dates such as {quoted(doubtful)} have more than one meaning",
            "date_order",
            " or ".join(sorted(left)) + " (the order of day, month and year)",
        )


def date_columns(table: Table, taken: Collection[Column] = ()) -> list[Column]:
    """The columns that hold dates, whatever their headings."""
    return [column for column in table.headings if column not in taken and _is_date(table, column)]


def holds_times(table: Table, column: Column) -> bool:
    return _is_date(table, column) or _is_clock(table, column)


def _is_date(table: Table, column: Column) -> bool:
    return _mostly(table.sample[column], times.looks_like_time) and not _is_clock(table, column)


def _is_clock(table: Table, column: Column) -> bool:
    cells = table.sample[column]
    dotted = cells.str.contains(_NO_DATE).any()
    return _mostly(cells, (_DOTTED_CLOCK if dotted else times.CLOCK_ONLY).match)


def _may_be_clock(table: Table, column: Column) -> bool:
    """Whether cells such as 8.30 are too round, or too many, to be a quantity by chance."""
    cells = table.sample[column].str.strip_chars()
    cells = cells.filter(cells.str.contains(r"^\d")).unique()
    if re.search(r"[/%°]|^pH", table.headings[column]):
        return False
    if not cells.str.contains(r"^([01]?\d|2[0-4])[.h][0-5]\d$").all():
        return False
    hours = set(cells.str.extract(r"^(\d+)").cast(pl.Int64))
    is_round = cells.str.contains("[05]$" if len(hours) > 1 else "[03]0$").all()
    is_small = max(hours, default=0) < 5  # such as a dilution of 1.00
    return not is_small and (is_round or (len(cells) > 7 and len(hours) > 2))


def _mostly(cells: pl.Series, test: Callable[[str], object]) -> bool:
    telling = [cell for cell in cells.drop_nulls().head(20) if has_digit(cell)]
    return 2 * sum(bool(test(cell)) for cell in telling) > len(telling)
