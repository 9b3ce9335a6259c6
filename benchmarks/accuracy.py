"""The product beside its peers, on the public tasks and on simulated plants.

    python -m benchmarks.accuracy FOLDER [--peers] [--ablate] [--write]

docs/accuracy.md gives the method.
"""

import argparse
import json
from collections.abc import Iterable
from dataclasses import dataclass
from multiprocessing import Pool
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks import ablation, peers, plants, public
from benchmarks.plants import SENSOR, Plant
from tests.driving import Driver

PEERS = Path(__file__).with_name("peers.json")
PAGE = Path(__file__).parents[1] / "docs/accuracy.md"
MARK = "<!-- Written by benchmarks.accuracy -->"
SEEDS = range(1000, 1050)
WITH_PEERS = 2 * len(plants.KINDS)  # the rest are held against the last lab only


@dataclass
class Result:
    """The errors on one task."""

    name: str
    labs: int
    error: float
    thinned: float  # with every fourth lab
    coverage: float
    last_lab: float
    peer: float  # the best one's; NaN if none was run
    variants: list[float]  # of ablation.VARIANTS


def replay(plant: Plant, thin: int = 1) -> Driver:
    driver = Driver(plant.tags, SENSOR)
    driver.give(*plant.labs[::thin], plant.block)
    return driver


def measure(plant: Plant, peer: float, ablate: bool = False) -> Result:
    def error(thin: int = 1) -> float:
        return plant.error(replay(plant, thin).output.value)

    output, variants = replay(plant).output, []
    for kept in ablation.VARIANTS.values() if ablate and peer > 0 else ():
        with ablation.only(*kept):
            variants.append(error())
    covered = (output.low <= plant.measured) & (plant.measured <= output.high)
    errors = plant.error(output.value), error(thin=4) if peer > 0 else np.nan
    coverage, last_lab = float(np.mean(covered[plant.scored])), plant.error(plant.last_lab)
    return Result(plant.name, len(plant.labs), *errors, coverage, last_lab, peer, variants)


def table(heading: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    heading = list(heading)
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def summary(results: list[Result]) -> list[str]:
    rivalled = [result for result in results if result.peer > 0]
    errors = np.array([[r.error, r.thinned, *r.variants] for r in rivalled])
    full, thinned, *variants = errors.T / [result.peer for result in rivalled]
    coverage = [result.coverage for result in results]
    return [
        f"**{geometric_mean(full):.3f}**",
        f"{max(full):.2f}",
        f"{max(result.error / result.last_lab for result in results):.2f}",
        f"{geometric_mean(thinned):.2f}",
        f"{min(coverage):.2f} to {max(coverage):.2f}",
        *(f"{geometric_mean(each):.3f}" for each in variants),
    ]


def report(simulated: list[Result], tasks: list[Result]) -> str:
    measures = [
        "Ratio to the best peer",
        "Worst ratio",
        "Worst error over the last lab's",
        "Ratio with a quarter of the labs",
        "Coverage",
        *(f"Ratio {title[0].lower()}{title[1:]}" for title in ablation.VARIANTS),
    ]
    heading = "", "Simulated plants that it has not seen", "Public tasks that it was developed on"
    rows = (
        [
            r.name,
            r.labs,
            *(f"{x:.3f}" for x in (r.last_lab, r.peer, r.error)),
            f"{r.error / r.peer:.2f}",
        ]
        for r in tasks
    )
    return "\n\n".join(
        [
            table(heading, zip(measures, summary(simulated), summary(tasks), strict=False)),
            "### Public tasks",
            table(["Task", "Labs", "Last lab", "Best peer", "softsensor", "Ratio"], rows),
        ]
    )


def best_peer(plant: Plant) -> float:
    return float(f"{min(peers.errors(plant).values()):.4g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of the public tasks")
    parser.add_argument("--peers", action="store_true", help=f"run them again, into {PEERS.name}")
    parser.add_argument("--ablate", action="store_true", help="also leave out the papers' parts")
    parser.add_argument("--write", action="store_true", help=f"put the tables into {PAGE.name}")
    options = parser.parse_args()
    if not (tasks := list(public.tasks(options.folder))):
        parser.error(f"{options.folder} holds no PLANT/NAME.truth.csv")
    simulated = [plants.plant(seed) for seed in SEEDS]
    with Pool() as pool:
        if options.peers:
            errors = pool.map(best_peer, simulated[:WITH_PEERS], chunksize=1)
            names = (plant.name for plant in simulated)
            PEERS.write_text(json.dumps(dict(zip(names, errors, strict=False)), indent=1) + "\n")
        best = json.loads(PEERS.read_text()) | public.best_peers(options.folder)
        jobs = [(p, best.get(p.name, np.nan), options.ablate) for p in (*simulated, *tasks)]
        results = pool.starmap(measure, jobs, chunksize=1)
    print(text := report(results[: len(simulated)], results[len(simulated) :]))
    if options.write:
        before, _, after = PAGE.read_text().split(MARK)
        PAGE.write_text(f"{before}{MARK}\n\n{text}\n\n{MARK}{after}")


if __name__ == "__main__":
    main()
