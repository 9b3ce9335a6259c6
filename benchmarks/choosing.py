"""The inputs that `init` chooses beside other numbers of inputs. docs/accuracy.md gives the method.

python -m benchmarks.choosing [FOLDER [PLANT...]]
"""

import argparse
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import numpy as np

from benchmarks import plants, public
from benchmarks.accuracy import replay
from benchmarks.plants import SENSOR, Plant
from softsensor.replay.proposal import affordable_inputs
from softsensor.replay.proposal.ranking import rank_tags

COUNTS = 4, 8, 15, 30
FIRST_SEED, SIMULATED = 2000, 10


def compare(plant: Plant) -> str:
    """The RMSE, in standard deviations of the labs, with each number of the best-ranked tags."""
    span = plant.time[0], plant.time[-1]
    ranks = rank_tags([plant.block], plant.tags, {SENSOR: plant.labs}, span).ranks[SENSOR]
    order = [plant.tags.index(rank.tag) for rank in ranks if rank.usable]
    chosen = min(affordable_inputs(len(plant.labs)), len(order))
    errors = {}
    for inputs in sorted({*COUNTS, chosen, len(order)}):
        tags = tuple(plant.tags[column] for column in order[:inputs])
        values = np.ascontiguousarray(plant.values[:, order[:inputs]])
        output = replay(replace(plant, tags=tags, values=values)).output
        errors[inputs] = plant.error(output.value) ** 0.5
    each = ", ".join(f"{inputs}: {error:.3f}" for inputs, error in errors.items())
    ratio = errors[chosen] / min(errors.values())
    return (
        f"{plant.name}, {len(plant.labs)} labs: {chosen} inputs, {ratio:.3f} of the best ({each})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="of the public tasks; else simulate")
    parser.add_argument("plants", nargs="*", default=["*"], help="the folders in it to use")
    options = parser.parse_args()
    if options.folder:
        tasks = (task for name in options.plants for task in public.tasks(options.folder, name))
    else:
        tasks = (plants.plant(seed) for seed in count(FIRST_SEED))
    wide = (task for task in tasks if len(task.tags) > max(COUNTS))
    for task in islice(wide, None if options.folder else SIMULATED):
        print(compare(task), flush=True)


if __name__ == "__main__":
    main()
