"""A plant that changes is followed, one that does not is left in peace, and none is forgotten."""

from dataclasses import replace
from functools import cache
from statistics import geometric_mean

import numpy as np
import pytest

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

SEEDS = range(2)
STEP = 150  # the last lab before the plant changes


def labs(first, last):
    """The rows from one lab's sample to another's."""
    return slice(first * ROWS_PER_LAB, last * ROWS_PER_LAB)


@cache
def stepped(seed, kind):
    """A mixer after a step, and a driver that has been through it.

    The small offset is the truth's sd, or about 3.5 normal errors: no one lab of it looks wild.
    """
    record = mixer(seed, STEP + 40)
    changes = {
        "small offset": record.truth.std(),
        "large offset": 3 * record.truth.std(),
        "reversed gain": -2 * GAINS["flow"] * (readings(record, "flow") - MEANS[0]),
    }
    after = np.arange(len(record.time)) >= STEP * ROWS_PER_LAB
    record = with_truth(record, record.truth + after * changes[kind], seed)
    return replayed(record), record


@pytest.mark.parametrize("kind", ["small offset", "large offset", "reversed gain"])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_step_fires_the_detector_and_a_retrain_follows(seed, kind):
    driver, record = stepped(seed, kind)
    start, end = record.labs[STEP].sampled_at, record.labs[STEP + 10].reported_at
    events = [event for event in driver.events if start <= event.time <= end]
    drifts = [event.time for event in events if event.kind == "drift"]
    assert drifts
    assert drifts[0] in [event.time for event in events if event.kind == "retrain"]


# A large offset is left out: two labs confirm it and shift the level, whatever the detector does.
@pytest.mark.parametrize("kind", ["small offset", "reversed gain"])
def test_recovery_is_faster_than_without_the_detector(kind):
    runs, recovery = [stepped(seed, kind) for seed in range(6)], labs(STEP, STEP + 40)
    with_it = [error(driver, record, recovery) for driver, record in runs]
    without = [error(replayed(r, retrain_on_drift=False), r, recovery) for _, r in runs]
    assert ratio(geometric_mean(with_it), geometric_mean(without)) < 0.85


@pytest.mark.parametrize("kind", ["small offset", "large offset"])
@pytest.mark.parametrize("seed", SEEDS)
def test_after_an_offset_the_error_is_within_twice_normal_in_three_labs(seed, kind):
    driver, record = stepped(seed, kind)
    third = np.searchsorted(record.time, record.labs[STEP + 2].reported_at)
    after = error(driver, record, slice(third, third + 5 * ROWS_PER_LAB))
    normal = error(driver, record, labs(STEP - 50, STEP))
    assert np.sqrt(after) < 2 * np.sqrt(normal)


def test_a_steady_plant_has_at_most_two_false_alarms_in_a_thousand_labs():
    view = replayed(mixer(0, 1001)).view
    assert view.labs_learned > 990
    assert view.drifts <= 2


def test_a_grade_that_returns_after_a_thousand_labs_is_predicted_at_once():
    seed = 0
    record = mixer(seed, 1160)
    other = np.zeros(len(record.time), bool)
    other[labs(150, 1150)] = True
    # The first grade runs hotter, where the quality is higher and the flow acts the other way.
    flow = GAINS["flow"] * (readings(record, "flow") - MEANS[0])
    record = with_truth(record, np.where(other, record.truth, record.truth + 2 - 2 * flow), seed)
    jacket = np.where(other, 60, 90) + np.random.default_rng(seed).normal(size=len(other))
    record = with_tags(record, jacket=jacket)

    newest = labs(850, 1160)
    young = replace(
        record,
        time=record.time[newest],
        values=record.values[newest],
        truth=record.truth[newest],
        labs=record.labs[850:],
    )

    def on_return(record):
        """Before any lab of the returned grade is known."""
        record = replace(record, labs=record.labs[:-9])
        return error(replayed(record), record, slice(-10 * ROWS_PER_LAB, None))

    assert on_return(record) < 0.5 * on_return(young)
