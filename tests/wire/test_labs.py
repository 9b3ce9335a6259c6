import math

import pytest

from softsensor.events import Lab, UsageError
from softsensor.wire import Decoder
from tests.wire.feeding import ISO, MS, T, Wire, metric, rejected, sparkplug

LAB = {"sensor": "butane", "sampled_at": ISO, "value": 0.31}
HOUR = 3600


def lab_feed(name, **settings):
    return Wire("kepware", labs=[{"topic": "#", "format": name, **settings}])


def test_a_lab_with_every_key():
    message = {**LAB, "id": "S-1", "reported_at": MS + 9000, "sampled_from": T - 60, "by": "LIMS"}
    assert Wire().labs(message) == [Lab("butane", T, 0.31, T + 9, "S-1", T - 60)]


@pytest.mark.parametrize(
    ("value", "number", "censored"),
    [
        (0, 0, None),
        ("0,31", 0.31, None),
        ("0,310", 0.31, None),
        ("<0.5", 0.5, "<"),
        (" ≤ 0,5", 0.5, "<"),
        (">10", 10, ">"),
        (">= 1e3", 1000, ">"),
    ],
)
def test_results(value, number, censored):
    assert Wire().labs({**LAB, "value": value}) == [Lab("butane", T, number, censored=censored)]


@pytest.mark.parametrize("identity", [17, 17.0, "17"])
def test_numeric_ids(identity):
    assert Wire().labs({**LAB, "id": identity})[0].id == "17"


def test_withdrawing_by_id_or_sample_time():
    wire = Wire()
    by_id = wire.labs({"sensor": "butane", "id": 4, "withdrawn": True})
    assert by_id == [Lab("butane", None, None, id="4", withdrawn=True)]
    assert wire.labs({**LAB, "withdrawn": True}) == [Lab("butane", T, None, withdrawn=True)]
    assert wire.labs({**LAB, "withdrawn": "false"}) == [Lab("butane", T, 0.31)]


@pytest.mark.parametrize(
    ("change", "reason", "saying"),
    [
        ({"value": math.nan}, "not_finite", "nan"),
        ({"value": math.inf}, "not_finite", "inf"),
        ({"value": None}, "null", "without a value"),
        ({"value": True}, "not_a_number", "True"),
        ({"value": "n.d."}, "not_a_number", "n.d."),
        ({"value": "<"}, "null", "without a value"),
        ({"value": "1,234"}, "not_a_number", "decimal_comma"),
        ({"sampled_at": None}, "lab", "needs `sampled_at`"),
        ({"sampled_at": 12}, "time", "1980"),
        ({"sampled_from": T + 1}, "lab", "`sampled_from`"),
        ({"sensor": None}, "lab", "needs `sensor`"),
        ({"id": [1]}, "lab", "id"),
        ({"id": "x" * 2000}, "too_large", "id"),
        ({"sampled_at": None, "withdrawn": True}, "lab", "`id` or `sampled_at`"),
    ],
)
def test_a_lab_that_cannot_be_read_says_why(change, reason, saying):
    with rejected(reason, saying):
        Wire().labs(LAB | change)


def test_one_faulty_lab_in_a_list_is_quoted_and_the_rest_are_kept():
    wire = Wire()
    assert wire.labs([LAB | {"value": "lost", "id": "S-9"}, LAB]) == [Lab("butane", T, 0.31)]
    [warning] = wire.warnings
    assert "S-9" in warning
    assert ISO in warning


def test_the_sensor_may_be_unknown_renamed_or_in_the_topic():
    assert Wire().labs(LAB | {"sensor": "propane"})[0].sensor == "propane"
    assert Wire().labs({"sampled_at": T, "value": 1}, "plant/labs/butane")[0].sensor == "butane"
    assert (
        lab_feed("json", tags={"C4": "butane"}).labs(LAB | {"sensor": "C4"})[0].sensor == "butane"
    )


