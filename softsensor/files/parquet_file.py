"""Parquet files, as the same text that a CSV file would hold."""

import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from softsensor.events import UsageError
from softsensor.files.grid import CHUNK_CELLS, LINE, Grid
from softsensor.files.headings import HEAD_ROWS

# Polars otherwise panics at a zone such as +05:30. The stored times are UTC whatever the zone.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


def parquet_grid(path: Path, source: Path) -> Grid:
    table = pl.scan_parquet(source.absolute(), glob=False, hive_partitioning=False)
    schema = _collect(table.head(0), path).schema
    height = _collect(table.select(pl.len()), path).item()
    flat = [(index, name) for index, name in enumerate(schema) if not schema[name].is_nested()]
    texts = [
        _as_text(pl.nth(index), schema[name]).alias(str(column))
        for column, (index, name) in enumerate(flat)
    ]

    def chunks() -> Iterator[pl.DataFrame]:
        start, size = 0, HEAD_ROWS
        while start < height:
            chunk = _collect(table.slice(start, size).select(texts), path)
            yield chunk.with_row_index(LINE, start + 1)
            start, size = start + size, max(2 * CHUNK_CELLS // len(schema), 1)

    return Grid(str(path), [name.strip() for _, name in flat], chunks, "parquet", [path.stem])


def _collect(query: pl.LazyFrame, path: Path) -> pl.DataFrame:
    try:
        return query.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise UsageError(
            f"{path} is not a readable Parquet file ({cause}); export it again"
        ) from None


def _as_text(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if isinstance(kind, pl.Datetime) and kind.time_zone:
        return (
            column.to_physical()
            .cast(pl.Datetime(kind.time_unit))
            .dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
        )
    if isinstance(kind, pl.Duration | pl.Time):
        return column.dt.to_string()
    return column.cast(pl.String, strict=False)
