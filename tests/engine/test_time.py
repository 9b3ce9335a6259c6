"""Predictions depend on the stamps, not on packing, restarts or anything later."""

import numpy as np
import pytest

from softsensor.events import Lab, Readings, RejectedError
from tests.driving import Driver
from tests.engine.tank import START, TAGS, Tank, naming


@pytest.fixture(scope="module")
def tank():
    tank = Tank.make(420)
    tank.x[200, 0] = -9999
    tank.x[250:270, 1] = np.nan
    tank.x[300:330, 0] = tank.x[300, 0]
    tank.time[350:] += 7200
    return tank


@pytest.fixture(scope="module")
def whole(tank):
    return tank.feed(Driver(TAGS))


def assert_same(found, expected, rows=slice(None)):
    np.testing.assert_array_equal(found.time, expected.time[rows])
    for column in ("value", "low", "high"):
        np.testing.assert_allclose(
            getattr(found, column), getattr(expected, column)[rows], atol=1e-3
        )
    assert found.reasons == expected.reasons[rows]


def test_one_message_a_tag_gives_what_one_block_does(tank, whole):
    driver, rng = Driver(TAGS), np.random.default_rng(0)
    driver.give(*tank.labs())
    for time, row in zip(tank.time.tolist(), tank.x.tolist(), strict=True):
        for column in rng.permutation(len(TAGS)):
            if not np.isnan(row[column]):
                driver.give(Readings(time, (TAGS[column],), [row[column]]))
    assert_same(driver.output, whole)


@pytest.mark.parametrize("cut", [1, 77, 201, 311])
def test_nothing_depends_on_what_comes_later(tank, whole, cut):
    labs = [lab for lab in tank.labs() if lab.reported_at < tank.time[cut]]
    assert_same(tank.feed(Driver(TAGS), 0, cut, labs), whole, slice(cut))


def test_a_restart_changes_nothing(tank, whole):
    driver = Driver(TAGS)
    driver.give(*tank.labs())
    for start, stop in (0, 45), (45, 231), (231, 345), (345, None):
        tank.feed(driver, start, stop, labs=[])
        driver.restart()
    assert_same(driver.output, whole)


def test_a_lab_counts_from_the_moment_it_is_reported():
    tank, driver = Tank.make(10), Driver(TAGS)
    output = tank.feed(driver, labs=[tank.lab(2, delay=3, value=7.0)])
    assert np.isnan(output.value[:5]).all()
    assert output.reasons[4] == ("no labs yet",)
    assert list(output.status) == [2] * 5 + [1] * 5
    assert output.low[5] < output.value[5] == 7 < output.high[5]


def test_a_lab_without_delay_is_judged_before_it_counts():
    tank, driver = Tank.make(10), Driver(TAGS)
    output = tank.feed(driver, labs=[tank.lab(2, 0, value=7.0), tank.lab(5, 0, value=9.0)])
    assert driver.labs[1].estimate == 7
    assert output.value[5] > 7


def test_a_lab_never_moves_time():
    tank, driver = Tank.make(10), Driver(TAGS)
    tank.feed(driver, 0, 5, labs=[Lab("y", tank.time[7], 1.0)])
    assert (driver.view.labs_learned, driver.view.labs_held) == (0, 1)
    assert len(tank.feed(driver, 5, labs=[]).time) == 5
    assert (driver.view.labs_learned, driver.view.labs_held) == (1, 0)


def test_publish_every_spaces_predictions():
    tank = Tank.make(100, period=1)
    assert set(np.diff(tank.feed(Driver(TAGS, publish_every="10s")).time)) == {10}


def test_jitter_costs_no_predictions():
    tank = Tank.make(100, period=1)
    tank.time += np.random.default_rng(0).uniform(0, 0.01, 100)
    assert len(tank.feed(Driver(TAGS), labs=[]).time) > 93


def test_late_readings_repair_history_and_are_not_published():
    tank, driver = Tank.make(200), Driver(TAGS)
    tank.feed(driver, 0, 100, labs=[])
    tank.feed(driver, 150, labs=[tank.lab(130)])
    assert not len(driver.give(*map(tank.readings, range(100, 150))).time)
    (example,) = driver.examples
    assert example.bands[0] == pytest.approx(tank.x[130], abs=1e-5)


def test_a_historical_reading_is_never_the_live_value():
    driver = Driver(["a"])
    driver.give(
        Readings(START, ("a",), [1.0]), Readings(START + 60, ("a",), [2.0], historical=True)
    )
    assert (list(driver.output.time), driver.view.tags[0].value) == ([START], 1)
    driver.give(Readings(START + 120, ("a",), [3.0]), Lab("y", START + 60, 1.0))
    assert driver.examples[0].bands[0] == 2


def test_a_tag_that_is_always_late_is_still_used():
    tank, driver = Tank.make(50), Driver(TAGS)
    for row in range(2, 50):
        driver.give(Readings(tank.time[row], TAGS[1:], tank.x[row, 1:].tolist()))
        driver.give(Readings(tank.time[row - 2], TAGS[:1], [tank.x[row - 2, 0]]))
    assert {tag.health for tag in driver.view.tags} == {"ok"}


