"""Text files with commas, semicolons, tabs or bars between the cells.

The separator is the one that gives the best row of headings. The rows below are read in chunks, by
polars where each line is one row, and otherwise by Python's slower `csv` module.

A row with too many cells stops the reading, since its values may have shifted to other tags. A row
with too few is reported. A last row that the end of the file cuts off is left out.
"""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import chardet
import polars as pl

from softsensor.events import UsageError
from softsensor.files.grid import LINE, Form, Grid
from softsensor.files.headings import HEAD_ROWS, MAX_COLUMNS, best_row, has_time
from softsensor.files.problems import Problems, quoted

SEPARATORS = ",;\t|"
ENCODINGS = (  # Unicode, and the code pages in which Windows saves text around the world
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp932", "cp949", "gb18030", "big5"),
    *(f"cp{page}" for page in range(1250, 1258)),
)
MIN_CONFIDENCE = 0.02  # below this, chardet saw only a sign or two such as °, so cp1252 is taken
MAX_LINE = 1 << 20
FIRST_CHUNK, CHUNK = 1 << 16, 1 << 22  # characters; the first also serves as a sample


def csv_grid(
    path: Path, source: Path, encoding: str | None, wanted: Collection[str], problems: Problems
) -> Grid | None:
    """None if the file is no table. Messages call it `path`; `source` is its unpacked copy."""
    encoding = encoding or _encoding(source)
    with _open(source, encoding) as file:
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
    if re.search(r"[\x00-\x08]", "".join(headings)):  # not text
        return None
    if len(headings) > MAX_COLUMNS:
        raise UsageError(f"{path} has more than {MAX_COLUMNS:,} columns; export fewer tags")
    body = _Body(path, source, encoding, separator, headings, index + reader.line_num, problems)
    form: Form = "semicolons" if separator == ";" else "csv"
    above = [_split(line, separator) for line in lines[:index]]
    return Grid(str(path), headings, body.chunks, form, [path.stem], above)


@dataclass
class _Body:
    """The rows below the headings."""

    path: Path
    source: Path
    encoding: str
    separator: str
    headings: list[str]
    skip: int
    problems: Problems
    noted: int = 0  # the last line whose problem is noted, since the rows are read many times

    def chunks(self) -> Iterator[pl.DataFrame]:
        separator, width = self.separator, len(self.headings)
        with _open(self.source, self.encoding) as file:
            for _ in range(self.skip):
                file.readline()
            line, size = self.skip + 1, FIRST_CHUNK
            while text := _lines(file, size, self.path):
                if '"' in text:
                    text += _rest_of_quote(file, text)
                count = text.count("\n") + (not text.endswith("\n"))
                chunk = _read_plain(text, separator, width + 1, line, count)
                if chunk is None:
                    chunk = _read_irregular(text, separator, width + 1, line, self.path)
                _refuse_overflow(chunk, width, self.path)
                if len(chunk := self._without_cut_off_row(chunk, text, line)):
                    yield chunk.drop(str(width))
                line, size = line + count, CHUNK

    def _without_cut_off_row(self, chunk: pl.DataFrame, text: str, first: int) -> pl.DataFrame:
        """Notes the rows with too few cells, and drops one that the end of the file cut off."""
        last = max(index for index, heading in enumerate(self.headings) if heading)
        short = []
        if chunk[str(last)].has_nulls():
            lines = pl.Series(text.split("\n")).gather(chunk[LINE] - first)
            is_short = (
                (lines.str.count_matches(self.separator, literal=True) < last)
                & lines.str.contains(r"\d")
                & (lines.str.count_matches('"', literal=True) % 2 == 0)  # or the row goes on
            )
            short = chunk[LINE].filter(is_short).to_list()
        unended = not text.endswith("\n")
        # Some programs omit a row's trailing empty cells, so only a lone short row is cut off.
        if unended and short == [chunk[LINE][-1]] and short[0] > self.skip + 1:
            self._note("The last line is cut off, and was left out", short)
            return chunk.head(-1)
        self._note("A row has fewer cells than headings, so its last ones count as empty", short)
        if unended:
            self._note("The last line has no line end, so check that it is whole", chunk[LINE][-1:])
        return chunk

    def _note(self, what: str, lines: Iterable[int]) -> None:
        if new := [line for line in lines if line > self.noted]:
            self.problems.add(what, f"{self.path}, line {new[0]}", len(new))
            self.noted = new[-1]


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(MAX_LINE)
    # Lines of plain digits would drown the few letters that tell one code page from another.
    telling = (line for line in start.splitlines(True) if not line.isascii() or b"\0" in line)
    guess = chardet.detect(b"".join(telling), include_encodings=ENCODINGS)
    return (guess["encoding"] or "utf-8") if guess["confidence"] > MIN_CONFIDENCE else "cp1252"


def _open(path: Path, encoding: str) -> TextIO:
    return path.open(encoding=encoding, errors="replace")  # a stray byte in a remark does no harm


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
    if chunk[str(width)].count() and len(
        extra := chunk.filter(pl.col(str(width)).str.strip_chars() != "")
    ):
        raise UsageError(
            f"{path}, line {extra[LINE][0]}: the row has more cells than the {width} headings "
            f"({quoted(extra[str(width)][0])} is left over); add the missing heading, or put "
            "quotes around cells that hold the separator"
        )
