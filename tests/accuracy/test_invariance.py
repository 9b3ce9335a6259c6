"""How a plant's data happens to be written down must not change how well it is learnt."""

from dataclasses import replace
from statistics import geometric_mean

import numpy as np
import pytest

from benchmarks.processes import wander
from softsensor.demo.plant import Column
from tests.plants import error, mixer, only_tags, replayed, with_results, with_tags


def costs(seeds):
    """The error after a change over the error before, as a geometric mean of two kinds of plant."""
    columns = (Column(seed, lab_every=1800, lab_delay=900).record(4000) for seed in seeds)
    records = [*columns, *(mixer(seed, 130) for seed in seeds)]

    def total(records):
        return geometric_mean(error(replayed(each), each) / each.truth.var() for each in records)

    before = total(records)
    return lambda change: total(map(change, records)) / before


@pytest.fixture(scope="module")
def cost():
    return costs(range(2))


def test_new_units_for_the_inputs(cost):
    assert 0.9 < cost(lambda record: replace(record, values=1000 * record.values)) < 1.1


def test_a_large_offset_on_the_inputs(cost):
    assert 0.9 < cost(lambda record: replace(record, values=record.values + 1e6)) < 1.1


def test_new_units_for_the_target(cost):
    assert 0.9 < cost(lambda record: with_results(record, lambda value: 1000 * value)) < 1.1


def test_another_order_of_the_inputs(cost):
    assert 0.9 < cost(lambda record: only_tags(record, *reversed(record.tags))) < 1.1


def test_readings_sent_twenty_times_as_often(cost):
    def repeated(record):
        time = (record.time[:, None] + np.arange(20) * 3).ravel()
        values, truth = (np.repeat(array, 20, axis=0) for array in (record.values, record.truth))
        return replace(record, time=time, values=values, truth=truth)

    assert 0.9 < cost(repeated) < 1.1


def test_twenty_tags_of_noise_constants_and_duplicates():
    def cluttered(record):
        rng, rows = np.random.default_rng(0), len(record.time)
        junk = [
            *(rng.normal(size=rows) for _ in range(5)),
            *(wander(rng, rows, tau) for tau in (10, 30, 100, 300, 1000)),
            *(np.full(rows, value) for value in (0, 0.1, 1, -40, 1e6)),
            *record.values.T[:5],
        ]
        return with_tags(record, **{f"junk{i}": column for i, column in enumerate(junk)})

    assert costs(range(5))(cluttered) < 1.15  # a single plant costs from −5% to 25%
