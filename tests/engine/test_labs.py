"""Every lab gets a verdict, and none is learnt twice."""

import numpy as np
import pytest
from msgspec.structs import replace

from softsensor.events import Command, Lab, UsageError
from tests.driving import Driver
from tests.engine.tank import START, TAGS, Tank, naming, verdicts


@pytest.fixture
def tank():
    return Tank.make()


def test_duplicates_are_learnt_once_across_restarts(tank):
    driver = tank.trained(200)
    for _ in range(2):
        driver.give(
            *tank.labs(0, 200), *(replace(lab, reported_at=None) for lab in tank.labs(0, 200))
        )
        driver.restart()
    assert driver.view.labs_learned == len(driver.labs) == 20


def test_labs_may_come_out_of_order(tank):
    driver = Driver(TAGS)
    tank.feed(driver, 0, 500, labs=[])
    labs = [replace(lab, reported_at=None) for lab in tank.labs(0, 500)]
    driver.give(*(labs[i] for i in np.random.default_rng(0).permutation(50)))
    assert driver.view.labs_learned == 50
    assert driver.view.last_lab_at == tank.time[490]
    assert tank.rmse(tank.feed(driver, 500, 600)) < 0.25


@pytest.mark.parametrize("row", [20, 590])
def test_a_withdrawn_lab_leaves_the_model(tank, row):
    driver = Driver(TAGS)
    tank.noise[row] = 0.4
    tank.feed(driver, 0, 600)
    driver.give(Lab("y", tank.time[row], None, withdrawn=True), tank.lab(row))
    assert driver.view.labs_learned == 59
    assert verdicts(driver)[tank.time[row], tank.lab(row).value] == "withdrawn"
    twin = Driver(TAGS)
    tank.feed(twin, 0, 600, [lab for lab in tank.labs(0, 600) if lab != tank.lab(row)])
    assert tank.feed(driver, 600, 650).value == pytest.approx(
        tank.feed(twin, 600, 650).value, abs=2e-3
    )


def test_a_correction_takes_effect_when_reported_and_a_redelivery_revives_nothing():
    tank, driver = Tank.make(20), Driver(TAGS)
    first, second = tank.lab(2, id="s1", value=5.0), tank.lab(2, delay=8, id="s1", value=6.0)
    assert list(tank.feed(driver, labs=[second, first]).value[[9, 10]]) == [5, 6]
    driver.give(first, replace(first, reported_at=None))
    assert [record.verdict for record in driver.labs] == ["learned", "superseded"]
    driver.engine.enter(replace(first, reported_at=None), "operator")
    driver.give()
    assert (driver.view.last_lab, driver.view.labs_learned) == (5, 1)


def test_a_withdrawal_by_id_may_overtake_its_lab(tank):
    driver = tank.trained(100)
    driver.give(Lab("y", None, None, id="s9", withdrawn=True))
    driver.give(tank.lab(95, id="s9", reported_at=None))
    assert verdicts(driver)[tank.time[95], tank.lab(95).value] == "withdrawn"
    with pytest.raises(UsageError, match="no such lab"):
        driver.engine.enter(Lab("y", None, None, id="other", withdrawn=True), "operator")


@pytest.mark.parametrize("rows", [[650], [650, 660], [20]])
def test_slipped_decimal_points_are_rejected(tank, rows):
    tank.noise[rows] += 9 * tank.truth[rows]
    driver = tank.trained()
    assert tank.rmse(tank.feed(driver, 600)) < 0.15
    assert [r.sampled_at for r in driver.labs if r.verdict == "rejected"] == list(tank.time[rows])


def test_a_wrong_sample_is_held_then_rejected_unless_an_operator_confirms_it(tank):
    tank.noise[650] = 8
    driver = tank.trained()
    output = tank.feed(driver, 600, 700)
    assert naming(output, "awaits the next")[53:63].all()
    assert tank.rmse(output) < 0.15
    said = [
        e.detail["verdict"]
        for e in driver.store.events("y")
        if e.detail.get("value") == tank.lab(650).value
    ]
    assert said == ["held", "rejected"]
    driver.engine.enter(tank.lab(650, reported_at=None), "operator")
    driver.give()
    assert driver.view.labs_learned == 70


def test_a_held_lab_survives_a_restart_and_a_real_step_is_followed(tank):
    tank.truth[645:] += 8
    driver = tank.trained(655)
    driver.restart()
    output = tank.feed(driver, 655, labs=tank.labs(660))
    assert driver.view.labs_learned == 90
    assert driver.view.drifts >= 1
    assert np.abs(output.value - tank.truth[655:])[20:60].mean() < 0.4


@pytest.mark.parametrize(
    ("lab", "reason"),
    [
        (Lab("y", START - 60, 1.0), "no history"),
        (Lab("y", START + 9e6, 1.0), "future stamp"),
        (Lab("y", START + 5, float("inf")), "not a usable number"),
        (Lab("y", START + 5, 1.0, sampled_from=START + 9), "after sampled_at"),
    ],
)
def test_a_lab_that_cannot_be_joined_is_kept_with_the_reason(tank, lab, reason):
    driver = tank.trained(50)
    driver.give(lab, now=START + 3600)
    (record,) = driver.store.labs(verdicts=["set_aside"])
    assert reason in record.reason
    assert reason in driver.events[-1].message
    assert driver.view.labs_learned == 5