@pytest.mark.parametrize(("time", "reason"), [(1e6, "ancient"), (START + 3600, "future")])
def test_impossible_stamps_are_refused_and_block_nothing(time, reason):
    driver = Driver(["a"])
    with pytest.raises(RejectedError) as refusal:
        driver.give(Readings(time, ("a",), [1.0]), now=START)
    assert refusal.value.reason == reason
    assert list(driver.give(Readings(START, ("a",), [1.0]), now=START).time) == [START]


def test_a_leap_of_the_data_clock_needs_a_second_stamp():
    tank, driver = Tank.make(30), Driver(TAGS)
    tank.feed(driver, 0, 20)
    tank.time[[20, 28, 29]] += 200 * 86_400
    driver.give(tank.readings(20))
    with pytest.raises(RejectedError, match="far ahead"):
        driver.give(tank.readings(21))
    assert list(driver.give(*map(tank.readings, range(22, 30))).time) == list(tank.time[21:])


def test_readings_from_a_clock_that_is_far_behind_are_soon_called_old():
    tank, driver = Tank.make(50), Driver(TAGS, clock="wall")
    for row in range(50):
        driver.give(tank.readings(row), now=START + 86_400 + row / 10)
    assert driver.view.prediction.reasons[0].startswith("no live readings: the newest is 23")


@pytest.fixture
def live():
    """Trained by the wall clock, on a row a second."""
    tank, driver = Tank.make(400, period=1), Driver(TAGS, clock="wall")
    for row in range(300):
        labs = [tank.lab(row - 3, reported_at=None)] if row % 10 == 5 else []
        driver.give(tank.readings(row), *labs, now=tank.time[row] + 0.01)
    assert driver.view.prediction.quality == "good"
    return tank, driver


def test_silence_is_published_as_bad_and_ends_with_the_next_readings(live):
    tank, driver = live
    for now in np.arange(tank.time[300], tank.time[330], 0.2):
        driver.give(now=now)
    latest = driver.view.prediction
    assert latest.quality == "bad"
    assert "a: stale" in latest.reasons
    assert latest.time > tank.time[325]
    for row in range(330, 350):
        assert len(driver.give(tank.readings(row), now=tank.time[row]).time) == 1
    assert driver.view.prediction.quality != "bad"
    assert (np.diff(driver.output.time) > 0).all()


def test_an_open_stamp_closes_after_a_grace(live):
    tank, driver = live
    now = tank.time[300]
    assert not len(driver.give(Readings(now, ("a",), [10.0]), now=now).time)
    assert list(driver.give(now=now + 0.6).time) == [now]


def test_old_readings_are_not_passed_off_as_live(live):
    tank, driver = live
    now = tank.time[300] + 86_400
    output = driver.give(*map(tank.readings, range(300, 400)), now=now)
    assert list(output.time) == [now]
    assert naming(output, "no live readings").all()
    assert output.status[0] == 2


def test_a_gateway_that_sends_bundles_is_not_taken_for_dead(live):
    tank, driver = live
    for row in range(300, 400):
        bundle = map(tank.readings, range(row - 9, row + 1)) if row % 10 == 9 else []
        driver.give(*bundle, now=tank.time[row])
    assert list(driver.output.time[-60:]) == list(tank.time[340:])
    assert not naming(driver.output, "stale")[-60:].any()


def test_one_tag_with_a_fast_clock_blocks_nothing(live):
    tank, driver = live
    driver.give(Readings(tank.time[300] + 200, ("d",), [40.0]), now=tank.time[300] - 0.5)
    for row in range(300, 320):
        driver.give(tank.readings(row), now=tank.time[row])
    assert list(driver.output.time[-15:]) == list(tank.time[305:320])


def test_a_start_with_the_clock_behind_loses_nothing(live):
    tank, driver = live
    driver.restart()
    for second in range(10):
        driver.give(tank.lab(297, reported_at=None), now=START - 604_800 + second)
    assert "ahead of this clock" in driver.view.prediction.reasons[0]
    assert len(driver.engine.trend("y").time) == 300
    assert driver.view.labs_learned == 31


def test_a_scan_whose_tags_have_their_own_stamps_is_predicted_when_complete():
    tank, tags = Tank.make(200, period=30), [*TAGS, *(f"x{i}" for i in range(36))]
    scans = np.hstack([tank.x, np.random.default_rng(0).normal(size=(200, 36))])[:, ::-1]
    time = (tank.time[:, None] - 0.002 * np.arange(40)[::-1]).ravel()
    values = np.where(np.tile(np.eye(40), (200, 1)), scans.reshape(-1, 1), np.nan)
    driver = Driver(tags)
    output = driver.feed(time, values, tank.labs(10, every=3), tags[::-1])
    assert list(output.time[-150:]) == list(tank.time[-150:])
    assert np.abs(output.value[-40:] - tank.truth[-40:]).mean() < 0.25


@pytest.mark.parametrize("step", [-7200, 7200])
def test_it_carries_on_after_the_wall_clock_steps(live, step):
    tank, driver = live
    tank.time += step
    for row in range(300, 400):
        driver.give(tank.readings(row), now=tank.time[row])
    assert driver.view.prediction.time == tank.time[-1]
    assert driver.view.prediction.value == pytest.approx(tank.truth[-1], abs=0.6)
    assert driver.view.labs_learned == 30
