"""The predictions file."""

from collections.abc import Iterable
from functools import lru_cache
from typing import BinaryIO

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
    if tables := [_table(each, with_spec) for each in predictions if len(each.time)]:
        rows = pl.concat(tables).sort("time", "sensor")
        rows.write_csv(file, include_header=False, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")


def _table(predictions: Predictions, with_spec: bool) -> pl.DataFrame:
    width = predictions.high - predictions.low
    columns = {
        "time": np.round(predictions.time * 1e6).astype("datetime64[us]"),
        "sensor": _cell((predictions.sensor,)),
        "value": _rounded(predictions.value, width),
        "low": _rounded(predictions.low, width),
        "high": _rounded(predictions.high, width),
        "quality": pl.Series(QUALITIES).gather(predictions.status),
        "reasons": pl.Series(list(map(_cell, predictions.reasons)), dtype=pl.String),
    }
    if with_spec:
        off_spec, heading = (
            width * np.nan if each is None else each
            for each in (predictions.off_spec, predictions.heading)
        )
        columns |= {"off_spec": off_spec, "heading": _rounded(heading, width)}
    return pl.DataFrame(columns, nan_to_null=True)


def _rounded(values: NDArray[np.float64], width: NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.maximum(DIGITS - np.ceil(np.log10(width)), 0)
        rounded = np.round(values * scale) / scale
    return np.where(np.isfinite(rounded), rounded, values)


@lru_cache(maxsize=1024)
def _cell(phrases: tuple[str, ...]) -> str | None:
    return as_text("; ".join(phrases)) or None