def test_a_retained_lab_is_the_same_lab_after_every_restart():
    labs = {Wire().labs(LAB, now=T + day * 86400, retained=True)[0] for day in range(1, 4)}
    assert labs == {Lab("butane", T, 0.31)}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("json", {"time": ISO, "values": {"butane": "<0.5", "other": 1}}),
        ("kepware", {"timestamp": MS + 9, "values": [{"id": "L.butane", "v": "<0.5", "t": MS}]}),
        ("opcua", {"Payload": {"butane": {"Value": "<0.5", "SourceTimestamp": ISO}}}),
        ("telegraf", {"name": "lims", "fields": {"butane": "<0.5"}, "timestamp": T}),
        ("umh", {"timestamp_ms": MS, "butane": "<0.5"}),
        ("neuron", {"node": "n", "group": "g", "timestamp": MS, "values": {"butane": "<0.5"}}),
        ("hivemq", {"value": "<0.5", "timestamp": MS, "tagName": "butane"}),
        ("ignition", {"name": "butane", "value": "<0.5", "timestamp": MS, "qualityCode": 192}),
        ("sparkplug", sparkplug(metric("butane", "<0.5", at=MS), at=MS + 9000)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_lab_as_an_ordinary_tag(name, message):
    labs = Wire(labs=[{"topic": "spBv1.0/#", "format": name}], measurements=[]).labs(
        message, "spBv1.0/g/NDATA/lims"
    )
    assert labs == [Lab("butane", T, 0.5, censored="<")]


def test_a_tag_that_is_bad_undated_or_ambiguous_is_no_lab():
    wire = lab_feed("kepware", tags={"C4": "butane"})
    with rejected("quality"):
        wire.labs([{"id": "A.C4", "v": 1, "q": False, "t": MS}])
    with rejected("time", "no sample time"):
        wire.labs([{"id": "A.C4", "v": 1}])
    with rejected("ambiguous", "'A.C4' and 'B.C4'"):
        wire.labs([{"id": "B.C4", "v": 1, "t": MS}])


def test_one_message_feeds_measurements_and_lab_feeds_with_their_own_delays():
    feeds = [
        {"topic": "gw/#", "format": "kepware", "tags": {"C4": "butane"}},
        {
            "topic": "gw/#",
            "format": "kepware",
            "tags": {"C3": "c3"},
            "delay": "1m",
            "repeats": False,
        },
    ]
    sensors = {"butane": {"inputs": ["TI101"]}, "c3": {"inputs": ["TI101"]}}
    wire = Wire("kepware", labs=feeds, sensors=sensors)
    message = [{"id": name, "v": 2, "t": MS} for name in ("TI101", "C4", "C3")]
    assert wire.labs(message, "gw/a") == [Lab("butane", T, 2), Lab("c3", T - 60, 2, T)]
    assert wire.values(message, "gw/a") == {"TI101": 2}


def poll(wire, series):
    """The (sample time, value) of each lab, from (time, value). Times count from T."""
    messages = ({"timestamp_ms": MS + 1000 * time, "butane": value} for time, value in series)
    return [(lab.sampled_at - T, lab.value) for message in messages for lab in wire.labs(message)]


def test_an_analyser_gives_a_lab_for_each_change():
    series = [(0, 1), (10, 1), (20, 2), (30, 2), (20, 2), (10, 1), (40, 2), (50, 1)]
    assert poll(lab_feed("umh", delay="15m"), series) == [(20 - 900, 2), (50 - 900, 1)]


def test_a_polled_lab_tag_gives_one_lab_for_each_result():
    series = [(0, 1), (10, 1), (20, 1), (30, 2), (40, 2), (HOUR, 2)]
    assert poll(lab_feed("umh"), series) == [(0, 1), (30, 2), (HOUR, 2)]
    assert poll(lab_feed("umh", repeats=False), series) == series


def test_a_restart_makes_no_lab_of_a_repeated_value():
    for start in 0, 100, 200:
        assert poll(lab_feed("umh", delay="15m"), [(start, 2), (start + 10, 2)]) == []


def test_a_reload_misses_no_result():
    wire = lab_feed("umh", delay="15m")
    poll(wire, [(0, 1)])
    wire.decoder = Decoder(wire.config, previous=wire.decoder)
    assert poll(wire, [(10, 2)]) == [(10 - 900, 2)]


def test_a_change_during_an_outage_has_no_sample_time():
    wire = lab_feed("umh", delay="15m")
    poll(wire, [(0, 1), (10, 1)])
    with rejected("time", "outage"):
        poll(wire, [(HOUR, 2)])
    assert poll(wire, [(HOUR + 10, 2), (HOUR + 20, 3)]) == [(HOUR + 20 - 900, 3)]


def test_an_analyser_recovers_from_a_future_stamp():
    wire = lab_feed("umh", delay="15m")
    with rejected("time", "future"):
        poll(wire, [(1000 * HOUR, 9)])
    assert poll(wire, [(0, 1), (10, 2)]) == [(10 - 900, 2)]


def test_an_analyser_of_bare_numbers():
    wire = lab_feed("number", delay="15m")
    assert wire.labs(b"1", "gc/butane", now=T, retained=True) == []
    assert wire.labs(b"2", "gc/butane", now=T + HOUR) == [Lab("butane", T + 2700, 2, T + HOUR)]
    with rejected("time", "outage"):  # the broker's queue, arriving all at once
        wire.labs(b"3", "gc/butane", now=T + HOUR + 0.01)


def test_a_bare_number_needs_a_delay_and_is_not_read_when_retained():
    with pytest.raises(UsageError, match="set `delay`"):
        lab_feed("number")
    with rejected("retained"):
        lab_feed("number", delay="1h", repeats=False).labs(b"1", "lims/butane", retained=True)


def test_a_sparkplug_birth_is_a_lab_only_under_its_own_sample_time():
    wire = lab_feed("sparkplug")
    topic, later = "spBv1.0/g/NBIRTH/lims", MS + 1000 * HOUR
    assert wire.labs(sparkplug(metric("butane", 0.3, at=later), at=later), topic) == []
    assert wire.labs(sparkplug(metric("butane", 0.3), at=later), topic) == []
    birth = sparkplug(metric("butane", 0.3, at=MS), at=later)
    assert wire.labs(birth, topic) == [Lab("butane", T, 0.3)]
    assert wire.labs(sparkplug(), "spBv1.0/g/NDEATH/lims") == []


def test_a_sparkplug_analyser_starts_from_its_birth():
    wire = lab_feed("sparkplug", delay="15m")
    assert wire.labs(sparkplug(metric("butane", 0.3, alias=1)), "spBv1.0/g/NBIRTH/gc") == []
    data = sparkplug(metric(None, 0.4, alias=1), at=MS + 900_000)
    assert wire.labs(data, "spBv1.0/g/NDATA/gc") == [Lab("butane", T, 0.4, T + 900)]


def test_a_lab_under_a_misspelt_tag_is_refused_and_so_kept():
    def wire(**settings):
        labs = [{"topic": "plant/labs/#", "format": "umh", **settings}]
        return Wire({"topic": "plant/measurements/#"}, labs=labs)

    with rejected("no_sensor", "Butane"):
        wire().labs({"timestamp_ms": MS, "Butane": 0.31})
    assert wire().labs({"timestamp_ms": MS, "butane": 0.31, "colour": 4}) == [
        Lab("butane", T, 0.31)
    ]
    assert wire(tags={"C4": "butane"}).labs({"timestamp_ms": MS, "colour": 4}) == []


def test_other_json_on_a_lab_topic_is_told_the_keys_it_needs():
    with rejected("format", "`sensor`, `sampled_at` and `value`"):
        Wire({"topic": "plant/measurements/#"}).labs({"sensor": "butane"})
