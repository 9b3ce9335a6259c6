"""What `init` proposes for JSON, tried on the messages that it was proposed for."""

import pytest
import yaml

from softsensor.config.draft import DraftInput, DraftSensor, config_text
from softsensor.events import BAD
from softsensor.wire.survey import discover
from tests.wire.feeding import ISO, MS, T, Wire, rejected
from tests.wire.test_formats import EXAMPLES
from tests.wire.test_survey import LAB, captured

TOPIC = "site/col1/TI101"


def proposed(*payloads, topic=TOPIC, **config):
    found = discover(captured(*((topic, payload) for payload in payloads)), **config)
    sensor = DraftSensor("butane", "", [DraftInput(tag) for tag in found.tags])
    text = config_text({"measurements": found.measurements}, [sensor], found.questions)
    [feed] = yaml.safe_load(text)["measurements"]
    return found, Wire(feed, found.tags, **config)


SHAPES = [
    lambda flag: {"timestamp": MS, "tagName": "TI101", "deviceName": "col1", "value": 7, **flag},
    lambda flag: {"ts": MS, "val": 7, **flag},
    lambda flag: {"timestamp": MS, "value": 7, "meta": flag},
    lambda flag: {"timestamp_ms": MS, "value": 7, **flag},
    lambda flag: {"time": ISO, "values": {"TI101": 7}, **flag},
    lambda flag: {"time": ISO, "values": {"TI101": {"value": 7, **flag}}},
    lambda flag: {"values": [{"id": "TI101", "v": 7, "q": True, "t": MS, **flag}]},
    lambda flag: {"Time": ISO, "TI101": 7, **flag},
    lambda flag: {"timestamp": MS, "value": {"TI101": 7, **flag}},
    lambda flag: {"report": {"Time": ISO, "TI101": 7, **flag}},
    lambda flag: {"Time": ISO, "probe": {"TI101": 7, **flag}},
    lambda flag: {"header": {"sent_at": ISO, **flag}, "data": {"TI101": 7}},
    lambda flag: {"at": MS, "data": {"points": [{"name": "TI101", "pv": 7, **flag}]}},
]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ({"success": True}, {"success": False}),
        ({"isValid": True, "error": False}, {"isValid": True, "error": True}),
        ({"status": "OK"}, {"status": "BAD"}),
        ({"errorCode": 0}, {"errorCode": 17}),
    ],
)
def test_a_flag_is_read_whichever_state_was_heard(shape, good, bad):
    for heard in good, bad:
        found, wire = proposed(shape(heard))
        assert found.questions == []
        assert wire.rows(shape(good), TOPIC) == [(T, {"TI101": 7})]
        assert wire.rows(shape(bad), TOPIC) == [(T, {"TI101": BAD})]


@pytest.mark.parametrize("flag", [{"status": 0}, {"state": "RUN"}, {"held": True}, {"qc": 1}])
def test_a_flag_with_unknown_codes_is_asked_about_and_not_trusted(flag):
    message = {"timestamp": MS, "value": 7, **flag}
    found, wire = proposed(message)
    [question] = found.questions
    assert f"`{next(iter(flag))}`" in question
    assert wire.values(message, TOPIC) == {"TI101": BAD}


def test_a_flag_that_comes_only_with_a_failure_is_found():
    fine, failed = {"value": 7}, {"value": 0, "error": "no reply"}
    _, wire = proposed(*[fine] * 101, failed, *[fine] * 100)
    assert [wire.values(each, TOPIC)["TI101"] for each in (fine, failed)] == [7, BAD]


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_known_format_needs_no_layout(name):
    assert proposed(EXAMPLES[name])[0].measurements == [{"topic": "site/col1/#", "format": name}]


def test_nested_objects_with_a_local_time():
    message = {
        "Time": "2026-01-01T01:00:00",
        "top": {"Id": "07", "Temperature": 60.5},
        "base": {"Id": "08", "V": 24, "Temperature": 90.5, "pump_fault": False},
        "Unit": "C",
        "receivers": [{"rssi": -70}],
    }
    _, wire = proposed(message, timezone="Europe/Berlin")
    values = {"top/Temperature": 60.5, "V": 24, "base/Temperature": 90.5, "pump_fault": 0}
    assert wire.values(message, TOPIC) == values
    assert {time for time, _ in wire.rows(message, TOPIC)} == {T}
    assert "`timezone`" in proposed(message)[0].questions[0]


def test_tags_and_devices_that_share_a_topic_stay_apart():
    for messages in (
        [{"name": "a", "value": 1}, {"name": "b", "value": 2}],
        [{"device": "a", "level": 1}, {"device": "b", "level": 2}],
    ):
        found, wire = proposed(*messages)
        assert [wire.values(each, TOPIC) for each in messages] == [
            {found.tags[0]: 1},
            {found.tags[1]: 2},
        ]


def test_the_advice_for_a_wrong_format_keeps_the_flag():
    with rejected("format", '"quality": "success"'):
        Wire().readings({"timestamp": MS, "value": 0, "success": False})


def test_a_flag_on_a_lab_is_pointed_out():
    [question] = discover(captured(("labs/butane", LAB | {"status": "X"}))).questions
    assert "`status` is not read" in question
