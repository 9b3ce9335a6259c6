"""Plants that make one batch after another, or one grade after another."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.processes import wander
from softsensor.demo.plant import MINUTE, START, Record
from softsensor.events import label_code
from tests.plants import (
    GAINS,
    MEANS,
    ROWS_PER_LAB,
    error,
    mixer,
    ratio,
    readings,
    replayed,
    with_tags,
    with_truth,
)

INPUTS = ["feed", "temperature"]


@pytest.fixture(scope="module")
def reactor():
    """Twenty batches. The product grows with all that has been fed, faster when it is warm."""
    rng = np.random.default_rng(0)
    batches = []
    for number, rows in enumerate(rng.integers(70, 110, 20)):
        feed = rng.uniform(0.7, 1.3) * np.exp(0.2 * wander(rng, rows, 15))
        temperature = 60 + rng.normal() + wander(rng, rows, 20)
        made = np.cumsum(feed * np.exp(0.05 * (temperature - 60)))
        batch = np.full(rows, label_code(f"B-{number}"))
        batches.append(np.column_stack([feed, temperature, batch, -20 * np.expm1(-made / 80)]))
    table = np.vstack(batches)
    time = START + 5 * MINUTE * np.arange(len(table))
    record = Record(time, (*INPUTS, "batch"), table[:, :3], table[:, 3], [])
    return with_truth(record, record.truth, 0, every=12)


def test_a_batch_tag_gives_a_tenth_of_the_error(reactor):
    with_tag, without = replayed(reactor, INPUTS, batch="batch"), replayed(reactor, INPUTS)
    assert ratio(error(with_tag, reactor), error(without, reactor)) < 0.1


def test_nothing_reaches_into_the_previous_batch(reactor):
    starts = np.flatnonzero(np.diff(readings(reactor, "batch"))) + 1
    before, start = starts[7:9]
    record = replace(reactor, labs=[x for x in reactor.labs if x.sampled_at < reactor.time[before]])
    values = record.values.copy()
    values[before:start, :2] *= [1.2, 1.01]
    usual, changed = (
        replayed(each, INPUTS, batch="batch").output.value
        for each in (record, replace(record, values=values))
    )
    assert np.abs(changed - usual)[before:start].max() > 0.5
    assert changed[start:] == pytest.approx(usual[start:], abs=1e-3)


def test_a_grade_that_only_a_text_tag_shows_is_predicted_from_its_first_row():
    record = mixer(0, 180)
    rows = np.arange(len(record.time))
    campaign = 15 * ROWS_PER_LAB
    grade = rows // campaign % 3
    flow = GAINS["flow"] * (readings(record, "flow") - MEANS[0])
    truth = record.truth + np.array([0, 2, -1.5])[grade] - np.array([0, 0, 1])[grade] * flow
    codes = np.array([label_code(name) for name in ("Film", "Pipe 100", "moulding")])
    record = with_tags(with_truth(record, truth, 0), grade=codes[grade])

    runs = replayed(record, list(GAINS), grade="grade"), replayed(record, list(GAINS))
    before_any_lab = (rows >= 6 * campaign) & (rows % campaign < ROWS_PER_LAB)
    assert ratio(*(error(run, record) for run in runs)) < 0.5
    assert ratio(*(error(run, record, before_any_lab) for run in runs)) < 0.2
