"""The local model network and the gated experts, each on plain arrays."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from softsensor.learning.experts import Experts
from softsensor.learning.local_network import LocalNetwork
from softsensor.learning.retention import RETAINED, retain

CENTRES = np.array([[-1.0], [0.0], [1.0]])


def curve(count=200, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1.5, 1.5, (count, 1))
    return x, 2 * np.abs(x[:, 0]) + 0.05 * rng.normal(size=count)


def test_each_local_model_is_a_weighted_least_squares_fit():
    x, y = curve()
    network = LocalNetwork.fit(x, x, y, centres=CENTRES, shrinkage=0, forgetting=1)
    gaussians = np.exp(-((x - CENTRES.T) ** 2) / (2 * network.width**2))
    for field, rho in enumerate((gaussians / gaussians.sum(axis=1, keepdims=True)).T):
        oracle = LinearRegression().fit(x, y, sample_weight=rho)
        assert network.coefficients[field] == pytest.approx([oracle.intercept_, *oracle.coef_])


def test_recursive_learning_equals_the_batch_fit():
    x, y = curve()
    network = LocalNetwork.fit(x[:0], x[:0], y[:0], centres=CENTRES, forgetting=0.97)
    for row, value in zip(x, y, strict=True):
        network.learn(row, row, value)
    batch = LocalNetwork.fit(x, x, y, centres=CENTRES, forgetting=0.97)
    assert network.coefficients == pytest.approx(batch.coefficients)


def test_a_far_point_falls_to_the_nearest_field_and_then_gets_its_own():
    x, y = curve()
    network, far = LocalNetwork.fit(x, x, y), np.array([[1e4]])
    assert network.validity(far)[0, network.centres.argmax()] == pytest.approx(1)
    network.learn(far[0], x[0], y[0])
    assert network.centres[-1] == far[0]


def test_forgetting_does_not_wind_up_on_identical_rows():
    still = np.zeros((50_000, 1))
    network = LocalNetwork.fit(still, still, still[:, 0], centres=CENTRES, forgetting=0.98)
    x, y = curve(400)
    for row, value in zip(x, y, strict=True):
        network.learn(row, row, value)
    assert np.mean((network.predict(x, x) - y) ** 2) < 0.1 * y.var()


def test_a_field_remembers_while_the_plant_is_elsewhere():
    x = np.repeat([[-1.0], [1.0]], [100, 5000], axis=0)
    network = LocalNetwork.fit(x, 0 * x, x[:, 0], centres=CENTRES[::2], forgetting=0.99)
    assert network.predict(x[:1], 0 * x[:1]) == pytest.approx(-1, abs=0.05)


def pool(x, y, count=8):
    experts = Experts.empty(x.shape[1])
    experts.grow(x, y, count, np.random.default_rng(0))
    return experts


def test_experts_fit_a_curve_with_weights_that_sum_to_one():
    experts, (x, y) = pool(*curve()), curve(seed=1)
    assert np.mean((experts.predict(x) - y) ** 2) < 0.02 * y.var()
    assert experts.weights(100 * x).sum(axis=1) == pytest.approx(1)


def test_gates_learn_which_experts_still_hold_and_pruning_keeps_those():
    x, y = curve()
    experts = pool(x, y, 4)
    experts.grow(x, -y, 4, np.random.default_rng(1))
    for row, value in zip(x[:60], -y, strict=False):
        experts.learn(row, value)
    assert experts.weights(x)[:, 4:].sum(axis=1).mean() > 0.95
    experts.prune(x, 2)
    assert len(experts) == 2
    assert np.mean((experts.predict(x) + y) ** 2) < 0.05 * y.var()


def test_sizes_that_cannot_fit_become_unlikely():
    x, _ = curve()
    experts, rng = Experts.empty(1), np.random.default_rng(0)
    for _ in range(6):
        experts.grow(x, np.sin(3 * x[:, 0]), 8, rng)
    assert experts.size_distributions.sum(axis=1) == pytest.approx(1)
    assert experts.size_distributions[0, 0] < 0.02


def test_experts_predict_the_same_in_new_coordinates():
    x, y = curve()
    experts, new = pool(x, y), np.hstack([3 - 2 * x, np.sin(9 * x)])
    before = experts.predict(x)
    experts.rebase(x, new)
    assert experts.predict(new) == pytest.approx(before, abs=1e-3)


def test_retention_keeps_the_newest_labs_and_a_region_left_long_ago():
    points = np.random.default_rng(0).normal(0, 0.2, (3000, 4))
    points[:100, 0] += 3
    kept = retain(points)
    assert len(kept) == RETAINED
    assert np.isin(np.arange(2700, 3000), kept).all()
    assert np.sum(kept < 100) >= 30
