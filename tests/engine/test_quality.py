"""No wrong number is marked good, whatever the laboratory reports."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from softsensor.engine.labs import Scorecard
from softsensor.engine.output.quality import GOOD
from softsensor.events import Lab, LabRecord
from softsensor.verdicts import Cause, Verdict
from tests.driving import Driver
from tests.engine.tank import TAGS, Tank, naming

pytestmark = pytest.mark.parametrize("seed", range(3))


def causes(driver, start, stop=None):
    return {record.cause for record in driver.labs[start:stop]}


def reporting(tank, change, stop=None, **settings):
    """From row 600 the laboratory reports `change` of each result."""
    driver = tank.trained(**settings)
    labs = [structs.replace(lab, value=change(lab.value)) for lab in tank.labs(600, stop)]
    return driver, tank.feed(driver, 600, stop, labs)


@pytest.mark.parametrize("code", [-200, -9999, 999.9])
def test_a_run_of_codes_is_never_learnt(seed, code):
    tank = Tank.make(seed=seed)
    driver, output = reporting(tank, lambda _: code, 660)
    assert causes(driver, 60) == {Cause.CODE}
    assert tank.rmse(output) < 0.3
    assert GOOD not in output.status[4:]
    assert driver.view.labs_refused == 6
    assert np.mean(tank.feed(driver, 660).status[30:] == GOOD) > 0.8
    assert driver.view.labs_refused == 0


def test_results_below_a_detection_limit_are_no_codes(seed):
    tank = Tank.make(seed=seed)
    driver = tank.trained()
    labs = [structs.replace(lab, value=0.5, censored="<") for lab in tank.labs(600)]
    tank.feed(driver, 600, labs=labs)
    assert {record.verdict for record in driver.labs[-5:]} == {Verdict.LEARNED}


def test_labs_outside_the_limits_are_set_aside(seed):
    tank = Tank.make(seed=seed)
    driver, output = reporting(tank, lambda value: value - 250, limits={"min": 0})
    assert causes(driver, 60) == {Cause.OUT_OF_LIMITS}
    assert tank.rmse(output) < 0.4
    assert GOOD not in output.status[4:]


def test_a_change_of_unit_is_not_good_even_after_a_restart(seed):
    tank = Tank.make(1000, seed)
    driver, output = reporting(tank, lambda value: 1000 * value, 900)
    assert GOOD not in output.status[4:]
    driver.restart()
    assert naming(tank.feed(driver, 900, labs=[]), "left the plant's range").all()


def test_an_ordinary_grade_change_needs_nobody(seed):
    _, output = reporting(Tank.make(1100, seed), lambda value: value + 15)
    assert np.mean(output.status[-200:] == GOOD) > 0.6


def test_the_old_level_is_not_good_in_a_tenfold_excursion(seed):
    tank = Tank.make(seed=seed)
    tank = replace(tank, truth=tank.truth / 10 - 3, noise=tank.noise / 10)
    _, output = reporting(tank, lambda value: 10 * value, 700)
    assert GOOD not in output.status[4:][output.value[4:] < 10]


def test_swapped_digits_are_held_although_the_interval_is_wide(seed):
    tank = Tank.make(seed=seed)
    tank = replace(tank, truth=tank.truth + 38, noise=60 * tank.noise)
    driver, _ = reporting(tank, lambda _: 39.1, 610)
    assert driver.labs[-1].verdict is Verdict.HELD


def test_an_interval_wider_than_all_labs_is_never_good(seed):
    tank = Tank.make(seed=seed)
    truth = np.random.default_rng(seed).choice([150.0, 160.0], 900)  # no input tells which
    driver = replace(tank, truth=truth).trained(900)
    output = driver.output
    spread = np.ptp([record.lab.value for record in driver.labs])
    wide = (output.high - output.low > spread)[300:]
    assert wide.sum() > 50
    assert GOOD not in output.status[300:][wide]


def test_a_laboratory_that_repeats_its_last_result(seed):
    tank = Tank.make(seed=seed)
    driver, output = reporting(tank, lambda _: round(tank.lab(590).value, 4))
    assert causes(driver, 63) == {Cause.REPEATED}
    assert GOOD not in output.status[30:]
    assert tank.rmse(output) < 1


def test_a_breakthrough_after_weeks_of_equal_labs(seed):
    tank = Tank.make(seed=seed)
    truth = np.where(np.arange(900) < 600, 0.5, 2.08 + tank.noise)
    tank = replace(tank, truth=truth, noise=0 * tank.noise)
    output = tank.feed(tank.trained(), 600)
    wrong = np.abs(output.value - 2.08) > 1.5 * (output.high - output.low) + 0.3
    assert GOOD not in output.status[4:][wrong[4:]]
    assert output.value[-1] == pytest.approx(2.08, abs=0.3)


def test_swapped_transmitters_are_not_good_once_a_lab_has_shown_it(seed):
    tank = Tank.make(seed=seed)
    tank.x[:, 1] -= 10
    tank.x[600:, :2] = tank.x[600:, 1::-1]
    output = tank.feed(tank.trained(), 600)
    wrong = np.abs(output.value - tank.truth[600:]) > 1.5 * (output.high - output.low)
    shown = 10 * np.argmax(wrong[::10]) + 4
    assert np.mean((wrong & (output.status == GOOD))[shown:]) < 0.03


@pytest.mark.parametrize(("start", "sign"), [(0, 1), (100, -1)])
def test_an_amount_stays_above_0_and_a_purity_below_100(seed, start, sign):
    tank = Tank.make(seed=seed)
    impurity = np.maximum(tank.truth - 50 + tank.noise, 0.02 + np.abs(tank.noise) / 10)
    tank = replace(tank, truth=start + sign * impurity, noise=0 * tank.noise)
    output = tank.feed(Driver(TAGS))
    good = output.status == GOOD
    assert good.sum() > 300
    assert 0 <= output.low[good].min() < output.high[good].max() <= 100


def test_codes_among_the_first_labs_are_taken_out(seed):
    tank, driver = Tank.make(seed=seed), Driver(TAGS)
    labs = [*(tank.lab(row, value=-200.0) for row in (0, 10, 20)), *tank.labs(30)]
    tank.feed(driver, labs=labs)
    assert causes(driver, 0, 3) == {Cause.EARLY_OUTLIER}


def test_codes_that_take_turns_are_not_learnt(seed):
    codes = itertools.cycle([-200.0, -999.0])
    driver, _ = reporting(Tank.make(seed=seed), lambda _: next(codes))
    assert {record.verdict for record in driver.labs[60:]} == {Verdict.HELD}


def test_results_at_a_reporting_floor_are_learnt(seed):
    tank = Tank.make(seed=seed)
    truth = np.maximum(tank.truth - 48, 0.01).round(2)
    truth[700:] = 0.01
    driver = replace(tank, truth=truth, noise=0 * tank.noise).trained(900)
    assert Cause.REPEATED not in causes(driver, 0)


def test_a_new_level_is_followed_past_100(seed):
    _, output = reporting(Tank.make(seed=seed), lambda value: value + 250)
    assert output.value[-1] == pytest.approx(300, abs=15)


def test_one_confirmation_vouches_for_a_value_that_looks_like_a_code(seed):
    tank = Tank.make(seed=seed)
    driver, _ = reporting(tank, lambda _: 200.0, 630)
    driver.engine.enter(tank.lab(620, value=200.0, reported_at=None), "operator")
    tank.feed(driver, 630, labs=[tank.lab(row, value=200.0) for row in range(630, 890, 10)])
    assert {record.verdict for record in driver.labs[-20:]} == {Verdict.LEARNED}


def test_samples_drawn_twice_do_not_make_the_labs_overdue(seed):
    tank, driver = Tank.make(1600, seed), Driver(TAGS)
    labs = [tank.lab(row + again) for row in range(0, 1500, 50) for again in (0, 1, 2)]
    tank.feed(driver, labs=labs)
    assert driver.view.lab_interval == pytest.approx(48 * 60)


def test_an_estimate_that_has_recovered_is_no_longer_called_worse_than_the_last_lab(seed):
    scorecard = Scorecard()
    for number in range(30):
        value = 50 + np.random.default_rng([seed, number]).normal()
        miss = 10 if number < 20 else 0.1
        lab = Lab("y", 60.0 * number, value, 60.0 * number)
        scorecard.add(LabRecord(lab, estimate=value + miss, last_lab=value + 1))
        assert scorecard.still_worse == (9 <= number < 24)
    assert scorecard.worse_than_last_lab
