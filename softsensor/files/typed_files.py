"""Workbooks and Parquet files, whose cells have types, as the same text that a CSV file holds.

Fractions are written with an exponent, since 1.234e0 cannot be taken for 1234.
"""

import zipfile
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

import fastexcel
import polars as pl

from softsensor.config.hints import listed
from softsensor.events import UsageError
from softsensor.files.grid import CHUNK_CELLS, LINE, Grid
from softsensor.files.headings import HEAD_ROWS, best_row
from softsensor.files.names import fold

MAX_UNPACKED = 2 << 30  # a workbook is read into memory


def workbook_grids(path: Path, sheet: str | None, wanted: Collection[str]) -> list[Grid]:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
                    raise UsageError(f"{path} unpacks to more than 2 GB; save it as CSV")
        book = fastexcel.read_excel(path)
        names = [name for name in book.sheet_names if sheet is None or fold(name) == fold(sheet)]
        if not names:
            raise UsageError(
                f"{path} has no sheet {sheet!r}; set `sheet` to one of {listed(book.sheet_names)}"
            )
        sheets = {name: _cells(book, name) for name in names}
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        cause = str(error).partition("\n")[0]
        raise UsageError(
            f"{path} is not a readable workbook ({cause}); save it again as xlsx or CSV"
        ) from None
    grids = []
    for name, cells in sheets.items():
        rows = cells.head(HEAD_ROWS).fill_null("").rows()
        if best := best_row(rows, wanted):
            index = -best.earliness
            chunks = partial(_slices, cells.with_row_index(LINE, 1).slice(index + 1))
            headings = [cell.strip() for cell in rows[index]]
            grids.append(Grid(f"{path}, sheet {name}", headings, chunks, decimal_point=False))
    return grids


def parquet_grid(path: Path) -> Grid:
    def damaged(error: Exception) -> UsageError:
        cause = str(error).partition("\n")[0]
        return UsageError(f"{path} is not a readable Parquet file ({cause}); export it again")

    table = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
    try:
        schema = table.collect_schema()
        height = table.select(pl.len()).collect().item()
    except pl.exceptions.PolarsError as error:
        raise damaged(error) from None
    kinds = {name: kind for name, kind in schema.items() if not kind.is_nested()}
    texts = [
        _as_text(pl.nth(schema.names().index(name)), kind).alias(str(index))
        for index, (name, kind) in enumerate(kinds.items())
    ]

    def chunks() -> Iterator[pl.DataFrame]:
        start, size = 0, HEAD_ROWS
        while start < height:
            try:
                chunk = table.slice(start, size).collect().select(texts)
            except pl.exceptions.PolarsError as error:
                raise damaged(error) from None
            yield chunk.with_row_index(LINE, start + 1)
            start, size = start + size, max(2 * CHUNK_CELLS // len(schema), 1)

    return Grid(str(path), [name.strip() for name in kinds], chunks)


def _cells(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    # Read as text, a number keeps only nine decimals. Only numbers also read as truth values.
    text, number, truth = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars()
        for kind in ("string", "float", "boolean")
    )
    return pl.select(
        pl.when(truth[column].is_not_null() & ~text[column].is_in(["true", "false"]))
        .then(_number_text(pl.lit(number[column])))
        .otherwise(text[column].str.replace(r"^1899-12-3[01] |^1904-01-01 ", ""))  # a time of day
        .fill_null(text[column])
        .alias(str(index))
        for index, column in enumerate(text.columns)
    )


def _number_text(number: pl.Expr) -> pl.Expr:
    return number.cast(pl.String).str.strip_suffix(".0").str.replace(r"^(-?\d+\.\d+)$", "${1}e0")


def _as_text(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if isinstance(kind, pl.Datetime) and kind.time_zone:
        return column.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    if isinstance(kind, pl.Duration):
        return column.dt.to_string()
    return column.cast(pl.String, strict=False)


def _slices(cells: pl.DataFrame) -> Iterator[pl.DataFrame]:
    return cells.iter_slices(max(CHUNK_CELLS // cells.width, HEAD_ROWS))
