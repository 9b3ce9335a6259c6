"""What every file format is turned into."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

LINE = "line"
CHUNK_CELLS = 500_000

Form = Literal["csv", "semicolons", "workbook", "parquet"]


@dataclass(frozen=True)
class Grid:
    """Rows under headings. A chunk has the columns "0", "1", ... of text, and LINE."""

    name: str
    headings: list[str]
    chunks: Callable[[], Iterator[pl.DataFrame]]
    form: Form
    titles: list[str]  # the names of its sheet and its file
    above: Sequence[Sequence[str]] = ()  # the rows above the headings

    def place(self, line: int) -> str:
        return f"{self.name}, {'row' if self.form in ('workbook', 'parquet') else 'line'} {line}"
