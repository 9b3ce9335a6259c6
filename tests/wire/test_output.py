import json
import math

import numpy as np

from softsensor.events import Event, Predictions
from softsensor.wire import encode_event, encode_predictions
from tests.wire.feeding import ISO, T


def encoded(value, status, reasons=(), **control):
    time, value, status = np.array([T]), np.array([value]), np.array([status], np.int8)
    predictions = Predictions(
        "butane", time, value, value / 2, value * 2, status, [reasons], time + 30.25, **control
    )
    return list(encode_predictions("site/soft", predictions))


def test_a_prediction_is_three_messages():
    (topic, payload), *bare = encoded(0.29, 0)
    assert topic == "site/soft/butane/prediction"
    assert json.loads(payload) == {
        "time": ISO,
        "value": 0.29,
        "low": 0.145,
        "high": 0.58,
        "quality": "good",
        "reasons": [],
        "valid_until": "2026-01-01T00:00:30.250000Z",
    }
    assert bare == [("site/soft/butane/status", b"0"), ("site/soft/butane/value", b"0.29")]


def test_a_bad_value_is_never_sent_bare():
    (_, payload), *bare = encoded(0.29, 2, ('stale: "TI101"',))
    assert json.loads(payload)["value"] == 0.29
    assert json.loads(payload)["reasons"] == ['stale: "TI101"']
    assert bare == [("site/soft/butane/status", b"2")]


def test_no_value_is_null():
    (_, payload), *bare = encoded(math.nan, 1)
    assert [json.loads(payload)[key] for key in ("value", "low", "high")] == [None] * 3
    assert bare == [("site/soft/butane/status", b"1")]


def test_a_controlled_sensor_adds_version_and_offset():
    message = json.loads(encoded(0.29, 0, version=0, offset=np.zeros(1))[0][1])
    assert (message["version"], message["offset"]) == (0, 0)


def test_an_event():
    topic, payload = encode_event("soft", Event(T, "butane", "lab", "learned", {"low": math.nan}))
    assert topic == "soft/butane/event"
    assert json.loads(payload) == {
        "time": ISO,
        "sensor": "butane",
        "kind": "lab",
        "message": "learned",
        "detail": {"low": None},
    }


def test_an_unknown_sensors_name_stays_one_level_of_a_valid_topic():
    assert encode_event("soft", Event(T, "a/+#\0b", "lab", ""))[0] == "soft/a____b/event"
