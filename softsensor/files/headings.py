"""Finding the row of headings below titles and export details, and following later ones."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from softsensor.events import UsageError
from softsensor.files.grid import LINE, Grid
from softsensor.files.names import ROLES, Names, fold, word
from softsensor.files.numbers import starts_with_number
from softsensor.files.times import looks_like_time

HEAD_ROWS = 200  # the headings are among this many rows
MAX_COLUMNS = 20_000

_ROLE_WORDS = {heading for headings in ROLES.values() for heading in headings}


class Candidate(NamedTuple):
    """The greater of two is the likelier row of headings."""

    known: int  # cells that name a wanted tag or a usual column
    words: int
    earliness: int  # minus the row's index


def has_time(row: Sequence[str]) -> bool:
    return any(map(looks_like_time, row))


def best_row(rows: Sequence[Sequence[str]], wanted: Iterable[str]) -> Candidate | None:
    """The row without a time in it that names most of what is wanted."""
    candidates = []
    for index, row in enumerate(rows):
        cells = [cell.strip() for cell in row[:MAX_COLUMNS] if cell.strip()]
        if len(row) < 2 or not cells or has_time(cells):
            continue
        names = Names(cells)
        tags = {cell for name in wanted for cell in names.find(name)}
        known = [cell for cell in cells if cell in tags or word(cell) in _ROLE_WORDS]
        words = sum(any(map(str.isalpha, cell)) for cell in cells)
        candidates.append(Candidate(len(known), words, -index))
    return max(candidates, default=None)


def realigned(grid: Grid, names: Collection[str]) -> Iterator[pl.DataFrame]:
    """The grid's chunks, with the rows below each later row of headings in the first one's order.

    `names` are what the columns are called, which may have stood above the headings.
    """
    for line, above in enumerate(grid.above, 1):
        others = [cell for cell in above if cell.strip() and not looks_like_time(cell)]
        if (
            has_time(above)
            and others
            and all(map(starts_with_number, others[:2]))
            and len(above) > 2
        ):
            raise UsageError(
                f"{grid.place(line)}: values stand above a row of headings; "
                "save the rows from those headings on as another file, and give both"
            )
    first = [fold(heading) for heading in grid.headings]
    known = {*first, *map(fold, names)} - {""}
    openers = [*known, *ROLES["time"]]
    # Where columns are told apart by their place, a new order cannot be followed.
    movable = len(known) == len(list(filter(None, first))) and known <= set(first)
    seen = [[fold(cell) for cell in row if cell.strip()] for row in grid.above]
    clock = next((name for name in first if word(name) in ROLES["time"]), "time")
    order: list[pl.Expr] = []
    for number, chunk in enumerate(grid.chunks()):
        cells = (chunk[column] for column in chunk.columns[:3] if column != LINE)
        worded = (
            each.gather(rows := (each >= ":").arg_true()).to_frame("cell").with_columns(row=rows)
            for each in cells
        )
        suspects = pl.concat(worded).filter(
            pl.col("cell").str.strip_chars().str.to_lowercase().is_in(openers)
        )
        pieces, start = [], 0
        for index in sorted(set(suspects["row"])):
            row = [fold(cell or "") for cell in chunk.drop(LINE).row(index)]
            row = [
                clock if cell not in known and word(cell) in ROLES["time"] else cell for cell in row
            ]
            filled = list(filter(None, row))
            if index == number == 0:  # such as units
                seen.append(filled)
            is_heading = len(known & set(row)) > 1 or len(filled) >= len(known)
            if (
                filled in seen
                or has_time(row)
                or not is_heading
                or not any(c.isalpha() for c in "".join(filled[1:]))
            ):
                continue
            if row != first and not (
                movable and known >= set(filled) and len(set(filled)) == len(filled)
            ):
                raise UsageError(
                    f"{grid.place(chunk[LINE][index])}: a second row of headings differs from the "
                    "first; save the rows from there on as another file, and give both"
                )
            pieces.append(chunk[start:index].with_columns(order))
            start, order = (
                index + 1,
                []
                if row == first
                else [
                    (
                        pl.col(str(row.index(name))) if name in row else pl.lit(None, pl.String)
                    ).alias(str(c))
                    for c, name in enumerate(first)
                ],
            )
        if pieces or order:
            chunk = pl.concat([*pieces, chunk[start:].with_columns(order)])
        if len(chunk):
            yield chunk
