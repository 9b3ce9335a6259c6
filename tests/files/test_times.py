import random
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from softsensor.events import UsageError, iso

BERLIN = "Europe/Berlin"
MOMENTS = [datetime(2026, *parts, tzinfo=UTC) for parts in [(1, 3), (2, 14, 12, 5), (7, 30, 23, 9)]]


def table(stamps, heading="time"):
    rows = (f"{stamp};{index};0.5\n" for index, stamp in enumerate(stamps))
    return f"{heading};TI101;FI102\n" + "".join(rows)


def expected(moments):
    return {iso(moment.timestamp()): (index, 0.5) for index, moment in enumerate(moments)}


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M",
        "%Y/%m/%d %H:%M:%S.000",
        "%d.%m.%Y %H:%M:%S,000",
        "%d.%m.%y %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %H:%M",
        "%m/%d/%y %I:%M:%S %p",
        "%d-%b-%y %H:%M:%S",
        "%B %d, %Y %I:%M %p",
        "%a, %d %b %Y %H:%M:%S %z",
        "%Y-%m-%d %H:%M:%S%z",
        "%d/%m/%Y %H:%M:%S %Z",
        "%m/%d/%Y %H:%M:%S %Z",
        "%Y%m%d%H%M%S",
        "%Y%m%dT%H%M%S",
    ],
)
def test_spellings(read, spelling):
    stamps = [moment.astimezone(ZoneInfo(BERLIN)).strftime(spelling) for moment in MOMENTS]
    assert read.rows(table(stamps), timezone=BERLIN) == expected(MOMENTS)


@pytest.mark.parametrize("per_second", [1, 10**3, 10**6, 10**9])
def test_epoch_numbers(read, per_second):
    stamps = [int(moment.timestamp()) * per_second for moment in MOMENTS]
    assert read.rows(table(stamps)) == expected(MOMENTS)


def test_spreadsheet_serial_numbers(read):
    origin = datetime(1899, 12, 30, tzinfo=UTC)
    stamps = [f"{(moment - origin) / timedelta(1):.8f}" for moment in MOMENTS]
    assert read.rows(table(stamps), timezone="UTC") == expected(MOMENTS)


def test_mixed_spellings_and_fractions(read):
    stamps = ["2026-01-03", "14.02.2026 12:05", "2026-07-31T04:39:00.25+05:30"]
    moments = [*MOMENTS[:2], MOMENTS[2] + timedelta(seconds=0.25)]
    assert read.rows(table(stamps), timezone="UTC") == expected(moments)


@pytest.mark.parametrize(
    ("heading", "spelling"),
    [
        ("Date;Time", "%d/%m/%Y;%H:%M"),
        ("Time;Date", "%H:%M:%S;%Y-%m-%d 00:00:00"),
        ("Datum;Uhrzeit", "%d.%m.%Y;%H.%M"),
        ("Day;Clock", "%Y-%m-%d;%I:%M %p"),
    ],
)
def test_date_and_time_in_two_columns(read, heading, spelling):
    stamps = [moment.strftime(spelling) for moment in MOMENTS]
    assert read.rows(table(stamps, heading), timezone="UTC") == expected(MOMENTS)


@pytest.mark.parametrize("stamp", ["2026-01-03;0830", "2026-01-03;08:00-12:00"])
def test_an_odd_time_of_day_is_refused_rather_than_dropped(read, stamp):
    with pytest.raises(UsageError, match="line 2"):
        read.rows(table([stamp], "Date;Time"), timezone="UTC")


def test_a_time_without_a_zone_needs_one(read):
    with pytest.raises(UsageError, match=r"line 2: '2026-01-03 00:00'.*`timezone`"):
        read.rows(table(["2026-01-03 00:00"]))


def test_another_zones_abbreviation_is_refused(read):
    with pytest.raises(UsageError, match="line 2"):
        read.rows(table(["2026-01-03 00:00:00 EST"]), timezone=BERLIN)


def test_a_heading_may_say_utc(read):
    text = table(["2026-01-03 00:00"], "Time (UTC)")
    assert read.rows(text, timezone=BERLIN) == expected(MOMENTS[:1])


