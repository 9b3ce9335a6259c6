"""What the status page says of each input is true of the plant, in the plant's units."""

import pytest

from softsensor.demo.plant import MINUTE, Column
from tests.plants import DEAD_TIMES, GAINS, mixer, only_tags, replayed

ACTING = [tag for tag, gain in GAINS.items() if gain]


@pytest.fixture(scope="module", params=range(2))
def inputs(request):
    return {each.name: each for each in replayed(mixer(request.param, 200)).view.inputs}


def test_gains_are_found_within_a_quarter(inputs):
    for tag in ACTING:
        assert inputs[tag].gain == pytest.approx(GAINS[tag], rel=0.25)


def test_dead_times_are_found_within_a_third_or_two_rows(inputs):
    for tag in ACTING:
        assert inputs[tag].delay / MINUTE == pytest.approx(DEAD_TIMES[tag], rel=1 / 3, abs=2)


def test_inputs_without_effect_have_little_importance(inputs):
    assert sum(inputs[tag].importance for tag in ACTING) > 0.9
    assert inputs["flow"].importance > inputs["dose"].importance


def test_the_columns_gains_have_the_signs_that_its_balances_give():
    record = Column(0, lab_every=1800, grade_every=float("inf")).record(4500)
    driver = replayed(only_tags(record, "feed", "reflux", "steam"))
    gains = {each.name: each.gain for each in driver.view.inputs}
    assert gains["reflux"] < 0
    assert gains["feed"] < 0 < gains["steam"]
