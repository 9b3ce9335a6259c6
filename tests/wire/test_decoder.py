"""What holds for every format: names, times, values, topics and limits."""

import json
import math
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from softsensor.events import BAD, RejectedError, label_code
from softsensor.wire import decoder, names, topics
from softsensor.wire.presets import PRESETS
from softsensor.wire.rows import MAX_PAYLOAD
from tests.wire.feeding import ISO, MS, T, Wire, rejected

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
LAB = {"sensor": "butane", "sampled_at": ISO, "value": 0.31}


def at(time, value=1):
    return {"time": time, "values": {"TI101": value}}


def point(name, value, time=MS):
    return {"id": name, "v": value, "t": time}


def test_an_ambiguous_name_is_bad_and_its_candidates_are_named():
    wire = Wire("kepware")
    points = [point("Col1.TI101", 1, MS + 1), point("Col2.TI101", 2), point("Col1.FI102", 3)]
    assert wire.rows(points) == [(T, {"TI101": BAD, "FI102": 3}), (T + 0.001, {"TI101": BAD})]
    assert wire.values([point("Col1.TI101", 1)]) == {"TI101": BAD}
    assert wire.problems == {"ambiguous": 3}
    [warning] = wire.warnings
    assert "'Col1.TI101' and 'Col2.TI101'" in warning


def test_a_name_can_become_ambiguous_later():
    wire = Wire("number")
    assert wire.values(b"1", "col1/TI101") == {"TI101": 1}
    assert wire.values(b"2", "col2/TI101") == {"TI101": BAD}
    assert wire.values(b"1", "col1/TI101") == {"TI101": BAD}


def test_qualified_and_exact_names_settle_it():
    wire = Wire("kepware", ["Col2/TI101", "FI102"])
    names = ["Col1.TI101", "Col2.TI101", "Old.FI102", "FI102", "XCol2.TI101"]
    points = [point(name, value) for value, name in enumerate(names)]
    assert wire.values(points) == {"Col2/TI101": 1, "FI102": 3}


def test_json_keys_are_whole_names_on_any_topic():
    wire = Wire("json", ["flow"])
    assert wire.values({"time": T, "values": {"steam.flow": 1, "flow.value": 2}}) == {}
    for topic in "live", "backfill":
        assert wire.values({"time": T, "values": {"flow": 3}}, topic) == {"flow": 3}


@quick
@given(st.integers(10**15, 4 * 10**15), st.integers(-499, 499))
def test_every_spelling_of_an_instant_is_the_same_time(micros, nanos):
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=micros)
    spellings = [micros / 1e6, micros / 1e3, micros, micros * 1000 + nanos, str(micros)]
    spellings += [moment.isoformat(), f"{moment + timedelta(hours=2):%Y-%m-%d %H:%M:%S.%f}0+0200"]
    wire = Wire()
    assert {wire.rows(at(spelling))[0][0] for spelling in spellings} == {moment.timestamp()}


@pytest.mark.parametrize(
    "stamp",
    [
        *(0, 1767225, -5, 20260101000000, 1e300, math.nan, True, [T]),
        *("1970-01-21T10:53:45Z", "9999-01-01T00:00:00Z", "", "noon", "03/04/2026"),
    ],
)
def test_an_unlikely_time_is_refused_and_blocks_nothing(stamp):
    wire = Wire(timezone="Asia/Tokyo")
    with rejected("time"):
        wire.rows(at(stamp))
    assert wire.rows(at(ISO)) == [(T, {"TI101": 1})]


def test_a_time_without_a_zone_needs_one():
    with rejected("time", "set `timezone`"):
        Wire().rows(at("2026-01-01 01:00"))
    assert Wire(timezone="Europe/Berlin").rows(at("2026-01-01 01:00"))[0][0] == T


@pytest.mark.parametrize("hour", [0, 1])
def test_the_hour_that_repeats_is_told_by_arrival(hour):
    now = datetime(2026, 10, 25, hour, 30, tzinfo=UTC).timestamp()
    assert Wire(timezone="Europe/Berlin").rows(at("2026-10-25T02:30:00"), now=now + 2)[0][0] == now


