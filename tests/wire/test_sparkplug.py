import math
import zlib

import pytest

from softsensor.events import BAD, label_code
from softsensor.wire import Decoder
from softsensor.wire import sparkplug as sessions
from tests.wire.feeding import MS, TAHU, T, Wire, field, metric, rejected, sparkplug

NBIRTH, NDATA, NDEATH = (f"spBv1.0/site/N{kind}/edge" for kind in ("BIRTH", "DATA", "DEATH"))
DBIRTH, DDATA, DDEATH = (f"spBv1.0/site/D{kind}/edge/col1" for kind in ("BIRTH", "DATA", "DEATH"))
ASKING = {"format": "sparkplug", "rebirth": True}
ALL_BAD = dict.fromkeys(["TI101", "FI102", "P1/speed", "amps"], BAD)


@pytest.fixture
def wire():
    """After Tahu's births of a node and its device."""
    wire = Wire(ASKING, [*ALL_BAD])
    wire.readings(TAHU["node_birth"], NBIRTH, now=T)
    wire.readings(TAHU["device_birth"], DBIRTH, now=T)
    return wire


def test_every_type_as_tahu_writes_it():
    expected = {"int8": -(2**7), "int16": -(2**15), "int32": -(2**31), "int64": -(2**63)}
    expected |= {"uint8": 255, "uint16": 65535, "uint32": 2**32 - 1, "uint64": 2**63}
    expected |= {"minus_one": -1, "float": 0.375, "zero": 0, "running": 1, "unknown": BAD}
    wire = Wire("sparkplug", [*expected, "speed"], {"grade": "grade"})
    assert wire.values(TAHU["node_birth"], NBIRTH) == expected | {"grade": label_code("Extra fein")}


def test_a_birth_holds_as_of_its_own_time():
    wire = Wire("sparkplug", ["edge/col1/TI101", "FI102", "P1/speed"])
    [readings] = wire.readings(TAHU["device_birth"], DBIRTH)
    assert (readings.time, readings.values, readings.on_change) == (T, [81.4, -12, -900], True)


@pytest.mark.parametrize("vector", ["changes", "compressed"])
def test_data_by_alias(wire, vector):
    assert wire.rows(TAHU[vector], DDATA) == [(T + 4, {"TI101": 82.5}), (T + 5, {"FI102": -13})]
    assert wire.decoder.requests() == []


def test_bad_and_stale_qualities_are_not_trusted(wire):
    assert wire.values(TAHU["bad_qualities"], DDATA) == {"TI101": BAD, "FI102": BAD}


def test_historical_values_keep_their_time(wire):
    [readings] = wire.readings(TAHU["historical"], DDATA)
    assert (readings.time, readings.values, readings.historical) == (T - 60, [79], True)


def test_templates(wire):
    assert wire.values(TAHU["one_member"], DDATA) == {"P1/speed": -1}
    untyped = metric(None, field(2, metric("speed", 65524)), alias=2)
    assert wire.values(sparkplug(untyped, seq=3), DDATA) == {"P1/speed": -12}
    gone = sparkplug(metric(alias=2, null=True), seq=4)
    assert wire.values(gone, DDATA) == {"P1/speed": BAD, "amps": BAD}


@pytest.mark.parametrize("bits", [65524, 4294967284])
@pytest.mark.parametrize(
    "address", [{"name": "FI102"}, {"alias": 1}, {"name": "FI102", "alias": 1}]
)
def test_untyped_data_has_the_type_of_its_birth(wire, bits, address):
    assert wire.values(sparkplug(metric(value=bits, **address), seq=2), DDATA) == {"FI102": -12}


@pytest.mark.parametrize(("datatype", "bits"), [(1, 8), (2, 16), (3, 32), (4, 64)])
def test_the_ends_of_each_signed_type(datatype, bits):
    for value in -1, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1:
        item = metric("TI101", value % 2**bits, datatype=datatype, long=bits == 64)
        assert Wire("sparkplug").values(sparkplug(item), NBIRTH) == {"TI101": float(value)}


def test_without_a_birth_an_integer_is_read_only_if_its_sign_is_sure():
    wire = Wire("sparkplug")
    data = sparkplug(metric("TI101", 4294967284), metric("FI102", 1200))
    assert wire.values(data, NDATA) == {"TI101": BAD, "FI102": 1200}
    assert wire.problems == {"unknown_type": 1}


