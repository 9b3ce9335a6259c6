"""A table's column of quality words or codes."""

from functools import cached_property

import polars as pl

from softsensor.files.cells import NO_VALUE
from softsensor.files.grid import LINE
from softsensor.files.problems import quoted
from softsensor.files.table import Column, Table
from softsensor.words import OPC_GOOD

_GOOD = r"^(good|(ok|true|gut|0x0{8})?$)"
_BAD = r"^(bad|uncertain|questionable|false$|0x[48][\da-f]{7}$)"


class Quality:
    def __init__(self, table: Table, column: Column) -> None:
        self._table, self._column = table, column

    @property
    def is_evident(self) -> bool:
        """Whether it holds qualities at all, and not a plant's status or a product's grade."""
        cells = self._cells(self._table.sample)
        stated = "quality" in self._table.given
        return stated or (cells.str.contains("^(good|bad)") | _is_opc_good(cells)).any()

    def bad(self, chunk: pl.DataFrame) -> pl.Series:
        """Which rows are not of good quality. An empty cell is good."""
        cells = self._cells(chunk)
        if stated := self._table.settings.good_quality:
            return ~cells.is_in(["", *(word.lower() for word in stated)])
        bad = ~_is_good(cells)
        odd = bad & ~cells.str.contains(_BAD) & ~cells.str.contains(NO_VALUE) if bad.any() else bad
        if odd.any():
            self._refuse_unknown(cells.filter(odd), chunk[LINE].filter(odd))
        return bad

    def _refuse_unknown(self, cells: pl.Series, lines: pl.Series) -> None:
        """An unknown mark is bad only if the export shows what it writes for good."""
        # 0 is bad in classic OPC, but good in OPC UA and in several historians.
        is_code = cells.cast(pl.Float64, strict=False).is_not_null()
        unknown = (is_code & (not _is_opc_good(self._marks).any())) | (
            not _is_good(self._marks).any()
        )
        if len(rows := unknown.arg_true()):
            raise self._table.needs(
                f"{self._table.grid.place(lines[rows[0]])}: it is not clear whether the quality "
                f"{quoted(cells[rows[0]])} is good or bad",
                "good_quality",
                "the list of those that mean good, such as [0] or [Valid]",
            )

    @cached_property
    def _marks(self) -> pl.Series:
        """The marks in the export, as far as the first that is classic OPC's good."""
        marks = pl.Series(dtype=pl.String)
        for chunk in (chunk for table in self._table.export for chunk in table.chunks()):
            marks = marks.append(self._cells(chunk)).unique()
            if _is_opc_good(marks).any():
                break
        return marks

    def _cells(self, chunk: pl.DataFrame) -> pl.Series:
        return chunk[self._column].fill_null("").str.strip_chars().str.to_lowercase()


def _is_good(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_GOOD) | _is_opc_good(cells)


def _is_opc_good(cells: pl.Series) -> pl.Series:
    return (
        cells.cast(pl.Float64, strict=False).is_between(OPC_GOOD[0], OPC_GOOD[-1]).fill_null(False)
    )
