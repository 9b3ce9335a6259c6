"""A table's column of quality words or codes."""

from functools import cached_property

import polars as pl

from softsensor.files.grid import LINE
from softsensor.files.problems import quoted
from softsensor.files.table import Column, Table

OPC_GOOD = (192, 219)  # classic OPC: the two top bits are set


class Quality:
    def __init__(self, table: Table, column: Column) -> None:
        self._table, self._column = table, column

    def bad(self, chunk: pl.DataFrame) -> pl.Series:
        """Which rows are not of good quality. An empty cell is good."""
        cells = chunk[self._column].fill_null("").str.strip_chars().str.to_lowercase()
        if stated := self._table.settings.good_quality:
            return ~cells.is_in(["", *(word.lower() for word in stated)])
        codes = _codes(cells)
        good = cells.str.contains(r"^(good|ok$|true$|$)") | codes.is_between(*OPC_GOOD)
        bad = ~good.fill_null(False)
        # 0 is bad in classic OPC, but good in OPC UA and in several historians.
        if len(rows := (bad & codes.is_not_null()).arg_true()) and not self._is_classic_opc:
            raise self._table.needs(
                f"{self._table.grid.place(chunk[LINE][rows[0]])}: the quality code "
                f"{quoted(cells[rows[0]])} means good in some systems and bad in others",
                "good_quality",
                "the list of codes that mean good, such as [0]",
            )
        return bad

    @cached_property
    def _is_classic_opc(self) -> bool:
        return any(
            _codes(chunk[self._column]).is_between(*OPC_GOOD).any()
            for table in self._table.export
            for chunk in table.chunks()
        )


def _codes(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().cast(pl.Float64, strict=False)
