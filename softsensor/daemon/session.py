"""One stay on the broker, from CONNECT until the socket closes.

paho speaks the protocol, and asyncio says when to read and write. Only the blocking `connect` runs
on another thread.

A QoS 1 message is acknowledged only by `acknowledge`, which the caller uses once the message is
safely stored. Until then the broker keeps it, and sends it again after a reconnection.

Publishing never waits. What the socket cannot take is counted in `unsent`, and the caller stops
publishing when that grows.

Any failure ends the session for good. `Connection` in mqtt.py then opens a new one.
"""

import asyncio
import contextlib
import socket
import time
from collections.abc import Callable, Iterable
from typing import Any

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from softsensor.config.network import Mqtt
from softsensor.daemon.credentials import Credentials
from softsensor.daemon.stream import BufferedSocket, Message

_LONGEST_ANSWER = 10.0  # seconds, unless the keep-alive is shorter
_NEVER_EXPIRES = 0xFFFFFFFF  # as on MQTT 3.1.1
_MOST_IN_FLIGHT = 65535  # so that a burst of labs is sent on, not queued against the broker's limit
_MOST_FILTERS = 8  # in one request, which is all that AWS IoT takes
_BLOCKS_AT_ONCE = 8  # read before other tasks get their turn
_UNUSED_TOPIC = "softsensor/round-trip"


class DialectError(ConnectionError):
    """The broker may not speak this version of MQTT, or may not retain a will."""


class _BufferedClient(paho.Client):
    """paho on a BufferedSocket. The hook is private, so pyproject.toml limits paho's version.

    paho's public interface for an external event loop falls short in four ways:

    - It takes about 20 µs to read a message. With one message a tag, benchmarks/live.py then gave
      1.6 times the peer's predictions per CPU second, where 3 are required and this gives 8.
    - Publishing through it added 0.2 ms to the 2.3 ms from a lone message to its prediction.
    - It holds all of a message, up to 256 MB and in several copies, before it can be refused.
      MQTT 5 can ask the broker for a limit, but the broker then drops a larger lab in silence.
    - It loses its place in the outgoing bytes when a full socket takes part of a websocket frame.
    """

    stream: BufferedSocket

    def _create_socket(self) -> Any:
        version5 = self.protocol == MQTTProtocolVersion.MQTTv5
        self.stream = BufferedSocket(super()._create_socket(), version5=version5)
        return self.stream


