"""A transmitter that disagrees with the others is named, and a stopped plant is recognised."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from softsensor.config import load
from softsensor.engine.inputs import crosscheck
from softsensor.engine.output.quality import BAD, GOOD
from softsensor.events import Command
from softsensor.verdicts import Cause
from tests.driving import Driver
from tests.engine.tank import TAGS, Tank, naming
from tests.replay.exports import FILES, save_history, softsensor

pytestmark = pytest.mark.parametrize("seed", range(3))


def related(seed):
    """The transmitters a, b and c see the same thing, and the lab value follows it."""
    tank = Tank.make(1600, seed)
    common = tank.x[:, 0] - 10
    tank.x[:, :3] = [10, 20, 30] + common[:, None]
    tank.x[:, :3] += np.random.default_rng(seed + 9).normal(0, 0.1, (1600, 3))
    return replace(tank, truth=50 + 2 * common)


def stopped(seed):
    tank = Tank.make(1600, seed)
    tank.x[900:1200] = tank.x[900:1200] * [0.001, 0.3, 0.01, 0.5]
    tank.truth[900:1200] = 5
    return tank


def health(driver):
    return {tag.name: tag.health for tag in driver.view.tags if tag.health != "ok"}


@pytest.mark.parametrize("rows", [1, 250])
def test_a_step_or_drift_is_named_and_left_out_until_it_is_mended(seed, rows):
    tank = related(seed)
    tank.x[900:1400, 1] += 5 * np.minimum(np.arange(1, 501) / rows, 1)
    driver = tank.trained(1200)
    assert health(driver) == {"b": "disagrees"}
    driver.restart()
    assert tank.rmse(tank.feed(driver, 1200, 1400)) < 0.35
    assert health(driver) == {"b": "disagrees"}
    tank.feed(driver, 1400)
    assert not health(driver)


def test_a_lasting_disagreement_becomes_the_new_normal(seed, monkeypatch):
    monkeypatch.setattr(crosscheck, "ACCEPTED", 400 * 60)
    tank = related(seed)
    tank.x[900:, 1] += 5
    driver = tank.trained(1100)
    assert health(driver)
    tank.feed(driver, 1100)
    assert not health(driver)


def test_no_tag_is_named_when_all_move_together(seed):
    tank = related(seed)
    tank.x[900:, :3] += 5
    assert not naming(tank.trained(1600).output, "disagrees").any()


def test_a_test_signal_during_maintenance_moves_nothing(seed):
    tank = related(seed)
    tank.x[900:960, 0] = np.tile(np.repeat([9.0, 10.0, 11.0], 4), 5)
    driver = tank.trained(900)
    driver.give(Command("maintenance", tag="a", until=3630.0))
    assert tank.rmse(tank.feed(driver, 900, 960)) < 0.35
    assert health(driver) == {"a": "maintenance"}
    tank.feed(driver, 960, 980)
    assert not health(driver)


def test_a_flow_may_rest_at_zero(seed):
    tank = Tank.make(1600, seed)
    tank.x[:, 3] = np.maximum(tank.x[:, 3] - 38.5, 0)
    tank.x[900:, 3] = 0
    assert not health(tank.trained(1600))


def test_a_shutdown_is_recognised_and_spoils_nothing(seed):
    tank = stopped(seed)
    driver = tank.trained(900)
    down = tank.feed(driver, 900, 1200)
    assert set(down.status[2:].tolist()) == {BAD}
    assert naming(down, "not running")[2:].all()
    assert {record.cause for record in driver.labs[91:]} == {Cause.PLANT_DOWN}
    tank.feed(driver, 1200, 1230)
    after = tank.feed(driver, 1230)
    assert tank.rmse(after) < 0.2
    assert np.mean(after.status == GOOD) > 0.8


def test_a_failed_running_tag_is_named(seed):
    tank = Tank.make(seed=seed)
    tank.x[800:, 3] = 0
    driver = Driver(TAGS[:3], running="d > 20")
    tank.feed(driver)
    assert naming(driver.output, "d: disagrees")[805:].mean() > 0.9


def test_init_proposes_a_running_condition_only_after_a_shutdown(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, tank in ("stops.yaml", stopped(seed)), ("runs.yaml", Tank.make(1600, seed)):
        save_history(tank.time, TAGS, tank.x, tank.labs())
        softsensor("init", name, *FILES)
    assert re.search(r"running: .?a > [45]", Path("stops.yaml").read_text())
    assert load(Path("runs.yaml")).sensors["y"].running is None


def test_plausible_labs_overrule_a_pump_swap_that_looks_like_a_shutdown(seed):
    tank = Tank.make(1600, seed)
    tank.x[900:, 2:] = tank.x[900:, 2:] * [1, 0.001] + [12, 0]
    tank.x[900:, 1] += 6
    driver = tank.trained(900)
    for row in range(900, 1600, 10):
        tank.feed(driver, row, row + 10)
    assert naming(driver.output, "not running")[905]
    assert BAD not in driver.output.status[950:]
    assert sum(record.cause is Cause.PLANT_DOWN for record in driver.labs) <= 4


def test_a_turnaround_declared_during_the_shutdown_does_not_end_it(seed):
    tank = stopped(seed)
    driver = tank.trained(950)
    driver.give(Command("turnaround", "y", at=tank.time[1200]))
    assert set(tank.feed(driver, 950, 1200).status.tolist()) == {BAD}


def test_a_shutdown_in_the_first_hours_does_not_hide_the_next(seed):
    tank = stopped(seed)
    tank.x[100:180] = tank.x[900:980]
    assert set(tank.feed(tank.trained(900), 900, 1200).status[2:].tolist()) == {BAD}


def test_a_flow_that_has_never_stopped_may_not_rest_at_zero(seed):
    tank = Tank.make(1600, seed)
    tank.x[:, 3] = np.abs(tank.x[:, 3] - 39)
    tank.x[900:, 3] = 0
    assert health(tank.trained(1600)) == {"d": "frozen"}


def test_maintenance_on_the_running_tag_does_not_stop_the_plant(seed):
    tank, driver = Tank.make(seed=seed), Driver(TAGS[:3], running="d > 20")
    tank.x[800:, 3] = 0
    tank.feed(driver, 0, 800)
    driver.give(Command("maintenance", tag="d", until=7200.0))
    assert BAD not in tank.feed(driver, 800).status
    assert Cause.PLANT_DOWN not in {record.cause for record in driver.labs}


def test_a_large_step_is_named_in_a_tag_that_the_others_foretell_only_roughly(seed):
    tank = related(seed)
    tank.x[:, 1] += np.random.default_rng(seed + 3).normal(0, 0.75, 1600)
    tank.x[900:, 1] += 8
    assert health(tank.trained(1100)) == {"b": "disagrees"}