def test_a_lab_from_a_gap_in_the_readings_is_not_joined_to_held_values(tank):
    driver = tank.trained()
    tank.feed(driver, 700, labs=[tank.lab(650)])
    assert np.isnan(driver.examples[-1].bands[0]).all()
    assert "level only" in driver.labs[-1].reason


def test_results_below_a_limit_are_neither_the_limit_nor_zero(tank):
    labs = [
        replace(lab, value=49.0, censored="<") if lab.value < 49 else lab for lab in tank.labs()
    ]
    driver = Driver(TAGS)
    output = tank.feed(driver, labs=labs)
    low = (tank.truth < 48) & (tank.time > tank.time[400])
    assert driver.view.labs_learned == 90
    assert np.mean(output.value[low] - tank.truth[low]) == pytest.approx(0, abs=0.6)


def test_labs_that_are_all_below_a_limit_give_no_false_precision(tank):
    labs = [replace(lab, value=0.5, censored="<") for lab in tank.labs(0, 400)]
    output = tank.feed(Driver(TAGS), 0, 400, labs)
    assert output.low[-1] <= 0 < output.value[-1] < 0.5 <= output.high[-1]


@pytest.mark.parametrize(("limit", "censored"), [(1e9, ">"), (-1e17, "<")])
def test_an_absurd_limit_is_held(tank, limit, censored):
    driver = tank.trained(300)
    driver.give(tank.lab(295, value=limit, censored=censored))
    assert driver.labs[-1].verdict == "held"


def test_rounded_labs_that_were_all_equal_may_move_by_a_digit(tank):
    labs = [replace(lab, value=5.2 if i % 30 == 29 else 5.1) for i, lab in enumerate(tank.labs())]
    driver = Driver(TAGS)
    output = tank.feed(driver, labs=labs)
    assert driver.view.labs_learned == 90
    assert (output.high - output.low)[10:].min() >= 0.0999


def test_a_lab_can_be_withdrawn_before_it_is_due(tank):
    driver = tank.trained(100)
    driver.give(tank.lab(95, delay=50), Lab("y", tank.time[95], None, withdrawn=True))
    tank.feed(driver, 100, 200, labs=[])
    assert driver.view.labs_learned == 10


def test_a_lab_sent_again_with_its_id_is_a_duplicate(tank):
    driver = tank.trained(100)
    driver.give(tank.lab(50, id="s5"))
    assert len(driver.labs) == 10


def test_a_lab_that_was_in_the_future_is_learnt_when_sent_again(tank):
    driver = tank.trained(100)
    driver.give(tank.lab(95), now=START)
    driver.give(tank.lab(95), now=tank.time[99])
    assert driver.view.verdicts == {"learned": 11, "superseded": 1}


def test_an_old_lab_that_is_corrected_keeps_its_exact_inputs():
    tank, driver = Tank.make(5000), Driver(TAGS)
    tank.feed(driver, labs=[tank.lab(13), tank.lab(13, delay=4900, value=1.0)])
    (example,) = driver.examples
    assert (example.value, *example.bands[0]) == pytest.approx((1, *tank.x[13]), abs=1e-5)


def test_a_composite_is_joined_over_its_window_by_flow(tank):
    tank.x[:, 3] = np.where(np.arange(900) < 124, 1, 3) + 1e-6 * tank.x[:, 3]
    driver = Driver(TAGS[:3], composite_flow="d")
    tank.feed(driver, 0, 200, [tank.lab(148, sampled_from=tank.time[100])])
    (example,) = driver.examples
    expected = np.average(tank.x[100:148, :3], axis=0, weights=tank.x[100:148, 3])
    assert example.bands[0] == pytest.approx(expected, abs=0.03)


def test_a_lab_drawn_in_a_transient_counts_for_less(tank):
    driver = tank.trained(sample_time_tolerance="2m")
    assert "transient" in driver.labs[-1].reason
    assert driver.examples[-1].noise > 0.01


def test_overdue_labs_are_not_good(tank):
    output = tank.feed(tank.trained(), 600, labs=[])
    assert not naming(output, "overdue")[:30].any()
    assert naming(output, "overdue")[60:].all()


def test_a_model_that_has_stopped_working_is_not_good(tank):
    driver = tank.trained()
    driver.give(Command("freeze"))
    tank.truth[600:] = 70
    output = tank.feed(driver, 600)
    assert (output.status[3:] > 0).all()
    assert naming(output, "worse than the last lab")[-100:].all()


def test_the_score_is_of_what_was_published(tank):
    driver = tank.trained(900)
    errors = np.array(
        [driver.output.value[row] - tank.lab(row).value for row in range(10, 900, 10)]
    )
    steps = np.diff([lab.value for lab in tank.labs()])
    assert driver.view.score.rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert driver.view.score.bias == pytest.approx(errors.mean())
    assert driver.view.last_lab_score.rmse == pytest.approx(np.sqrt(np.mean(steps**2)))


def test_a_late_lab_for_an_old_sample_is_shown_beside_the_newest():
    tank = Tank.make()
    driver = tank.trained(400)
    driver.give(tank.lab(5, reported_at=None))
    shown = [record.sampled_at for record in driver.store.labs_to_show("y", 20)]
    assert shown == [tank.time[5], *tank.time[200:400:10]]
