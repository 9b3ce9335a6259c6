"""The track record, the gate and the interval."""

import numpy as np
import pytest
from scipy.optimize import minimize

from benchmarks import gate_fitting
from softsensor.learning.gate import trained_gate
from softsensor.learning.interval import Interval
from softsensor.learning.judgement import Judgement
from softsensor.learning.opinions import MEMBERS, Opinions, write_memo
from softsensor.learning.track_record import PRIOR, PRIOR_LABS
from softsensor.learning.types import Example

COUNT = len(MEMBERS)


def opinions(members, sd=1.0):
    one = np.ones(len(members))
    return Opinions(members, sd * one, novelty=one / 2, doubt=0 * one, age=one)


def taught(y, members, sd=1.0):
    judgement = Judgement()
    memos = write_memo(members[:, 0], np.full(len(y), sd), opinions(members, sd))
    for value, memo in zip(y, memos, strict=True):
        judgement.learn(Example(0, 0.0, value, None, 1.0, memo))
    return judgement


def forecasts(seed, noise, labs=200):
    rng = np.random.default_rng(seed)
    y = 5 * rng.normal(size=labs)
    return y, y[:, None] + rng.normal(size=(labs, COUNT)) * noise + 0.2 * rng.normal(size=(labs, 1))


@pytest.mark.parametrize("seed", range(5))
def test_the_plants_own_weights_are_the_constrained_optimum(seed):
    rng = np.random.default_rng(seed)
    y, members = forecasts(seed, rng.uniform(0.3, 2, COUNT))
    record = taught(y, members + rng.normal(size=(200, 1)) * rng.uniform(0, 3, COUNT)).track_record
    oracle = minimize(
        lambda w: (w @ record.products @ w + PRIOR_LABS * np.sum((w - PRIOR) ** 2)) / 200,
        PRIOR,
        bounds=[(0, 1)] * COUNT,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    assert record.best_weights == pytest.approx(oracle.x, abs=1e-3)


@pytest.mark.parametrize("best", ["flexible", "experts", "last lab"])
def test_the_member_that_has_done_best_gets_the_most_weight(best):
    noise = np.where(np.array(MEMBERS) == best, 0.1, 2)
    weights = taught(*forecasts(0, noise)).usual_weights()
    assert weights.sum() == pytest.approx(1)
    assert MEMBERS[weights.argmax()] == best


def test_the_gate_is_blind_to_units_offset_and_sign():
    (y, members), rows = forecasts(0, 1), forecasts(1, 3, labs=5)[1]
    weights, sd = taught(y, members).weigh(opinions(rows))
    turned = taught(7 - 1e3 * y, 7 - 1e3 * members, 1e3).weigh(opinions(7 - 1e3 * rows, 1e3))
    assert turned[0] == pytest.approx(weights, abs=1e-6)
    assert turned[1] == pytest.approx(1e3 * sd)


def test_the_gate_reads_features_in_parts_as_it_reads_the_table_that_it_was_trained_on():
    record = taught(*forecasts(0, 1)).track_record
    parts, _ = record.features(opinions(forecasts(1, 3, labs=5)[1]))
    table = np.dstack([np.broadcast_to(part, (5, COUNT, part.shape[2])) for part in parts])
    for in_parts, whole in zip(trained_gate()(*parts), trained_gate()(table), strict=True):
        assert in_parts == pytest.approx(whole)


def test_the_gate_expects_a_larger_error_where_the_members_disagree():
    judgement = taught(*forecasts(0, 1))
    calm, split = (judgement.weigh(opinions(forecasts(1, n, 50)[1]))[1].mean() for n in (1, 6))
    assert split > 1.5 * calm


def test_the_gradients_that_train_the_gate_match_finite_differences(monkeypatch):
    monkeypatch.setattr(gate_fitting, "SPREAD", 0)  # the sd's part leaves the weights alone
    rng = np.random.default_rng(0)
    gate = gate_fitting.untrained(5, rng)
    columns = rng.normal(size=(20, COUNT, 5)), rng.normal(size=(20, COUNT)), rng.random(20)
    rows, weight = gate_fitting.Recorded(*columns, None), rng.random(20)
    loss, slopes = gate_fitting.loss_and_slopes(gate, rows, weight)
    for name, part in gate._asdict().items():
        step = 1e-7 * rng.normal(size=part.shape)
        moved, _ = gate_fitting.loss_and_slopes(gate._replace(**{name: part + step}), rows, weight)
        assert moved - loss == pytest.approx(np.vdot(getattr(slopes, name), step), rel=1e-3)


def test_the_half_width_is_the_quantile_of_real_errors():
    interval = Interval()
    for ratio in np.random.default_rng(0).uniform(0, 5, (600, 1)):
        interval.learn(ratio)
    assert interval.half_width == pytest.approx(4.5, abs=0.2)


def test_labs_without_a_forecast_change_nothing():
    judgement = taught(np.arange(20.0), np.full((20, COUNT), np.nan))
    assert judgement.track_record.best_weights == pytest.approx(PRIOR)
    assert judgement.half_width == Interval().half_width