def test_only_a_dated_retained_reading_is_read():
    with rejected("retained"):
        Wire("number").rows(b"81.4", "plant/TI101", retained=True)
    assert Wire().rows(at(ISO), now=T + 999, retained=True) == [(T, {"TI101": 1})]


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (math.nan, "not_finite"),
        (-math.inf, "not_finite"),
        (10**400, "not_finite"),
        (None, "null"),
        ("", "null"),
        ("I/O Timeout", "not_a_number"),
        ("1,234", "not_a_number"),
        ([1], "not_a_number"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_value_that_is_no_number_is_bad_and_counted(value, reason):
    wire = Wire()
    for _ in range(2):
        values = wire.values({"time": T, "values": {"TI101": value, "FI102": 12}})
        assert values == {"TI101": BAD, "FI102": 12}
    assert wire.problems == {reason: 2}
    assert len(wire.warnings) == 1


@pytest.mark.parametrize(("value", "number"), [(True, 1), (7, 7), (" 8e1", 80), ("1,234", 1.234)])
def test_other_values_become_floats(value, number):
    got = Wire({"decimal_comma": True}).values(at(T, value))["TI101"]
    assert (got, type(got)) == (number, float)


@pytest.mark.parametrize("grade", ["Extra fein", 12, 12.0, "12"])
def test_a_grade_is_a_name(grade):
    wire = Wire(sensor={"grade": "grade"})
    assert wire.values({"time": T, "values": {"grade": grade}}) == {"grade": label_code(grade)}


@quick
@given(
    st.lists(st.sampled_from(["a", "b", "", "+"]), max_size=3),
    st.sampled_from(["a", "+", "#"]),
    st.lists(st.sampled_from(["a", "b", ""]), min_size=1, max_size=4),
)
def test_filters_match_as_paho_has_it(start, end, levels):
    topic_filter, topic = "/".join([*start, end]), "/".join(levels)
    assert topics.matches(topic_filter, topic) == topic_matches_sub(topic_filter, topic)


def test_the_most_specific_feed_reads_a_topic_and_leftovers_are_refused():
    feeds = [{"topic": "plant/#"}, {"topic": "$share/all/plant/raw/+", "format": "number"}]
    wire = Wire(measurements=feeds)
    assert wire.values(b"2", "plant/raw/TI101") == wire.values(at(T, 2), "plant/a") == {"TI101": 2}
    with rejected("no_feed", "measurements"):
        wire.rows(at(T), "old/a")
    with rejected("no_feed", "labs"):
        wire.labs(LAB, "old/labs")


@pytest.mark.parametrize("name", ["json", "number", "umh", "opcua"])
def test_a_lab_under_the_measurements_filter_is_only_a_lab(name):
    wire = Wire(name)
    assert wire.rows(LAB, "plant/labs/butane") == []
    assert len(wire.labs(LAB, "plant/labs/butane")) == 1


def test_a_measurement_under_the_labs_filter_is_only_a_measurement():
    wire = Wire(inputs=["butane"], labs=[{"topic": "#"}])
    message = {"time": T, "values": {"butane": 0.3}}
    assert wire.labs(message, "plant/a") == []
    assert wire.values(message, "plant/a") == {"butane": 0.3}


@pytest.mark.parametrize("end", ["butane/value", "butane/prediction", "x/event", "daemon/one"])
def test_our_own_output_is_never_input(end):
    wire = Wire("number", ["butane"], labs=[{"topic": "#"}], mqtt={"prefix": "site/soft"})
    assert wire.rows(b"0.3", f"site/soft/{end}") == wire.labs(LAB, f"site/soft/{end}") == []


@pytest.mark.parametrize("depth", [40, 100_000])
@pytest.mark.parametrize(("opening", "closing"), [(b"[", b"]"), (b'{"a":', b"}")])
def test_deep_nesting_is_refused(depth, opening, closing):
    payload = opening * depth + b"1" + closing * depth
    with rejected("too_deep", "32"):
        Wire("umh").rows(payload)


def test_sizes_are_limited():
    padded = json.dumps(at(T)).encode().ljust(MAX_PAYLOAD)
    assert Wire().values(padded) == {"TI101": 1}
    with rejected("too_large", "8 MiB"):
        Wire().rows(padded + b" ")
    with rejected("too_large", "8 MiB"):
        Wire().labs(padded + b" ")
    with rejected("too_large", "50,000 labs"):
        Wire().labs([LAB] * 50_001)
    with rejected("too_large", "topic"):
        Wire().rows(at(T), "x" * 2000)
    with rejected("too_large", "name"):
        Wire("telegraf").rows({"name": "x" * 2000, "fields": {"TI101": 1}})


def test_ever_new_names_fill_no_cache(monkeypatch):
    monkeypatch.setattr(names, "_CACHE_BYTES", 10_000)
    monkeypatch.setattr(decoder, "_MOST_TOPICS", 100)
    wire = Wire("number")
    for number in range(2000):
        assert wire.values(b"1", f"unit{number}/FI102") == {"FI102": BAD if number else 1}
    known = wire.decoder.names
    caches = wire.decoder._topics, known._routes, known._matches, known.sources["FI102"]
    assert max(map(len, caches)) <= 100


KEYS = sorted(
    {"TI101", "butane", "MessageType", "Code", *LAB, "id", "withdrawn", "sampled_from"}
    | {
        key
        for preset in PRESETS.values()
        for role in ("records", "values", "errors", "tag", "value", "time", "quality", "group")
        for path in getattr(preset, role)
        for key in path.split(".")
    }
)
documents = st.recursive(
    st.sampled_from(
        [None, True, 0, MS, 10**400, math.nan, 1.5, "", "TI101", "butane", ISO, "\ud800"]
    ),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=12,
)


@quick
@given(st.binary(max_size=30) | documents)
def test_any_payload_is_read_or_rejected(payload):
    for name in (*PRESETS, "number", "sparkplug"):
        wire = Wire(name, labs=[{"topic": "#", "format": name, "delay": "1m"}])
        with suppress(RejectedError):
            for readings in wire.readings(payload, "spBv1.0/g/NDATA/TI101"):
                assert all(type(value) is float and value > -math.inf for value in readings.values)
        with suppress(RejectedError):
            for lab in wire.labs(payload, "spBv1.0/g/NDATA/butane"):
                assert lab.withdrawn or math.isfinite(lab.value)


def test_decoding_imports_no_heavy_library():
    code = """
import sys
from softsensor.config import parse
from softsensor.wire import Decoder, survey
Decoder(parse({"sensors": {"butane": {"inputs": ["TI101"]}}}))
print([name for name in ("numpy", "google.protobuf") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
