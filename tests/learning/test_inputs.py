"""From bands on the ladder to features: merging, filtering, inferring and warping."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.signal import lfilter

from softsensor.learning import LADDER
from softsensor.learning.features import Features, Warp
from softsensor.learning.inputs import DAY, Inputs, centre_and_spread, prior_weight
from softsensor.learning.timescale import Timescale, narrow


def ramp_bands(ages):
    """Of a signal whose value is its age."""
    return np.concatenate([[0], (ages[1:] + ages[:-1]) / 2])[:, None]


@pytest.mark.parametrize("period", [0, 1e-3, 1, 60, 86400, 1e9])
@pytest.mark.parametrize("interval", [1, 14400, 1e8])
def test_any_timescale_has_ages_on_the_ladder_and_filters_that_are_means(period, interval):
    timescale = Timescale.choose(period, interval)
    ages = timescale.ages
    assert ages[0] == 0
    assert np.isin(ages, LADDER).all()
    assert narrow(ramp_bands(LADDER), ages) == pytest.approx(ramp_bands(ages))
    for filters in (timescale.lags(), timescale.windows()):
        assert filters.min() > -1e-12
        assert filters.sum(axis=1) == pytest.approx(1)


def test_a_missing_band_is_skipped_unless_it_is_all_there_is():
    bands = np.ones((len(LADDER), 2))
    bands[:5, 0] = np.nan
    merged = narrow(bands, LADDER[[0, 10, 12]])
    np.testing.assert_allclose(merged, [[np.nan, 1], [1, 1], [1, 1]])


def test_lags_on_bands_follow_lags_in_series():
    timescale, rows = Timescale(unit=64, octaves=5), np.arange(1000)
    signal = np.sin(rows / 25)
    integral = np.concatenate([[0], np.cumsum(signal[::-1][1:])])
    ages = timescale.ages / timescale.unit
    bands = [signal[-1], *np.diff(np.interp(ages, rows, integral)) / np.diff(ages)]
    expected = [signal]
    for tau in (0.5, 1, 2, 4, 8):
        expected.append(lfilter([1 / (1 + tau)], [1, -tau / (1 + tau)], expected[-1]))
    assert (timescale.lags() @ bands)[:6] == pytest.approx([x[-1] for x in expected], abs=0.02)


def test_centre_and_spread_ignore_gaps_and_resist_outliers():
    x = np.random.default_rng(0).normal(5, 2, (2000, 3))
    x[::2, 0], x[:10, 1], x[:, 2] = np.nan, 50, np.nan
    centre, spread = centre_and_spread(x)
    assert centre == pytest.approx([5, 5, 0], abs=0.2)
    assert spread == pytest.approx([2, 2, 0], abs=0.2)


def test_inferred_bands_are_the_conditional_gaussian():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 4, 3)).cumsum(axis=1).cumsum(axis=2)
    time = np.zeros(200)
    inputs = Inputs.fit(time, x, ignored=[])
    loadings = inputs.loadings.reshape(12, -1).astype(float)
    joint = loadings @ loadings.T + block_diag(*inputs.remainder)
    mean = inputs.cycle[:4].sum(axis=0).ravel()  # at midnight every cosine is 1

    row, shares = x[:1].copy(), rng.random((4, 3))
    row[0, :2, 0] = row[0, :, 2] = np.nan
    z = ((row[0] - inputs.centre) * inputs.scale).T.ravel()
    lost = np.isnan(z)
    gain = joint[lost][:, ~lost] @ np.linalg.inv(joint[~lost][:, ~lost])
    z[lost] = mean[lost] + gain @ (z - mean)[~lost]
    variance = np.diagonal(joint[lost][:, lost] - gain @ joint[~lost][:, lost])

    completed, doubt = inputs.complete(time[:1], row, shares)
    assert completed[0].T.ravel() == pytest.approx(z, abs=1e-4)
    assert doubt[0] == pytest.approx(shares.T.ravel()[lost] @ variance, rel=1e-3)


def test_with_everything_missing_the_daily_cycle_goes_on():
    time = 13 * 3600.0 * np.arange(200)
    wave = np.sin(2 * np.pi * time / DAY)
    inputs = Inputs.fit(time, np.tile(wave[:, None, None], (1, 3, 1)), ignored=[])
    z, _ = inputs.complete(DAY * np.array([200.25, 200.75]), np.full((2, 3, 1), np.nan))
    assert z[:, 0, 0] / inputs.scale + inputs.centre == pytest.approx([1, -1], abs=0.15)


def test_kept_features_are_unchanged_and_their_chain_rule_holds():
    rng, timescale = np.random.default_rng(0), Timescale(60, 5)
    z = rng.normal(size=(50, len(timescale.ages), 4)).astype(np.float32)
    every = Features.fit(z, timescale.lags(), softness=3, differences=True)
    chosen = np.array([33, 1, 7, 45])
    features = every.keep(chosen)
    assert features(z) == pytest.approx(every(z)[:, chosen], abs=1e-5)

    slopes, step = rng.normal(size=(50, 4)), 0.01 * rng.normal(size=z.shape).astype(np.float32)
    rise = np.sum(slopes * (features(z + step) - features(z - step)), axis=1) / 2
    assert np.sum(features.pull_back(z, slopes) * step, axis=(1, 2)) == pytest.approx(
        rise, abs=1e-4
    )


@pytest.mark.parametrize("level", [-50, 0, 3, 1e6])
def test_the_warp_is_undone_also_below_every_lab(level):
    y = level + np.random.default_rng(0).normal(size=100)
    warp = Warp.fit(y, y.std(), shift=0.3)
    values = np.append(y, level - 500)
    assert warp.mean(warp(values), 0.0) == pytest.approx(values)
    assert warp.mean(np.array([1e9]), 0.0) < y.max() + 2 * np.ptp(y)


def test_white_noise_starts_with_little_weight_and_a_constant_with_none():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(200, 14, 3)).astype(np.float32)
    z[:, :, 0] += 3 * rng.normal(size=(200, 1))
    z[:, :, 2] = 0
    slow, white, constant = prior_weight(z)
    assert (slow, constant) == (1, 0)
    assert 0 < white < 0.1
