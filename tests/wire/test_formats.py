"""Each gateway's payloads, with the traps that it sets."""

import pytest

from softsensor.events import BAD, UsageError
from tests.wire.feeding import ISO, MS, TAHU, T, Wire, configured, rejected

EXAMPLES = {
    "json": {"time": ISO, "values": {"TI101": 81.4}},
    "kepware": {
        "timestamp": MS + 500,
        "values": [{"id": "Col1.PLC.TI101", "v": 81.4, "q": True, "t": MS}],
    },
    "opcua": {
        "MessageType": "ua-data",
        "PublisherId": "col1",
        "Messages": [{"DataSetWriterId": 1, "Timestamp": ISO, "Payload": {"TI101": 81.4}}],
    },
    "telegraf": {"name": "c", "tags": {"host": "gw"}, "fields": {"TI101": 81.4}, "timestamp": T},
    "umh": {"timestamp_ms": MS, "value": 81.4},
    "neuron": {"node": "plc", "group": "c", "timestamp": MS, "values": {"TI101": 81.4}},
    "hivemq": {"value": 81.4, "timestamp": MS},
    "ignition": {"name": "TI101", "value": 81.4, "timestamp": MS, "qualityCode": 192},
    "number": b"81.4",
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_format_gives_the_same_reading(name):
    now = T if name == "number" else T + 9
    assert Wire(name).rows(EXAMPLES[name], "gw/TI101", now) == [(T, {"TI101": 81.4})]


@pytest.mark.parametrize("sent", [*EXAMPLES, "sparkplug"])
@pytest.mark.parametrize("expected", [*EXAMPLES, "sparkplug"])
def test_the_wrong_format_is_named(sent, expected):
    if sent != expected:
        with rejected("format", f"looks like {sent};"):
            Wire(expected).readings(EXAMPLES.get(sent, TAHU["changes"]), "gw/TI101")


@pytest.mark.parametrize(
    ("payload", "reason", "saying"),
    [
        (b"col1,host=gw TI101=81.4 1767225600", "format", 'data_format = "json"'),
        ({"sensor": "butane", "sampled_at": ISO, "value": 1}, "format", "a lab message"),
        ({"data": [1]}, "format", "`layout`"),
        (b'{"time": 1, "values": {', "malformed", "not in format json"),
        (b"\xff\xfe\xfd", "malformed", "not in format json"),
        (b'{"time": 1, "values": 7}', "format", "`values` as an object"),
        (b"", "empty", "empty"),
    ],
)
def test_other_payloads_are_explained(payload, reason, saying):
    with rejected(reason, saying):
        Wire().readings(payload)


def test_json_in_lists_and_with_a_quality_for_each_value():
    values = {"TI101": {"value": 5, "quality": "bad"}, "FI102": {"value": 12, "quality": "Good"}}
    message = [{"time": T + 1, "values": values}, {"timestamp": T, "values": {"TI101": 1}}]
    assert Wire().rows(message) == [(T, {"TI101": 1}), (T + 1, {"TI101": BAD, "FI102": 12})]


def test_a_row_without_configured_tags_moves_only_the_data_clock():
    message = {"time": ISO, "values": {"other": 1}}
    assert Wire().rows(message) == []
    assert Wire(clock="data").rows(message) == [(T, {})]


def test_kepware_bursts_come_out_in_time_order():
    points = [
        {"id": "C.D.TI101", "v": 2, "q": True, "t": MS + 1000},
        {"id": "C.D.TI101", "v": 1, "t": MS},
        {"id": "C.D.FI102", "v": 12, "q": False, "t": MS},
        {"id": "C.D.FI102", "v": "", "q": True, "t": MS + 2000},
    ]
    rows = [(T, {"TI101": 1, "FI102": BAD}), (T + 1, {"TI101": 2}), (T + 2, {"FI102": BAD})]
    wire = Wire("kepware")
    assert wire.rows({"timestamp": MS + 9000, "values": points}) == rows
    assert wire.problems == {"quality": 1, "null": 1}
    assert wire.rows(points) == rows


def test_a_preset_follows_renamed_keys():
    wire = Wire({"format": "kepware", "layout": {"value": "val"}})
    message = {"values": [{"id": "C.D.TI101", "val": 2, "q": True, "t": MS}]}
    assert wire.rows(message) == [(T, {"TI101": 2})]


def test_one_faulty_item_does_not_cost_the_others():
    wire = Wire("kepware")
    points = [{"id": "TI101", "v": 2, "t": MS}, 7, {"id": "FI102", "v": 2, "t": 0}]
    assert wire.rows({"timestamp": MS, "values": points}) == [(T, {"TI101": 2})]
    assert wire.problems == {"format": 1, "time": 1}


@pytest.mark.parametrize(
    ("field", "value"),
    [
        (81.4, 81.4),
        ({"Value": 81.4}, 81.4),
        ({"Type": 11, "Body": 81.4}, 81.4),
        ({"Value": {"Type": "Double", "Body": 81.4}}, 81.4),
        ({"UaType": 11, "Value": 81.4, "Status": {"Code": 0x00DC0000}}, 81.4),
        ({"Value": "-9000000000"}, -9e9),
        ({"Value": 81.4, "StatusCode": {"Symbol": "GoodLocalOverride"}}, 81.4),
        ({"Value": 81.4, "SourceTimestamp": "0001-01-01T00:00:00Z"}, 81.4),
        ({"Value": "NaN"}, BAD),
        ("-Infinity", BAD),
        ({"Value": [1, 2]}, BAD),
        ({"Value": 81.4, "Status": 0x40000000}, BAD),
        ({"Value": 81.4, "StatusCode": {"Code": 0x80310000}}, BAD),
        ({"Status": {"Code": 0x80310000, "Symbol": "BadNoCommunication"}}, BAD),
        ({"UaType": 11, "Status": {"Code": 0x80310000}, "SourcePicoseconds": 5}, BAD),
        ({}, BAD),
    ],
)
def test_opcua_fields(field, value):
    message = {"Timestamp": ISO, "Payload": {"TI101": field}}
    assert Wire("opcua").rows(message) == [(T, {"TI101": value})]


def test_opcua_with_or_without_headers():
    fields = {"TI101": {"Value": 81.4, "SourceTimestamp": "2026-01-01T00:00:00.0000000Z"}}
    dataset = {
        "MessageType": "ua-deltaframe",
        "Timestamp": "2026-01-01T00:00:09Z",
        "Payload": fields,
    }
    network = {"MessageType": "ua-data", "Messages": [dataset]}
    sample = {"NodeId": "ns=2;s=TI101", "Value": fields["TI101"]}
    for message in network, [network], {"Messages": dataset}, [dataset], dataset, fields, sample:
        assert Wire("opcua").rows(message) == [(T, {"TI101": 81.4})]


def test_opcua_prefers_the_server_time_to_the_message_time():
    field = {"Value": 1, "SourceTimestamp": "0001-01-01T00:00:00Z", "ServerTimestamp": ISO}
    message = {"Timestamp": "2026-01-01T00:00:09Z", "Payload": {"TI101": field}}
    assert Wire("opcua").rows(message) == [(T, {"TI101": 1})]


def test_opcua_dataset_status_and_messages_without_data():
    wire = Wire("opcua")
    assert wire.values({"Status": 0x80000000, "Payload": {"TI101": 1}}) == {"TI101": BAD}
    assert wire.rows({"MessageType": "ua-metadata", "MetaData": {"TI101": 11}}) == []
    assert (
        wire.rows({"MessageType": "ua-data", "Messages": [{"MessageType": "ua-keepalive"}]}) == []
    )


@pytest.mark.parametrize(
    ("quality", "value"),
    [
        ("OK (0x0)", 81.4),
        ("The operation succeeded. StatusGood (0x0)", 81.4),
        ("No link. StatusBadNoCommunication (0x80310000)", BAD),
        ("0x808C0500", BAD),
        ("0x4A80000", 81.4),
        (0.93, 81.4),  # a field that only happens to have this name
    ],
)
def test_telegraf_quality(quality, value):
    message = {"name": "opcua", "fields": {"TI101": 81.4, "Quality": quality}, "timestamp": MS}
    assert Wire("telegraf").rows(message) == [(T, {"TI101": value})]


def test_telegraf_names_come_from_measurement_labels_and_fields():
    metrics = [
        {"name": "TI101", "tags": {"host": "gw"}, "fields": {"value": 1}, "timestamp": T},
        {"name": "plc", "tags": {"host": "gw", "point": "FI102"}, "fields": {"value": 2}},
        {"name": "plc", "tags": {"unit": "col1"}, "fields": {"PI103": 3}, "timestamp": T},
        {"name": "plc", "tags": {"unit": "col2"}, "fields": {"PI103": 4}, "timestamp": T},
    ]
    wire = Wire("telegraf", ["TI101", "FI102", "col2/PI103"])
    assert wire.values({"metrics": metrics}) == {"TI101": 1, "FI102": 2, "col2/PI103": 4}


def test_umh_classic_groups():
    wire = Wire("umh", ["TI101", "feed.FI102", "timestamp_ms"])
    message = {"timestamp_ms": MS, "TI101": "81.4", "feed": {"FI102": 12}, "reflux": {"FI102": 3}}
    assert wire.values(message, "umh/v1/acme/_historian") == {"TI101": 81.4, "feed.FI102": 12}
    with rejected("time", "timestamp_ms"):
        wire.rows({"TI101": 81.4})


@pytest.mark.parametrize(
    "message",
    [
        {"node": "p", "group": "g", "values": {"TI101": 81.4}, "errors": {"FI102": 2014}},
        {"node_name": "p", "group_name": "g", "values": {"TI101": 81.4}, "errors": {"FI102": 1}},
        {
            "device": "p",
            "group": "g",
            "tags": [{"name": "TI101", "value": 81.4}, {"name": "FI102", "error": 2014}],
        },
    ],
)
def test_neuron(message):
    rows = Wire("neuron", ["p/g/TI101", "FI102"]).rows({"timestamp": MS, **message}, "/neuron/up")
    assert rows == [(T, {"p/g/TI101": 81.4, "FI102": BAD})]


def test_hivemq():
    wire = Wire("hivemq")
    ticks = (int(T) + 11644473600) * 10**7
    metadata = {"sourceTimestamp": ticks, "statusCode": {"code": 0x80310000}}
    message = {"value": 1, "timestamp": MS + 700, "metadata": metadata}
    assert wire.rows(message, "edge/TI101") == [(T, {"TI101": BAD})]
    assert wire.values({"value": None, "timestamp": MS}, "edge/TI101") == {"TI101": BAD}
    assert wire.values({"value": 2, "tagName": "temp"}, "edge/FI102") == {"FI102": 2}
    assert Wire("hivemq").values({"value": 2, "tagName": "FI102"}, "edge/x") == {"FI102": 2}
    assert Wire("hivemq").values({"value": {"FI102": 2}}, "edge/x") == {"FI102": 2}
    batch = {"timestamp": MS, "samples": [{"tagName": "TI101", "tagValue": 3}]}
    assert Wire("hivemq").rows(batch) == [(T, {"TI101": 3})]


@pytest.mark.parametrize("key", ["qualityCode", "quality"])
def test_ignition(key):
    wire = Wire("ignition", ["Col 1/TI101"])
    topic = "unsAv1.0/Acme/Col 1/TI101"
    message = {"name": "TI101", "dataType": "Float", "value": 81.4, "timestamp": MS}
    assert wire.rows({**message, key: 192}, topic) == [(T, {"Col 1/TI101": 81.4})]
    assert wire.values({**message, key: 0}, topic) == {"Col 1/TI101": BAD}
    assert wire.rows({"name": "TI101", "engUnit": "C"}, f"{topic}.props") == []


def test_ignition_cloud_injector():
    stale = {"Quality": {"type": "Int32", "value": 500}}
    metrics = [{"name": "TI101", "value": 1}, {"name": "FI102", "value": 2, "properties": stale}]
    message = {"topic": {"edgeNodeId": "e"}, "payload": {"timestamp": MS, "metrics": metrics}}
    assert Wire("ignition", ["e/TI101", "FI102"]).rows(message) == [
        (T, {"e/TI101": 1, "FI102": BAD})
    ]


@pytest.mark.parametrize(
    ("payload", "value"),
    [(b"0", 0), (b" +81.4\n", 81.4), (b'"81.4"', 81.4), (b"81,4", 81.4), (b"true", 1), (b"OFF", 0)]
    + [(text, BAD) for text in (b"NaN", b"-Infinity", b"1e999", b"null", b"Bad", b"1_0", b"1,234")],
)
def test_bare_numbers(payload, value):
    assert Wire("number").rows(payload, "plant/TI101", now=T) == [(T, {"TI101": value})]


def test_own_json_as_records():
    layout = {
        "records": "data.points",
        "tag": "id",
        "value": "reading.pv",
        "time": "at",
        "time_format": "%d.%m.%Y %H:%M:%S",
        "quality": "state",
        "good": [0],
        "group": "unit",
    }
    points = [
        {"id": "TI101", "reading": {"pv": 81.4}, "state": 0},
        {"id": "FI102", "reading": {"pv": 12}, "state": 3},
    ]
    message = {"unit": "col1", "at": "01.01.2026 01:00:00", "data": {"points": points}}
    wire = Wire({"layout": layout}, ["col1/TI101", "FI102"], timezone="Europe/Berlin")
    assert wire.rows(message) == [(T, {"col1/TI101": 81.4, "FI102": BAD})]


def test_own_json_as_one_flat_object():
    wire = Wire({"layout": {"values": ".", "time": "stamp"}})
    assert wire.rows({"stamp": MS, "TI101": 1, "value": "x"}) == [(T, {"TI101": 1})]
    with rejected("time", "no time under `stamp`"):
        wire.rows({"Stamp": MS, "TI101": 1})


@pytest.mark.parametrize(
    ("feed", "saying"),
    [
        ({"topic": "plant/#/x"}, "not a topic filter"),
        ({"topic": "plant+"}, "not a topic filter"),
        ({"format": "number", "layout": {}}, "remove `layout`"),
        ({"rebirth": True}, "for format sparkplug"),
        ({"topic": "spBv1.0/g/DDATA/#", "format": "sparkplug"}, "births or deaths"),
        ({"topic": "spBv1.0/g/+/node/device", "format": "sparkplug"}, "births or deaths"),
    ],
)
def test_feeds_that_cannot_work_are_refused(feed, saying):
    with pytest.raises(UsageError, match=saying):
        configured(feed)


@pytest.mark.parametrize(("quality", "value"), [(192, 81.4), (216, 81.4), (64, BAD), (0, BAD)])
def test_a_classic_opc_quality_means_what_it_does_in_a_file(quality, value):
    message = {"time": T, "values": {"TI101": {"value": 81.4, "quality": quality}}}
    assert Wire().values(message) == {"TI101": value}


@pytest.mark.parametrize(
    "status",
    [
        {"Type": 19, "Body": 0x80310000},
        {"Type": "StatusCode", "Body": 0x80310000},
        {"UaType": 19, "Value": {"Code": 0x80310000}},
        {"Value": {"Type": 19, "Body": 0x80310000}},
        {"Code": 0x80310000, "Symbol": "BadNoCommunication"},
        {"Code": 0x40000000},
    ],
)
def test_an_opcua_status_in_the_place_of_a_value(status):
    fields = {"TI101": status, "FI102": {"Type": 7, "Body": 0x80310000}, "P1": {"Code": 4}}
    for message in fields, {"Payload": fields}:
        wire = Wire("opcua", ["TI101", "FI102", "P1/Code"])
        assert wire.values(message) == {"TI101": BAD, "FI102": 0x80310000, "P1/Code": 4}
        assert wire.problems == {"quality": 1}


@pytest.mark.parametrize(("own", "value"), [("Running", BAD), (3, 3), (-1, -1), ({"Value": 2}, 2)])
@pytest.mark.parametrize("key", ["Status", "StatusCode"])
def test_a_headerless_opcua_field_may_be_called_status(key, own, value):
    wire = Wire("opcua", ["TI101", key])
    assert wire.values({"TI101": 1, key: own}) == {"TI101": 1, key: value}
    assert wire.values({"TI101": 1, key: 0x80310000}) == {"TI101": BAD}


@pytest.mark.parametrize(("code", "value"), [(200, 1), (203, 1), (204, BAD), (2, BAD), (257, BAD)])
def test_ignition_has_more_good_codes(code, value):
    assert Wire("ignition").values({"value": 1, "qualityCode": code}, "TI101") == {"TI101": value}


@pytest.mark.parametrize(
    ("text", "value"), [("1.234", BAD), ("1,234", 1.234), ("0.234", 0.234), ("81.4", 81.4)]
)
def test_with_decimal_commas_a_point_that_may_mark_thousands_is_refused(text, value):
    bare = Wire({"format": "number", "decimal_comma": True})
    assert bare.values(text.encode(), "TI101") == {"TI101": value}
    message = {"time": T, "values": {"TI101": text, "FI102": 1.234}}
    assert Wire({"decimal_comma": True}).values(message) == {"TI101": value, "FI102": 1.234}


@pytest.mark.parametrize(
    "message",
    [
        {"Messages": [{"Status": 0x8000, "Payload": {"TI101": 1}}]},
        {"TI101": {"Value": 1, "StatusCode": {"code": 0x80310000}}},
        {"TI101": {"Value": 1, "StatusCode": {"unheard of": 1}}},
    ],
)
def test_an_opcua_status_that_is_short_or_spelt_otherwise_is_not_taken_for_good(message):
    assert Wire("opcua").values(message) == {"TI101": BAD}
