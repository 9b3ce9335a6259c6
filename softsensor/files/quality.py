"""A table's column of quality words or codes."""

import re
from functools import cached_property

import polars as pl

from softsensor.config.hints import listed
from softsensor.files.cells import NO_VALUE
from softsensor.files.columns import FAULTS, GOOD, LIMIT, REFUSED
from softsensor.files.grid import LINE
from softsensor.files.names import word
from softsensor.files.problems import SettingError, quoted
from softsensor.files.table import Column, Table
from softsensor.words import OPC_GOOD

_GOOD = rf"^({GOOD}|true|)$"
_BAD = rf"^(bad|uncertain|questionable|{REFUSED}|false$|0x[48][\da-f]{{7}}$)"
_GOOD_LAB = (
    r"^(=|approved|authori[sz]ed|released|accepted|final|completed?|verified|validated|reviewed"
    r"|pass(ed)?)$"
)
_YES, _NO = ("true", "yes", "y", "t", "ja", "wahr"), ("false", "no", "n", "f", "nein", "falsch")
_VIRTUES = re.compile(
    r"(is|data)?(good|valid(ity|ité)?|g(ü|ue)ltig(keit)?|reportable)"
)  # true is good


class Quality:
    """Says which rows one column marks as bad, and asks where its codes leave that open."""

    def __init__(self, table: Table, column: Column) -> None:
        self._table, self.column = table, column
        self._heading = word(table.headings[column])

    @property
    def is_evident(self) -> bool:
        """Whether it holds qualities at all, and not a plant's status or a product's grade."""
        stated = self.column in self._table.candidates("quality") and "quality" in self._table.given
        heading = self._heading
        if stated or FAULTS.fullmatch(heading) or _VIRTUES.fullmatch(heading):
            return True
        cells = self.cells(self._table.sample)
        is_code = cells.str.contains(r"^(\d+|0x\w+|true|false)$") & ("quality" in heading)
        return (cells.str.contains(rf"^({GOOD}|bad.*)$") | _is_opc_good(cells) | is_code).any()

    def bad(self, chunk: pl.DataFrame) -> pl.Series:
        """Which rows are not of good quality. An empty cell is good."""
        cells = self.cells(chunk)
        if stated := [mark.lower() for mark in self._table.settings.good_quality]:
            # The list may be meant for another of the table's columns.
            is_reversed = "false" in stated and not _VIRTUES.fullmatch(self._heading)
            plain = [] if is_reversed else ["true", "good"]
            return ~cells.is_in(["", *plain, *stated])
        bad = ~_is_good(cells)
        odd = bad & ~cells.str.contains(_BAD) & ~cells.str.contains(NO_VALUE) if bad.any() else bad
        if odd.any():
            self._refuse_unknown(cells.filter(odd), chunk[LINE].filter(odd))
        return bad

    def bad_labs(self, chunk: pl.DataFrame) -> pl.Series:
        """The same for labs, where a limit's sign is no fault and every unknown mark is asked."""
        cells = self.cells(chunk)
        fine = cells.str.contains(LIMIT) | (cells == "=")
        if self._table.settings.good_quality:
            return ~fine & self.bad(chunk)
        fine |= _is_good(cells) | cells.str.contains(_GOOD_LAB)
        odd = ~(fine | cells.str.contains(_BAD) | cells.str.contains(NO_VALUE))
        if len(rows := odd.arg_true()):
            raise self._question(cells[rows[0]], chunk[LINE][rows[0]])
        return ~fine

    def _refuse_unknown(self, cells: pl.Series, lines: pl.Series) -> None:
        """An unknown mark is bad only if the export shows what it writes for good."""
        # 0 is bad in classic OPC, but good in OPC UA and in several historians.
        is_code = cells.cast(pl.Float64, strict=False).is_not_null()
        unknown = (is_code & (not _is_opc_good(self._marks).any())) | (
            not _is_good(self._marks).any()
        )
        if len(rows := unknown.arg_true()):
            raise self._question(cells[rows[0]], lines[rows[0]])

    def _question(self, cell: str, line: int) -> SettingError:
        table = self._table
        cells = pl.concat(self.cells(chunk) for chunk in table.chunks()).rename("mark")
        counts = cells.filter(cells != "").value_counts(sort=True).rows()
        found = listed(f"{quoted(mark)} in {count:,}" for mark, count in counts)
        return table.needs(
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
        cells = chunk[self.column].fill_null("").str.strip_chars().str.to_lowercase()
        if FAULTS.fullmatch(self._heading):
            return cells.replace([*_YES, "x", "1"], "bad").replace([*_NO, "0"], "")
        if _VIRTUES.fullmatch(self._heading):
            return cells.replace(_YES, "true").replace(_NO, "false")
        return cells.replace({"true": "bad", "false": ""}) if self._heading == "flag" else cells


def _is_good(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_GOOD) | _is_opc_good(cells)


def _is_opc_good(cells: pl.Series) -> pl.Series:
    return (
        cells.cast(pl.Float64, strict=False).is_between(OPC_GOOD[0], OPC_GOOD[-1]).fill_null(False)
    )
