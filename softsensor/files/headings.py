"""Finds the row of headings below any titles, and follows later rows of headings.

Exports that were pasted together repeat their headings, sometimes in another order. The rows below
are then moved into the first order. Where that cannot be done safely the reading stops, so that no
tag gets another's values.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from softsensor.events import UsageError
from softsensor.files.grid import LINE, Grid
from softsensor.files.names import ROLES, NameIndex, fold, word
from softsensor.files.numbers import starts_with_number
from softsensor.files.times import looks_like_time

HEAD_ROWS = 200  # the headings are among this many rows
MAX_COLUMNS = 20_000

SPLIT_ADVICE = "save the rows from those headings on as another file, and give both"
_ROLE_WORDS = {heading for headings in ROLES.values() for heading in headings}


class HeadingRow(NamedTuple):
    """How well a row would do as the headings. Of two, the greater is the likelier."""

    known: int  # cells that name a wanted tag or a usual column
    words: int  # cells with a letter in them
    earliness: int  # minus the row's index, so that the earlier row wins a tie


def has_time(row: Sequence[str]) -> bool:
    return any(map(looks_like_time, row))


def best_row(rows: Sequence[Sequence[str]], wanted: Iterable[str]) -> HeadingRow | None:
    """The row without a time in it that names most of what is wanted."""
    candidates = []
    for index, row in enumerate(rows):
        cells = [cell.strip() for cell in row[:MAX_COLUMNS] if cell.strip()]
        if len(row) < 2 or not cells or has_time(cells):
            continue
        names = NameIndex(cells)
        tags = {cell for name in wanted for cell in names.find(name)}
        known = [cell for cell in cells if cell in tags or word(cell) in _ROLE_WORDS]
        words = sum(any(map(str.isalpha, cell)) for cell in cells)
        candidates.append(HeadingRow(len(known), words, -index))
    return max(candidates, default=None)


def realigned(grid: Grid, names: Collection[str]) -> Iterator[pl.DataFrame]:
    """The grid's chunks, with the rows below each later row of headings in the first one's order.

    `names` are what the columns are called, which may have stood above the headings.
    """
    _refuse_values_above(grid)
    first = [fold(heading) for heading in grid.headings]
    known = {*first, *map(fold, names)} - {""}
    clock = next((name for name in first if word(name) in ROLES["time"]), "time")
    titles = [[fold(cell) for cell in row if cell.strip()] for row in grid.above]
    order: list[pl.Expr] = []
    for number, chunk in enumerate(grid.chunks()):
        pieces, start = [], 0
        for index in _rows_starting_with(chunk, [*known, *ROLES["time"]]):
            row = [fold(cell or "") for cell in chunk.drop(LINE).row(index)]
            if not re.search("utc|gmt", " ".join([clock, *row])):  # or the zone may have changed
                row = [clock if c not in known and word(c) in ROLES["time"] else c for c in row]
            filled = list(filter(None, row))
            if len(known & set(row)) < 2:
                if index == number == 0:  # such as units
                    titles.append(filled)
                if len(filled) < len(known) or any(map(starts_with_number, filled)):
                    continue
            if filled not in titles and not has_time(row):
                pieces.append(chunk[start:index].with_columns(order))
                start, order = index + 1, _order(first, row, known, grid.place(chunk[LINE][index]))
        if pieces or order:
            chunk = pl.concat([*pieces, chunk[start:].with_columns(order)])
        if len(chunk):
            yield chunk


def _rows_starting_with(chunk: pl.DataFrame, names: list[str]) -> list[int]:
    """The rows with one of these names in their first three cells."""
    rows: set[int] = set()
    for cells in chunk.drop(LINE)[:, :3]:
        if (worded := cells >= ":").any():  # digits and signs sort before the colon
            texts = cells.filter(worded).unique()
            if len(found := texts.filter(texts.str.strip_chars().str.to_lowercase().is_in(names))):
                rows.update(cells.is_in(found.to_list()).arg_true())
    return sorted(rows)


def _order(first: list[str], row: list[str], known: set[str], place: str) -> list[pl.Expr]:
    """What moves the columns under a later row of headings to their places under the first."""
    if row == first:
        return []
    # Columns that only their place tells apart cannot be followed, nor can new ones.
    old, new = (list(filter(None, headings)) for headings in (first, row))
    if sorted(old) != sorted(known) or len(known.intersection(new)) < len(new):
        raise UsageError(
            f"{place}: a second row of headings differs from the first; {SPLIT_ADVICE}"
        )
    moved = (pl.col(str(row.index(h))) if h in row else pl.lit(None, pl.String) for h in first)
    return [column.alias(str(index)) for index, column in enumerate(moved)]


def _refuse_values_above(grid: Grid) -> None:
    """The best row of headings may be a later one, with more tags than the first."""
    for line, row in enumerate(grid.above, 1):
        others = [cell for cell in row if cell.strip() and not looks_like_time(cell)]
        if len(row) > 2 and has_time(row) and others and all(map(starts_with_number, others[:2])):
            raise UsageError(
                f"{grid.place(line)}: values stand above a row of headings; {SPLIT_ADVICE}"
            )
