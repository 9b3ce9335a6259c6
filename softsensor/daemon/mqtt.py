"""A connection to the broker that keeps coming back, and a one-off listener."""

import asyncio
import contextlib
import logging
import random
import secrets
import ssl
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product

from softsensor.config.network import Mqtt
from softsensor.config.values import spoken
from softsensor.daemon.session import DialectError, Session
from softsensor.daemon.stream import Message, weight
from softsensor.events import FatalError, UsageError
from softsensor.views.process import ConnectionStats

log = logging.getLogger(__name__)

_FIRST_WAIT, _LONGEST_WAIT = 0.25, 8.0
_BRIEF = 30.0  # a stay shorter than this does not end the back-off
_MOST_HEARD = 100 << 20  # bytes that `listen` keeps


@dataclass
class Connection:
    """A connection to the broker. `run` opens a new Session after each failure, until cancelled."""

    settings: Mqtt
    name: str
    client_id: str
    topics: Sequence[str] = ()
    deliver: Callable[[list[Message]], None] = lambda _: None
    qos: int = 0  # of the subscriptions and the will
    persistent: bool = False  # the broker keeps the session while we are away
    former_topics: Sequence[str] = ()  # which that session may still hold
    will: tuple[str, bytes] | None = None
    greeting: tuple[str, bytes] | None = None  # with one, both are retained if the broker allows
    on_up: Callable[[Session], None] = lambda _: None
    on_down: Callable[[], None] = lambda: None
    stats: ConnectionStats = field(default_factory=ConnectionStats)
    session: Session | None = None

    async def run(self) -> None:
        failures = brief_stays = 0
        while True:
            try:
                session = await self.open()
            except (OSError, UsageError) as error:
                self._warn("cannot connect to %s: %s", self.settings.address, _cause(error))
                failures, brief_stays = failures + 1, 0
            else:
                began = time.monotonic()
                try:
                    await self.stay(session)
                except OSError as error:
                    self._warn("lost %s: %s", self.settings.address, _cause(error))
                self.stats.reconnects += 1
                failures = 0
                brief_stays = brief_stays + 1 if time.monotonic() - began < _BRIEF else 0
                if brief_stays >= 2:
                    self._warn(
                        "dropped again soon after connecting; another client may be using the "
                        "client id %s: give each daemon its own `mqtt.client_id`",
                        self.client_id,
                    )
            wait = min(_FIRST_WAIT * 2 ** min(failures + brief_stays, 10), _LONGEST_WAIT)
            await asyncio.sleep(wait * random.uniform(0.5, 1))

    async def open(self) -> Session:
        """Tries MQTT 5 and a retained will first, then without, as a refusal may be a hang-up."""
        protocol = self.settings.protocol
        versions = (True, False) if protocol == "auto" else (protocol != "3.1.1",)
        *preferred, last = product((True, False) if self.greeting else (False,), versions)
        for dialect in preferred:
            with contextlib.suppress(DialectError):
                return await self._open(*dialect)
        return await self._open(*last)

    async def _open(self, retaining: bool, version5: bool) -> Session:
        session = Session(
            self.settings,
            self.client_id,
            self.deliver,
            version5=version5,
            persistent=self.persistent,
            retaining=retaining,
        )
        await session.open(self.will, self.qos)
        return session

    async def stay(self, session: Session) -> None:
        """Raises OSError when the connection is lost."""
        self.session, self.stats.connected = session, True
        will = self.will  # `on_down` may set another for the next connection
        try:
            self.stats.subscribed = await self._subscribe(session)
            log.info("%s: connected to %s as %s", self.name, self.settings.address, self.client_id)
            if self.persistent and session.expiry is not None:
                self._warn(
                    "the broker keeps the session for only %s, so a longer outage loses labs; "
                    "raise its limit on session expiry",
                    spoken(session.expiry),
                )
            if self.greeting:
                session.publish([self.greeting], retain=session.retaining)
                if not session.retaining:
                    self._warn("the broker retains nothing, so %s is not kept", self.greeting[0])
            self.on_up(session)
            await session.keep_alive()
        finally:
            self.session = None
            self.stats.connected = self.stats.subscribed = False
            self.on_down()
            await session.leave(will, self.qos)

    async def _subscribe(self, session: Session) -> bool:
        if stale := [topic for topic in self.former_topics if topic not in self.topics]:
            session.unsubscribe(stale)
        topics = list(dict.fromkeys(self.topics))
        codes = await session.subscribe(topics, self.qos)
        for topic, code in zip(topics, codes, strict=False):
            if code.is_failure:
                self._warn("the broker refuses %s (%s); allow it, then restart", topic, code)
            elif self.persistent and code.value < self.qos:
                self._warn("the broker grants %s at QoS 0 only, so labs can be lost", topic)
        return not any(code.is_failure for code in codes)

    def _warn(self, message: str, *arguments: object) -> None:
        log.warning(f"%s: {message}", self.name, *arguments, extra={"kind": (self.name, message)})


def _cause(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); see `mqtt.tls.ca_file`"
    if isinstance(error, ssl.SSLError):
        return (
            f"TLS failed ({error.strerror}); is this its TLS port, and does it want a certificate?"
        )
    return getattr(error, "strerror", None) or str(error)


def listen(settings: Mqtt, topics: Sequence[str], seconds: float) -> list[Message]:
    """What arrives in that time. It has a client id of its own, so no daemon is disturbed."""
    heard: list[Message] = []
    room = _MOST_HEARD

    def hear(messages: list[Message]) -> None:
        nonlocal room
        if room > 0:
            heard.extend(messages)
            room -= weight(messages)

    async def visit() -> None:
        connection = Connection(
            settings, "listening", f"softsensor-{secrets.token_hex(6)}", topics, hear
        )
        staying = asyncio.create_task(connection.stay(await connection.open()))
        if (await asyncio.wait([staying], timeout=seconds))[0]:
            staying.result()

    try:
        asyncio.run(visit())
    except OSError as error:
        raise FatalError(f"cannot listen to {settings.address}: {_cause(error)}") from None
    return heard
