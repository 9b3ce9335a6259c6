"""A buffer between paho and its socket. `_BufferedClient` in session.py says why it is needed.

Outgoing messages at QoS 0 are framed here, and all other packets by paho. They collect until
`flush` sends them together.

Incoming bytes are read in large blocks. PUBLISH packets become messages here, and paho gets all
other packets. Of a packet over MAX_PACKET only the start is kept, so that it can be reported and
acknowledged; the rest is dropped as it arrives.

A socket error is not raised but kept in `failure`, so the messages before it are still delivered.
"""

import ssl
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from softsensor.wire.rows import MAX_PAYLOAD

MAX_PACKET = MAX_PAYLOAD + 4096  # bytes, with room for the topic and properties

_BLOCK = 256 << 10
_CHUNK = 64 << 10
_PUBLISH, _QOS, _RETAIN = 0x30, 0x06, 0x01
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Message(Struct, gc=False):
    """An MQTT message as it came from the broker."""

    topic: str
    payload: bytes
    retained: bool
    arrival: float  # by the wall clock
    truncated: bool = False  # it was larger than MAX_PACKET


def weight(messages: list[Message]) -> int:
    """About how many bytes of memory the messages take."""
    return sum([len(each.topic) + len(each.payload) for each in messages]) + 160 * len(messages)


class BufferedSocket:
    """Stands in for the socket of paho, and reads and writes messages without it."""

    def __init__(self, socket: Any, *, version5: bool) -> None:
        self.socket = socket  # plain, TLS or paho's websocket
        self.for_paho = bytearray()
        self.unsent = bytearray()
        self.unacknowledged: list[int] = []  # packet ids of the QoS 1 messages read
        self.drained = True  # the last read took all that had arrived
        self.failure: OSError | None = None
        self._version5 = version5
        self._partial = b""  # the start of the next packet
        self._skip = 0  # bytes still to come of a truncated packet

    @property
    def buffered(self) -> bool:
        """TLS holds bytes that it has decrypted, which do not make the socket readable."""
        return hasattr(self.socket, "pending") and self.socket.pending() > 0

    def read(self, now: float) -> list[Message]:
        """The messages in the next block of bytes."""
        chunks, size = [self._partial], 0
        try:
            while size < _BLOCK:
                if not (chunk := self.socket.recv(_CHUNK)):
                    raise ConnectionResetError("the broker closed the connection")
                chunks.append(chunk)
                size += len(chunk)
        except _WOULD_BLOCK:
            pass
        except OSError as error:
            self.failure = error
        self.drained = size < _BLOCK
        return self._split(b"".join(chunks), now)

    def _split(self, data: bytes, now: float) -> list[Message]:
        messages = []
        at, end = self._skip, len(data)
        while at + 1 < end:
            kind, size, body = data[at], data[at + 1], at + 2
            if size > 127:
                size, body = _read_length(data, at + 1)
            truncated = size > MAX_PACKET
            stop = body + (MAX_PACKET if truncated else size)
            if stop > end:
                break
            if kind & 0xF0 == _PUBLISH and size >= 2:
                start = body + 2 + (data[body] << 8 | data[body + 1])
                topic = data[body + 2 : start].decode(errors="replace")
                if kind & _QOS:
                    self.unacknowledged.append(int.from_bytes(data[start : start + 2]))
                    start += 2
                if self._version5:
                    properties, start = _read_length(data, start)
                    start += properties
                retained = kind & _RETAIN == _RETAIN
                messages.append(Message(topic, data[start:stop], retained, now, truncated))
            else:
                self.for_paho += data[at:stop]
            at = body + size
        self._partial, self._skip = data[at:], max(at - end, 0)
        return messages

    def write(self, messages: Iterable[tuple[str, bytes]], *, retain: bool = False) -> None:
        """Queues messages at QoS 0."""
        kind = bytes([_PUBLISH | retain])
        properties = b"\0" if self._version5 else b""
        for topic, payload in messages:
            name = topic.encode()
            body = len(name).to_bytes(2) + name + properties + payload
            self.unsent += kind + _length(len(body)) + body

    def flush(self) -> None:
        """Sends as much as the socket takes."""
        try:
            while self.unsent and (sent := self.socket.send(self.unsent[:_CHUNK])):
                del self.unsent[:sent]
        except _WOULD_BLOCK:
            pass
        except OSError as error:
            self.failure = error

    # The socket that paho sees. The real one is closed by its session, once that has been flushed.

    def recv(self, size: int) -> bytes:
        if not (data := bytes(self.for_paho[:size])):
            raise BlockingIOError
        del self.for_paho[:size]
        return data

    def send(self, data: bytes) -> int:
        self.unsent += data
        return len(data)

    def setblocking(self, flag: bool) -> None:
        self.socket.setblocking(flag)

    def close(self) -> None:
        pass


def _read_length(data: bytes, start: int) -> tuple[int, int]:
    """MQTT's variable-length integer and where it ends, which is past the data if it is cut off."""
    value = 0
    for place, byte in enumerate(data[start : start + 4]):
        value |= (byte & 127) << 7 * place
        if byte < 128:
            return value, start + place + 1
    return value, start + 4


def _length(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _length(value >> 7)
