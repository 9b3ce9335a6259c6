"""What the quality flag is worth, and what wrong labs, spikes and a failed input cost.

python -m benchmarks.faults FOLDER [--seeds 3] [--quality]

FOLDER holds the public tasks; see docs/accuracy.md.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from benchmarks import public, quality
from benchmarks.plants import SENSOR, Plant
from tests.driving import Driver

# The same command, with the limits for wild labs, spikes and frozen inputs out of reach.
UNGUARDED = """
import math, softsensor.cli
import softsensor.engine.inputs.health as h, softsensor.engine.labs.screening as s
s.WILD = s.WILD_IF_SLIPPED = h.UNUSUAL = math.inf
s.early_outliers = lambda values, far: []
s.Results.is_unheard_of = lambda *_: False
h.TagStatistics.flat_limit = lambda tags: tags.low * 0 + math.inf
softsensor.cli.main()
"""


def replay(plant: Plant, *program: str) -> pl.DataFrame:
    """The output, which has a row for each of the plant's."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        config = {"sensors": {SENSOR: {"inputs": plant.tags}}}
        (folder / "config.yaml").write_bytes(msgspec.json.encode(config))
        rows = pl.DataFrame(plant.values, plant.tags, orient="row", nan_to_null=True)
        rows.insert_column(0, pl.Series("time", plant.time)).write_csv(folder / "measurements.csv")
        labs = pl.DataFrame(msgspec.to_builtins(plant.labs))
        labs["sensor", "sampled_at", "reported_at", "value"].write_csv(folder / "labs.csv")
        files = [f"--{each}={each}.csv" for each in ("measurements", "labs", "output")]
        command = [sys.executable, *(program or ["-m", "softsensor"]), "replay", "config.yaml"]
        subprocess.run([*command, *files], cwd=folder, check=True, capture_output=True)
        return pl.read_csv(folder / "output.csv", infer_schema_length=None)


def error(plant: Plant, *program: str) -> float:
    return plant.error(replay(plant, *program)["value"].to_numpy())


def slipped_labs(plant: Plant, rng: np.random.Generator) -> Plant:
    labs = [
        msgspec.structs.replace(lab, value=10 * lab.value) if rng.random() < 0.03 else lab
        for lab in plant.labs
    ]
    return replace(plant, labs=labs)


def spiked(plant: Plant, rng: np.random.Generator, spikes: np.ndarray | float) -> Plant:
    hit = (rng.random(plant.values.shape) < 0.005) & ~np.isnan(plant.values)
    return replace(plant, values=np.where(hit, spikes, plant.values))


def ten_sd(plant: Plant, rng: np.random.Generator) -> Plant:
    signs = rng.choice([-1, 1], plant.values.shape)
    return spiked(plant, rng, plant.values + 10 * signs * np.nanstd(plant.values, axis=0))


FAULTS = {
    "3% of labs ×10": slipped_labs,
    "0.5% of readings ±10 sd": ten_sd,
    "0.5% of readings −9999": lambda plant, rng: spiked(plant, rng, -9999),
}


def most_important(plant: Plant) -> int:
    """The input that the sensor leans on most when the fault begins."""
    driver, rows = Driver(plant.tags, SENSOR), slice(int(0.6 * len(plant.time)))
    driver.feed(plant.time[rows], plant.values[rows], plant.labs)
    return int(np.argmax([each.importance for each in driver.view.inputs]))


def flagged(plant: Plant, top: int, *, zero: bool) -> float:
    """The share of predictions that name an input while it fails for a tenth of the record."""
    rows = slice(int(0.6 * len(plant.time)), int(0.7 * len(plant.time)))
    broken = plant.values.copy()
    before = broken[: rows.start, top]
    broken[rows, top] = 0 if zero else before[~np.isnan(before)][-1]
    output = replay(replace(plant, values=broken))[rows]
    named = pl.col("reasons").str.contains(f"{plant.tags[top]}:", literal=True).fill_null(False)
    return output.select((named & (pl.col("quality") != "good")).mean()).item()


def measure(plant: Plant, seeds: int) -> dict[str, float]:
    clean = replay(plant)
    baseline = plant.error(clean["value"].to_numpy())
    figures = {
        "good": float(np.mean(clean["quality"].to_numpy()[plant.scored] == "good")),
        "cost of the guards": baseline / error(plant, "-c", UNGUARDED),
    }
    for name, fault in FAULTS.items():
        errors = [error(fault(plant, np.random.default_rng(seed))) for seed in range(seeds)]
        figures[name] = statistics.geometric_mean(errors) / baseline
    top = most_important(plant)
    figures["stuck, flagged"] = flagged(plant, top, zero=False)
    figures["zero, flagged"] = flagged(plant, top, zero=True)
    print(f"{plant.name:36}", *(f"{figure:6.2f}" for figure in figures.values()), flush=True)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--quality", action="store_true", help="measure only the quality flag")
    options = parser.parse_args()
    quality.report(options.folder)
    if options.quality:
        return
    with ThreadPoolExecutor(2) as pool:
        tasks = list(
            pool.map(lambda plant: measure(plant, options.seeds), public.tasks(options.folder))
        )
    for name in tasks[0]:
        figures = [task[name] for task in tasks]
        mean = np.exp(np.mean(np.log(np.maximum(figures, 1e-3))))
        print(f"{name:26} geometric mean {mean:.3f}, median {np.median(figures):.3f}, ", end="")
        print(f"from {min(figures):.2f} to {max(figures):.2f}")


if __name__ == "__main__":
    main()
