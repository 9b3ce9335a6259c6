"""Text files with commas, semicolons, tabs or bars between the cells."""

import csv
import io
from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import polars as pl

from softsensor.events import UsageError
from softsensor.files.grid import LINE, Grid
from softsensor.files.headings import HEAD_ROWS, MAX_COLUMNS, best_row, has_time
from softsensor.files.problems import quoted

SEPARATORS = ",;\t|"
MAX_LINE = 1 << 20
FIRST_CHUNK, CHUNK = 1 << 16, 1 << 22  # characters; the first also serves as a sample


def csv_grid(path: Path, encoding: str, wanted: Collection[str]) -> Grid | None:
    with _open(path, encoding) as file:
        head = io.StringIO(_lines(file, MAX_LINE, path).removeprefix("\ufeff"))
    lines = list(islice(head, HEAD_ROWS))
    splits = [[_split(line, mark) for mark in SEPARATORS] for line in lines]
    # A line that has a time in it, however it is split, is data.
    splits = [[[]] * len(ways) if any(map(has_time, ways)) else ways for ways in splits]
    found = {
        mark: best
        for index, mark in enumerate(SEPARATORS)
        if (best := best_row([ways[index] for ways in splits], wanted))
    }
    if not found:
        return None
    separator = max(found, key=found.__getitem__)
    index = -found[separator].earliness
    # A heading may hold a line break, so the row is read again from the lines that follow.
    reader = csv.reader(lines[index:], delimiter=separator, skipinitialspace=True)
    headings = [cell.strip() for cell in next(reader)]
    if len(headings) > MAX_COLUMNS:
        raise UsageError(f"{path} has more than {MAX_COLUMNS:,} columns; export fewer tags")
    chunks = partial(_chunks, path, encoding, separator, index + reader.line_num, len(headings))
    return Grid(str(path), headings, chunks, "semicolons" if separator == ";" else "csv")


def _open(path: Path, encoding: str) -> TextIO:
    # A stray byte in a unit or a remark does no harm. Cells that are used are checked for "�".
    return path.open(encoding=encoding, errors="replace")


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []


def _lines(file: TextIO, size: int, path: Path) -> str:
    """About `size` characters, in whole lines."""
    text, rest = file.read(size), file.readline(MAX_LINE)
    if len(rest) == MAX_LINE:
        raise UsageError(f"{path} has a line of over {MAX_LINE:,} characters; is it a table?")
    return text + rest


def _chunks(
    path: Path, encoding: str, separator: str, skip: int, width: int
) -> Iterator[pl.DataFrame]:
    with _open(path, encoding) as file:
        for _ in range(skip):
            file.readline()
        line, size = skip + 1, FIRST_CHUNK
        while text := _lines(file, size, path):
            if '"' in text:
                text += _rest_of_quote(file, text)
            count = text.count("\n") + (not text.endswith("\n"))
            chunk = _read_plain(text, separator, width + 1, line, count)
            if chunk is None:
                chunk = _read_irregular(text, separator, width + 1, line, path)
            _refuse_overflow(chunk, width, path)
            yield chunk.drop(str(width))
            line, size = line + count, CHUNK


def _rest_of_quote(file: TextIO, text: str) -> str:
    """The lines that close a quoted cell which `text` leaves open."""
    rest, quotes = "", text.count('"')
    while quotes % 2 and len(rest) < FIRST_CHUNK and (line := file.readline(MAX_LINE)):
        rest, quotes = rest + line, quotes + line.count('"')
    return rest


def _read_plain(
    text: str, separator: str, width: int, line: int, count: int
) -> pl.DataFrame | None:
    """The fast way, for text with one row on each line and quotes only around whole cells."""
    if '"' in text and f'{separator} "' in text:
        return None
    try:
        chunk = pl.read_csv(
            (separator * (width - 1) + "\n" + text).encode(),
            has_header=False,
            separator=separator,
            schema={str(column): pl.String for column in range(width)},
            truncate_ragged_lines=True,
        ).slice(1)
    except pl.exceptions.PolarsError:
        return None
    if len(chunk) != count:
        return None
    return chunk.with_columns(pl.int_range(line, line + count).alias(LINE))


def _read_irregular(text: str, separator: str, width: int, line: int, path: Path) -> pl.DataFrame:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows, start = [], line
    try:
        for row in reader:
            rows.append(
                [*(cell or None for cell in row[:width]), *[None] * (width - len(row)), start]
            )
            start = line + reader.line_num
    except csv.Error:
        raise UsageError(
            f'{path}, line {start}: a quote (") opens a cell but does not close it; '
            "close or remove the quote"
        ) from None
    schema = {str(column): pl.String() for column in range(width)}
    return pl.DataFrame(rows, schema={**schema, LINE: pl.Int64()}, orient="row")


def _refuse_overflow(chunk: pl.DataFrame, width: int, path: Path) -> None:
    """A cell too many shifts the row, so that tags would get their neighbours' values."""
    extra = chunk.filter(pl.col(str(width)).str.strip_chars() != "")
    if len(extra):
        raise UsageError(
            f"{path}, line {extra[LINE][0]}: the row has more cells than the {width} headings "
            f"({quoted(extra[str(width)][0])} is left over); add the missing heading, or put "
            "quotes around cells that hold the separator"
        )
