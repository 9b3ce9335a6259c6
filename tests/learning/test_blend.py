import numpy as np
import pytest
from scipy.optimize import minimize

from softsensor.learning.blend import PRIOR, PRIOR_LABS, Blend, _on_simplex, write_memo


def taught(errors, sd=1.0):
    blend = Blend()
    for memo in write_memo(errors[:, 0], np.full(len(errors), sd), errors.T):
        blend.learn(0.0, memo, 0.0)
    return blend


@pytest.mark.parametrize("seed", range(5))
def test_weights_are_the_constrained_optimum(seed):
    rng = np.random.default_rng(seed)
    errors = rng.normal(size=(300, 1)) * rng.uniform(0, 3, 5) + rng.normal(size=(300, 5))
    products = errors.T @ errors
    oracle = minimize(
        lambda w: (w @ products @ w + PRIOR_LABS * np.sum((w - PRIOR) ** 2)) / 300,
        PRIOR,
        bounds=[(0, 1)] * 5,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    assert _on_simplex(products) == pytest.approx(oracle.x, abs=1e-4)


def test_the_best_member_wins_despite_one_wild_error():
    errors = np.random.default_rng(0).normal(size=(300, 5)) * [1, 1, 1, 1, 0.1]
    errors[250, 4] = 10
    assert taught(errors).weights[4] > 0.65  # from a prior of 0.06


def test_the_reach_is_the_quantile_of_real_errors():
    errors = np.random.default_rng(0).uniform(-10, 10, (600, 5))
    assert taught(errors, sd=2).reach == pytest.approx(4.5, abs=0.2)


def test_labs_without_a_forecast_change_nothing():
    blend = taught(np.full((20, 5), np.nan))
    assert blend.weights == pytest.approx(PRIOR)
    assert blend.reach == Blend().reach
