"""The Gaussian process and its evidence, against textbook formulas and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern

from softsensor.learning import process as module
from softsensor.learning.covariance import OUTAGE_SIZE, OUTAGE_TIME, Points
from softsensor.learning.kernel import FLEXIBLE, STYLES
from softsensor.learning.process import Process, Uncertainty, distrust
from softsensor.learning.relevance import Prior, WarpedLabs, cost, learn

STAGES, INPUTS = np.array([0, 1, 0]), 3


def points(count, seed=0):
    """With batches, breaks of both kinds and missing inputs."""
    rng = np.random.default_rng(seed)
    time = np.cumsum(rng.uniform(0.5, 1.5, count))
    eras = np.column_stack([np.digitize(time, [8, 15]), np.digitize(time, [15])]).astype(float)
    z = rng.normal(size=(count, len(STAGES) * INPUTS)).astype(np.float32)
    return Points(z, time, 1 + time // 25, eras, 0.2 * (rng.random(count) < 0.3))


def target(labs):
    return np.tanh(labs.z[:, 0]) + 0.1 * np.random.default_rng(1).normal(size=len(labs))


@pytest.fixture
def covariance():
    prior = Prior(FLEXIBLE.beliefs, STAGES, np.ones(INPUTS))
    return prior.covariance(0.3 * np.random.default_rng(2).normal(size=prior.dimension))


def test_the_covariance_is_its_equation(covariance):
    a, s = points(40), covariance.sizes
    z, gaps = a.z.astype(float), np.abs(a.time[:, None] - a.time)
    linear = z * covariance.weights @ z.T
    smooth = Matern(covariance.metric**-0.5, nu=1.5)(z)
    slow = np.exp(-gaps / s.slow_time)
    passing = s.fast * np.exp(-gaps / s.fast_time) + s.swing * np.exp(-((gaps / s.swing_time) ** 2))
    expected = (
        1
        + s.level_break * np.minimum.outer(a.eras[:, 0], a.eras[:, 0])
        + s.slow * slow
        + passing * (a.batch[:, None] == a.batch)
        + OUTAGE_SIZE * np.sqrt(np.outer(a.doubt, a.doubt)) * np.exp(-gaps / OUTAGE_TIME)
        + linear * (1 + s.gain_break * np.minimum.outer(a.eras[:, 1], a.eras[:, 1]))
        + linear * s.gain_drift * slow
        + smooth * (s.smooth + s.smooth_drift * slow + linear * (s.local + s.local_drift * slow))
    )
    assert covariance.terms(a, a).k == pytest.approx(expected, abs=1e-8)
    assert covariance.prior_variance(a) == pytest.approx(expected.diagonal())


def test_the_fast_mean_is_the_textbook_mean(covariance):
    both = points(70)
    labs, rows, noise = both[:60], both[60:], np.full(60, 0.05)
    k = covariance.terms(both, both).k
    expected = k[60:, :60] @ np.linalg.solve(k[:60, :60] + np.diag(noise), target(labs))
    mean = Process.fit(covariance, labs, target(labs), noise).mean(rows)
    assert mean.value == pytest.approx(expected, abs=5e-4)


def test_learning_one_by_one_equals_fitting_at_once(covariance):
    labs, noise = points(60), np.full(60, 0.05)
    y = target(labs)
    grown = Process.fit(covariance, labs[:5], y[:5], noise[:5])
    for index in range(5, 60):
        grown.mean(labs[index : index + 1])
        grown.learn(labs[index : index + 1], y[index], noise[index])
    whole = Process.fit(covariance, labs, y, noise)
    assert grown.whitener == pytest.approx(whole.whitener, abs=1e-3)
    assert grown.mean(labs[-1:]).value == pytest.approx(whole.mean(labs[-1:]).value, abs=1e-3)
    factor = np.linalg.cholesky(covariance.terms(labs, labs).k + np.diag(noise))
    assert grown.corner(6) == pytest.approx(np.linalg.inv(factor)[-6:, -6:], abs=1e-3)


def test_a_process_that_is_never_retrained_stays_bounded(covariance, monkeypatch):
    monkeypatch.setattr(module, "CAPACITY", 40)
    labs = points(150)
    y = target(labs)
    process = Process.fit(covariance, labs[:5], y[:5], np.full(5, 0.05))
    for index in range(5, 150):
        process.learn(labs[index : index + 1], y[index], 0.05)
    assert len(process.y) <= 40
    assert process.mean(labs[-1:]).value == pytest.approx(y[-1], abs=0.1)


@pytest.mark.parametrize("count", [40, 150])
def test_the_cheap_variance_is_exact_for_few_labs_and_never_too_small(covariance, count):
    both = points(count + 10)
    labs, rows, y = both[:count], both[count:], target(both)
    process = Process.fit(covariance, labs[:-3], y[: count - 3], np.full(count - 3, 0.05))
    uncertainty = Uncertainty.fit(process)
    for index in range(count - 3, count):
        process.learn(labs[index : index + 1], y[index], 0.05)
        uncertainty = uncertainty.after(process)
    k = covariance.terms(both, both).k
    known = k[count:, :count] @ np.linalg.inv(k[:count, :count] + np.diag(process.noise))
    exact = np.diagonal(k[count:, count:] - known @ k[:count, count:])
    ratio = uncertainty.variance(covariance, rows) / exact
    assert ratio.min() > 0.999
    assert ratio.max() < (1.001 if count == 40 else 2)


def test_slopes_match_finite_differences(covariance):
    both = points(45)
    labs, rows = both[:40], both[40:]
    process = Process.fit(covariance, labs, target(labs), np.full(40, 0.05))
    for feature, step in enumerate(1e-5 * np.eye(rows.z.shape[1])):
        up, down = (covariance.terms(rows.seen_as(rows.z + d), labs).k for d in (step, -step))
        expected = (up - down) @ process.alpha / 2e-5
        assert process.slopes(rows)[:, feature] == pytest.approx(expected, abs=1e-5)


def test_only_the_wild_lab_is_distrusted():
    y = np.random.default_rng(0).uniform(-0.1, 0.1, 50)
    y[17] = 2
    assert np.flatnonzero(distrust(np.ones((50, 50)), np.full(50, 0.01), y, 2.5)).tolist() == [17]


def evidence(count=40):
    labs = points(count)
    return WarpedLabs(labs, target(labs), np.full(count, 0.01), np.linspace(0.5, 2, count))


@pytest.mark.parametrize("style", STYLES)
def test_the_cost_is_the_log_posterior_and_its_gradient_is_right(style):
    prior, labs = Prior(style.beliefs, STAGES, np.ones(INPUTS)), evidence()
    theta = 0.3 * np.random.default_rng(3).normal(size=prior.dimension)
    value, slopes = cost(theta, prior, labs, np.float64)

    covariance = prior.covariance(theta)
    noise = labs.noise + covariance.noise(labs.points, labs.stretch)
    k = covariance.terms(labs.points, labs.points).k + np.diag(noise)
    constant = len(labs.y) * np.log(2 * np.pi) / 2
    expected = theta @ theta / 2 - multivariate_normal(cov=k).logpdf(labs.y) - constant
    assert value == pytest.approx(expected)

    steps = 1e-5 * np.eye(len(theta))
    rises = [[cost(theta + d, prior, labs, np.float64)[0] for d in (s, -s)] for s in steps]
    assert slopes == pytest.approx(-np.diff(rises)[:, 0] / 2e-5, abs=2e-3)


def test_the_feature_that_matters_is_found():
    prior, labs = Prior(FLEXIBLE.beliefs, STAGES, np.ones(INPUTS)), evidence(100)
    labs = replace(labs, noise=0 * labs.noise)
    weights = prior.covariance(learn(prior, np.zeros(prior.dimension), labs, 18)).weights
    assert weights[0] > 0.7 * weights.sum()
