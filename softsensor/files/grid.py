"""What every file format is turned into."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

LINE = "line"
CHUNK_CELLS = 500_000


@dataclass(frozen=True)
class Grid:
    """Rows under headings. A chunk has the columns "0", "1", ... of text, and LINE."""

    name: str
    headings: list[str]
    chunks: Callable[[], Iterator[pl.DataFrame]]
    line_word: str = "row"
    decimal_point: bool = True  # whether 1.234 can be taken at face value without more evidence
