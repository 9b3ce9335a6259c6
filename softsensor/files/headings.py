"""Finding the row of headings below titles and export details."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from softsensor.files.names import ROLES, Names, word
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
        known = {cell for name in wanted for cell in names.find(name)}
        known |= {cell for cell in cells if word(cell) in _ROLE_WORDS}
        words = sum(any(map(str.isalpha, cell)) for cell in cells)
        candidates.append(Candidate(len(known), words, -index))
    return max(candidates, default=None)
