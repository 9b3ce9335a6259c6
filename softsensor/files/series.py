"""Reads one table's measurements, chunk by chunk, into the spool.

An empty cell is SILENT, so its tag holds its value. A cell that is unreadable or of bad quality is
BAD, and is reported. Rows in the hour that repeats when the clocks go back are kept until the end
of the table, because only their order tells which of the two hours each belongs to.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from softsensor.events import BAD, UsageError
from softsensor.files import cells
from softsensor.files.daylight import passes
from softsensor.files.grid import LINE
from softsensor.files.headings import SPLIT_ADVICE
from softsensor.files.measurement_layout import Long, Wide
from softsensor.files.names import NameIndex, fold
from softsensor.files.numbers import common_unit, has_digit, number
from softsensor.files.problems import Problems, quoted
from softsensor.files.quality import QualityColumn
from softsensor.files.spool import Indices, Spool, Times, Values
from softsensor.files.times import DAY

FEW_CLASHES = 10  # up to this many rows that share a time may simply be corrections


@dataclass
class _TagValues:
    """Some tags' values, in the file's order."""

    tags: tuple[str, ...]
    time: Times
    other: Times  # differs from `time` in the hour that the clocks repeat
    values: Values

    def only(self, rows: NDArray[np.bool_] | Indices) -> "_TagValues":
        return _TagValues(self.tags, self.time[rows], self.other[rows], self.values[rows])


class SeriesReader:
    """Reads the tags of a table that share one column of times."""

    def __init__(
        self,
        part: Wide | Long,
        index: Mapping[str, int],
        text_tags: Collection[str],
        spool: Spool,
        problems: Problems,
    ) -> None:
        self._part, self._table = part, part.stamps.table
        self._index, self._text_tags = index, text_tags
        self._spool, self._problems = spool, problems
        self._repeated: dict[tuple[tuple[str, ...], int], list[_TagValues]] = {}
        self._direction: Counter[tuple[str, ...]] = Counter()
        self._rows = self._clashes = 0
        if isinstance(part, Long):
            numeric = [part.value]
        else:
            numeric = [column for tag, column in part.columns.items() if tag not in text_tags]
        self._decimal = self._table.decimal(numeric)

    def add(self, chunk: pl.DataFrame) -> None:
        part = self._part
        for rows in self._long(chunk, part) if isinstance(part, Long) else self._wide(chunk, part):
            self._direction[rows.tags] += int(np.sign(np.diff(rows.time)).sum())
            twice = rows.time != rows.other
            for day in np.unique(rows.time[twice] // DAY):
                held = rows.only(twice & (rows.time // DAY == day))
                self._repeated.setdefault((rows.tags, day), []).append(held)
            self._keep(rows.only(~twice) if twice.any() else rows)

    def finish(self) -> None:
        """Places the rows of repeated hours, now that the file's direction is known."""
        name = self._table.grid.name
        if self._clashes > max(FEW_CLASHES, self._rows / 2):
            raise UsageError(
                f"{name}: most rows ({self._clashes:,} of {self._rows:,}) share their time with a "
                "row of other values, so it is not known when each was measured; export one row "
                "for each time, or the times in full"
            )
        for (tags, _), pieces in self._repeated.items():
            step = -1 if self._direction[tags] < 0 else 1
            time, other, values = (
                np.concatenate([getattr(piece, field) for piece in pieces])[::step]
                for field in ("time", "other", "values")
            )
            if (found := passes(time, values)) is None:
                what = "Unsorted rows in the hour when the clocks went back were left out"
                self._problems.add(what, name, len(time))
                continue
            first, second = found
            if not len(second):
                what = (
                    "The hour when the clocks went back is there once, and was read as summer time"
                )
                self._problems.add(what, name)
            self._keep(_TagValues(tags, time, time, values).only(first))
            self._keep(_TagValues(tags, other, other, values).only(second))

    def _keep(self, rows: _TagValues) -> None:
        self._rows += len(rows.time)
        if (np.diff(rows.time) <= 0).any():
            order = np.argsort(rows.time, kind="stable")
            same = np.flatnonzero(np.diff(rows.time[order]) == 0)
            earlier, later = rows.values[order[same]], rows.values[order[same + 1]]
            same = same[((earlier < later) | (earlier > later)).any(axis=1)]  # false for a NaN
            self._clashes += len(np.union1d(same, same + 1))
        self._spool.add(rows.time, np.array([self._index[tag] for tag in rows.tags]), rows.values)

    def _wide(self, chunk: pl.DataFrame, part: Wide) -> Iterator[_TagValues]:
        chunk, time, other = self._timed(chunk, list(part.columns.values()))
        values = np.empty((len(chunk), len(part.columns)), order="F")
        for index, (tag, column) in enumerate(part.columns.items()):
            self._check_units(tag, chunk, part.units[tag])
            bad = _bad(chunk, part.qualities[tag])
            values[:, index] = self._values(tag, chunk[column], chunk[LINE], bad)
        yield _TagValues(tuple(part.columns), time, other, values)

    def _long(self, chunk: pl.DataFrame, part: Long) -> Iterator[_TagValues]:
        names = chunk[part.tag].drop_nulls().unique()
        tags = {name: part.tags[fold(name)] for name in names if fold(name) in part.tags}
        nameless = chunk.filter(pl.col(part.tag).is_null() & pl.col(part.value).is_not_null())
        if len(nameless):
            where = self._table.grid.place(nameless[LINE][0])
            self._problems.add("A value without a tag was left out", where, len(nameless))
        if not tags:
            return
        chunk = chunk.filter(pl.col(part.tag).is_in(list(tags)))
        chunk, time, other = self._timed(chunk, [part.value])
        tag_of, bad = pl.col(part.tag).replace(tags), _bad(chunk, part.qualities)
        readings = chunk.select(LINE, part.value, *part.units, tag=tag_of, bad=bad)
        readings = readings.with_columns(time=time, other=other)
        for rows in readings.partition_by("tag"):
            tag = rows["tag"][0]
            self._check_units(tag, rows, part.units)
            values = self._values(tag, rows[part.value], rows[LINE], rows["bad"])
            yield _TagValues(
                (tag,), rows["time"].to_numpy(), rows["other"].to_numpy(), values[:, None]
            )

    def _check_units(self, tag: str, chunk: pl.DataFrame, columns: list[str]) -> None:
        for column in columns:
            firsts = chunk.select(column, LINE).unique(column, keep="first", maintain_order=True)
            for unit, line in firsts.rows():
                self._table.check_unit(tag, unit, line)

    def _timed(self, chunk: pl.DataFrame, columns: list[str]) -> tuple[pl.DataFrame, Times, Times]:
        """The rows that have a time. Blank rows, units and totals have none."""
        stamps = self._part.stamps.read(chunk)
        timed = stamps["time"].is_not_null()
        if not timed.all():
            timeless = chunk.select(LINE, *columns).with_columns(stamps["text"]).filter(~timed)
            filled = pl.any_horizontal(pl.col(*columns, "text").str.strip_chars() != "")
            for line, *row, text in timeless.filter(filled).iter_rows():
                has_numbers = any(number(cell or "", self._decimal) is not None for cell in row)
                if has_numbers and has_digit(text or ""):
                    raise self._part.stamps.unreadable(line, text)
                if isinstance(self._part, Wide) and any(row):
                    self._refuse_moved(self._part, row, line)
                what = "A row without a time, such as units or totals, was left out"
                self._problems.add(what, self._table.grid.place(line))
            chunk, stamps = chunk.filter(timed), stamps.filter(timed)
        return chunk, stamps["time"].to_numpy(), stamps["other"].to_numpy()

    def _refuse_moved(self, part: Wide, row: list[str | None], line: int) -> None:
        """A tag's name in another tag's column is a row of headings that was not followed."""
        names = NameIndex(filter(None, row))
        for tag, own in zip(part.columns, row, strict=True):
            if (found := names.find(self._table.spelling(tag))) and own not in found:
                where = self._table.grid.place(line)
                raise UsageError(f"{where}: a second row of headings moves {tag}; {SPLIT_ADVICE}")

    def _values(self, tag: str, text: pl.Series, lines: pl.Series, bad: pl.Series) -> Values:
        table = self._table
        if tag in self._text_tags:
            if text.str.contains("�", literal=True).any():  # two names might become one
                raise table.setting_error(
                    f"{table.grid.name}: a value of {tag} has letters that could not be read",
                    "encoding",
                    "the one it was saved in, such as cp1252",
                )
            values = cells.labelled(text)
        else:
            values = cells.measured(text, self._decimal, bool(table.settings.decimal))
            if not np.isfinite(values).any() and (unit := common_unit(text)):
                table.check_unit(tag, unit, lines[0])
                self._problems.add(
                    f"{tag} is written with the unit {quoted(unit)}, which was ignored",
                    count=len(text),
                )
                values = cells.measured(
                    text.str.strip_chars().str.strip_suffix(unit), self._decimal
                )
        if len(rows := np.flatnonzero(values == BAD)):
            where = f"{quoted(text[int(rows[0])])} in {table.grid.place(lines[int(rows[0])])}"
            self._problems.add(
                f"{tag} has an unreadable value, which counts as bad", where, len(rows)
            )
        if len(flagged := bad.arg_true()):
            values[flagged.to_numpy()] = BAD
            where = table.grid.place(lines[flagged[0]])
            self._problems.add(f"{tag} is not of good quality", where, len(flagged))
        return values


def _bad(chunk: pl.DataFrame, qualities: list[QualityColumn]) -> pl.Series:
    bad = pl.repeat(False, len(chunk), eager=True)
    for quality in qualities:
        bad |= quality.bad(chunk)
    return bad
