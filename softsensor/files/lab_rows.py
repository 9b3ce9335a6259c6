"""Reads one table's labs, row by row.

No result is dropped in silence. A row that is plainly no lab (units, totals, no result, marked as
rejected) is left out and reported. A row that may be a lab, but whose value, unit or time cannot be
trusted, stops the reading with an error that names its line.

A replay must not know a result sooner than the plant did. So a lab in a history file needs a time
of reporting, or else `lab_delay`. In a live file it may have none, and then counts from now.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

import polars as pl

from softsensor.config import Config
from softsensor.config.hints import listed
from softsensor.events import Lab, UsageError
from softsensor.files.columns import LIMIT, voids
from softsensor.files.grid import LINE
from softsensor.files.lab_layout import LabLayout
from softsensor.files.names import NameIndex, fold, same_unit, split_unit, unguarded
from softsensor.files.numbers import common_unit, has_digit, number
from softsensor.files.problems import Problems, SettingError, quoted
from softsensor.files.quality import QualityColumn
from softsensor.files.times import DAY, SECOND

_LIMITS: dict[str, Literal["<", ">"]] = {"<": "<", "≤": "<", ">": ">", "≥": ">"}
_YES, _NO = ("true", "yes", "y", "x", "1", "1.0", "withdrawn"), ("", "false", "no", "n", "0", "0.0")
_SUMMARY = re.compile(
    r"(grand )?(totals?|sum|average|avg|mean|median|min(imum)?|max(imum)?|std ?dev|count|target"
    r"|spec|summe|mittelwert)\b"
)
_NOT_A_LAB = "A row that is not a lab, such as units or totals, was left out"

Row = dict[str, Any]


class LabRowReader:
    """Yields each lab of a table, with the label of its replicate, or "" if it has none."""

    def __init__(self, layout: LabLayout, config: Config, problems: Problems, live: bool) -> None:
        self._layout, self._table = layout, layout.table
        self._config, self._problems, self._live = config, problems, live
        self.void: list[Lab] = []  # live only: rows that are cancelled, or have no result
        self._others: Counter[str] = Counter()  # the rows under each name that is no sensor's
        self._points: dict[str, str] = {}
        self._units: dict[str, str] = {}  # by sensor, where only the cells tell it
        self._decimal = self._table.decimal(list(set(layout.results.values())))

    def __iter__(self) -> Iterator[tuple[Lab, str]]:
        for chunk in self._table.chunks() if self._layout.results else ():
            chunk = self._wanted(chunk)
            self._find_units(chunk)
            stamps = [each.read(chunk).to_struct(role) for role, each in self._layout.times.items()]
            chunk = chunk.with_columns(stamps)
            marks = [self._mark(chunk, column) for column in self._layout.marks]
            for row in chunk.with_columns(marks).iter_rows(named=True):
                for sensor in self._sensors(row):
                    if lab := self._lab(sensor, row):
                        self._check_point(sensor, row)
                        self._check_unit(sensor, row)
                        yield lab, self._extra(row, "replicate")
        self._note_others()

    def _wanted(self, chunk: pl.DataFrame) -> pl.DataFrame:
        """Without the rows that are blank, or about something else."""
        layout = self._layout
        for column, wanted in layout.where.items():
            cells = [cell for cell in chunk[column].drop_nulls().unique() if fold(cell) == wanted]
            chunk = chunk.filter(pl.col(column).is_in(cells))
        telling = {*layout.results.values(), layout.sensor, layout.extras.get("withdrawn")}
        filled = [pl.col(column).str.strip_chars() != "" for column in telling if column]
        chunk = chunk.filter(pl.any_horizontal(filled))
        if layout.sensor and layout.sensors:
            counts = chunk[layout.sensor].drop_nulls().rename("name").value_counts().sort("name")
            others = {n: c for n, c in counts.iter_rows() if fold(n) not in ("", *layout.sensors)}
            self._others.update(others)
            chunk = chunk.filter(~pl.col(layout.sensor).is_in(list(others)).fill_null(False))
        return chunk

    def _mark(self, chunk: pl.DataFrame, column: str) -> pl.Series:
        """For each row, whether this column rejects it, and the sign if it is only a limit."""
        quality, owner = QualityColumn(self._table, column), self._layout.marks[column]
        if owner and owner not in self._layout.results.values():
            return pl.Series(f"mark {column}", [None] * len(chunk))
        if column in self._layout.remarks:
            mark = pl.struct(bad=voids(pl.col(column)), sign=pl.lit(None, pl.String))
            return chunk.select(mark.alias(f"mark {column}")).to_series()
        sign = quality.cells(chunk).str.extract(LIMIT)
        dated = chunk["sampled_at"].struct["time"].is_not_null()  # not units, nor totals
        bad = quality.bad_labs(chunk.with_columns(pl.when(dated).then(column)))
        return pl.DataFrame({"bad": bad, "sign": sign}).to_struct(f"mark {column}")

    def _about(self, sensor: str, columns: dict[str, str | None]) -> list[str]:
        return [c for c, owner in columns.items() if owner in (None, self._layout.results[sensor])]

    def _check_unit(self, sensor: str, row: Row) -> None:
        stated, headed = self._stated_units(sensor)
        self._table.check_unit(sensor, headed)
        for column in self._about(sensor, self._layout.units):
            unit = _text(row[column])
            self._table.check_unit(sensor, unit, row[LINE])
            if unit and stated and not same_unit(unit, stated):
                raise self._error(
                    row,
                    f"{sensor} is in {quoted(unit)} here, but its `unit` is {quoted(stated)}; "
                    "convert the values, or spell the two alike if they are the same unit",
                )

    def _find_units(self, chunk: pl.DataFrame) -> None:
        """Where no unit is stated, one that follows all of a sensor's results is its own."""
        layout = self._layout
        for sensor, column in layout.results.items():
            if sensor in self._units or any(self._stated_units(sensor)):
                continue
            cells = chunk[column]
            if layout.sensor and layout.sensors:
                names = chunk[layout.sensor].drop_nulls().unique()
                its = [name for name in names if layout.sensors.get(fold(name)) == sensor]
                cells = cells.filter(chunk[layout.sensor].is_in(its))
            if len(cells):
                unit = self._units[sensor] = common_unit(cells) or ""
                what = f"{sensor} is written with the unit {quoted(unit)}, which was ignored"
                self._problems.add(what, count=bool(unit))

    def _stated_units(self, sensor: str) -> tuple[str, str]:
        heading = self._table.headings[self._layout.results[sensor]]
        return self._config.sensors[sensor].unit, split_unit(heading)[1]

    def _note_others(self) -> None:
        names = NameIndex(self._others)
        for tag in self._config.tags:
            for name in names.find(self._config.files.measurements.names.get(tag, tag)):
                self._others.pop(name, None)
        self._problems.add(
            f"A result was left out, as no sensor is called {listed(map(quoted, self._others))}",
            self._table.grid.name,
            self._others.total(),
        )

    def _check_point(self, sensor: str, row: Row) -> None:
        """The same property, measured elsewhere in the plant, must not pass for this one."""
        point = self._extra(row, "point")
        if point and fold(first := self._points.setdefault(sensor, point)) != fold(point):
            raise self._table.setting_error(
                f"{self._table.grid.place(row[LINE])}: {sensor} is sampled at {quoted(point)} "
                f"as well as at {quoted(first)}",
                f"where.{self._table.headings[self._layout.extras['point']]}",
                "the one to use",
            )

    def _sensors(self, row: Row) -> list[str]:
        layout = self._layout
        if not (layout.sensor and layout.sensors):
            return [s for s, c in layout.results.items() if _text(row[c]) or self._withdrawn(row)]
        if name := fold(row[layout.sensor] or ""):
            return [layout.sensors[name]]
        if row["sampled_at"]["time"] is None:
            self._note(_NOT_A_LAB, row)
            return []
        raise self._error(row, "the result has no sensor name; fill it in")

    def _lab(self, sensor: str, row: Row) -> Lab | None:
        text = unicodedata.normalize("NFKC", _text(row[self._layout.results[sensor]]))
        censored = _LIMITS.get(text[:1])
        digits = text[1:].lstrip("= ") if censored else text
        marks = {c: row[f"mark {c}"] for c in self._about(sensor, self._layout.marks)}
        for mark in marks.values():
            censored = censored or _LIMITS.get(mark["sign"])
        for unit in (*self._stated_units(sensor), self._units.get(sensor, "")):
            digits = digits.removesuffix(unicodedata.normalize("NFKC", unit))
            digits = digits.removesuffix("%") if "%" in unit else digits
        value = number(digits, self._decimal) if has_digit(digits) else None
        name, withdrawn = unguarded(self._extra(row, "id")) or None, self._withdrawn(row)

        if row["sampled_at"]["time"] is None and not withdrawn:
            labels = (fold(cell) for cell in row.values() if isinstance(cell, str))
            undated = not has_digit(row["sampled_at"]["text"] or "")
            if value is None or (undated and any(map(_SUMMARY.match, labels))):
                self._note(_NOT_A_LAB, row)
                return None
        if value is None and not withdrawn:
            if has_digit(text) and not text.startswith(("#", "[-")):  # not #DIV/0! or [-11059]
                raise self._error(
                    row,
                    f"the result {quoted(text)} for {sensor} is not a number; write it like 0.31 "
                    "or <0.5, with no remark, and no unit but the sensor's `unit`",
                )
            instead = f" but {quoted(text)}" if text else ""
            self._note(f"A lab for {sensor} has no result{instead}, and was left out", row)
            self._add_void(sensor, row, None, name)
            return None
        if not withdrawn and (flags := [c for c, mark in marks.items() if mark["bad"]]):
            flag = f"{self._table.headings[flags[0]]}: {_text(row[flags[0]])}"
            self._note(f"A lab for {sensor} is marked {quoted(flag)}, and was left out", row)
            self._add_void(sensor, row, value, name)
            return None

        sampled = self._time(row, "sampled_at", needed=not (withdrawn and name))
        start = self._time(row, "sampled_from")
        if start is not None and sampled is not None and start > sampled:
            raise self._error(row, "the sample starts after it ends; correct one of the times")
        reported = self._reported(sensor, row, sampled)
        if withdrawn:
            return Lab(sensor, sampled, None, reported, name, withdrawn=True)
        return Lab(sensor, sampled, value, reported, name, start, censored)

    def _add_void(self, sensor: str, row: Row, value: float | None, name: str | None) -> None:
        if self._live:
            self.void.append(Lab(sensor, self._time(row, "sampled_at"), value, id=name))

    def _time(self, row: Row, role: str, needed: bool = False) -> float | None:
        stamp = row.get(role)
        if stamp is None:
            return None
        if stamp["time"] is None:
            if needed or has_digit(stamp["text"] or ""):
                raise self._layout.times[role].unreadable(row[LINE], stamp["text"])
            return None
        if stamp["other"] != stamp["time"]:
            self._note(
                "A lab's time is in the hour that the clocks repeated, so may be 1 h off", row
            )
        if role != "reported_at":
            if stamp["date_only"]:
                self._note(
                    "A sample has a date but no time of day, and was placed at midnight", row
                )
            return float(stamp["time"] / SECOND)
        # Of two possible times of reporting, take the later, so that a replay never looks ahead.
        if stamp["date_only"] and not row["sampled_at"]["date_only"]:
            self._note(
                "A result has a date but no time of day, and counts from that day's end", row
            )
            return float((stamp["other"] + DAY) / SECOND)
        return float(stamp["other"] / SECOND)

    def _reported(self, sensor: str, row: Row, sampled: float | None) -> float | None:
        reported = self._time(row, "reported_at")
        if reported is not None and (sampled is None or reported >= sampled):
            return reported
        if self._live:
            return None
        if sampled is None:
            raise self._error(row, "the withdrawal has no time; give its `reported_at`")
        where = self._table.grid.place(row[LINE])
        if "reported_at" not in row:
            problem = (
                f"{self._table.grid.name} does not say when results were reported. Name that "
                "column in `files.labs.columns.reported_at` if there is one"
            )
        elif reported is None:
            problem = f"{where}: the result has no time of reporting. Fill it in if it is known"
        else:
            problem = f"{where}: the result is reported before its sample. Correct it if you can"
        delay = self._config.files.labs.delays.get(sensor, self._config.lab_delay)
        if delay is None:
            raise SettingError(
                problem, "lab_delay", "the usual time from sample to result, such as 2h"
            )
        if "reported_at" in row:
            self._note("A lab has no usable time of reporting, so `lab_delay` was applied", row)
        return round(sampled + delay, 6)

    def _withdrawn(self, row: Row) -> bool:
        flag = self._extra(row, "withdrawn")
        if flag.lower() not in _YES + _NO and row["sampled_at"]["time"] is not None:
            raise self._error(row, f"`withdrawn` is {quoted(flag)}; write true, or leave it empty")
        return flag.lower() in _YES

    def _extra(self, row: Row, role: str) -> str:
        return _text(row[self._layout.extras[role]]) if role in self._layout.extras else ""

    def _note(self, what: str, row: Row) -> None:
        self._problems.add(what, self._table.grid.place(row[LINE]))

    def _error(self, row: Row, problem: str) -> UsageError:
        return UsageError(f"{self._table.grid.place(row[LINE])}: {problem}")


def _text(cell: str | None) -> str:
    return (cell or "").strip()
