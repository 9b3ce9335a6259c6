import doctest
import math

import numpy as np
import pytest
from river import checks

from softsensor import estimators
from softsensor.estimators import GatedExperts, LocalModelNetwork

each_estimator = pytest.mark.parametrize(
    "blank", [LocalModelNetwork(), GatedExperts(seed=0)], ids=lambda model: type(model).__name__
)


def curved(count, seed=0):
    x = np.random.default_rng(seed).normal(size=(count, 2))
    return x, np.abs(x[:, 0]) + x[:, 1] * np.tanh(x[:, 0])


def forecasts(blank, x, y):
    """Each made before its example is learnt."""
    model, made = blank.clone(), []
    for row, target in zip(x.tolist(), y.tolist(), strict=True):
        made.append(model.predict_one(dict(enumerate(row))))
        model.learn_one(dict(enumerate(row)), target)
    return np.array(made)


@each_estimator
def test_follows_rivers_conventions(blank):
    checks.check_estimator(blank)


def test_the_examples_in_the_docstrings_hold():
    failed, attempted = doctest.testmod(estimators)
    assert attempted
    assert not failed


@each_estimator
def test_has_a_quarter_of_the_error_of_the_best_straight_line(blank):
    x, y = curved(400)
    design = np.column_stack([np.ones(200), x[200:]])
    linear = design @ np.linalg.lstsq(design, y[200:])[0]
    error = np.mean((forecasts(blank, x, y)[200:] - y[200:]) ** 2)
    assert error < 0.25 * np.mean((linear - y[200:]) ** 2)


@each_estimator
def test_units_do_not_matter(blank):
    x, y = curved(100)
    rescaled = forecasts(blank, x * [1000, 1] + [0, 1e6], 1000 * y + 5)
    assert (rescaled[1:] - 5) / 1000 == pytest.approx(forecasts(blank, x, y)[1:], abs=0.02)


@each_estimator
def test_a_feature_that_has_never_moved_has_no_effect(blank):
    model = blank.clone()
    for step in range(100):
        model.learn_one({"a": math.sin(step), "setpoint": 0.1}, math.sin(step))
    assert model.predict_one({"a": 0.5, "setpoint": 7}) == pytest.approx(0.5, abs=0.05)


@each_estimator
def test_unknown_values_count_as_missing_and_a_bad_example_changes_nothing(blank):
    model = blank.clone()
    for step in range(50):
        model.learn_one({"a": math.sin(step), "b": step if step % 5 else None}, math.sin(step))
    before = model.predict_one({"a": 0.5})
    with pytest.raises(ValueError, match="finite"):
        model.learn_one({"a": 0.5}, math.nan)
    with pytest.raises(ValueError, match="could not convert"):
        model.learn_one({"a": "open"}, 1.0)
    for unknown in (None, math.nan, math.inf):
        assert model.predict_one({"a": 0.5, "b": unknown}) == before


@each_estimator
def test_learns_after_a_long_flat_start(blank):
    x, y = curved(300)
    x, y = np.vstack([np.zeros((200, 2)), x]), np.append(np.zeros(200), y / 1000)
    assert np.mean((forecasts(blank, x, y) - y)[-100:] ** 2) < 0.25 * y[-100:].var()


def test_the_named_operating_point_alone_selects_the_fields():
    model, rng = LocalModelNetwork(operating_point=("grade",)), np.random.default_rng(0)
    for step in range(200):
        grade, flow = step % 2, rng.normal()
        model.learn_one({"grade": grade, "flow": flow}, flow if grade else -flow)
    assert model.n_fields == 2
    slopes = [model.predict_one({"grade": grade, "flow": 1}) for grade in (0, 1)]
    assert slopes == pytest.approx([-1, 1], abs=0.1)


def test_the_pool_grows_to_its_bound():
    model = GatedExperts(max_experts=10, seed=0)
    for step in range(200):
        model.learn_one({"a": math.sin(step)}, math.sin(step) ** 2)
    assert model.n_experts == 10
    assert sum(model.hidden_units["experts"].values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("estimator", "setting"),
    [
        (LocalModelNetwork, {"width": 0}),
        (LocalModelNetwork, {"forgetting": 1.1}),
        (LocalModelNetwork, {"operating_point": "grade"}),
        (GatedExperts, {"generation": 17}),
        (GatedExperts, {"window": 2}),
    ],
)
def test_a_bad_setting_is_named(estimator, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        estimator(**setting)
