"""CPU time to decode each wire format, beside json.loads on the same payload.

python -m benchmarks.formats
"""

import json
import time
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np

from softsensor.config import parse
from softsensor.config.sensors import MAX_INPUTS
from softsensor.events import Predictions
from softsensor.wire import Decoder, encode_predictions
from softsensor.wire.sparkplug_schema import Payload

NOW = 1767225600.0
MS = 1767225600000
ISO = "2026-01-01T00:00:00Z"
SIZES = (1, 30, 3000)

Values = dict[str, float]

# The formats that can carry many tags in a message.
MANY: dict[str, Callable[[Values], object]] = {
    "json": lambda values: {"time": ISO, "values": values},
    "kepware": lambda values: {
        "timestamp": MS,
        "values": [{"id": f"C.PLC.{tag}", "v": v, "q": True, "t": MS} for tag, v in values.items()],
    },
    "opcua": lambda values: {
        "MessageType": "ua-data",
        "PublisherId": "col1",
        "Messages": [
            {
                "DataSetWriterId": 1,
                "Payload": {tag: {"Value": v, "SourceTimestamp": ISO} for tag, v in values.items()},
            }
        ],
    },
    "telegraf": lambda values: {
        "name": "col1",
        "tags": {"host": "gw1"},
        "fields": values,
        "timestamp": int(NOW),
    },
    "umh": lambda values: {"timestamp_ms": MS, **values},
    "neuron": lambda values: {
        "node": "plc1",
        "group": "col1",
        "timestamp": MS,
        "values": values,
        "errors": {},
    },
}
ONE = {
    "number": 81.4,
    "hivemq": {"value": 81.4, "timestamp": MS},
    "ignition": {"name": "TI0", "value": 81.4, "timestamp": MS, "qualityCode": 192},
}


def microseconds(call: Callable[[], object]) -> float:
    """The best of five runs of about 20 ms each."""
    timer = timeit.Timer(call, timer=time.process_time)
    number = max(1, int(0.02 / max(timer.timeit(3) / 3, 1e-6)))
    return min(timer.repeat(5, number)) / number * 1e6


def decoder_for(name: str, tags: list[str]) -> Decoder:
    """A decoder that wants every tag."""
    starts = range(0, len(tags), MAX_INPUTS)
    sensors = {f"sensor{start}": {"inputs": tags[start : start + MAX_INPUTS]} for start in starts}
    return Decoder(parse({"sensors": sensors, "measurements": [{"topic": "#", "format": name}]}))


def decoding(decoder: Decoder, topic: str, payload: bytes, values: Values) -> float:
    call = partial(decoder.measurements, topic, payload, NOW)
    assert [value for readings in call() for value in readings.values] == list(values.values())
    return microseconds(call)


def beside_json(name: str, document: object, values: Values) -> str:
    payload = json.dumps(document).encode()
    ours = decoding(decoder_for(name, list(values)), "gw/TI0", payload, values)
    return f"{ours:.1f} µs; json.loads {microseconds(partial(json.loads, payload)):.1f} µs"


def sparkplug(values: Values) -> str:
    """Data by alias, after its birth."""
    birth, data = Payload(timestamp=MS), Payload(timestamp=MS)
    for alias, (tag, value) in enumerate(values.items()):
        birth.metrics.add(name=tag.encode(), alias=alias, datatype=10, double_value=0)
        data.metrics.add(alias=alias, timestamp=MS, double_value=value)
    decoder = decoder_for("sparkplug", list(values))
    decoder.measurements("spBv1.0/site/NBIRTH/edge", birth.SerializeToString(), NOW)
    return (
        f"{decoding(decoder, 'spBv1.0/site/NDATA/edge', data.SerializeToString(), values):.1f} µs"
    )


def encoding(rows: int) -> str:
    stamps, value = NOW + np.arange(rows), np.random.default_rng(0).random(rows)
    status = np.zeros(rows, np.int8)
    block = Predictions("butane", stamps, value, value - 1, value + 1, status, [()] * rows, stamps)
    each = microseconds(lambda: list(encode_predictions("softsensor", block))) / rows
    return f"{each:.1f} µs a prediction"


def measure() -> list[tuple[str, str]]:
    tables = {size: {f"TI{n}": round(81.4 + n / 7, 4) for n in range(size)} for size in SIZES}
    labels = {size: "1 tag" if size == 1 else f"{size} tags" for size in SIZES}
    rows = [
        (f"{name}, {labels[size]}", beside_json(name, build(values), values))
        for name, build in MANY.items()
        for size, values in tables.items()
    ]
    rows += [(f"{name}, 1 tag", beside_json(name, one, tables[1])) for name, one in ONE.items()]
    rows += [(f"sparkplug, {labels[size]}", sparkplug(values)) for size, values in tables.items()]
    return rows + [(f"encoding, blocks of {size}", encoding(size)) for size in (1, 64)]


if __name__ == "__main__":
    for work, figure in measure():
        print(f"{work:26}{figure}")
