"""The predictions file."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from softsensor.events import QUALITIES, Predictions
from softsensor.words import as_text

DIGITS = 7  # of the interval's width, whatever the offset and scale of the value


def write_header(file: BinaryIO, *, with_spec: bool) -> None:
    file.write(
        b"time,sensor,value,low,high,quality,reasons" + b",off_spec,heading" * with_spec + b"\n"
    )


def write_rows(
    file: BinaryIO, predictions: Iterable[Predictions], *, with_spec: bool = False
) -> None:
    """Appends these predictions in order of time, then of sensor."""
    if batches := [each for each in predictions if len(each.time)]:
        rows = _table(batches, with_spec).sort("time", "sensor")
        rows.write_csv(file, include_header=False, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")


def _table(batches: list[Predictions], with_spec: bool) -> pl.DataFrame:
    def column(name: str) -> NDArray[Any]:
        parts = ((getattr(each, name), len(each.time)) for each in batches)
        return np.concatenate([np.full(n, np.nan) if part is None else part for part, n in parts])

    low, high = column("low"), column("high")
    width = high - low
    sensors = pl.Series([_cell((each.sensor,)) for each in batches])
    batch_of_row = np.arange(len(batches)).repeat([len(each.time) for each in batches])
    reasons = [_cell(phrases) for each in batches for phrases in each.reasons]
    columns = {
        "time": np.round(column("time") * 1e6).astype("datetime64[us]"),
        "sensor": sensors.gather(batch_of_row),
        "value": _rounded(column("value"), width),
        "low": _rounded(low, width),
        "high": _rounded(high, width),
        "quality": pl.Series(QUALITIES).gather(column("status")),
        "reasons": pl.Series(reasons, dtype=pl.String),
    }
    if with_spec:
        columns |= {"off_spec": column("off_spec"), "heading": _rounded(column("heading"), width)}
    return pl.DataFrame(columns, nan_to_null=True)


def _rounded(values: NDArray[np.float64], width: NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.maximum(DIGITS - np.ceil(np.log10(width)), 0)
        rounded = np.round(values * scale) / scale
    return np.where(np.isfinite(rounded), rounded, values)


@lru_cache(maxsize=1024)
def _cell(phrases: tuple[str, ...]) -> str | None:
    return as_text("; ".join(phrases)) or None
