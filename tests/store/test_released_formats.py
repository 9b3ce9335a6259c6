"""States written by released versions must open whole. Add a file for each new format; change none.

`python -m tests.store.test_released_formats` writes the one for the present format. Commit 579c237
wrote the one for format 1, from the same steps.
"""

import lzma
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from softsensor.engine.models import snapshots
from softsensor.events import Command, FatalError
from softsensor.store import Store
from softsensor.store.database import FILE, FORMAT
from softsensor.store.logbook import in_force
from tests.driving import Driver
from tests.engine.tank import TAGS, Tank
from tests.store import used


def sample(number):
    return Path(__file__).with_name(f"format-{number}.db.xz")


@pytest.fixture(params=range(1, FORMAT + 1))
def state(request, tmp_path):
    (tmp_path / FILE).write_bytes(lzma.decompress(sample(request.param).read_bytes()))
    return tmp_path


@pytest.fixture
def store(state):
    with Store.open(state) as opened:
        yield opened


def error(output, tank):
    return np.abs(output.value - tank.truth[tank.time.searchsorted(output.time)]).mean()


def test_every_lab_keeps_its_verdict_and_its_inputs(store):
    driver, tank = Driver(used.RENAMED, store=store), used.plant()
    assert driver.view.verdicts == {
        "learned": 35,
        "held": 1,
        "rejected": 1,
        "set_aside": 3,
        "superseded": 2,
        "withdrawn": 1,
        "waiting": 1,
    }
    assert [record.lab.value for record in store.labs("elsewhere")] == [1.0]
    assert len(driver.engine.trend("y").time) == used.ROWS
    learnt = store.labs("y", verdicts=["learned"])
    for record, example in zip(learnt, driver.engine.examples("y", learnt), strict=True):
        row = tank.time.searchsorted(record.sampled_at)
        assert example.value == record.lab.value
        assert example.bands[0] == pytest.approx(Tank.make(used.ROWS + 100).x[row], abs=1e-5)
    assert learnt[-1].estimate == pytest.approx(learnt[-1].lab.value, abs=1)


def test_declarations_and_the_audit_trail_are_kept_and_can_be_undone(store):
    declared = {each.action: each for each in in_force(store.commands())}
    assert {action: (each.by, each.note) for action, each in declared.items()} == {
        action: ("operator", f"{action} note")
        for action in ("recalibration", "exclude", "turnaround", "rename")
    }
    assert len(store.events(kinds=["command"])) == 7
    driver = Driver(used.RENAMED, store=store)
    driver.give(Command("undo", undoes=declared["exclude"].id))
    assert driver.view.verdicts["learned"] == 37


@pytest.mark.parametrize("new_learner", [False, True])
def test_pinned_models_run_on_or_are_bad_until_an_operator_agrees(store, new_learner, monkeypatch):
    if new_learner:
        monkeypatch.setattr(snapshots, "FORMAT", -1)
    frozen = Driver(used.RENAMED, store=store), used.plant(), "resume"
    approved = (
        Driver(TAGS, "z", store, control=used.APPROVAL),
        Tank.make(used.ROWS + 100),
        "approve",
    )
    for driver, tank, remedy in frozen, approved:
        driver.give()
        output = driver.feed(tank.time[400:430], tank.x[400:430])
        assert error(output, tank) < 0.4
        assert driver.view.frozen == (remedy == "resume")
        told = [event for event in driver.events if event.kind == "unapproved"]
        runs = f"({snapshots.FORMAT}," in store.snapshots(driver.name)[0].made_for
        assert bool(told) == (output.status == 2).all() == (not runs)
        driver.give(Command(remedy, driver.name))
        output = driver.feed(tank.time[430:440], tank.x[430:440])
        assert (output.status < 2).all()
        assert error(output, tank) < 0.4


def test_a_freeze_from_format_1_keeps_the_approved_models_offset():
    """Format 1 did not store the offset, so the migrated command has none."""
    tank = Tank.make()
    driver = tank.trained(400, control=used.APPROVAL)
    driver.give(Command("approve"))
    tank.truth[400:] += 0.5
    tank.feed(driver, 400, 600)
    driver.give(Command("freeze"))
    driver.store._run("UPDATE commands SET offset = NULL")
    driver.restart()
    assert error(tank.feed(driver, 600, 620, labs=[]), tank) < 0.2


def test_an_earlier_approval_is_still_there_to_go_back_to(store):
    driver = Driver(TAGS, "z", store, control=used.APPROVAL)
    assert "back at approved version" in driver.engine.command(Command("rollback", "z"))


def test_reading_a_state_does_not_upgrade_it(state, tmp_path):
    before = (state / FILE).read_bytes()
    with Store.open(state) as store:
        assert store.labs()
        store.backup(tmp_path / "copy.db")
    assert (state / FILE).read_bytes()[100:] == before[100:]  # past the file's header
    with closing(sqlite3.connect(tmp_path / "copy.db")) as copy:
        assert copy.execute("PRAGMA user_version").fetchone()[0] == int.from_bytes(before[60:64])


def test_damaged_orders_in_an_old_state_say_to_restore(tmp_path):
    (tmp_path / FILE).write_bytes(lzma.decompress(sample(1).read_bytes()))
    with closing(sqlite3.connect(tmp_path / FILE)) as file, file:
        file.execute("UPDATE standings SET document = x'7b22'")
    with pytest.raises(FatalError, match="restore it from a backup"):
        Store.open(tmp_path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Store.temporary() as temporary:
        used.fill(temporary)
        temporary.backup(Path(folder, FILE))
        sample(FORMAT).write_bytes(lzma.compress(Path(folder, FILE).read_bytes()))
