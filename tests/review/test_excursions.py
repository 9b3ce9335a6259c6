"""Excursions in series of labs that are short enough to count by hand."""

import pytest

from softsensor.config.sensors import Range
from softsensor.events import Lab, LabRecord
from softsensor.replay.excursions import count_excursions

HOUR = 3600.0


def counted(values, estimates, spec=None, delay=1.5, doubted=(), censored=None):
    records = [
        LabRecord(
            Lab("q", k * HOUR, value, (k + delay) * HOUR, censored=(censored or {}).get(k)),
            "learned",
            **({} if guess is None else {"estimate": guess, "low": guess - 1, "high": guess + 1}),
        )
        for k, (value, guess) in enumerate(zip(values, estimates, strict=True))
    ]
    good = [k * HOUR for k in range(len(values)) if k not in doubted]
    return count_excursions(records, good, spec or Range(max=5))


def tally(found):
    return found.caught, found.missed, found.false_calls


def test_runs_are_caught_missed_and_falsely_called():
    values = [1, 6, 7, 2, 8, 9, 3, 6, 6, 6, 4, 5, 0]
    guesses = [1, 6, 7, 2, 4, 9, 3, 4, 4, 6, 6, 6, 0]  # at once; one late; after the lab; falsely
    found = counted(values, guesses)
    assert tally(found) == (2, 1, 1)
    assert found.warning_hours == pytest.approx((1.5 + 0.5) / 2)
    assert found.margin == pytest.approx(5 - sum(values) / 13)


def test_an_estimate_that_was_not_good_or_not_there_calls_nothing():
    assert tally(counted([6, 1, 1, 7], [6, 1, 6, None])) == (1, 1, 1)
    assert tally(counted([6, 1, 1, 7], [6, 1, 6, None], doubted=[0, 2])) == (0, 2, 0)


def test_the_margin_is_to_the_nearer_limit():
    found = counted([1, 4, 9], [1, 4, 4], Range(2, 10))
    assert tally(found) == (1, 0, 0)
    assert found.margin == pytest.approx((-1 + 2 + 1) / 3)


def test_a_result_beyond_the_laboratorys_range_can_be_an_excursion():
    found = counted([5, 1, 9], [1, 1, 1], censored={0: ">", 2: "<"})
    assert (tally(found), found.margin) == ((0, 1, 0), 2)


def test_an_estimate_that_would_be_rounded_to_the_limit_is_no_call():
    assert tally(counted([4, 5, 5], [4, 5.3, 5])) == (0, 0, 0)


def test_an_estimate_of_nothing_is_no_call_under_a_spec_that_starts_at_zero():
    assert tally(counted([0.01234, 0.30007, 0.1], [0, 0, 0], Range(0, 1))) == (0, 0, 0)


def test_results_off_spec_that_were_not_learnt_are_counted_apart():
    verdicts = "learned", "rejected", "held", "set_aside", "superseded", "withdrawn", "waiting"
    records = [LabRecord(Lab("q", k, 9 if k else 1, k), each) for k, each in enumerate(verdicts)]
    found = count_excursions(records, [], Range(max=5))
    assert (tally(found), found.unlearnt) == ((0, 0, 0), 3)
