import numpy as np
import pytest

from softsensor.engine.inputs.history import History
from softsensor.engine.rows import BLANK

AGES = np.array([0, 0.25, 3, 40, 700.0])


def filled(time, values):
    history = History([str(i) for i in range(values.shape[1])])
    for start in range(0, len(time), 256):
        rows = slice(start, start + 256)
        history.make_room()
        history.append(time[rows], values[rows], BLANK.repeat(len(time[rows])))
    return history


def sampled_mean(time, values, start, end):
    """The oracle: look the held value up at many instants."""
    instants = start + (end - start) * (np.arange(40_000) + 0.5) / 40_000
    held = values[np.maximum(time.searchsorted(instants, "right") - 1, 0)]
    known = ~np.isnan(held)
    return np.where(known.mean(0) > 0.1, np.nansum(held, 0) / np.maximum(known.sum(0), 1), np.nan)


@pytest.mark.parametrize("seed", range(4))
def test_bands_are_time_weighted_means_of_the_known_values(seed):
    rng = np.random.default_rng(seed)
    time = 1.8e9 + np.cumsum(rng.exponential(2, 500))
    values = rng.normal(size=(500, 3)) + np.array([0, 1e9, -5])
    values[rng.random(500) < 0.2, 2] = np.nan
    at = rng.choice(time, 5) + 0.1
    bands = filled(time, values).bands(at, AGES, time[:1])
    for found, now in zip(bands, at, strict=True):
        np.testing.assert_array_equal(found[0], values[time.searchsorted(now) - 1])
        for band in range(1, len(AGES)):
            expected = sampled_mean(time, values, now - AGES[band], now - AGES[band - 1])
            np.testing.assert_allclose(found[band], expected, atol=5e-3, rtol=0)


def test_no_band_reaches_before_its_origin():
    time, values = np.arange(100.0), np.append(np.full(50, 1e3), np.ones(50))[:, None]
    assert filled(time, values).bands(time[[60]], AGES, time[[50]]) == pytest.approx(1)


def test_a_day_of_seconds_stays_small_and_keeps_old_means():
    time = 1.8e9 + np.arange(86_400.0)
    values = np.sin(np.arange(86_400) / 2000)[:, None]
    history = filled(time, values)
    assert len(history) < 2200
    at = time[[-15_000]]
    found = history.bands(at, np.array([0, 1024.0]), time[:1])[0, 1]
    assert found == pytest.approx(sampled_mean(time, values, at - 1024, at), abs=1e-3)


def test_daily_rows_stay_exact_for_a_lab_that_is_a_year_late():
    time, values = 86_400 * np.arange(2000.0), np.random.default_rng(0).normal(size=(2000, 1))
    assert filled(time, values).bands(time[[-365]], AGES, time[:1])[0, 0] == values[-365]
