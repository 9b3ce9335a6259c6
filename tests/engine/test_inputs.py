"""Faulty inputs are recognised without limits, named, and not learnt."""

import numpy as np
import pytest

from softsensor.config.formula import Formula
from softsensor.events import BAD, SILENT, Readings
from tests.driving import Driver
from tests.engine.tank import TAGS, Tank, naming


def test_a_clean_plant_is_good_and_accurate():
    tank = Tank.make(1200)
    output = tank.feed(tank.trained(), 600)
    assert np.mean(output.status == 0) > 0.9
    assert tank.rmse(output) < 0.12


@pytest.mark.parametrize(
    ("fault", "word"),
    [
        (SILENT, "stale"),
        (BAD, "bad quality"),
        ("stuck", "frozen"),
        (0, "frozen"),
        (-9999, "out of range"),
        (3e38, "out of range"),
    ],
)
def test_a_failed_input_is_named_and_not_learnt(fault, word):
    tank = Tank.make()
    driver = tank.trained()
    tank.x[650:750, 1] = tank.x[649, 1] if fault == "stuck" else fault
    output = tank.feed(driver, 600)
    during, width = slice(60, 150), output.high - output.low
    assert naming(output, f"b: {word}")[during].all()
    assert (output.status[during] > 0).all()
    assert width[during].mean() > 2 * width[:50].mean()
    assert np.abs(output.value - tank.truth[600:])[during].max() < 4
    assert np.mean(output.status[-80:] == 0) > 0.7
    examples = [e for e in driver.examples if tank.time[660] <= e.time < tank.time[750]]
    assert len(examples) == 9
    assert all(np.isnan(example.bands[0, 1]) for example in examples)


@pytest.mark.parametrize("spike", [9999, 0, 20])
def test_a_spike_does_not_reach_the_estimate(spike):
    tank = Tank.make(700)
    driver = tank.trained()
    tank.x[650, 0] = spike
    output = tank.feed(driver, 600)
    assert "a: spike" in output.reasons[50]
    assert np.abs(output.value - tank.truth[600:]).max() < 2


def test_a_marker_for_no_value_is_known_from_the_first_row():
    tank = Tank.make(5)
    tank.x[0, 0] = -9999
    assert "a: out of range" in tank.feed(Driver(TAGS)).reasons[0]


def test_a_real_step_is_believed_at_the_second_reading_and_far_from_the_labs_is_not_good():
    tank = Tank.make(700)
    driver = tank.trained()
    tank.x[650:, 0] += 15
    output = tank.feed(driver, 600, labs=[])
    assert output.value[52] - output.value[49] > 6
    assert naming(output, "far from anything learnt")[55:].all()


def test_an_input_that_does_not_matter_does_not_lower_the_quality():
    tank = Tank.make(1300)
    driver = tank.trained(1200)
    tank.x[1200:, 3] = BAD
    assert not naming(tank.feed(driver, 1200), "d:").any()
    assert driver.view.tags[3].health == "bad_quality"


def test_a_failed_input_still_matters_after_the_model_has_learnt_to_do_without_it():
    tank = Tank.make(2400)
    driver = tank.trained()
    tank.x[600:, 2] = BAD
    assert naming(tank.feed(driver, 600, labs=tank.labs(600, every=5)), "c: bad quality").all()


def test_a_tag_that_reports_on_change_is_not_dead():
    tank, rng = Tank.make(3000), np.random.default_rng(1)
    changes = np.append(True, rng.random(2999) < 0.02)
    held = tank.x[np.maximum.accumulate(changes * np.arange(3000)), 1]
    tank.truth += tank.x[:, 1] - held
    tank.x[:, 1] = np.where(changes, held, SILENT)
    assert naming(tank.feed(Driver(TAGS), labs=tank.labs(every=40)), "b:").mean() < 0.01


def test_a_source_can_vouch_for_silence():
    tank = Tank.make()
    driver = tank.trained()
    driver.give(Readings(tank.time[600], TAGS, tank.x[600].tolist(), on_change=True))
    tank.x[601:, 0] = SILENT
    assert not naming(tank.feed(driver, 601, 700, labs=[]), "a:").any()
    driver.give(Readings(tank.time[700], ("a",), [SILENT]))
    assert naming(tank.feed(driver, 701, labs=[]), "a: stale").all()


def test_quality_does_not_flicker():
    tank = Tank.make(700)
    driver = tank.trained()
    tank.x[620:680:3, 0] = BAD
    assert np.count_nonzero(np.diff(naming(tank.feed(driver, 600), "a: bad"))) == 2