def test_starting_in_mid_session():
    wire = Wire(ASKING)
    for seq in range(5):
        with rejected("no_birth", "a rebirth is requested"):
            wire.rows(sparkplug(metric(None, 1.0, alias=1), seq=seq), NDATA, now=T + seq)
    assert wire.decoder.requests() == [("spBv1.0/site/NCMD/edge", TAHU["rebirth_request"])]
    assert wire.decoder.requests() == []
    for first, second in ("TI101", "FI102"), ("FI102", "TI101"):
        wire.rows(sparkplug(metric(first, 0.0, alias=1), metric(second, 0.0, alias=2)), NBIRTH)
        assert wire.values(sparkplug(metric(None, 5.0, alias=1)), NDATA) == {first: 5}


@pytest.mark.parametrize(("feed", "asked"), [("sparkplug", []), (ASKING, [0, 30, 60, -900])])
def test_rebirth_requests_are_opt_in_and_spaced(feed, asked):
    wire = Wire(feed)
    times = []
    for time in (*range(0, 70, 10), -900):
        wire.rows(sparkplug(metric("TI101", 1.0)), NDATA, now=T + time)
        times += [time for _ in wire.decoder.requests()]
    assert times == asked


def test_an_alias_that_is_declared_twice_means_nothing():
    wire = Wire("sparkplug")
    wire.rows(sparkplug(metric("TI101", 1.0, alias=0), metric("FI102", 2.0, alias=0)), NBIRTH)
    with rejected("no_birth"):
        wire.rows(sparkplug(metric(None, 5.0, alias=0)), NDATA)
    assert wire.values(sparkplug(metric("TI101", 5.0, alias=0)), NDATA) == {"TI101": 5}


def test_deaths(wire):
    assert wire.rows(TAHU["old_will"], NDEATH, now=T + 20) == []
    assert wire.rows(TAHU["will"], NDEATH, now=T + 30) == [(T + 30, ALL_BAD)]
    with rejected("no_birth"):
        wire.rows(TAHU["changes"], DDATA)


def test_a_device_dies_at_its_payload_time(wire):
    assert wire.rows(TAHU["device_death"], DDEATH, now=T + 10) == [(T + 9, ALL_BAD)]


def test_a_lost_connection_is_a_death(wire):
    [readings] = wire.decoder.disconnected(T + 30)
    assert (readings.time, dict(zip(readings.tags, readings.values, strict=True))) == (
        T + 30,
        ALL_BAD,
    )
    assert wire.decoder.disconnected(T + 40) == []
    with rejected("no_birth"):
        wire.rows(TAHU["changes"], DDATA)


def test_a_reload_keeps_the_births(wire):
    wire.decoder = Decoder(wire.config, previous=wire.decoder)
    assert wire.values(TAHU["changes"], DDATA) == {"TI101": 82.5, "FI102": -13}


@pytest.mark.parametrize("node_lead", [-3600, -5, 0, 5])
@pytest.mark.parametrize("device_lead", [-20, 0, 20])
def test_stamps_keep_the_order_of_events_whatever_the_clocks(node_lead, device_lead):
    wire = Wire("sparkplug")
    rows = []
    for second, (topic, value) in enumerate([(NBIRTH, 1.0), (NDATA, 2.0), (NDEATH, None)] * 2):
        sent = MS + 1000 * (second + node_lead)
        items = [metric("TI101", value, at=sent + 1000 * device_lead)] if value else []
        rows += wire.rows(sparkplug(*items, at=sent), topic, now=T + second)
    assert [row["TI101"] for _, row in rows] == [1, 2, BAD] * 2
    assert rows == sorted(rows, key=lambda row: row[0])


@pytest.mark.parametrize("stamp", [5000, MS + 86_400_000])
def test_a_change_with_a_wild_stamp_does_not_leave_the_old_value(wire, stamp):
    data = sparkplug(metric(None, 5.0, alias=0, at=stamp), at=MS + 1000, seq=2)
    assert wire.rows(data, DDATA) == [(T + 1, {"TI101": BAD})]
    assert wire.problems["time"] == 1


def test_a_node_whose_clock_jumps_ahead_does_not_leave_the_old_value(wire):
    data = sparkplug(metric(None, 5.0, alias=0), at=MS + 86_400_000, seq=2)
    assert wire.rows(data, DDATA, now=T + 1) == [(T + 1, {"TI101": BAD})]


def test_a_back_fill_is_timed_by_its_metrics():
    wire = Wire("sparkplug", clock="data")
    for second, topic in enumerate([NBIRTH, NDATA, NDATA]):
        message = sparkplug(metric("TI101", 1.0, at=MS + 1000 * second), at=MS + 86_400_000)
        assert wire.rows(message, topic, now=T + 86_400) == [(T + second, {"TI101": 1})]


