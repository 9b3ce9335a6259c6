"""Operators' commands, plant events, config changes, and what a `control` block adds."""

import numpy as np
import pytest

from softsensor.engine import Fitted
from softsensor.events import Command, UsageError
from tests.driving import Driver
from tests.engine.tank import TAGS, Tank, naming


@pytest.fixture
def tank():
    return Tank.make()


def reconfigured(driver, inputs, **settings):
    driver.engine.save()
    changed = Driver(inputs, store=driver.store, **settings)
    changed.give()
    return changed


def test_freeze_keeps_labs_for_resume_across_a_restart(tank):
    driver = tank.trained()
    driver.give(Command("freeze", "y", by="operator"))
    version = driver.view.version
    tank.feed(driver, 600)
    driver.restart()
    view = driver.view
    assert (view.frozen, view.version, view.labs_learned, view.labs_held) == (True, version, 60, 30)
    driver.give(Command("resume", "y"))
    assert (driver.view.labs_learned, driver.view.labs_held) == (90, 0)
    assert driver.view.version > version
    assert any(event.message.startswith("freeze by operator") for event in driver.store.events())


def test_rollback_returns_to_the_version_before_and_freezes(tank):
    driver = tank.trained()
    version = driver.view.version
    driver.give(Command("rollback", "y"))
    driver.restart()
    assert (driver.view.version, driver.view.frozen) == (version - 1, True)
    with pytest.raises(UsageError, match="no such earlier version"):
        driver.give(Command("rollback", "y", version=99))
    driver.give(Command("resume", "y"))
    assert driver.view.labs_learned == 60


def test_a_failed_retrain_leaves_the_model_in_place(tank):
    driver = tank.trained()
    version = driver.view.version
    driver.engine.command(Command("retrain", "y"))
    (retrain,) = driver.engine.advance().retrains
    driver.give(Fitted(retrain, None, "killed"))
    assert (driver.view.version, driver.view.retrain_failures) == (version, 1)
    assert tank.rmse(tank.feed(driver, 600, 700)) < 0.15


@pytest.mark.parametrize("inputs", [TAGS[:3], (*TAGS[::-1], "new")])
def test_changing_the_inputs_keeps_the_labs_and_the_learning(tank, inputs):
    driver = reconfigured(tank.trained(), inputs)
    assert driver.view.labs_learned == 60
    assert tank.rmse(tank.feed(driver, 600, 650, labs=[])) < 0.2


@pytest.mark.parametrize("declared_first", [True, False])
def test_a_renamed_tag_keeps_what_was_learnt(tank, declared_first):
    driver, tags = tank.trained(), ("a2", *TAGS[1:])
    rename = Command("rename", tag="a", new_tag="a2")
    driver.give(*[rename] * declared_first)
    driver = reconfigured(driver, tags)
    driver.give(*[rename] * (not declared_first))
    output = driver.feed(tank.time[600:650], tank.x[600:650])
    assert np.abs(output.value - tank.truth[600:650])[10:].max() < 0.5


@pytest.mark.parametrize(("declared_at", "offset"), [(600, 1.5), (625, 1.5), (625, None)])
def test_a_recalibration_does_not_move_the_estimate(tank, declared_at, offset):
    tank.x[600, 0] = tank.x[599, 0] + 1e-3  # the plant is calm while the technician works
    untouched = tank.trained(declared_at)
    expected = tank.feed(untouched, declared_at, 640, labs=[])
    tank.x[600:, 0] = 1.1 * tank.x[600:, 0] + 1.5
    driver = tank.trained(declared_at)
    driver.give(Command("recalibration", tag="a", at=tank.time[600], gain=1.1, offset=offset))
    driver.restart()
    output = tank.feed(driver, declared_at, 640, labs=[])
    assert np.abs(output.value - expected.value).max() < 0.1 * tank.truth.std()
    assert driver.store.commands()[0].offset == pytest.approx(1.5, abs=0.01)
    assert driver.examples[-1].bands[0, 0] == pytest.approx(
        untouched.examples[-1].bands[0, 0], abs=0.01
    )
    assert driver.view.tags[0].value == pytest.approx(tank.x[639, 0])
    assert driver.view.inputs[0].gain == pytest.approx(2 / 1.1, rel=0.15)


