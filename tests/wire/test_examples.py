"""Each example in config/ reads the messages that its opening comment shows."""

import re
from pathlib import Path

import pytest

from softsensor.config import load
from softsensor.wire import Decoder
from softsensor.wire.topics import matches
from tests.wire.feeding import TAHU, T

FOLDER = Path(__file__).parents[2] / "config"
NAMES = "json own-json node-red kepware opcua telegraf umh neuron hivemq ignition sparkplug"


@pytest.mark.parametrize("name", NAMES.split())
def test_example(name):
    path = FOLDER / f"{name}.yaml"
    config = load(path)
    shown = re.findall(rb"^# (\S+) ({.*}|[\d.]+)$", path.read_bytes(), re.MULTILINE)
    messages = [(topic.decode(), payload) for topic, payload in shown]
    messages.append(("spBv1.0/site/DBIRTH/edge/col1", TAHU["device_birth"]))
    decoder = Decoder(config)
    values, labs = {}, []
    for number, (topic, payload) in enumerate(messages):
        if any(matches(feed.topic, topic) for feed in config.measurements):
            for readings in decoder.measurements(topic, payload, T):
                assert readings.time == T
                values |= zip(readings.tags, readings.values, strict=True)
        if any(matches(feed.topic, topic) for feed in config.labs):
            labs += decoder.labs(topic, payload, T + 10 * number)
    assert [values[tag] for tag in config.tags] == [81.4, -12 if name == "sparkplug" else 12]
    [lab] = labs
    assert (lab.sensor, lab.value) == ("butane", 0.31)
    assert lab.sampled_at == T + {"node-red": 30 - 12 * 60, "neuron": -8 * 60}.get(name, 0)
    assert not decoder.problems
