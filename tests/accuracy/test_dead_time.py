"""Dead times of many lab intervals are found, used and shown, and none is imagined."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from msgspec import structs

from benchmarks.processes import lag, wander
from softsensor.config import load
from softsensor.demo.plant import MINUTE, START, Record
from softsensor.learning import dead_time
from tests.plants import ROWS_PER_LAB, SENSOR, error, replayed, with_truth
from tests.replay.exports import FILES, save_history, softsensor

INTERVAL = ROWS_PER_LAB * MINUTE


def pipeline(intervals, seed, labs=200):
    """The feed reaches the sample point after this many lab intervals. The outlet acts at once."""
    rng, rows = np.random.default_rng(seed), labs * ROWS_PER_LAB
    values = np.column_stack([lag(wander(rng, rows, 25), 3) for _ in range(5)])
    truth = 20 + lag(values[:, 0], 1, intervals * ROWS_PER_LAB) + 0.4 * values[:, 1]
    time, tags = START + MINUTE * np.arange(rows), ("feed", "outlet", "a", "b", "c")
    return with_truth(Record(time, tags, values + 50, truth, []), truth, seed, noise=0.1)


@pytest.mark.parametrize(("intervals", "seed"), [(6, 0), (12, 1), (30, 2)])
def test_a_long_dead_time_is_found_and_cuts_the_error(intervals, seed, monkeypatch):
    record, late = pipeline(intervals, seed), slice(-60 * ROWS_PER_LAB, None)
    driver = replayed(record)
    feed, *others = driver.view.inputs
    assert feed.delay / INTERVAL == pytest.approx(intervals, abs=0.7)
    assert feed.dead_time / INTERVAL == pytest.approx(intervals, abs=1)
    assert others[0].dead_time is None
    monkeypatch.setattr(dead_time, "FOUND", np.inf)
    assert error(driver, record, late) < 0.3 * error(replayed(record), record, late)


def test_a_restart_keeps_the_dead_time():
    record = pipeline(12, 1)
    drivers = [
        replayed(replace(record, time=record.time[:1700], values=record.values[:1700]))
        for _ in range(2)
    ]
    drivers[0].restart()
    first, second = (each.feed(record.time[1700:], record.values[1700:]).value for each in drivers)
    assert first == pytest.approx(second, abs=5e-3)


@pytest.mark.parametrize("seed", range(2))
def test_a_daily_cycle_is_no_dead_time(seed):
    record = pipeline(0, seed)
    day = np.sin(
        2 * np.pi * np.arange(len(record.time)) / (7.3 * ROWS_PER_LAB) + np.arange(5)[:, None]
    ).T
    record = with_truth(
        replace(record, values=record.values + 3 * day), record.truth + 3 * day[:, 0], seed
    )
    assert [each.dead_time for each in replayed(record).view.inputs] == [None] * 5


def test_init_finds_it_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record = pipeline(25, 3)
    save_history(record.time, record.tags, record.values, record.labs)
    softsensor("init", "c.yaml", *FILES, "--inputs", 2)
    settings = load(Path("c.yaml")).sensors[SENSOR].settings
    assert {tag: each.delay / INTERVAL for tag, each in settings.items()} == pytest.approx(
        {"feed": 24.5, "outlet": 0}, abs=0.6
    )


def searched(x, y):
    """Dead times in lab intervals, from inputs and lab values at four rows a lab."""
    at = np.arange(len(dead_time.LAGS), len(y), 4)
    lagged = x[at - np.arange(len(dead_time.LAGS))[:, None]]
    return dead_time.find(y[at], lagged, np.zeros(x.shape[1]))


def wandering(seed, inputs=3):
    rng = np.random.default_rng(seed)
    x = np.column_stack([wander(rng, 900, 8) for _ in range(inputs)])
    return x, 0.1 * rng.normal(size=900)


@pytest.mark.parametrize("seed", range(3))
def test_a_curved_effect_of_a_cycle_is_no_dead_time(seed):
    x, noise = wandering(seed)
    x[:, 0] = np.arange(900) % 68 / 68 + 0.01 * x[:, 0]
    assert not searched(x, 3 * np.sin(np.pi * x[:, 0]) ** 4 + noise).any()


@pytest.mark.parametrize(("later", "found"), [(0, 0), (20, 19.5)])
def test_a_dead_time_that_changes_is_followed(later, found):
    x, noise = wandering(0)
    y = np.where(np.arange(900) < 600, np.roll(x[:, 0], 48), np.roll(x[:, 0], 4 * later))
    assert searched(x, y + noise) == pytest.approx([found, 0, 0], abs=0.5)


def test_unrelated_inputs_seldom_share_a_dead_time():
    plants = (wandering(seed, inputs=30) for seed in range(6))
    found = np.array([searched(x, np.roll(x[:, 0], 48) + noise) for x, noise in plants])
    assert found[:, 0].all()
    assert np.count_nonzero(found[:, 1:]) <= 1


def test_rare_steps_that_coincide_are_no_dead_time():
    for seed in range(20):
        steps = np.cumsum(np.random.default_rng(seed).random((900, 10)) < 0.004, axis=0)
        assert not searched(steps[:, 1:].astype(float), steps[:, 0].astype(float)).any()


def test_repeats_of_each_sample_do_not_shorten_the_search():
    record = pipeline(12, 1, labs=120)
    again = [structs.replace(lab, sampled_at=lab.sampled_at + 30) for lab in record.labs]
    labs = sorted(record.labs + again, key=lambda lab: lab.sampled_at)
    feed = replayed(replace(record, labs=labs)).view.inputs[0]
    assert feed.delay / INTERVAL == pytest.approx(12, abs=1)
