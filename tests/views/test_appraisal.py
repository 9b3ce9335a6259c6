"""The rivals, the scores and the verdict, on labs whose truth is known."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from softsensor.events import Lab, LabRecord
from softsensor.learning.types import LADDER, Example
from softsensor.replay.appraisal import CONSTANT, LAST_LAB, LINEAR, SENSOR, Appraisal, appraise
from softsensor.replay.rivals import LearntLabs, linear_model, mean_of_past_labs
from softsensor.replay.verdict import judge
from softsensor.views.report import Driven

HOUR = 3600.0


def stored(x, y, delay=0.5):
    """Hourly labs of inputs that stood still before each, reported `delay` hours late."""
    records, examples = [], []
    for k, (row, value, late) in enumerate(zip(x, y, np.broadcast_to(delay, len(y)), strict=True)):
        lab = Lab("q", k * HOUR, value, (k + late) * HOUR)
        known = {"estimate": value + 0.1, "low": value - 1, "high": value + 1} if k else {}
        last_lab = y[k - 1] if k else None
        records.append(LabRecord(lab, "learned", lab_index=k + 1, last_lab=last_lab, **known))
        bands = np.tile(row, (len(LADDER), 1))
        examples.append(Example(k + 1, k * HOUR, value, bands, 60.0, np.zeros(8)))
    return records, lambda chosen: [examples[record.lab_index - 1] for record in chosen]


def rivals(x, y, delay=0.5):
    records, examples = stored(x, y, delay)
    labs = LearntLabs.learnt(records)
    return np.array([mean_of_past_labs(labs), linear_model(labs, examples)])


def linear_plant(seed, labs=200):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(labs, 4))
    return x, x @ [2, -1, 0.5, 0] + 0.1 * rng.normal(size=labs)


@pytest.mark.parametrize("seed", range(5))
def test_no_rival_sees_a_lab_before_its_report(seed):
    rng = np.random.default_rng(seed)
    x, y = linear_plant(seed, 80)
    delay = rng.choice([0, 0.5, 1, 3.2, 9], size=80)
    now = rng.integers(10, 70)
    hours = np.arange(80)
    unknown = (hours + delay > now) | (hours == now)
    other_x = np.where((hours > now)[:, None], 50 * x, x)
    honest, tempted = rivals(x, y, delay), rivals(other_x, y + 100 * unknown, delay)
    np.testing.assert_allclose(tempted[:, : now + 1], honest[:, : now + 1])
    assert honest[0, now] == pytest.approx(y[~unknown].mean())


def test_the_linear_rival_is_as_good_as_least_squares_with_a_bias():
    x, y = linear_plant(0, 400)
    y[200:] += 3  # a step that only the bias can follow
    bias, errors = 0.0, []
    for k in range(20, 400):
        fit = LinearRegression().fit(x[max(k - 300, 0) : k], y[max(k - 300, 0) : k])
        errors.append(y[k] - fit.predict(x[k : k + 1])[0] - bias)
        bias += 0.3 * errors[-1]
    ours = (y - rivals(x, y)[1])[20:]
    assert np.std(ours) == pytest.approx(np.std(errors), rel=0.15)
    assert np.std(ours[50:170]) < 0.13


def test_the_linear_rival_ignores_units_gaps_and_constants():
    x, y = linear_plant(1)
    awkward = np.column_stack([1e3 * x + 1e6, np.full(200, 0.1), np.full(200, np.nan)])
    np.testing.assert_allclose(rivals(awkward, y), rivals(x, y), atol=1e-6)


def test_only_learnt_exact_labs_past_the_warm_up_are_scored():
    records, _ = stored(np.zeros((43, 1)), np.arange(43.0))
    records[20].verdict, records[20].estimate = "rejected", 1e6
    records[30].lab = Lab("q", 30 * HOUR, 1e6, 31 * HOUR, censored="<")
    records[40].high = 39.0
    appraisal = appraise(records)
    assert (appraisal.warm_up, appraisal.labs) == (10, 30)
    assert appraisal.rmse[SENSOR] == pytest.approx(0.1)
    assert appraisal.rmse[LAST_LAB] == pytest.approx(1)
    assert appraisal.coverage == pytest.approx(29 / 30)
    assert appraise(records[:1]) is None
    assert appraise([]) is None


def contest(sensor, last_lab, constant, linear, labs=200, seed=0, coverage=1):
    """An appraisal in which each method errs at random, by the given spread."""
    rng = np.random.default_rng(seed)
    spreads = {SENSOR: sensor, LAST_LAB: last_lab, CONSTANT: constant, LINEAR: linear}
    estimates = {method: 5 + sd * rng.normal(size=labs) for method, sd in spreads.items()}
    same = np.ones(labs)
    return Appraisal(np.arange(labs), 5 * same, estimates, coverage * same, np.nan * same)


LINEAR_MODEL = "a linear model with bias correction"


@pytest.mark.parametrize(
    ("spreads", "tone", "words"),
    [
        ((1, 3, 4, 2), "good", f"is useful: it beats the last lab, a constant and {LINEAR_MODEL}"),
        (
            (1, 3, 4, 0.95),
            "uncertain",
            "is useful: it beats the last lab and a constant. "
            f"It is not clearly better than {LINEAR_MODEL}",
        ),
        (
            (2, 1, 4, 1),
            "bad",
            "is no use: it is worse than the last lab",
        ),
        ((1, 1.5, 1, 1.2), "bad", "is no use: it is not clearly better than a constant"),
        (
            (0, 0, 0, 0),
            "bad",
            "is no use: it is not clearly better than the last lab or a constant",
        ),
    ],
)
def test_the_verdict_is_plain(spreads, tone, words):
    verdict = judge(contest(*spreads), good_share=1)
    assert (verdict.tone, verdict.headline) == (tone, f"This sensor {words}.")


def test_a_lead_that_could_be_chance_is_not_called_no_use():
    verdicts = [judge(contest(1, 3, 1.2, 2, labs=28, seed=seed), 1) for seed in range(20)]
    unclear = [v for v in verdicts if v.tone == "bad" and v.contests[1].ratio < 0.9]
    assert {each.finding for each in unclear} == {"unproven"}


def test_a_tie_is_seldom_called_a_win():
    ties = [judge(contest(1, 1, 1, 1, labs=80, seed=seed), 1) for seed in range(400)]
    wins = [each.outcome == "better" for verdict in ties for each in verdict.contests]
    assert np.mean(wins) < 0.075  # 5% by design


def test_a_few_labs_give_no_verdict_however_good():
    verdict = judge(contest(0.01, 3, 4, 2, labs=12), good_share=1)
    assert verdict.headline == "No verdict: it takes 20 scored labs, and there are 9."
    assert {each.outcome for each in verdict.contests} == {"unclear"}


def test_a_win_is_not_green_while_a_driven_input_has_no_declared_sign():
    win = contest(1, 3, 4, 2)
    tones = [judge(win, 1, [Driven("reflux", 0.8, declared)]).tone for declared in (False, True)]
    assert tones == ["uncertain", "good"]


def test_a_narrow_interval_or_poor_quality_spoils_a_win():
    verdict = judge(contest(1, 3, 4, 2, coverage=0.6), good_share=0.5)
    assert verdict.tone == "uncertain"
    assert verdict.cautions == [
        "Its 90% interval held only 60% of the labs.",
        "Only 50% of its predictions were of good quality.",
    ]
