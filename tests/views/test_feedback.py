"""Finding inputs that are moved in answer to labs."""

from functools import partial

import numpy as np
import pytest

from softsensor.demo.plant import Column
from softsensor.replay.feedback import driven_inputs
from softsensor.replay.rivals import LearntLabs
from tests import plants
from tests.driving import Driver


def driven(record):
    driver = Driver(record.tags, name=record.labs[0].sensor)
    driver.feed(record.time, record.values, record.labs, record.tags)
    examples = partial(driver.engine.examples, driver.name)
    return driven_inputs(LearntLabs.learnt(driver.labs), examples, record.tags, record.tags)


@pytest.mark.parametrize("seed", range(2))
def test_the_input_that_an_operator_moves_is_named_and_one_that_follows_it_is_not(seed):
    record = plants.loosely_controlled_column(seed, days=6)
    reflux = plants.readings(record, "reflux")
    noise = np.random.default_rng(seed).normal(size=len(reflux))
    others = {"drum": reflux + 0.5 * reflux.std() * noise, "spare": 0 * noise}
    found = driven(plants.with_tags(record, **others))
    assert found.keys() == {"reflux"}
    assert found["reflux"] > 0.5


@pytest.mark.parametrize("seed", range(2))
def test_a_plant_that_nobody_steers_raises_no_warning(seed):
    assert driven(Column(seed).record(6 * 1440)) == {}


def test_an_input_that_shows_a_disturbance_late_is_not_taken_for_driven():
    """The lab sees an unmeasured upset first, and a gauge downstream sees it before the report."""
    record = plants.mixer(0, labs=100)
    gauge = np.roll(plants.readings(record, "flow"), 3)
    record = plants.only_tags(plants.with_tags(record, gauge=gauge), "heat", "dose", "gauge")
    assert driven(record) == {}
