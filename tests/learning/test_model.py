"""The learner as the engine uses it."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from softsensor.learning import Job, Model, fit, retrain_due
from softsensor.learning.breaks import Breaks
from tests.learning.teaching import (
    INTERVAL,
    Student,
    example,
    examples_of,
    forecast,
    linear,
    spec_of,
    trained,
)

SPEC = spec_of(3)
NAN = np.nan


@pytest.fixture(scope="module")
def student():
    return Student(SPEC).study(examples_of(*linear(120)))


def is_sound(result):
    finite = np.isfinite([result.value, result.low, result.high, result.offset, result.novelty])
    return finite.all() and (result.low < result.value).all() and (result.value < result.high).all()


def width(result):
    return result.high - result.low


def test_before_any_lab_nothing_is_known():
    model = Model(SPEC, None)
    assert np.isnan(forecast(model, [0, 0, 0]).value).all()
    assert np.isnan(model.learn(example(1, [0, 0, 0], 5)))
    assert model.summary().importance.tolist() == [0, 0, 0]


@pytest.mark.parametrize("value", [0, -3, 1e9])
@pytest.mark.parametrize("count", [1, 2, 30])
def test_equal_labs_give_their_value_and_a_finite_interval(value, count):
    x, _ = linear(count)
    model = Student(SPEC).study(examples_of(x, np.full(count, value))).model
    result = forecast(model, [1, 1, NAN], count + 1)
    assert is_sound(result)
    assert result.value == pytest.approx(value, rel=1e-3, abs=1e-3)


def test_retrains_grow_rarer_but_never_stop():
    last, at = 0, []
    for labs in range(1, 2000):
        if retrain_due(labs, labs - last):
            at.append(last := labs)
    assert at[0] <= 8
    assert np.diff(at).tolist() == sorted(np.diff(at))
    assert np.diff(at).max() == 100


def test_a_model_is_its_snapshot_plus_the_later_labs(student):
    assert student.later()
    rebuilt = Model(SPEC, pickle.loads(pickle.dumps(student.snapshot)), student.later())
    x, _ = linear(20, seed=1)
    for name, column in vars(forecast(student.model, x)).items():
        np.testing.assert_array_equal(getattr(forecast(rebuilt, x), name), column)


def test_fit_is_pure_and_gives_plain_arrays(student):
    parent = student.snapshot
    job = Job(SPEC, parent, list(student.examples.values()), drifted=True)
    before = pickle.dumps(job)
    first, second = fit(job), fit(job)
    assert pickle.dumps(job) == before
    for name, array in first.arrays.items():
        assert array.dtype.kind in "bif"
        np.testing.assert_array_equal(array, second.arrays[name])


def test_a_row_does_not_depend_on_its_block(student):
    rng = np.random.default_rng(0)
    time = INTERVAL * np.linspace(121, 130, 300)
    x = rng.normal(size=(300, len(student.model.ages), 3))
    x[rng.random(300) < 0.1, :4, 0] = NAN
    block = student.model.predict(time, x)
    for row in range(0, 300, 3):
        alone = student.model.predict(time[row : row + 1], x[row : row + 1])
        assert alone.memo[0] == pytest.approx(block.memo[row], abs=1e-3, nan_ok=True)
    assert student.model.predict(time[:0], x[:0]).value.shape == (0,)


def test_cutting_a_block_short_changes_no_earlier_row():
    model, rng = trained(*linear(450, gains=np.linspace(-1, 1, 12))), np.random.default_rng(0)
    time = INTERVAL * np.linspace(451, 460, 300)
    x = rng.normal(size=(300, len(model.ages), 12))
    x[40::7, :4, 0] = NAN
    whole = model.predict(time, x)
    for cut in [*range(1, 50), *range(120, 140), 257, 299]:
        for name, column in vars(model.predict(time[:cut], x[:cut])).items():
            np.testing.assert_allclose(column, getattr(whole, name)[:cut], rtol=0, atol=1e-11)


def test_surprise_is_in_sd_and_learns_nothing(student):
    model = Model(SPEC, student.snapshot, student.later())
    lab = example(121, [0, 0, 0], 21)
    surprise = model.surprise(lab)
    assert 6 < surprise < 13  # the noise is 0.1
    assert abs(model.surprise(replace(lab, noise=1.0))) < 1.1
    assert model.learn(lab) == surprise


@pytest.mark.parametrize("noise", [0.01, 100])
def test_nine_labs_in_ten_fall_in_the_interval(noise):
    x, y = linear(350, noise=noise)
    _, low, high = np.array(Student(SPEC).study(examples_of(x, y)).forecasts).T
    assert 0.85 < np.mean(((low <= y) & (y <= high))[30:]) < 0.96


def test_the_summary_is_in_the_plants_units():
    x, y = linear(150)
    summary = trained(x * [10, 0.1, 1] + 500, y).summary()
    assert summary.gain == pytest.approx([0.2, -10, 0], rel=0.05, abs=0.03)
    assert summary.importance == pytest.approx([0.8, 0.2, 0], abs=0.08)
    assert sum(summary.weights.values()) == pytest.approx(1)
    assert summary.fields > 0
    assert summary.experts > 0


def test_an_input_that_never_moved_has_no_say():
    x, y = linear(100)
    rounding = 1e-13 * np.random.default_rng(1).normal(size=100)
    model = trained(np.column_stack([x, 0.1 + rounding, np.full(100, NAN)]), y)
    rows = [[1, 1, 1, *idle] for idle in ([0.1, NAN], [0.10001, 5], [-1e6, 1e6])]
    result = forecast(model, rows)
    assert result.value == pytest.approx(forecast(trained(x, y), [1, 1, 1]).value[0], abs=0.02)
    assert np.ptp(result.value) < 1e-4


@pytest.mark.parametrize(
    "change",
    [
        lambda x: 1e9 + 1e-7 * x,
        lambda x: np.column_stack([x[:, 0], x[:, 0] + 1e-9 * x[:, 1], x[:, 0]]),
        lambda x: np.where(np.arange(len(x))[:, None] < 40, 0, x),
        lambda x: np.where(x > 0.3, NAN, x),
        lambda x: np.where(x > 2, 1e17, x),
        lambda x: x * NAN,
    ],
    ids=["rounding", "collinear", "flat at first", "gaps", "wild", "nothing"],
)
def test_awkward_inputs_give_sound_forecasts(change):
    x, y = linear(60, noise=0)
    model = Student(SPEC).study(examples_of(change(x), y)).model
    assert is_sound(forecast(model, [*change(x), [NAN] * 3, [1e18, -1e18, 0]], 61))


def test_labs_may_share_a_time_come_out_of_order_and_skip_turns():
    x, y = linear(60)
    times = INTERVAL * np.random.default_rng(0).integers(0, 20, 60)
    labs = [
        replace(lab, lab_index=3 * lab.lab_index, time=float(time))
        for lab, time in zip(examples_of(x, y), times, strict=True)
    ]
    model = Student(SPEC).study(labs).model
    assert forecast(model, [1, 1, 0], 21).value == pytest.approx(21, abs=0.2)


def test_a_missing_input_widens_the_interval_only_if_it_matters(student):
    whole, idle, needed = width(forecast(student.model, [[1, 1, 1], [1, 1, NAN], [NAN, 1, 1]], 121))
    assert idle < 1.2 * whole
    assert 4 < needed < 12  # the true 90% range is 6.6


def test_a_missing_input_is_inferred_from_its_twin():
    x, y = linear(150)
    x[:, 2] = x[:, 0] + 0.05 * x[:, 2]
    assert forecast(trained(x, y), [NAN, 0, 1.5]).value == pytest.approx(23, abs=0.5)


def test_labs_correct_the_estimate_while_an_input_is_missing(student):
    model = Model(SPEC, student.snapshot, student.later())
    for lab_index in (121, 122, 123):
        model.learn(example(lab_index, [NAN, 0, 0], 23))
    during, after = forecast(model, [[NAN, 0, 0], [0, 0, 0]], 124).value
    assert 21 < during < 23.3  # it was 20 before those labs
    assert after == pytest.approx(20, abs=0.15)


def test_novelty_counts_only_inputs_that_matter(student):
    assert np.mean(forecast(student.model, linear(500, seed=1)[0]).novelty > 1) < 0.03
    idle, needed = forecast(student.model, [[0, 0, 8], [8, 0, 0]]).novelty
    assert idle < 1 < needed


def test_a_marked_step_is_followed_at_once(student):
    model = Model(SPEC, student.snapshot, student.later())
    model.learn(example(121, [0, 0, 0], 23, step=True))
    model.learn(example(122, [0, 0, 0], 23))
    assert forecast(model, [0, 1, 0], 123).value == pytest.approx(22, abs=0.3)


@pytest.mark.parametrize("change", ["level", "gain"])
def test_an_unmarked_break_is_noticed_and_placed(change):
    x, y = linear(125, seed=1)
    y[100:] += 0.55 if change == "level" else 2 * x[100:, 1]
    student = Student(SPEC).study(examples_of(x, y))
    assert 100 < student.changes[0] <= (103 if change == "level" else 108)
    value = np.array(student.forecasts)[:, 0]
    assert np.std((value - y)[112:]) < 0.25


def test_a_lab_with_more_noise_counts_for_less(student):
    def moved(noise):
        model = Model(SPEC, student.snapshot, student.later())
        before = forecast(model, [0, 0, 0], 122).value
        model.learn(example(121, [0, 0, 0], 20.3, noise=noise))
        return forecast(model, [0, 0, 0], 122).value - before

    assert 0 < moved(1.0) < 0.15 * moved(0.0)


def test_the_fast_offset_stays_in_its_batch():
    x, y = linear(160)
    batch = np.arange(160) // 8
    y += np.append(np.random.default_rng(1).normal(0, 0.7, 19), 1.5)[batch]
    labs = [
        replace(lab, batch_start=8 * INTERVAL * b)
        for lab, b in zip(examples_of(x, y), batch, strict=True)
    ]
    model = Student(SPEC).study(labs).model
    rows = np.zeros((2, len(model.ages), 3))
    same, new = model.predict(
        np.full(2, 161 * INTERVAL), rows, INTERVAL * np.array([152, 160])
    ).value
    assert same == pytest.approx(21.5, abs=0.3)
    assert new < same - 0.7


@pytest.mark.parametrize("bounds", [(-np.inf, 0), (0.5, 1), (1, np.inf), (3, 3)])
def test_gain_bounds_hold_everywhere_after_every_lab(bounds):
    x, y = linear(50)  # the true gain is 2
    x[:, 2] += x[:, 0]
    student, rng = Student(spec_of(3, gain_bounds={0: bounds})), np.random.default_rng(0)
    for lab in examples_of(x, y):
        rows = rng.normal(0, 3, (10, 3))
        rows[0, 2] = NAN
        model = student.study([lab]).model
        gain = forecast(model, rows + np.eye(3)[0]).value - forecast(model, rows).value
        assert bounds[0] - 1e-9 <= gain.min() <= gain.max() <= bounds[1] + 1e-9
    assert model.summary().gain[0] == pytest.approx(np.clip(2, *bounds), abs=0.2)


def test_named_inputs_select_the_fields():
    x, y = linear(150)
    x[:, 2] = x[:, 2] > 0
    y += 3 * x[:, 2] * x[:, 1]
    model = trained(x, y, operating_point=(2,), grade=(2,))
    assert model.summary().fields == 2
    assert forecast(model, [[0, 1, 0], [0, 1, 1]], 151).value == pytest.approx([19, 22], abs=0.2)


def test_a_fresh_fit_on_thousands_of_labs_is_small_and_accurate():
    x, y = linear(2500, gains=np.linspace(-1, 1, 30))
    spec = spec_of(30)
    snapshot = fit(Job(spec, None, examples_of(x[:2000], y[:2000])))
    assert sum(array.nbytes for array in snapshot.arrays.values()) < 2e6
    result = forecast(Model(spec, snapshot), x[2000:], 2001)
    assert np.var(result.value - y[2000:]) < 0.02 * y.var()
    # No forecast has been judged yet, so the interval errs on the wide side.
    assert np.mean((result.low < y[2000:]) & (y[2000:] < result.high)) > 0.85
    assert np.mean(width(result)) < 8 * np.std(result.value - y[2000:])


def test_the_live_model_imports_nothing_heavy():
    code = "import sys, softsensor.learning; print({'river', 'scipy.optimize'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_break_is_dropped_if_an_input_explains_it_or_no_lab_precedes_it():
    x = np.random.default_rng(0).normal(size=(100, 2))
    x[70:, 1] += 20
    breaks = Breaks()
    for time in (0, 30, 70):
        breaks.add(time, gains=True)
    breaks.review(np.arange(100.0), x)
    assert breaks.eras(np.array([29, 30, 99])).tolist() == [[0, 0], [1, 1], [1, 1]]
