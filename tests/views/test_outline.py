import pickle

import numpy as np

from softsensor.events import Predictions
from softsensor.views.outline import POINTS, Outline


def outline_of(value, status, block):
    outline = Outline()
    time = np.arange(len(value), dtype=float)
    for start in range(0, len(value), block):
        t, v, s = (column[start : start + block] for column in (time, value, status))
        outline.add(Predictions("q", t, v, v - 1, v + 1, s, [()] * len(t), t))
    return outline


def test_a_short_run_is_kept_whole():
    trend = outline_of(np.array([np.nan, 2, 3]), np.array([2, 1, 0]), block=2).trend()
    assert (trend.value, trend.high, trend.status) == ([None, 2, 3], [None, 3, 4], [2, 1, 0])
    assert Outline().trend().time == []


def test_a_year_keeps_its_ends_its_spikes_and_its_faults_in_bounded_memory():
    value = np.random.default_rng(0).normal(size=525_600)
    status = np.zeros(len(value), np.int8)
    value[1234], value[400_001], status[77_777] = 50, -50, 2
    outline = outline_of(value, status, block=240)
    assert len(pickle.dumps(outline)) < 2e6
    trend = outline.trend()
    assert POINTS / 3 < len(trend.time) <= POINTS
    assert {0, 1234, 77_777, 400_001, 525_599} <= set(trend.time)
    assert trend.value == value[np.array(trend.time, int)].tolist()
    assert trend == outline_of(value, status, block=100_000).trend()
