"""CPU time of the history readers, beside the csv module and polars reading the same file.

python -m benchmarks.readers
"""

import csv
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from softsensor.config import parse
from softsensor.events import Predictions
from softsensor.files import Problems, read_labs, read_measurements
from softsensor.replay.output import write_rows

TAGS = [f"TI{100 + number}" for number in range(30)]
DAY, MONTH, YEAR = 1440, 43_200, 525_600  # rows, one a minute
START = 1_735_689_600
ISO = "%Y-%m-%dT%H:%M:%SZ"
CONFIG = parse(
    {
        "sensors": {"butane": {"inputs": TAGS}},
        "timezone": "Europe/Berlin",
        "lab_delay": "2h",
    }
)


def history(rows: int) -> pl.DataFrame:
    values = np.random.default_rng(0).normal(100, 5, (rows, len(TAGS))).round(4)
    stamps = pl.from_epoch(pl.Series("time", START + 60 * np.arange(rows)))
    return pl.DataFrame(values, TAGS).insert_column(0, stamps.dt.replace_time_zone("UTC"))


def saved(table: pl.DataFrame, folder: Path) -> Iterator[tuple[str, Path]]:
    """The table, saved in one way after another."""
    path = folder / "history.csv"
    table.write_csv(path, datetime_format=ISO)
    yield "wide CSV", path
    table.sample(fraction=1, shuffle=True, seed=0).write_csv(path, datetime_format=ISO)
    yield "wide CSV, shuffled", path
    local = table.with_columns(pl.col("time").dt.convert_time_zone("Europe/Berlin"))
    local.write_csv(path, separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M")
    yield "wide CSV, decimal commas and local times", path
    table.write_parquet(folder / "history.parquet")
    yield "Parquet", folder / "history.parquet"
    table.unpivot(index="time", variable_name="tag").write_csv(path, datetime_format=ISO)
    yield "long CSV, tag after tag", path
    if len(table) <= MONTH:
        table.with_columns(pl.col("time").dt.replace_time_zone(None)).write_excel(folder / "a.xlsx")
        yield "xlsx", folder / "a.xlsx"


def with_softsensor(path: Path) -> None:
    with read_measurements([path], CONFIG, Problems()) as readings:
        for _ in readings.blocks():
            pass


def with_polars(path: Path) -> None:
    """Into memory, with no checks, time zones or sorting."""
    if path.suffix == ".csv":
        with path.open() as file:
            german = ";" in file.readline()
        pl.read_csv(
            path, separator=";" if german else ",", decimal_comma=german, try_parse_dates=True
        )
    else:
        (pl.read_excel if path.suffix == ".xlsx" else pl.read_parquet)(path)


def with_csv_module(path: Path) -> None:
    with path.open(newline="") as file:
        rows = csv.reader(file)
        next(rows)
        for stamp, *cells in rows:
            datetime.fromisoformat(stamp), list(map(float, cells))


def write_predictions(rows: int, path: Path) -> None:
    value = np.random.default_rng(0).normal(size=rows // 100)
    status, reasons = np.zeros(len(value), np.int8), [()] * len(value)
    with path.open("wb") as file:
        for stamps in np.array_split(START + 60.0 * np.arange(100 * len(value)), 100):
            part = Predictions(
                "butane", stamps, value, value - 1, value + 1, status, reasons, stamps
            )
            write_rows(file, [part])


def cpu(work: Callable[[], object]) -> str:
    start = time.process_time()
    work()
    return f"{time.process_time() - start:.2f} s"


def measure() -> list[tuple[str, str]]:
    figures = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for span, rows in (("a day", DAY), ("a month", MONTH), ("a year", YEAR)):
            for form, path in saved(history(rows), folder):
                figure = cpu(partial(with_softsensor, path))
                figure += f" (polars alone {cpu(partial(with_polars, path))}"
                if form == "wide CSV":
                    figure += f", csv module {cpu(partial(with_csv_module, path))}"
                figures.append((f"Read {span} of 30 tags: {form}", figure + ")"))
        path = folder / "other.csv"
        history(10_000).select("time", butane=TAGS[0]).write_csv(path, datetime_format=ISO)
        figures.append(("Read 10,000 labs", cpu(partial(read_labs, [path], CONFIG, Problems()))))
        figures.append(("Write a year of predictions", cpu(partial(write_predictions, YEAR, path))))
    return figures


if __name__ == "__main__":
    for what, figure in measure():
        print(f"{what:72}{figure}")
