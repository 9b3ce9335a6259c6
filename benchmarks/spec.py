"""How good the probability of being off spec is, with the limit at the labs' 85th percentile.

python -m benchmarks.spec FOLDER
"""

import sys
from multiprocessing import Pool
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks import plants, public
from benchmarks.plants import SENSOR, Plant
from tests.driving import Driver

SEEDS = range(4000, 4016)


def measure(plant: Plant) -> tuple[float, float]:
    """The Brier score over that of "the last lab was off spec", and the stated rate's error."""
    limit = float(np.quantile([lab.value for lab in plant.labs], 0.85))
    driver = Driver(plant.tags, SENSOR, spec={"max": limit})
    driver.give(*plant.labs, plant.block)
    stated = np.concatenate([each.off_spec for each in driver.predictions])[plant.scored]
    real, by_last_lab = ((each > limit)[plant.scored] for each in (plant.measured, plant.last_lab))
    ratio = np.mean((stated - real) ** 2) / (np.mean(by_last_lab != real) or np.nan)
    print(f"{plant.name:36}{ratio:6.2f}{stated.mean():7.3f}{real.mean():7.3f}", flush=True)
    return ratio, abs(stated.mean() - real.mean())


if __name__ == "__main__":
    with Pool() as pool:
        for group in public.tasks(Path(sys.argv[1])), map(plants.plant, SEEDS):
            ratios, gaps = np.array(pool.map(measure, list(group), chunksize=1)).T
            ratios = ratios[ratios > 0]
            print(
                f"Brier ratio: geometric mean {geometric_mean(ratios):.3f}, "
                f"mean {ratios.mean():.3f}, worst {ratios.max():.2f}; "
                f"stated and real rates differ by {gaps.mean():.3f} on average"
            )