def test_after_a_turnaround_the_first_lab_sets_the_level(tank):
    driver = tank.trained()
    driver.give(Command("turnaround", "y"))
    tank.truth[600:] += 8
    output = tank.feed(driver, 600, 700)
    assert naming(output, "turnaround")[:20].all()
    errors = np.abs(output.value - tank.truth[600:700])
    assert errors[5:].max() < 3
    assert errors[-40:].mean() < 0.3


def test_an_excluded_period_leaves_the_model(tank):
    driver = tank.trained()
    driver.give(Command("exclude", "y", at=tank.time[505], until=tank.time[655]))
    tank.feed(driver, 600, 700)
    assert driver.view.verdicts == {"learned": 55, "set_aside": 15}


def test_learning_is_ramped_in_and_inputs_pass_at_once(tank):
    tank.x[600:] = tank.x[599] + 0.01 * (tank.x[600:] - tank.x[599])
    tank.truth[600:] = tank.truth[599] + 4
    tank.x[700:, 1] += 1
    plain = tank.feed(tank.trained(), 600, 702)
    driver = tank.trained(control={"ramp": "20m"})
    ramped = tank.feed(driver, 600, 702)
    assert np.abs(np.diff(plain.value[:99])).max() > 2
    assert np.abs(np.diff(ramped.value[:99])).max() < 0.3
    assert ramped.value[99] == pytest.approx(tank.truth[699], abs=0.3)
    assert ramped.value[100] - ramped.value[99] == pytest.approx(
        plain.value[100] - plain.value[99], abs=0.05
    )
    assert driver.predictions[-1].version == driver.view.version
    assert np.isfinite(driver.predictions[-1].offset).all()


def test_an_approved_model_keeps_its_gains_until_the_next_approval():
    tank = Tank.make(1700)
    driver = tank.trained(control={"approval": True, "max_offset": 0.5, "ramp": "0s"})
    assert "no model is approved" in driver.view.prediction.reasons
    driver.give(Command("approve", "y"))
    approved = driver.view
    tank.truth[600:] += tank.x[600:, 0] - 10 + 2
    tank.feed(driver, 600, 1600, tank.labs(600, 1600, every=2))
    driver.restart()
    tank.feed(driver, 1600, 1620, labs=[])
    view = driver.view
    assert view.labs_learned > 550
    assert (view.version, view.inputs) == (approved.version, approved.inputs)
    assert abs(view.control.offset) <= 0.5
    assert view.control.candidate_score.rmse < view.score.rmse / 3
    assert view.prediction.quality == "uncertain"

    twin = Tank.make(1700).trained(control={"approval": True, "ramp": "0s"})
    twin.give(Command("approve", "y"))
    unchanged = tank.feed(twin, 600, 1620, labs=[]).value[-20:]
    offsets = driver.output.value[-20:] - unchanged
    assert np.ptp(offsets[3:]) < 1e-3

    driver.give(Command("approve", "y"))
    assert driver.view.inputs[0].gain == pytest.approx(3, rel=0.15)
    driver.give(Command("rollback", "y"))
    assert driver.view.inputs == approved.inputs


def test_the_movement_since_the_last_lab_adds_up(tank):
    driver = tank.trained()
    movement = driver.engine.movement("y")
    assert movement.total == pytest.approx(driver.output.value[599] - driver.output.value[590])
    assert movement.inputs["a"] == pytest.approx(2 * (tank.x[599, 0] - tank.x[590, 0]), abs=0.2)
    assert abs(movement.learning) < 0.2
