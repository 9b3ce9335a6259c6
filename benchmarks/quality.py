"""How well the quality flag sorts the estimates, and how surely a failed transmitter is named."""

from collections import Counter
from dataclasses import replace
from multiprocessing import Pool
from pathlib import Path

import numpy as np

from benchmarks import plants, public
from benchmarks.accuracy import replay
from benchmarks.plants import Plant
from softsensor.demo.plant import DAY
from softsensor.engine.inputs.health import WINDOW

SEEDS = range(2000, 2032)
FIGURES = "good", "far off", "covered", "rest's error", "namings", "months"


def namings(reasons: list[tuple[str, ...]]) -> list[tuple[int, str]]:
    """The row at which a tag comes to be named as disagreeing, and that tag."""
    named = [{r.split(":")[0] for r in row if r.endswith("disagrees")} for row in reasons]
    return [(row, tag) for row in range(1, len(named)) for tag in named[row] - named[row - 1]]


def sorting(plant: Plant) -> list[float]:
    output = replay(plant).output
    scored = np.zeros(len(plant.time), bool)
    scored[plant.scored] = True
    good, miss = scored & (output.status == 0), np.abs(output.value - plant.measured)
    rest = scored & ~good & ~np.isnan(miss)
    covered = (output.low <= plant.measured) & (plant.measured <= output.high)
    figures = [
        good.sum() / scored.sum(),
        np.mean((miss > 1.5 * (output.high - output.low))[good]),
        np.mean(covered[good]),
        np.sqrt(np.mean(miss[rest] ** 2) / np.mean(miss[good] ** 2)) if rest.any() else np.nan,
        len(namings(output.reasons)),
        np.ptp(plant.time) / (30 * DAY),
    ]
    reasons = Counter(
        r.split(": ")[-1] for row in np.flatnonzero(rest) for r in output.reasons[row]
    )
    commonest = ", ".join(f"{r} {n / scored.sum():.0%}" for r, n in reasons.most_common(3))
    print(f"{plant.name:34}", *(f"{each:7.3f}" for each in figures), commonest, flush=True)
    return figures


def is_named(plant: Plant, drifts: bool) -> float:
    """Whether a fault of five sd is named, in the input that the others foretell best.

    NaN if they foretell none to within half its sd, or the record is too short to learn that.
    """
    start, count = int(0.6 * len(plant.time)), len(plant.time)
    x = plant.values[:start][~np.isnan(plant.values[:start]).any(axis=1)]
    sd = x.std(axis=0)
    z = (x - x.mean(axis=0)) / np.where(sd > 0, sd, np.inf)
    precision = np.linalg.inv(z.T @ z / len(z) + 0.01 * np.eye(len(sd))).diagonal() * (sd > 0)
    tag = int(precision.argmax())
    if precision[tag] < 4 or start < 2 * WINDOW:
        return np.nan
    values, length = plant.values.copy(), 0.15 * count if drifts else 1
    values[:, tag] += 5 * sd[tag] * np.clip((np.arange(count) - start) / length, 0, 1)
    reasons = replay(replace(plant, values=values)).output.reasons
    return any(row >= start and name == plant.tags[tag] for row, name in namings(reasons))


def report(folder: Path) -> None:
    simulated = [plants.plant(seed) for seed in SEEDS]
    with Pool() as pool:
        for group in (list(public.tasks(folder)), simulated):
            figures = np.array(pool.map(sorting, group, chunksize=1))
            for name, each in zip(FIGURES, figures.T, strict=True):
                print(
                    f"{name:16} mean {np.nanmean(each):.4f}, median {np.nanmedian(each):.3f}, ",
                    end="",
                )
                print(f"from {np.nanmin(each):.3f} to {np.nanmax(each):.3f}")
            print(f"namings a month: {figures[:, -2].sum() / figures[:, -1].sum():.2f}")
        for title, drifts in ("step", False), ("drift", True):
            named = np.array(pool.starmap(is_named, [(p, drifts) for p in simulated], chunksize=1))
            print(
                f"A {title} is named on {np.nansum(named):.0f} of {np.isfinite(named).sum()} plants"
            )