def test_a_tag_never_seen_gives_a_finite_estimate_that_names_it():
    tank = Tank.make(100)
    tank.x[:, 0] = SILENT
    output = tank.feed(Driver(TAGS))
    assert np.isfinite(output.value[3:]).all()
    assert "a: missing" in output.reasons[10]


def test_configured_limits_apply():
    tank = Tank.make()
    inputs = dict.fromkeys(TAGS) | {"a": {"max": 11}}
    driver = tank.trained(inputs=inputs, limits={"min": 49})
    output = tank.feed(driver, 600)
    assert naming(output, "a: out of range")[tank.x[600:, 0] > 11].all()
    assert output.low.min() == output.value.min() == 49


def test_a_shutdown_is_marked_and_teaches_nothing():
    tank = Tank.make(1000)
    driver = tank.trained(running="c > 5")
    tank.x[650:750], tank.truth[650:750] = 0, 0
    output = tank.feed(driver, 600)
    assert set(output.reasons[50:150]) == {("the plant is not running",)}
    assert (output.status[50:150] == 2).all()
    assert sum("plant down" in record.reason for record in driver.labs) == 10
    assert np.abs(output.value - tank.truth[600:])[200:].max() < 0.6


def test_a_plant_that_stops_often_still_learns_its_tags_habits():
    tank = Tank.make()
    tank.x[np.arange(900) % 100 >= 90] = 0
    driver = tank.trained(running="c > 5")
    tank.x[610:690, 0] = tank.x[610, 0]
    assert naming(tank.feed(driver, 600), "a: frozen")[20:90].all()


def test_a_set_point_may_take_a_large_step():
    tank = Tank.make(700)
    tank.x[:, 3] = np.where(np.arange(700) < 600, 2, 15)
    driver = Driver(TAGS)
    tank.feed(driver, labs=[])
    assert driver.view.tags[3].health == "ok"


def test_a_grade_from_long_ago_is_not_held():
    tank, driver = Tank.make(100), Driver(["a"], grade="b")
    tank.x[:, 1], tank.x[50:, 1] = 1, SILENT
    tank.time[50:] += 90 * 86_400
    assert "b: missing" in tank.feed(driver).reasons[-1]


def test_a_feed_that_becomes_slower_is_soon_trusted_again():
    tank, driver = Tank.make(700, period=1), Driver(TAGS)
    tank.time[600:] = tank.time[600] + 30 * np.arange(100)
    tank.feed(driver, labs=[tank.lab(640, sampled_at=tank.time[640] + 20)])
    assert np.isfinite(driver.examples[0].bands[0]).all()


def test_batches_are_told_apart_when_their_tag_starts_late():
    tank, driver = Tank.make(30), Driver(["a"], batch="lot")
    for row in range(30):
        lot = row // 10 if row else SILENT
        driver.give(Readings(tank.time[row], ("a", "lot"), [tank.x[row, 0], lot]))
    driver.give(tank.lab(25))
    assert driver.labs[0].batch_start == tank.time[20]


def test_formulas_transforms_and_delays_shape_the_inputs():
    tank = Tank.make(100)
    inputs = {"ratio": {"formula": "a / b"}, "c": {"transform": "log"}, "d": {"delay": "5m"}}
    driver = Driver(inputs)
    tank.feed(driver, labs=[tank.lab(50)])
    (example,) = driver.examples
    a, b, c, _ = tank.x[50]
    assert example.bands[0] == pytest.approx([a / b, np.log(c), tank.x[45, 3]], abs=1e-5)


def test_a_formula_without_a_value_is_not_good():
    tank = Tank.make(30)
    output = tank.feed(Driver({"r": {"formula": "log(a - 100)"}, "b": None}))
    assert "a: out of range" in output.reasons[-1]


@pytest.mark.parametrize(
    "text", ["__import__('os')", "a.real", "a[0]", "1 < a < 2", "3", "a +", "a" * 600]
)
def test_a_formula_is_arithmetic_and_nothing_else(text):
    with pytest.raises(ValueError, match="formula"):
        Formula(text)


def test_a_batch_restarts_history_age_and_totals():
    tank = Tank.make(100)
    batch = np.repeat([1.0, 2.0], 50)
    driver = Driver(["a"], batch="lot")
    values = np.column_stack(
        [np.where(batch == 1, 100 + tank.x[:, 0], 6 + 1e-7 * tank.x[:, 0]), batch]
    )
    driver.feed(tank.time, values, [tank.lab(80)])
    (example,) = driver.examples
    assert example.bands[0] == pytest.approx([6, 0.5, 3])
    assert example.bands[:, 0] == pytest.approx(6)
    assert driver.labs[0].batch_start == tank.time[50]
