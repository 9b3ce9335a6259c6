"""Cells beside the values that change what the values mean."""

import pytest

from softsensor.events import UsageError, iso

A, B = "2026-01-13T08:00:00Z", "2026-01-13T09:00:00Z"
LABS = {"lab_delay": "2h", "timezone": "UTC"}


def timed(heading, unit):
    return f"{heading},TI101,FI102\n{unit},°C,t/h\n2026-01-13 08:00,81,12\n"


def beside(heading, first, second):
    return f"time,{heading},butane\n{A},{first},0.31\n{B},{second},0.5\n"


@pytest.mark.parametrize(
    ("unit", "hour"), [("UTC", "08"), ("GMT-05:00", "13"), ("+02:00", "06"), ("Asia/Dubai", "04")]
)
def test_a_zone_in_the_row_of_units_is_used(read, unit, hour):
    rows = read.rows(timed("Time", unit), timezone="Europe/Berlin")
    assert rows == {f"2026-01-13T{hour}:00:00Z": (81, 12)}


@pytest.mark.parametrize(
    ("heading", "unit", "wrong", "right"),
    [
        ("Time (EST)", "", "America/Chicago", "America/New_York"),
        ("Time (EDT)", "", "UTC", "America/New_York"),
        ("Zeit (MEZ)", "", "Europe/London", "Etc/GMT-1"),
        ("Time", "CST", "Europe/Berlin", "Asia/Shanghai"),
        ("Time [AST]", "", "UTC", "Asia/Riyadh"),
    ],
)
def test_an_abbreviation_must_fit_the_zone(read, heading, unit, wrong, right):
    with pytest.raises(UsageError, match=rf"cannot be {wrong}.*files\.measurements\.timezone"):
        read.rows(timed(heading, unit), timezone=wrong)
    plain = read.rows(timed("Time", ""), timezone=right)
    assert read.rows(timed(heading, unit), timezone=right) == plain


def test_what_may_be_a_time_of_day_is_asked_about(read):
    text = "Date,Klo,butane\n2026-01-13,8.00,0.31\n2026-01-14,14.30,0.5\n"
    with pytest.raises(UsageError, match=r"'Klo'.*files\.labs\.columns\.sampled_at"):
        read.labs(text, **LABS)
    labs = read.labs(text, columns={"sampled_at": ["Date", "Klo"]}, **LABS)
    assert iso(labs[0].sampled_at) == A
    assert len(read.labs(text, ignore=["Klo"], **LABS)) == 2
    for rows in ("Date,Klo,TI101,FI102\n{},1,2\n", "Date,Klo,tag,value\n{},TI101,1\n"):
        with pytest.raises(UsageError, match=r"files\.measurements\.columns\.time"):
            read.rows(rows.format("2026-01-13,8.00"), timezone="UTC")


@pytest.mark.parametrize(
    "text",
    [
        "Date,pH,butane\n2026-01-13,7.20,0.31\n2026-01-14,7.35,0.5\n",
        "Date,RVP,butane\n2026-01-13,8.12,0.31\n2026-01-14,9.30,0.5\n",
        "Date,Dilution,butane\n2026-01-13,1.00,0.31\n2026-01-14,2.00,0.5\n",
        "Date,butane\n2026-01-13,8.00\n2026-01-14,14.30\n",
    ],
)
def test_numbers_beside_a_date_are_no_time_of_day(read, text):
    assert len(read.labs(text, **LABS)) == 2


@pytest.mark.parametrize("remark", ["Rejected by QA", "2nd vial - do not use", "Probe verworfen"])
@pytest.mark.parametrize("other", ["", "not rejected", "avoid foam", "Retest after rejected run"])
def test_a_remark_may_void_a_lab(read, remark, other):
    assert [lab.value for lab in read.labs(beside("Comment", other, remark), **LABS)] == [0.31]
    assert f"Comment: {remark}" in read.problems


def test_a_remark_on_another_property_voids_nothing(read):
    text = f"time,butane,RVP,RVP comment\n{A},0.31,60,Rejected by QA\n"
    assert len(read.labs(text, **LABS)) == 1
    assert len(read.labs(beside("RVP", "60", "Rejected by QA"), **LABS)) == 2


@pytest.mark.parametrize(
    ("heading", "cells", "signs"),
    [
        ("Op", ("LT", "GT"), ["<", ">"]),
        ("Qualifier", ("EQ", "LT"), [None, "<"]),
        ("Sign", ("", "lt"), [None, "<"]),
        ("Analyst", ("", "LT"), [None, None]),
        ("Who", ("AB", "LT"), [None, None]),
    ],
)
def test_limits_in_letters(read, heading, cells, signs):
    assert [lab.censored for lab in read.labs(beside(heading, *cells), **LABS)] == signs


@pytest.mark.parametrize(
    ("heading", "good", "bad"),
    [("Error code", "0", "201"), ("Reliability", "High", "Low"), ("Confidence", "0.99", "0.2")],
)
def test_other_headings_of_quality(read, heading, good, bad):
    text = beside(heading, good, bad)
    with pytest.raises(UsageError, match=r"files\.labs\.good_quality"):
        read.labs(text, **LABS)
    assert [lab.value for lab in read.labs(text, good_quality=[good], **LABS)] == [0.31]
    text = f"time,TI101,FI102,{heading}\n{A},1,2,{good}\n{B},3,4,{bad}\n"
    rows = read.rows(text, good_quality=[good])
    assert rows[A] == (1, 2)
    assert rows[B] != (3, 4)


def test_results_under_an_empty_sensor_column_are_refused(read):
    text = f"sensor,sampled_at,value\n,{A},0.31\n"
    with pytest.raises(UsageError, match=r"'sensor' is empty.*`ignore`"):
        read.labs(text, **LABS)
    assert len(read.labs(text, ignore=["sensor"], **LABS)) == 1
