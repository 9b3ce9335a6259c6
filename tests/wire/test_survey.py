import time
from types import SimpleNamespace

from softsensor.config import parse
from softsensor.wire.survey import discover, examine
from tests.wire.feeding import ISO, MS, TAHU, configured, raw

LAB = {"sensor": "butane", "sampled_at": ISO, "value": 0.31}


def captured(*messages):
    return [SimpleNamespace(topic=t, payload=raw(p), retained=False) for t, p in messages]


def kepware(values, stamp=None, good=True):
    stamp = stamp or time.time()
    return {"values": [{"id": name, "v": v, "q": good, "t": stamp} for name, v in values.items()]}


SITE = captured(
    ("iotgateway", kepware({"A.PLC.PI1": 1, "B.PLC.PI1": 2, "A.PLC.LIC7.PV": 3, "A.Note": "ok"})),
    ("plant/raw/col1/TI5/value", b"81.4"),
    ("plant/raw/col2/run", b"true"),
    ("plant/raw/col2/mode", b"auto"),
    ("plant/rows", {"time": ISO, "values": {"steam.flow": 1}}),
    ("plant/labs/butane", LAB),
    ("umh/v1/acme/_historian/QI9", {"timestamp_ms": MS, "value": 1}),
    ("spBv1.0/site/DBIRTH/edge/col1", TAHU["device_birth"]),
    ("softsensor/butane/value", b"0.3"),
    ("cameras/gate", b"\xff\xd8\xff"),
)


def test_discovering_a_site():
    found = discover(SITE)
    assert {feed["format"]: feed["topic"] for feed in found.measurements} == {
        "kepware": "iotgateway",
        "number": "plant/raw/#",
        "json": "plant/rows",
        "umh": "umh/v1/acme/_historian/#",
        "sparkplug": "spBv1.0/site/#",
    }
    assert (found.labs, found.sensors) == ([{"topic": "plant/labs/#"}], ["butane"])
    assert set(found.tags) == {
        *("A.PLC.PI1", "B.PLC.PI1", "LIC7.PV", "TI5", "run", "steam.flow", "QI9"),
        *("TI101", "FI102", "speed", "amps"),
    }
    assert [topic.format for topic in found.topics if topic.topic == "cameras/gate"] == [None]


def test_what_is_suggested_reads_everything_that_was_found():
    found = discover(SITE)
    sensors = {"butane": {"inputs": found.tags}}
    feeds = {"measurements": found.measurements, "labs": found.labs}
    checkup = examine(parse({"sensors": sensors, "clock": "data", **feeds}), SITE)
    assert {(tag.count, tag.problem) for tag in checkup.tags + checkup.labs} == {(1, "")}
    assert checkup.refusals == []


def test_examining_says_why_a_tag_or_lab_is_missing():
    inputs = ["TI101", "fi102", "PLC.PI130", "LI1", "AI4", "late", "absent"]
    messages = captured(
        ("gw/a", kepware({"A.TI101": 80, "A.FI102": 1, "A.PLC.PI103": 2, "A.LI1": 3, "B.LI1": 4})),
        ("gw/a", kepware({"A.TI101": 81.4})),
        ("gw/a", kepware({"A.AI4": 0}, good=False)),
        ("gw/a", kepware({"A.late": 0}, time.time() - 3 * 3600)),
        ("gw/b", {"timestamp_ms": MS, "value": 1}),
        ("gw/c", {"timestamp_ms": MS, "value": 1}),
        ("plant/labs/x", LAB | {"sensor": "Butan"}),
    )
    checkup = examine(configured("kepware", inputs), messages)
    tags = {arrival.name: arrival for arrival in checkup.tags}
    assert (tags["TI101"].count, tags["TI101"].last, tags["TI101"].problem) == (2, 81.4, "")
    assert (tags["fi102"].near[0], tags["PLC.PI130"].near[0]) == ("FI102", "PLC.PI103")
    assert "'A.LI1' and 'B.LI1'" in tags["LI1"].problem
    assert "marks it as bad" in tags["AI4"].problem
    assert "3 h behind" in tags["late"].problem
    assert (tags["absent"].count, tags["absent"].near) == (0, [])
    assert (checkup.labs[0].count, checkup.labs[0].near) == (0, ["Butan"])
    [refusal] = checkup.refusals
    assert (refusal.topic, refusal.count) == ("gw/b", 2)
    assert "looks like umh" in refusal.detail


def test_an_analyser_is_arriving_even_if_it_did_not_change():
    config = configured(labs=[{"topic": "gc/#", "format": "number", "delay": "10m"}])
    [arrival] = examine(config, captured(("gc/butane", b"0.3"))).labs
    assert (arrival.count, arrival.last) == (1, 0.3)