class Session:
    """One MQTT connection. Whatever waits on it raises OSError once it is lost."""

    def __init__(
        self,
        settings: Mqtt,
        client_id: str,
        deliver: Callable[[list[Message]], None],
        *,
        version5: bool,
        persistent: bool,
        retaining: bool,
    ) -> None:
        self.retaining = retaining  # whether its will is retained
        self.resumed = False  # the broker had kept this client's session
        self.expiry: int | None = None  # the broker's limit on keeping it, in seconds
        self._settings, self._deliver = settings, deliver
        self._loop = asyncio.get_running_loop()
        self._lost: asyncio.Future[OSError] = self._loop.create_future()
        self._answer: asyncio.Future[Any] = self._loop.create_future()
        self._echo: asyncio.Future[None] = self._loop.create_future()
        self._echo_id: int | None = None  # of the request that `round_trip` waits for
        self._resting = self._writing = False
        self._options: dict[str, Any] = {}
        if version5:
            self._options = {"clean_start": not persistent, "properties": _properties(persistent)}
        self._paho = client = _BufferedClient(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if version5 else not persistent,
            protocol=MQTTProtocolVersion.MQTTv5 if version5 else MQTTProtocolVersion.MQTTv311,
            transport="websockets" if settings.parts.scheme.startswith("ws") else "tcp",
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.on_connect = self._on_connect
        client.on_subscribe = lambda _client, _data, _id, codes, _: self._answered(codes)
        client.on_unsubscribe = self._on_unsubscribe
        client.on_disconnect = self._on_disconnect

    async def open(self, will: tuple[str, bytes] | None, qos: int) -> None:
        settings, client, url = self._settings, self._paho, self._settings.parts
        credentials = Credentials.read(settings)  # each time, so that they can be replaced
        client.username_pw_set(credentials.username, credentials.password)
        if credentials.tls:
            client.tls_set_context(credentials.tls)
        client.ws_set_options((url.path or "/mqtt") + (url.query and f"?{url.query}"))
        if will:
            client.will_set(*will, qos, retain=self.retaining)
        address = str(url.hostname), settings.port, round(settings.keepalive)
        await asyncio.to_thread(client.connect, *address, **self._options)
        self._stream = client.stream
        self._descriptor = self._stream.socket.fileno()
        with socket.socket(fileno=socket.dup(self._descriptor)) as tcp:  # under TLS or a websocket
            tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # or replies take 40 ms
        self._listen()
        try:
            await self._await_answer()
        except BaseException as error:
            self._close()
            if isinstance(error, ConnectionResetError | BrokenPipeError):
                more = ", and whether it wants a certificate" if settings.encrypted else ""
                raise DialectError(f"it hung up; check the URL's scheme and port{more}") from None
            raise

    async def subscribe(self, topics: list[str], qos: int) -> list[ReasonCode]:
        codes: list[ReasonCode] = []
        for some in _requests(topics):
            self._answer = self._loop.create_future()
            self._paho.subscribe([(topic, qos) for topic in some])
            codes += await self._await_answer()
        return codes

    def unsubscribe(self, topics: list[str]) -> None:
        for some in _requests(topics):
            self._paho.unsubscribe(some)

    async def keep_alive(self) -> None:
        while not (await asyncio.wait([self._lost], timeout=1))[0]:
            self.poll()  # after a stall, the broker's answer may be waiting unread
            self._paho.loop_misc()
            self._flush()
        raise self._lost.result()

    async def round_trip(self) -> bool:
        """Whether, within a second, all that the broker had sent by now has been delivered."""
        _, self._echo_id = self._paho.unsubscribe(_UNUSED_TOPIC)  # a request that changes nothing
        self._flush()
        self._echo = self._loop.create_future()
        await asyncio.wait([self._echo], timeout=1)
        return self._echo.done()

    async def leave(self, will: tuple[str, bytes] | None, qos: int) -> None:
        """Says goodbye, if the broker is still there, and closes the socket."""
        try:
            if will:  # the broker discards a will at a plain goodbye
                self._paho.publish(*will, qos, self.retaining)
            # Sparkplug, whose will is at QoS 1, asks for this reason too. MQTT 3.1.1 sends none.
            reason = "Disconnect with will message" if will and qos else "Normal disconnection"
            self._paho.disconnect(ReasonCode(PacketTypes.DISCONNECT, reason))
            self._flush()
            # Closing first could reset the connection, and discard what was just sent.
            await asyncio.wait([self._lost], timeout=1)
        finally:
            self._close()

    @property
    def unsent(self) -> int:
        return len(self._stream.unsent)

    def publish(self, messages: Iterable[tuple[str, bytes]], *, retain: bool = False) -> None:
        """Sends them at QoS 0, in one write."""
        self._stream.write(messages, retain=retain)
        self._flush()

    def acknowledge(self) -> None:
        """Acknowledges every message delivered so far."""
        if packets := self._stream.unacknowledged:
            for packet in packets:
                self._paho.ack(packet, qos=1)
            packets.clear()
            self._flush()

    def rest(self, seconds: float) -> None:
        """Leaves the socket unread for a moment, so that the next block is larger."""
        if not self._resting and not self._lost.done():
            self._resting = True
            self._loop.remove_reader(self._descriptor)
            self._loop.call_later(seconds, self._listen)

    def poll(self) -> None:
        """Delivers what has arrived."""
        stream = self._stream
        blocks = 0
        while not self._lost.done():
            if messages := stream.read(time.time()):
                self._deliver(messages)
            while stream.for_paho and self._paho.socket():
                self._paho.loop_read()
            if stream.failure:
                self._lose(stream.failure)
            blocks += 1
            if not stream.buffered and (stream.drained or blocks >= _BLOCKS_AT_ONCE):
                return

    def _listen(self) -> None:
        self._resting = False
        if not self._lost.done():
            self._loop.add_reader(self._descriptor, self.poll)

    def _flush(self) -> None:
        if self._lost.done():
            return
        self._stream.flush()
        if self._stream.failure:
            self._lose(self._stream.failure)
        elif self._writing != bool(self._stream.unsent):
            self._writing = not self._writing
            if self._writing:
                self._loop.add_writer(self._descriptor, self._flush)
            else:
                self._loop.remove_writer(self._descriptor)

    async def _await_answer(self) -> Any:
        self._flush()
        either = [self._answer, self._lost]
        patience = min(_LONGEST_ANSWER, self._settings.keepalive)
        await asyncio.wait(either, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
        if self._answer.done():
            return self._answer.result()
        raise self._lost.result() if self._lost.done() else TimeoutError("the broker is silent")

    def _answered(self, answer: object) -> None:
        with contextlib.suppress(asyncio.InvalidStateError):
            self._answer.set_result(answer)

    def _on_connect(
        self,
        _client: object,
        _data: object,
        flags: paho.ConnectFlags,
        code: ReasonCode,
        properties: Properties | None,
    ) -> None:
        if code == "Unsupported protocol version":
            self._lose(DialectError("the broker does not speak this `mqtt.protocol`"))
        elif code == "Retain not supported":
            self._lose(DialectError(f"the broker answered: {code}"))
        elif code.is_failure:
            self._lose(ConnectionRefusedError(f"the broker answered: {code}"))
        else:
            self.resumed = flags.session_present
            expiry = getattr(properties, "SessionExpiryInterval", _NEVER_EXPIRES)
            self.expiry = None if expiry == _NEVER_EXPIRES else expiry
            self._answered(None)

    def _on_unsubscribe(self, _client: object, _data: object, packet_id: int, *_: object) -> None:
        if packet_id == self._echo_id and not self._echo.done():
            self._echo.set_result(None)

    def _on_disconnect(
        self,
        _client: object,
        _data: object,
        flags: paho.DisconnectFlags,
        code: ReasonCode,
        _: object,
    ) -> None:
        if flags.is_disconnect_packet_from_server:
            self._lose(ConnectionResetError(f"the broker closed the connection: {code}"))
        elif code == "Keep alive timeout":
            self._lose(TimeoutError("the broker stopped answering"))
        elif code.is_failure:
            self._lose(DialectError("the answer was not MQTT; check the URL's scheme and port"))

    def _lose(self, error: OSError) -> None:
        if not self._lost.done():
            self._lost.set_result(error)
            self._loop.remove_reader(self._descriptor)
            self._loop.remove_writer(self._descriptor)

    def _close(self) -> None:
        self._lose(ConnectionAbortedError())
        self._stream.socket.close()


def _requests(topics: list[str]) -> list[list[str]]:
    return [topics[at : at + _MOST_FILTERS] for at in range(0, len(topics), _MOST_FILTERS)]


def _properties(persistent: bool) -> Properties:
    properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    if persistent:
        properties.SessionExpiryInterval = _NEVER_EXPIRES
        properties.ReceiveMaximum = _MOST_IN_FLIGHT
    return properties
