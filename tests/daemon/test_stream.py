"""Our framing of PUBLISH packets, against the bytes that paho writes."""

import random
import tracemalloc

import paho.mqtt.client as paho
import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from softsensor.daemon.stream import MAX_PACKET, BufferedSocket

PINGRESP = b"\xd0\0"


class Pipe:
    """A socket that has its bytes to give one piece at a time, and takes only a few at once."""

    def __init__(self):
        self.pieces, self.sent = [], bytearray()

    def recv(self, _):
        if not self.pieces:
            raise BlockingIOError
        return self.pieces.pop(0)

    def send(self, data):
        self.sent += data[:1000]
        return len(data[:1000])

    def close(self):
        pass


def written_by_paho(messages, version5):
    protocol = paho.MQTTv5 if version5 else paho.MQTTv311
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=protocol)
    client.max_inflight_messages = 0
    client._sock = pipe = Pipe()
    for message in messages:
        client.publish(*message)
    return bytes(pipe.sent)


def some_messages(rng):
    sizes = [0, 1, 120, 127, 128, 16_383, 16_384, *range(110, 130)]
    return [(f"plant/°C/{size}", rng.randbytes(size)) for size in rng.sample(sizes, len(sizes))]


@pytest.mark.parametrize("version5", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_messages_do_not_depend_on_how_the_bytes_arrive(seed, version5):
    rng = random.Random(seed)
    properties = Properties(PacketTypes.PUBLISH)
    properties.UserProperty = "origin", "x" * 200
    extras = [None, properties if version5 else None]
    sent = [
        (*message, rng.randrange(2), rng.random() < 0.5, rng.choice(extras))
        for message in some_messages(rng)
    ]
    data = PINGRESP + written_by_paho(sent, version5) + PINGRESP
    stream, received = BufferedSocket(Pipe(), version5=version5), []
    while data:
        size = rng.choice([1, 1, 2, 3, 50, 300])
        stream.socket.pieces, data = [data[:size]], data[size:]
        received += stream.read(0)
    assert [(m.topic, m.payload, m.retained) for m in received] == [
        (m[0], m[1], m[3]) for m in sent
    ]
    assert stream.unacknowledged == [id_ for id_, message in enumerate(sent, 1) if message[2]]
    assert stream.for_paho == 2 * PINGRESP


@pytest.mark.parametrize("version5", [False, True])
def test_it_writes_what_paho_would(version5):
    messages = some_messages(random.Random(0))
    stream = BufferedSocket(Pipe(), version5=version5)
    stream.write(messages)
    stream.flush()
    assert stream.socket.sent == written_by_paho(messages, version5)


def test_the_largest_possible_packet_is_skipped_without_being_held():
    stream, piece = BufferedSocket(Pipe(), version5=False), bytes(1 << 16)
    stream.socket.pieces = [
        b"\x30\xff\xff\xff\x7f\0\1a",
        *[piece] * 4095,
        piece[4:],
        b"\x30\4\0\1bc",
    ]
    received = []
    tracemalloc.start()
    while stream.socket.pieces:
        received += stream.read(0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert [(m.topic, m.truncated) for m in received] == [("a", True), ("b", False)]
    assert received[1].payload == b"c"
    assert peak < 4 * MAX_PACKET
