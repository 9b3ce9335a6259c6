"""Labs that do not stand for one known instant: composites, and doubtful sample times."""

from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from benchmarks.processes import lag, steps, wander
from softsensor.demo.plant import HOUR, MINUTE, START, Record
from softsensor.events import Lab
from tests.plants import SENSOR, error, ratio, replayed, with_truth


@pytest.fixture(scope="module")
def outfall():
    """Hourly rows, and a daily sample drawn in proportion to a flow that is high by day."""
    rng, rows = np.random.default_rng(0), 24 * 120
    time = START + HOUR * np.arange(rows)
    daylight = np.sin(2 * np.pi * np.arange(rows) / 24)
    flow = np.exp(0.8 * daylight + 0.3 * wander(rng, rows, 30))
    load = daylight * (1 + 0.6 * wander(rng, rows, 50)) + wander(rng, rows, 12)
    dose = wander(rng, rows, 12)
    truth = 10 + load - 0.7 * dose
    labs = []
    for end in range(24, rows - 6, 24):
        day = slice(end - 24, end)
        value = np.average(truth[day], weights=flow[day]) + rng.normal(0, 0.05)
        sampled_from, sampled_at, reported_at = time[[end - 24, end, end + 6]].tolist()
        labs.append(Lab(SENSOR, sampled_at, float(value), reported_at, sampled_from=sampled_from))
    return Record(time, ("load", "dose", "flow"), np.column_stack([load, dose, flow]), truth, labs)


@pytest.fixture(scope="module")
def composite(outfall):
    return replayed(outfall, ["load", "dose"], composite_flow="flow")


def test_composites_give_a_quarter_of_the_error_of_taking_them_as_points(outfall, composite):
    labs = [structs.replace(lab, sampled_from=None) for lab in outfall.labs]
    as_points = replayed(replace(outfall, labs=labs), ["load", "dose"])
    assert ratio(error(composite, outfall), error(as_points, outfall)) < 0.25


def test_weighting_by_the_flow_halves_the_error(outfall, composite):
    unweighted = replayed(outfall, ["load", "dose"])
    assert ratio(error(composite, outfall), error(unweighted, outfall)) < 0.5


def test_the_estimate_stays_instantaneous(outfall, composite):
    """It follows the truth within each day, which no lab shows."""
    estimate, truth = (x.reshape(-1, 24)[30:] for x in (composite.output.value, outfall.truth))
    assert (estimate - truth).var(axis=1).mean() < 0.1 * truth.var(axis=1).mean()


def test_a_composite_is_judged_against_the_estimate_over_its_window(outfall, composite):
    flow = outfall.values[:, 2].reshape(-1, 24)
    daily = np.average(composite.output.value.reshape(-1, 24), axis=1, weights=flow)
    judged = [record.estimate for record in composite.labs]
    assert judged[30:] == pytest.approx(daily[30 : len(judged)], abs=0.05)


@pytest.fixture(scope="module")
def stamped_carelessly():
    """A plant that moves in steps, whose samples are drawn up to 15 minutes from their stamps."""
    rng, rows = np.random.default_rng(0), 60 * 150
    values = np.column_stack([lag(steps(rng, rows, 150), 4) for _ in range(2)])
    time, truth = START + MINUTE * np.arange(rows), 10 + values @ [1, -0.7]
    values += rng.normal(0, 0.01, values.shape)
    record = Record(time, ("feed", "dose"), values, truth, [])
    record = with_truth(record, truth, 0, every=60, noise=0.03)
    slips = MINUTE * rng.integers(-15, 16, len(record.labs))
    labs = [
        structs.replace(lab, sampled_at=lab.sampled_at + slip)
        for lab, slip in zip(record.labs, slips.tolist(), strict=True)
    ]
    record = replace(record, labs=labs)
    return record, replayed(record, sample_time_tolerance="15m")


def test_a_tolerance_on_sample_times_lowers_the_error(stamped_carelessly):
    record, tolerant = stamped_carelessly
    assert ratio(error(tolerant, record), error(replayed(record), record)) < 0.8


def test_the_verdict_tells_labs_drawn_in_a_transient_from_the_rest(stamped_carelessly):
    record, tolerant = stamped_carelessly
    moving, steady = [], []
    for each in [each for each in tolerant.labs[30:] if each.verdict == "learned"]:
        swing = np.ptp(record.truth[np.abs(record.time - each.lab.sampled_at) <= 15 * MINUTE])
        if swing > 0.7 or swing < 0.01:
            (moving if swing > 0.7 else steady).append("transient" in each.reason)
    assert np.mean(moving) > 0.9
    assert np.mean(steady) < 0.15
