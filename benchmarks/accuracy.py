"""The product beside its peers, on the public tasks and on simulated plants.

    python -m benchmarks.accuracy FOLDER [--peers] [--write]

docs/accuracy.md gives the method.
"""

import argparse
import json
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks import ablation, peers, plants, public
from benchmarks.plants import SENSOR, Plant
from tests.driving import Driver

PEERS = Path(__file__).with_name("peers.json")
PAGE = Path(__file__).parents[1] / "docs/accuracy.md"
MARK = "<!-- Written by benchmarks.accuracy -->"
SEEDS = range(1000, 1014)
COLUMNS = {  # each is the best of the peers whose names begin so
    "Last lab": "last lab",
    "Lagged PLS with bias": "lagged PLS with bias",
    "Locally weighted PLS": "locally weighted PLS",
    "Extra trees": "extra trees",
    "river's best": "river",
    "Best peer": "",
}


@dataclass
class Result:
    name: str
    labs: int
    error: float
    thinned: float  # the error with every fourth lab
    coverage: float
    peers: dict[str, float]
    subsets: dict[str, float]

    def best(self, prefix: str = "") -> float:
        return min(error for name, error in self.peers.items() if name.startswith(prefix))


def replay(plant: Plant, thin: int = 1) -> Driver:
    driver = Driver(plant.tags, SENSOR)
    driver.give(*plant.labs[::thin], plant.block)
    return driver


def measure(plant: Plant, rivals: dict[str, float]) -> Result:
    with ablation.recording() as memos:
        driver = replay(plant)
    output = driver.output
    covered = (output.low <= plant.measured) & (plant.measured <= output.high)
    result = Result(
        plant.name,
        len(plant.labs),
        plant.error(output.value),
        plant.error(replay(plant, thin=4).output.value),
        float(np.mean(covered[plant.scored])),
        rivals,
        ablation.errors(plant, driver, memos),
    )
    print(f"{plant.name}: {result.error / result.best():.3f}", file=sys.stderr)
    return result


def table(heading: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    heading = list(heading)
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def report(groups: dict[str, list[Result]]) -> str:
    def ratios(errors: Iterable[float], results: list[Result]) -> list[float]:
        return [error / result.best() for error, result in zip(errors, results, strict=True)]

    def summary(results: list[Result]) -> list[str]:
        full, coverage = ratios((r.error for r in results), results), [r.coverage for r in results]
        return [
            f"**{geometric_mean(full):.3f}**",
            f"{max(full):.2f}",
            f"{geometric_mean(ratios((r.thinned for r in results), results)):.2f}",
            f"{min(coverage):.2f} to {max(coverage):.2f}",
        ]

    def task(result: Result) -> list[object]:
        errors = [*map(result.best, COLUMNS.values()), result.error]
        shares = (result.error / result.best(), result.coverage)
        cells = [*(f"{error:.3f}" for error in errors), *(f"{share:.2f}" for share in shares)]
        return [result.name, result.labs, *cells]

    def subset(title: str) -> list[str]:
        means = (ratios((r.subsets[title] for r in g), g) for g in groups.values())
        return [title, *(f"{geometric_mean(each):.3f}" for each in means)]

    measures = ["Ratio to the best peer", "Worst task", "With a quarter of the labs", "Coverage"]
    parts = [table(["", *groups], zip(measures, *map(summary, groups.values()), strict=True))]
    for title, results in groups.items():
        heading = ["Task", "Labs", *COLUMNS, "softsensor", "Ratio", "Coverage"]
        parts += [f"### {title}", table(heading, map(task, results))]
    parts += ["### Members", table(["Ratio", *groups], map(subset, ablation.SUBSETS))]
    return "\n\n".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of the public tasks")
    parser.add_argument("--peers", action="store_true", help=f"run them again, into {PEERS.name}")
    parser.add_argument("--write", action="store_true", help=f"put the tables into {PAGE.name}")
    options = parser.parse_args()
    if not (tasks := list(public.tasks(options.folder))):
        parser.error(f"{options.folder} holds no PLANT/NAME.truth.csv")
    groups = {"Public tasks": tasks, "Simulated plants": [plants.plant(seed) for seed in SEEDS]}

    rivals = json.loads(PEERS.read_text())
    for plant in (plant for group in groups.values() for plant in group):
        if options.peers or plant.name not in rivals:
            rivals[plant.name] = {n: float(f"{e:.4g}") for n, e in peers.errors(plant).items()}
            PEERS.write_text(json.dumps(rivals, indent=1) + "\n")
    text = report({title: [measure(p, rivals[p.name]) for p in g] for title, g in groups.items()})
    print(text)
    if options.write:
        before, _, after = PAGE.read_text().split(MARK)
        PAGE.write_text(f"{before}{MARK}\n\n{text}\n\n{MARK}{after}")


if __name__ == "__main__":
    main()