def test_a_change_from_long_before_the_birth_puts_the_value_in_doubt(wire):
    data = sparkplug(metric(None, 5.0, alias=0, at=MS - 3_600_000), seq=2)
    old, doubt = wire.readings(data, DDATA)
    assert (old.time, old.historical, doubt.on_change) == (T - 3600, True, False)


def test_a_metric_that_a_new_birth_lacks_is_bad(wire):
    birth = sparkplug(metric("TI101", 80.0), at=MS + 1000, seq=2)
    assert wire.values(birth, DBIRTH) == ALL_BAD | {"TI101": 80}


def test_seq_wraps_and_a_gap_ends_the_promise_until_a_birth(wire):
    def change(seq):
        return wire.readings(sparkplug(metric(None, 1.0, alias=0), at=MS + 9, seq=seq), DDATA)

    assert all(change(seq % 256)[0].on_change for seq in (*range(2, 300), 299))
    [readings] = change(99)
    assert (readings.tags, readings.on_change) == (tuple(ALL_BAD), False)
    assert [math.isnan(value) for value in readings.values] == [False, True, True, True]
    assert wire.problems["seq_gap"] == len(wire.decoder.requests()) == 1
    assert not change(100)[0].on_change
    wire.readings(TAHU["node_birth"], NBIRTH)
    assert wire.readings(TAHU["device_birth"], DBIRTH)[0].on_change


def test_a_retained_birth_promises_nothing():
    [readings] = Wire("sparkplug").readings(TAHU["device_birth"], DBIRTH, T + 999, retained=True)
    assert (readings.time, readings.on_change) == (T, False)


def test_commands_and_host_states_are_not_data(wire):
    assert wire.rows(TAHU["changes"], "spBv1.0/site/DCMD/edge/col1") == []
    assert wire.rows({"online": True, "timestamp": MS}, "spBv1.0/STATE/scada") == []
    assert wire.rows(b"OFFLINE", "STATE/scada") == []


def test_damaged_payloads_are_refused(wire):
    with rejected("malformed"):
        wire.rows(TAHU["changes"][:-5], DDATA)
    with rejected("too_large"):
        wire.rows(field(4, "SPBV1.0_COMPRESSED") + field(5, zlib.compress(bytes(9 << 20))), DDATA)
    nested = metric("a", 1.0)
    for _ in range(200):
        nested = metric("a", field(2, nested))
    with rejected("malformed"):
        wire.rows(sparkplug(nested), DDATA)


def test_nodes_past_the_limit_are_dropped_and_the_others_go_on(wire, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_DECLARED", 50_000)
    for number in range(100):
        wire.rows(sparkplug(metric("x", 1.0)), f"spBv1.0/site/NBIRTH/node{number}")
    assert wire.problems["too_large"] > 70
    assert wire.values(TAHU["changes"], DDATA) == {"TI101": 82.5, "FI102": -13}


def stuck(value, second, name="TI101"):
    """As from a library that stamps every metric with the time when it was loaded."""
    items = [metric("bdSeq", 0, at=MS - 600_000)] * (second == 0)
    return sparkplug(*items, metric(name, value, at=MS - 600_000), at=MS + 1000 * second)


@pytest.mark.parametrize("clock", ["wall", "data"])
def test_a_stamp_that_does_not_advance_gives_way_to_the_payloads(clock):
    wire = Wire("sparkplug", clock=clock)
    wire.rows(stuck(1.0, 0), NBIRTH, now=T)
    for second, value in (10, 2.0), (20, 2.0), (900, 3.0):
        assert wire.rows(stuck(value, second), NDATA, now=T + second) == [
            (T + second, {"TI101": value})
        ]
    [warning] = wire.warnings
    assert "do not advance" in warning


def test_a_change_stamped_before_its_birth_still_follows_it():
    wire = Wire("sparkplug")
    wire.rows(sparkplug(metric("TI101", 1.0, at=MS)), NBIRTH, now=T)
    [(time, _)] = wire.rows(sparkplug(metric("TI101", 2.0, at=MS - 5000), at=MS + 1000), NDATA)
    assert T < time <= T + 1


def test_a_stuck_stamp_is_no_sample_time_but_a_correction_keeps_its_own():
    wire = Wire(labs=[{"topic": "spBv1.0/#", "format": "sparkplug"}])
    assert wire.labs(stuck(1.0, 0, "butane"), NBIRTH, now=T) == []
    assert wire.labs(stuck(2.0, 10, "butane"), NDATA, now=T + 10)[0].sampled_at == T + 10
    for second in 20, 30:
        result = sparkplug(metric("butane", float(second), at=MS + 15_000), at=MS + 1000 * second)
        assert wire.labs(result, NDATA, now=T + second)[0].sampled_at == T + 15
