"""A start takes up the stored copy of the candidate, and a reload keeps unchanged sensors."""

import numpy as np
import pytest

from softsensor.config import parse
from softsensor.engine import Engine
from softsensor.engine.columns import InputColumns
from softsensor.engine.models import saved
from softsensor.events import Command
from softsensor.learning.candidate import Candidate
from softsensor.learning.model import Model
from tests.driving import Driver
from tests.engine.tank import TAGS, Tank

TANK = Tank.make(1200)
ROWS = 520  # leaves a few labs on top of the last snapshot


@pytest.fixture
def relearnt(monkeypatch):
    """Starts a new engine without saving, and counts the labs that it learns on the way."""

    def start(driver):
        labs, learn = [], Model.learn
        with monkeypatch.context() as patch:
            patch.setattr(Model, "learn", lambda *call: labs.append(call) or learn(*call))
            driver.engine = Engine(driver.config, driver.store)
        return len(labs)

    return start


def on_top(driver):
    return len(driver.store.learnt("y", driver.store.snapshots("y")[-1].through))


def test_a_restart_learns_no_lab_again_and_changes_no_prediction_or_drift(relearnt):
    tank = Tank.make(800)
    tank.truth[ROWS - 40 :] += 0.6
    steady, restarted = tank.trained(ROWS), tank.trained(ROWS)
    for start in range(ROWS, 800, 20):
        restarted.engine.save()
        assert relearnt(restarted) == 0
        ours, theirs = (tank.feed(each, start, start + 20) for each in (restarted, steady))
        np.testing.assert_array_equal([ours.value, ours.high], [theirs.value, theirs.high])
    assert restarted.events == steady.events
    assert "drift" in [event.kind for event in steady.events]


def test_the_evidence_of_drift_outlasts_a_restart():
    driver = TANK.trained(ROWS)
    spec = InputColumns(driver.config.sensors["y"]).spec
    base = driver.store.snapshot("y", driver.view.version)
    steady, restarted = (Candidate(spec, base, [], 0) for _ in range(2))
    alarms = []
    for example in driver.examples[-20:]:
        restarted = Candidate(spec, base, [], 0, restarted.state())
        alarms.append([each.learn(example, surprise=1.4) for each in (steady, restarted)])
    assert [True, True] in alarms
    assert all(theirs == ours for theirs, ours in alarms)


def test_after_a_crash_only_the_labs_since_the_last_copy_are_learnt_again(relearnt, monkeypatch):
    monkeypatch.setattr(saved, "SAVE_AFTER", 2)
    steady, crashed = TANK.trained(ROWS), TANK.trained(ROWS)
    for stop in ROWS + 10, ROWS + 20:  # a copy is due at the first of these, and not at the second
        for driver in steady, crashed:
            TANK.feed(driver, stop - 10, stop)
            driver.engine.save(0.5)
            driver.engine.save(0.5)
    assert relearnt(crashed) == 1 < on_top(crashed)
    ours, theirs = (TANK.feed(each, ROWS + 20, ROWS + 25).value for each in (crashed, steady))
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def corrected(driver):
    driver.give(TANK.lab(ROWS - 10, value=TANK.lab(ROWS - 10).value + 0.2, reported_at=None))


def declared(driver):
    driver.give(Command("recalibration", "y", tag="a", at=TANK.time[ROWS - 15], offset=0.1))


def damaged(driver):
    driver.store._run("UPDATE candidates SET arrays = x'00'")


@pytest.mark.parametrize("change", [corrected, declared, damaged])
def test_a_copy_that_is_outdated_or_damaged_is_ignored(relearnt, change):
    driver = TANK.trained(ROWS)
    driver.engine.save()
    change(driver)
    assert relearnt(driver) == on_top(driver) > 0


def test_a_reload_keeps_only_the_sensors_whose_config_is_unchanged():
    def config(**sensors):
        return parse({"sensors": sensors})

    plain, derived = {"inputs": {"a": None, "b": None}}, {"inputs": {"r": {"formula": "a / b"}}}
    before = config(same=derived, reordered=plain, limited=plain, removed=plain)
    after = config(
        same=derived,
        reordered={"inputs": {"b": None, "a": None}},
        limited=plain | {"limits": {"max": 1}},
        added=plain,
    )
    assert set(Engine(before, Driver(TAGS).store).hand_over(after).sensors) == {"same"}


def reload(driver):
    driver.engine.save()
    handover = driver.engine.hand_over(driver.config)
    driver.engine = Engine(driver.config, driver.store, None, handover)


def test_a_kept_sensor_reads_no_model_and_predicts_as_if_there_were_no_reload(monkeypatch):
    steady, reloaded = TANK.trained(ROWS), TANK.trained(ROWS)
    with monkeypatch.context() as patch:
        patch.setattr(reloaded.store, "snapshot", lambda *_: pytest.fail("it was built again"))
        reload(reloaded)
    ours, theirs = (TANK.feed(each, ROWS, ROWS + 50).value for each in (reloaded, steady))
    np.testing.assert_array_equal(ours, theirs)


def retrained(engine):
    engine.command(Command("retrain", "y"))


def rebuilt(engine):
    engine.accept(TANK.lab(200, value=TANK.lab(200).value + 0.2, reported_at=None))


@pytest.mark.parametrize("start_job", [retrained, rebuilt])
def test_a_job_that_a_reload_cuts_short_is_run_again_and_no_waiting_row_is_lost(start_job):
    steady, reloaded = TANK.trained(ROWS), TANK.trained(ROWS)
    for driver in steady, reloaded:
        start_job(driver.engine)
    steady.give()
    assert reloaded.engine.advance().retrains  # which never comes back
    waiting = [*TANK.labs(ROWS, ROWS + 40), *map(TANK.readings, range(ROWS, ROWS + 40))]
    for item in waiting:
        reloaded.engine.accept(item)
    assert not reloaded.engine.advance().predictions
    reload(reloaded)
    reload(reloaded)
    np.testing.assert_array_equal(reloaded.give().value, steady.give(*waiting).value)
    assert reloaded.view.version == steady.view.version
    assert not reloaded.engine.hand_over(reloaded.config).step.retrains


def test_what_the_save_before_a_reload_works_through_is_still_sent():
    driver = TANK.trained(ROWS)
    driver.events.clear()
    for item in TANK.lab(ROWS), *map(TANK.readings, range(ROWS, ROWS + 5)):
        driver.engine.accept(item)
    reload(driver)
    np.testing.assert_array_equal(driver.give().time, TANK.time[ROWS : ROWS + 5])
    assert "lab" in [event.kind for event in driver.events]
