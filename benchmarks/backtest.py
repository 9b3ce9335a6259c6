"""`softsensor replay` as a whole process: a year beside a river script, and how it scales.

python -m benchmarks.backtest [year] [scaling]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.processes import lag, wander

YEAR, FOUR_HOURS, CAUSES = 525_600, 240, 6
ISO = "%Y-%m-%dT%H:%M:%SZ"
REPLAY = ["softsensor", "replay", "config.yaml"]
REPLAY += [f"--{name}={name}.csv" for name in ("measurements", "labs", "output")]
PEER = ["benchmarks.backtest_peer", "measurements.csv", "labs.csv", "output.csv"]

# A child's peak memory starts from its parent's, so a small parent starts the one that is measured.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1000)
"""

Figures = Iterator[tuple[str, str]]


class Cost(NamedTuple):
    """The seconds and the peak memory that a process took."""

    wall: float
    cpu: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.wall:.1f} s ({self.cpu:.1f} s of CPU, {self.megabytes:.0f} MB)"


def write(
    folder: Path, rows: int, labs: int, inputs: int = 30, sensors: int = 1, seconds: int = 60
) -> None:
    rng = np.random.default_rng(1)
    causes = np.column_stack([lag(wander(rng, rows, 400), 10) for _ in range(CAUSES)])
    values = 100 + causes @ rng.normal(size=(CAUSES, inputs)) + rng.normal(0, 0.2, (rows, inputs))
    a, b, c, d, *_ = causes.T
    results = lag(a, 20, 15) + np.tanh(b) + 0.3 * c * d + rng.normal(0, 0.1, rows)
    tags = [f"TI{101 + i}" for i in range(inputs)]
    stamps = pl.Series("time", np.datetime64("2025-01-01", "ms") + 1000 * seconds * np.arange(rows))
    table = pl.DataFrame(values.round(3), tags, orient="row").insert_column(0, stamps)
    table.write_csv(folder / "measurements.csv", datetime_format=ISO)
    names, sampled = [f"quality{i}" for i in range(sensors)], np.arange(labs) * (rows // labs)
    reports = pl.DataFrame({"sampled_at": stamps[sampled], "value": results[sampled]})
    reports = reports.with_columns(reported_at=pl.col("sampled_at").dt.offset_by("1h"))
    reports = pl.DataFrame({"sensor": names}).join(reports, how="cross").sort("sampled_at")
    reports.write_csv(folder / "labs.csv", datetime_format=ISO)
    config = {"sensors": {name: {"inputs": tags} for name in names}}
    (folder / "config.yaml").write_text(json.dumps(config))


def run(folder: Path, module: Sequence[str]) -> Cost:
    command = [sys.executable, "-c", METER, sys.executable, "-m", *module]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent)}
    began = time.perf_counter()
    used = subprocess.check_output(command, cwd=folder, env=environment)
    return Cost(time.perf_counter() - began, *map(float, used.split()))


def year(folder: Path) -> Figures:
    write(folder, YEAR, YEAR // FOUR_HOURS)
    ours, theirs = run(folder, REPLAY), run(folder, PEER)
    yield "Replay of a year", f"{ours}; the peer {theirs} ({theirs.wall / ours.wall:.1f}×)"
    yield "The same with --report", str(run(folder, [*REPLAY, "--report=report.html"]))


def scaling(folder: Path) -> Figures:
    small = {"rows": 50_000, "labs": 200, "inputs": 12, "sensors": 1}
    write(folder, **small)
    base = run(folder, REPLAY)
    yield "Replay of 50,000 rows, 200 labs, 12 inputs", str(base)
    for name, size in small.items():
        write(folder, **small | {name: 10 * size})
        cost = run(folder, REPLAY)
        yield f"Ten times the {name}", f"{cost}: {cost.cpu / base.cpu:.1f} times the CPU"


PARTS = {"year": year, "scaling": scaling}


def measure(parts: Sequence[str] = tuple(PARTS)) -> list[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        return [figure for part in parts for figure in PARTS[part](Path(folder))]


if __name__ == "__main__":
    for work, figure in measure(sys.argv[1:] or tuple(PARTS)):
        print(f"{work:<46}{figure}")
