import sqlite3
from contextlib import closing

import numpy as np
import pytest

from softsensor.events import Command, FatalError
from softsensor.store import Store
from tests.driving import Driver
from tests.engine.tank import TAGS, Tank


@pytest.fixture
def state(tmp_path):
    """A folder with the state of a sensor trained on 30 labs."""
    driver = Tank.make().trained(300)
    driver.save_as(tmp_path)
    return tmp_path


def tamper(state, sql):
    with closing(sqlite3.connect(state / "softsensor.db")) as connection:
        connection.executescript(sql)


def error_after_opening(state):
    tank = Tank.make()
    with Store.open(state) as store:
        driver = Driver(TAGS, store=store)
        output = tank.feed(driver, 300, 350, labs=[])
        assert driver.view.labs_learned == 30
    return np.abs(output.value - tank.truth[300:350])[10:].mean()


def test_a_saved_state_predicts_at_once(state):
    assert error_after_opening(state) < 0.2


@pytest.mark.parametrize("table", ["snapshots", "checkpoints"])
def test_damaged_arrays_are_rebuilt_from_the_labs(state, table, caplog):
    tamper(state, f"UPDATE {table} SET arrays = CAST(substr(arrays, 1, 200) AS BLOB)")
    assert error_after_opening(state) < 0.3
    assert "damaged" in caplog.text


def test_what_is_not_committed_is_not_half_there(state):
    with Store.open(state) as store:
        Tank.make().feed(Driver(TAGS, store=store), 300)
    assert error_after_opening(state) < 0.2


def test_checkpoints_of_changes_restore_the_history(tmp_path):
    tank, trends = Tank.make(400), []
    for _ in range(2):
        with Store.open(tmp_path) as store:
            driver = Driver(TAGS, store=store)
            for start in range(0, 0 if trends else 400, 25):
                tank.feed(driver, start, start + 25, tank.labs(start + 1, start + 20))
                driver.engine.save(share=0.5)
            store.commit()
            trends.append(driver.engine.trend("y"))
    assert trends[0] == trends[1]


def test_a_second_daemon_is_locked_out(state):
    with Store.open(state), pytest.raises(FatalError, match="in use"):
        Store.open(state)


def test_a_newer_format_is_left_alone(state):
    tamper(state, "PRAGMA user_version = 99")
    before = (state / "softsensor.db").read_bytes()
    with pytest.raises(FatalError, match="newer softsensor"):
        Store.open(state)
    assert (state / "softsensor.db").read_bytes() == before


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "softsensor.db").write_bytes(b"not a database" * 100)
    with pytest.raises(FatalError, match="damaged"):
        Store.open(tmp_path)


def test_an_emptied_file_is_no_fresh_start(state):
    (state / "softsensor.db").write_bytes(b"")
    with pytest.raises(FatalError, match="restore it from a backup"):
        Store.open(state)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE commands SET action = 'fr\x7fze'",
        "UPDATE commands SET at = 'noon'",
        "UPDATE pins SET labs = '[1,'",
        "DELETE FROM pins",
        "DROP TABLE commands",
        "PRAGMA user_version = 0",
    ],
)
def test_damage_to_the_record_says_to_restore(tmp_path, damage):
    driver = Tank.make().trained(100)
    driver.give(Command("freeze"))
    driver.save_as(tmp_path)
    tamper(tmp_path, damage)
    with pytest.raises(FatalError, match="restore it from a backup"), Store.open(tmp_path) as store:
        Driver(TAGS, store=store)


def test_all_that_is_derived_can_be_thrown_away(state):
    tank, outputs = Tank.make(), []
    for script in ("", "DELETE FROM verdicts; DELETE FROM snapshots"):
        tamper(state, script)
        with Store.open(state) as store:
            driver = Driver(TAGS, store=store)
            driver.give()
            outputs.append(tank.feed(driver, 300, 350, labs=[]).value)
    assert outputs[1] == pytest.approx(outputs[0], abs=2e-3)
    tamper(state, "DELETE FROM verdicts; DELETE FROM snapshots; DELETE FROM checkpoints")
    assert error_after_opening(state) < 0.3


def test_each_hour_of_predictions_is_summed_up(state):
    output = Tank.make().trained(300).output
    with closing(sqlite3.connect(state / "softsensor.db")) as connection:
        sql = "SELECT sum(predictions), sum(total), min(lowest) FROM hours WHERE start = ?"
        found = connection.execute(sql, [output.time[120]]).fetchone()
    hour = output.value[120:180]
    assert found == pytest.approx((60, hour.sum(), hour.min()))


def test_ten_times_the_rows_hardly_grow_the_state():
    tank, sizes = Tank.make(100_000, period=1), []
    driver = Driver(TAGS, publish_every="1m")
    for start, stop in (0, 10_000), (10_000, None):
        tank.feed(driver, start, stop, labs=[])
        driver.engine.save()
        sizes.append(sum(array.nbytes for array in driver.store.checkpoints("y")[0].values()))
    assert sizes[1] < 2 * sizes[0]
