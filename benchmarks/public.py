"""Reads the public tasks, whose data is not part of this project. See docs/accuracy.md."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.plants import SENSOR, Plant
from softsensor.events import Lab


def tasks(folder: Path, plants: str = "*") -> Iterator[Plant]:
    """Each PLANT/NAME.truth.csv, with the NAME.labs.csv and measurements.csv beside it."""
    for path in sorted(folder.glob(f"{plants}/*.truth.csv")):
        name = path.name.removesuffix(".truth.csv")
        rows = table(path.with_name("measurements.csv"), "time")
        reports = table(path.with_name(f"{name}.labs.csv"), "sampled_at", "reported_at")
        labs = [Lab(SENSOR, *row) for row in reports["sampled_at", "value", "reported_at"].rows()]
        known = rows.select("time").join(table(path, "time"), "time", "left", maintain_order="left")
        time, truth = known.to_numpy().T
        inputs = rows.drop("time").cast(pl.Float64)
        values = np.ascontiguousarray(inputs.to_numpy())
        title = f"{path.parent.name}.{name}"
        yield Plant(time, tuple(inputs.columns), values, truth, labs, title, measured=truth)


def best_peers(folder: Path) -> dict[str, float]:
    """The least error of any peer on each task, from the folder's tasks.json."""
    tasks = json.loads((folder / "tasks.json").read_text())
    return {name: min(task["peers"].values()) for name, task in tasks.items()}


def table(path: Path, *times: str) -> pl.DataFrame:
    seconds = pl.col(*times).str.to_datetime(time_zone="UTC").dt.epoch("us") / 1e6
    return pl.read_csv(path, infer_schema_length=None).with_columns(seconds)
