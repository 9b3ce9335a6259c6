"""Trains the gate on simulated plants, and writes softsensor/learning/gate.json.

    python -m benchmarks.train_gate [--plants 480]

The plants are replayed with the present gate, which bears on the record only through the screening
of labs. It takes about six minutes on two cores. The seeds lie apart from those that are scored.
"""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import Pool
from typing import NamedTuple
from unittest import mock

import msgspec
import numpy as np

from benchmarks import gate_fitting, plants
from benchmarks.plants import SENSOR, Plant
from softsensor.learning import gate
from softsensor.learning.ensemble import Ensemble
from softsensor.learning.track_record import TrackRecord
from softsensor.learning.types import Array, Forecast, Single
from tests.driving import Driver

FIRST_SEED = 100_000
ROWS = 500  # of each plant
STEPS = 1500


class Seen(NamedTuple):
    """What the gate was shown of one plant's rows."""

    features: Single  # [row, member, feature]
    misses: Array  # [row, member]: each member's estimate less the lab value
    scale: Array
    best_weights: Array  # [row, member]


def replay(plant: Plant, thin: int = 1, rows: int = ROWS) -> Seen:
    """At most `rows` of the scored rows."""
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(plant.scored))[:rows]
    measured = dict(zip(plant.time[chosen].tolist(), plant.measured[chosen], strict=True))
    with _watching(measured) as seen:
        Driver(plant.tags, SENSOR).give(*plant.labs[::thin], plant.block)
    return Seen(*map(np.array, zip(*seen, strict=True)))


@contextmanager
def _watching(measured: dict[float, float]) -> Iterator[list[tuple[object, ...]]]:
    """Collects the first forecast for each of these times, which is the one published."""
    seen, shown = [], []
    predict, features = Ensemble.predict, TrackRecord.features

    def watched_features(record: TrackRecord, opinions):
        shown[:] = *(found := features(record, opinions)), opinions.members, record.best_weights
        return found

    def watched_predict(ensemble: Ensemble, time: Array, *rest: Array) -> Forecast:
        forecast = predict(ensemble, time, *rest)
        parts, scale, members, best = shown
        table = np.dstack([np.broadcast_to(p, (*members.shape, p.shape[2])) for p in parts])
        for row, at in enumerate(time.tolist()):
            if at in measured and ensemble.newest.time < at / ensemble.frame.interval:
                misses = members[row] - measured.pop(at)
                seen.append((table[row].astype(np.float32), misses, scale[row], best))
        return forecast

    with (
        mock.patch.object(Ensemble, "predict", watched_predict),
        mock.patch.object(TrackRecord, "features", watched_features),
    ):
        yield seen


def simulate(seed: int) -> Seen:
    """Every third plant has a quarter of its labs, so that the gate also learns of young models."""
    return replay(plants.plant(seed), thin=4 if seed % 3 == 2 else 1)


def table(seen: list[Seen]) -> gate_fitting.Recorded:
    parts = []
    for number, (features, misses, scale, best) in enumerate(seen):
        usual = np.sqrt(np.mean(np.sum(best * misses, axis=1) ** 2))
        singles = (each.astype(np.float32) for each in (misses / scale[:, None], scale / usual))
        parts.append((features, *singles, np.full(len(scale), number)))
    return gate_fitting.Recorded(*map(np.concatenate, zip(*parts, strict=True)))


def write(trained: gate.Gate) -> None:
    parts = [part.astype(float).round(4).tolist() for part in trained]
    gate.FILE.write_bytes(msgspec.json.encode(parts) + b"\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plants", type=int, default=480)
    seeds = range(FIRST_SEED, FIRST_SEED + parser.parse_args().plants)
    with Pool() as pool:
        write(gate_fitting.fit(table(pool.map(simulate, seeds, chunksize=4)), STEPS))


if __name__ == "__main__":
    main()
