"""Where an operator has been answering the labs, only a declared bound gives the right sign."""

from dataclasses import replace

import numpy as np
import pytest

from softsensor.demo.plant import SENSOR
from softsensor.events import Block
from tests.driving import Driver
from tests.plants import loosely_controlled_column, replayed

RECORD = loosely_controlled_column(1, days=10)
REFLUX = RECORD.tags.index("reflux")


def control(**bounds):
    return {"manipulated": {"reflux": bounds}}


def gain(driver):
    return driver.view.inputs[REFLUX].gain


def test_the_declared_sign_wins_over_a_history_that_points_the_other_way():
    undeclared, declared = gain(replayed(RECORD)), gain(replayed(RECORD, control=control(min=0)))
    print(f"undeclared {undeclared:.2f}, declared {declared:.2f}")
    assert undeclared < 0 < declared


def test_with_every_tag_the_declared_sign_gives_a_useful_gain():
    design = np.column_stack([RECORD.values, np.ones(len(RECORD.time))])
    assert np.linalg.lstsq(design, RECORD.truth)[0][REFLUX] > 0.2
    assert gain(replayed(RECORD, control=control(max=0))) < -0.2  # the truth is about −1.1


# The labs point to neither of these, so only the bounds can hold the gain there.
@pytest.mark.parametrize("bounds", [{"max": -3}, {"min": 4, "max": 5}], ids=["limit", "range"])
def test_the_bounds_hold_after_every_lab_and_retrain(bounds):
    driver = Driver(RECORD.tags, SENSOR, control=control(**bounds))
    ends = np.searchsorted(RECORD.time, [lab.reported_at for lab in RECORD.labs], "right")
    for start, end, lab in zip([0, *ends], ends, RECORD.labs, strict=False):
        driver.give(lab, Block(RECORD.time[start:end], RECORD.tags, RECORD.values[start:end]))
        if driver.view.version:
            assert bounds.get("min", -np.inf) <= gain(driver) <= bounds["max"]
    assert driver.view.retrains > 10


@pytest.mark.parametrize("labs", [3, 9, 40, 110])
def test_a_step_in_the_reflux_moves_the_published_estimate_within_the_bounds(labs):
    """Two engines see the same history, and then one of them sees more reflux."""
    row = np.searchsorted(RECORD.time, RECORD.labs[labs].reported_at) + 1
    time = RECORD.time[: row + 720]
    record = replace(RECORD, time=time, labs=RECORD.labs[: labs + 1])
    estimates = []
    for step in (0, 1):
        values = RECORD.values[: len(time)].copy()
        values[row:, REFLUX] += step
        driver = replayed(replace(record, values=values), control=control(min=-4, max=-3))
        estimates.append(driver.output.value[row:])
    response = estimates[1] - estimates[0]
    assert response[1:].max() <= 1e-6  # the step's first reading may wait, as a spike does
    assert -4 - 1e-6 <= response[-1] <= -3 + 1e-6