@pytest.mark.parametrize(
    ("date", "order", "meant"),
    [
        ("03/04/2026", "dmy", "2026-04-03"),
        ("03/04/2026", "mdy", "2026-03-04"),
        ("26/01/14", "ymd", "2026-01-14"),
    ],
)
def test_a_doubtful_order_needs_the_setting(read, date, order, meant):
    text = table([f"{date} 00:00"])
    with pytest.raises(UsageError, match=r"files\.measurements\.date_order"):
        read.rows(text, timezone="UTC")
    assert list(read.rows(text, timezone="UTC", date_order=order)) == [f"{meant}T00:00:00Z"]


def test_the_order_may_show_late_or_in_another_part_of_the_export(read):
    early, late = ["03/04/2026 00:00"] * 5000, ["04/13/2026 00:00"]
    for files in ([table(early + late)], [table(early), table(late)]):
        files = [re.sub(r";\d+;", ";1;", text) for text in files]  # one reading, repeated
        assert [time[:10] for time in read.rows(*files, timezone="UTC")] == [
            "2026-03-04",
            "2026-04-13",
        ]


def test_both_orders_in_one_file_are_refused(read):
    with pytest.raises(UsageError, match="some dates start with the day"):
        read.rows(table(["13/04/2026 00:00", "04/14/2026 00:00"]), timezone="UTC")


def night(start, minutes, zone=BERLIN):
    """Six hours of moments, and a table of them by the local clock."""
    moments = [start + timedelta(minutes=minute) for minute in range(0, 360, minutes)]
    return moments, table(
        f"{moment.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M}" for moment in moments
    )


AUTUMN = datetime(2026, 10, 24, 22, tzinfo=UTC)


@pytest.mark.parametrize("minutes", [1, 7, 60])
@pytest.mark.parametrize(
    ("start", "zone"),
    [
        (AUTUMN, BERLIN),
        (datetime(2026, 3, 28, 22, tzinfo=UTC), BERLIN),
        (datetime(2026, 11, 1, 3, tzinfo=UTC), "America/New_York"),
    ],
)
def test_daylight_saving_in_either_direction(read, start, zone, minutes):
    moments, text = night(start, minutes, zone)
    head, *body = text.splitlines(keepends=True)
    assert read.rows(text, timezone=zone) == expected(moments)
    assert read.rows(head + "".join(reversed(body)), timezone=zone) == expected(moments)
    assert read.problems == ""


def test_the_repeated_hour_with_repeated_or_sorted_rows(read):
    moments, text = night(AUTUMN, 10)
    head, *body = text.splitlines(keepends=True)
    by_clock = sorted(body, key=lambda line: line[:16])
    for rows in (by_clock, [line for line in body for _ in range(2)], body + body):
        assert read.rows(head + "".join(rows), timezone=BERLIN) == expected(moments)


def test_the_repeated_hour_tag_after_tag(read):
    moments, text = night(AUTUMN, 10)
    cells = [line.split(";") for line in text.splitlines()[1:]]
    long = "time;tag;value\n" + "".join(
        f"{row[0]};{tag};{row[column]}\n"
        for column, tag in enumerate(["TI101", "FI102"], 1)
        for row in cells
    )
    assert read.rows(long, timezone=BERLIN) == expected(moments)


def test_shuffled_rows_lose_only_the_repeated_hour_and_say_so(read):
    moments, text = night(AUTUMN, 10)
    head, *body = text.splitlines(keepends=True)
    random.Random(0).shuffle(body)
    certain = {t: row for t, row in expected(moments).items() if t[11:13] not in ("00", "01")}
    assert read.rows(head + "".join(body), timezone=BERLIN) == certain
    assert "clocks went back were left out (12 times" in read.problems


def test_a_skipped_hour_shows_that_the_zone_is_wrong(read):
    with pytest.raises(UsageError, match=r"line 2: '2026-03-29 02:30' never was.*Etc/GMT-1"):
        read.rows(table(["2026-03-29 02:30"]), timezone=BERLIN)
