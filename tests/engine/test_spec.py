"""With a spec: the probability of being outside it, and where the value is heading."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest
from scipy import stats

from softsensor.config.sensors import Range
from softsensor.engine.output.spec import off_spec
from softsensor.events import UsageError
from softsensor.wire import encode_predictions
from tests.driving import Driver
from tests.engine.tank import GAINS, TAGS, Tank


def column(driver, name):
    return np.concatenate([getattr(each, name) for each in driver.predictions])


def test_the_probability_is_that_of_students_t():
    value, half_width = np.linspace(-20, 20, 81), np.full(81, 1.5)
    error = stats.t(4, value, half_width / stats.t.ppf(0.95, 4))
    for spec in Range(max=2), Range(min=-1), Range(-1, 2):
        expected = error.sf(spec.max) + error.cdf(spec.min)
        assert off_spec(value, half_width, spec) == pytest.approx(expected, abs=2e-4)


def test_a_result_that_is_rounded_to_the_limit_passes():
    value, half_width = np.array([0.53, 0.57, 0.17, 0.13, np.nan]), np.full(5, 0.002)
    found = off_spec(value, half_width, Range(0.2, 0.5), resolution=0.1)
    assert found == pytest.approx([0, 1, 0, 1, np.nan], abs=0.01, nan_ok=True)


@pytest.mark.parametrize("seed", range(2))
def test_the_stated_risk_is_the_real_one(seed):
    tank = Tank.make(2500, seed)
    tank = replace(tank, noise=10 * tank.noise)
    labs = tank.truth + tank.noise
    limit = float(np.quantile(labs, 0.8))
    risk, off = (
        column(tank.trained(2500, spec={"max": limit}), "off_spec")[500:],
        labs[500:] > limit,
    )
    for low, high in (0, 0.2), (0.2, 0.8), (0.8, 1):
        inside = (low <= risk) & (risk <= high)
        assert risk[inside].mean() == pytest.approx(off[inside].mean(), abs=0.08)


@pytest.mark.parametrize("inputs", [TAGS, {"a": {"delay": "20m"}, "b": None, "c": None}])
def test_behind_a_dead_time_the_heading_warns_before_the_estimate_moves(inputs):
    tank, delay, step = Tank.make(2100), 20, 2000
    tank.x[step - 100 :] = [10, 20, 30, 40]
    tank.x[step:, 0] += 1.5
    late = np.column_stack([np.roll(tank.x[:, 0], delay), tank.x[:, 1:]])
    tank = replace(tank, truth=50 + (late - [10, 20, 30, 40]) @ GAINS)
    driver = Driver(inputs, spec={"max": 51.5})
    tank.feed(driver, labs=tank.labs(0, step, every=7))
    early = step + 3
    assert driver.output.value[early] == pytest.approx(50, abs=0.6)
    assert column(driver, "off_spec")[early] < 0.2
    assert column(driver, "heading")[early] == pytest.approx(tank.truth[-1], abs=0.6)
    assert column(driver, "heading_off_spec")[step - 1] < 0.2
    assert column(driver, "heading_off_spec")[early] > 0.8
    assert 60 * delay <= column(driver, "heading_by")[step] - tank.time[step] <= 2.5 * 60 * delay


def test_only_a_sensor_with_a_spec_publishes_an_outlook():
    tank = Tank.make()
    messages = []
    for settings in {}, {"spec": {"min": 0}}:
        newest = tank.trained(200, **settings).predictions[-1]
        messages.append(msgspec.json.decode(next(encode_predictions("s", newest))[1]))
    plain, with_spec = messages
    assert list(with_spec)[len(plain) :] == [
        "off_spec",
        "heading",
        "heading_off_spec",
        "heading_by",
    ]
    assert with_spec["off_spec"] == 0
    assert with_spec["heading_by"] >= with_spec["time"]


def test_a_spec_needs_a_limit():
    with pytest.raises(UsageError, match="needs a min, a max or both"):
        Driver(TAGS, spec={})


def test_a_move_in_any_period_is_explained_by_input():
    tank = Tank.make()
    found = tank.trained(900).engine.movement("y", tank.time[600], tank.time[700])
    true_parts = (tank.x[700] - tank.x[600]) * GAINS
    assert list(found.inputs.values()) == pytest.approx(true_parts, abs=0.25)
    assert found.total == pytest.approx(true_parts.sum(), abs=0.25)


def upset(top, **settings):
    """Labs that stay under `top`, and then a rise of about 8 beyond it."""
    tank = Tank.make(1200)
    tank.x[1100:, 0] += np.arange(100) / 20
    truth = (tank.x - [10, 20, 30, 40]) @ GAINS
    tank = replace(tank, truth=truth + top - truth[:1100].max())
    driver = Driver(TAGS, **settings)
    tank.feed(driver, labs=tank.labs(0, 1000, every=7))
    return driver


@pytest.mark.parametrize(
    ("settings", "clipped"),
    [
        ({"spec": {"max": 100}}, False),
        ({"spec": {"max": 101}}, False),
        ({"spec": {"min": 80, "max": 100}}, True),
        ({"spec": {"max": 101}, "limits": {"max": 100}}, True),
    ],
)
def test_a_ceiling_on_the_estimate_hides_no_excursion(settings, clipped):
    driver = upset(99, **settings)
    assert column(driver, "off_spec")[-1] > 0.9
    assert column(driver, "heading_off_spec")[-1] > 0.9
    assert (driver.output.value[-1] == 100) == clipped


def test_an_amount_of_nothing_is_inside_a_spec_that_starts_at_zero():
    tank = Tank.make()
    tank = replace(tank, truth=np.maximum(tank.truth - 48, 0), noise=np.abs(tank.noise))
    from_zero, open_ended = (
        column(tank.trained(900, spec=spec), "off_spec")[300:]
        for spec in ({"min": 0, "max": 6}, {"max": 6})
    )
    assert from_zero == pytest.approx(open_ended)
