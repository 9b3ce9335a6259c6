"""Reads a table's column of quality words or codes.

`good_quality` in the config lists the marks that are good, and any other is then bad. Without it,
the usual words and OPC codes are known. An unknown mark on a measurement is bad if the export also
has a known good one. Otherwise, and always for a lab, the reading stops and asks for that key.
"""

import re
from functools import cached_property

import polars as pl

from softsensor.config.hints import listed
from softsensor.files.cells import NO_VALUE
from softsensor.files.columns import GOOD, GRADING, LIMIT, REFUSED, SIGNS, TRUE_IS_BAD
from softsensor.files.grid import LINE
from softsensor.files.names import word
from softsensor.files.problems import quoted
from softsensor.files.table import Column, Table
from softsensor.words import OPC_GOOD

_GOOD = rf"^({GOOD}|true|)$"
_BAD = rf"^(bad|uncertain|questionable|{REFUSED}|false$|0x[48][\da-f]{{7}}$)"
_GOOD_LAB = (
    r"^(=|approved|authori[sz]ed|released|accepted|final|completed?|verified|validated|reviewed"
    r"|pass(ed)?)$"
)
_YES, _NO = ("true", "yes", "y", "t", "ja", "wahr"), ("false", "no", "n", "f", "nein", "falsch")
_TRUE_IS_GOOD = re.compile(r"(is|data)?(good|valid(ity|ité)?|g(ü|ue)ltig(keit)?|reportable)")


class QualityColumn:
    """Says which rows one column of a table marks as bad."""

    def __init__(self, table: Table, column: Column) -> None:
        self._table, self.column = table, column
        self._heading = word(table.headings[column])

    @property
    def holds_qualities(self) -> bool:
        """Whether it holds qualities at all, and not a plant's status or a product's grade."""
        stated = self.column in self._table.candidates("quality") and "quality" in self._table.given
        heading = self._heading
        if stated or any(each.fullmatch(heading) for each in (TRUE_IS_BAD, _TRUE_IS_GOOD, GRADING)):
            return True
        cells = self.cells(self._table.sample)
        is_code = cells.str.contains(r"^(\d+|0x\w+|true|false)$") & ("quality" in heading)
        return (cells.str.contains(rf"^({GOOD}|bad.*)$") | _is_opc_good(cells) | is_code).any()

    def bad(self, chunk: pl.DataFrame) -> pl.Series:
        """Which rows are not of good quality. An empty cell is good."""
        cells = self.cells(chunk)
        if stated := [mark.lower() for mark in self._table.settings.good_quality]:
            # The list may be meant for another of the table's columns.
            is_reversed = "false" in stated and not _TRUE_IS_GOOD.fullmatch(self._heading)
            plain = [] if is_reversed else ["true", "good"]
            return ~cells.is_in(["", *plain, *stated])
        bad = ~_is_good(cells)
        odd = bad & ~cells.str.contains(_BAD) & ~cells.str.contains(NO_VALUE) if bad.any() else bad
        if odd.any():
            # An unknown mark is taken as bad only if the export also shows its mark for good.
            # A code needs classic OPC's good: 0 is bad there, but good in OPC UA and elsewhere.
            is_code = cells.cast(pl.Float64, strict=False).is_not_null()
            if _is_good(self._marks).any():
                odd &= is_code & (not _is_opc_good(self._marks).any())
            self._ask_about(odd, chunk)
        return bad

    def bad_labs(self, chunk: pl.DataFrame) -> pl.Series:
        """Which labs are marked as bad. The sign of a limit, such as "<", is no fault."""
        cells = self.cells(chunk)
        fine = cells.str.contains(LIMIT) | (cells == "=")
        if self._table.settings.good_quality:
            return ~fine & self.bad(chunk)
        fine |= _is_good(cells) | cells.str.contains(_GOOD_LAB)
        self._ask_about(~(fine | cells.str.contains(_BAD) | cells.str.contains(NO_VALUE)), chunk)
        return ~fine

    def _ask_about(self, unknown: pl.Series, chunk: pl.DataFrame) -> None:
        """Stops at the first of these rows, if any, and asks for `good_quality`."""
        if not len(rows := unknown.arg_true()):
            return
        table, cell, line = self._table, self.cells(chunk)[rows[0]], chunk[LINE][rows[0]]
        cells = pl.concat(map(self.cells, table.chunks())).rename("mark")
        counts = cells.filter(cells != "").value_counts(sort=True).rows()
        found = listed(f"{quoted(mark)} in {count:,}" for mark, count in counts)
        raise table.setting_error(
            f"{table.grid.place(line)}: it is not clear whether {quoted(cell)} under "
            f"{quoted(table.headings[self.column])} is good or bad (found {found} rows)",
            "good_quality",
            "the list of only those marks that mean a valid, measured value (or, only if the "
            "column says nothing about that, list its heading under `ignore`)",
        )

    @cached_property
    def _marks(self) -> pl.Series:
        """The marks in the export, as far as the first that is classic OPC's good."""
        marks = pl.Series(dtype=pl.String)
        for chunk in (chunk for table in self._table.export for chunk in table.chunks()):
            marks = marks.append(self.cells(chunk)).unique()
            if _is_opc_good(marks).any():
                break
        return marks

    def cells(self, chunk: pl.DataFrame) -> pl.Series:
        """The marks in lower case, with yes and no put into words that say good or bad."""
        cells = chunk[self.column].fill_null("").str.strip_chars().str.to_lowercase()
        if self._heading.endswith(("errorcode", "errcode")):  # where 200 is not OPC's good
            cells = cells.replace(["0", "0.0", "none", "no error"], "")
            return cells.str.replace(r"^(\d+)$", "error $1")
        if TRUE_IS_BAD.fullmatch(self._heading):
            return cells.replace([*_YES, "x", "1"], "bad").replace([*_NO, "0"], "")
        if _TRUE_IS_GOOD.fullmatch(self._heading):
            return cells.replace(_YES, "true").replace(_NO, "false")
        cells = cells.replace(SIGNS)
        return cells.replace({"true": "bad", "false": ""}) if self._heading == "flag" else cells


def _is_good(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_GOOD) | _is_opc_good(cells)


def _is_opc_good(cells: pl.Series) -> pl.Series:
    return (
        cells.cast(pl.Float64, strict=False).is_between(OPC_GOOD[0], OPC_GOOD[-1]).fill_null(False)
    )
