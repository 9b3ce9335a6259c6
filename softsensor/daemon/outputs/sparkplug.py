"""Estimates for a Sparkplug B host, on a connection whose will is the node's death.

To a host, silence means that nothing has changed. So the node itself turns an estimate bad when it
expires. Only each sensor's newest estimate is held, and it is sent when the broker can take it.
"""

import asyncio
import logging
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from softsensor.config import Config
from softsensor.config.sparkplug import SparkplugOutput
from softsensor.daemon.identity import Identity
from softsensor.daemon.mqtt import Connection
from softsensor.daemon.session import Session
from softsensor.daemon.stream import Message
from softsensor.events import Predictions
from softsensor.wire.sparkplug_output import (
    SEQUENCE_LENGTH,
    HostState,
    NodePayloads,
    asks_rebirth,
    death,
    node_topic,
)

log = logging.getLogger(__name__)

_TICK = 0.2  # seconds between tries while the broker is slow
_UNHEARD = HostState(online=False, timestamp=-math.inf)


class EdgeNode:
    """One edge node with no devices. Its connection has no bearing on `/healthz`."""

    def __init__(self, settings: SparkplugOutput, config: Config) -> None:
        self._settings, self._data_clock = settings, config.clock == "data"
        units = {name: each.unit for name, each in config.sensors.items()}
        self._payloads = NodePayloads(units, {name for name in units if config.sensors[name].spec})
        self._expiries: dict[str, float] = {}  # by the monotonic clock
        self._stirred = asyncio.Event()
        self._subscribed = self._born = self._rebirth_asked = False
        self._host = _UNHEARD
        self._commands = node_topic(settings, "NCMD")
        states = [f"spBv1.0/STATE/{settings.primary_host}"] if settings.primary_host else []
        suffix = f"spb{config.outputs.index(settings)}"
        self._connection = Connection(
            config.mqtt,
            f"Sparkplug node {settings.group}/{settings.node}",
            f"{config.mqtt.client_id or Identity.load(config.state_dir).client_id}-{suffix}",
            [self._commands, *states],
            self._hear,
            qos=1,
            on_up=self._on_up,
            on_down=self._on_down,
        )
        self._last_number = config.state_dir / f"{suffix}.bdseq"
        self._birth_number = -1
        with suppress(OSError, ValueError):  # a host also accepts a count that starts again
            self._birth_number = int(self._last_number.read_text())
        self._renew_will()

    async def start(self) -> None:
        self._task = asyncio.create_task(self._run())

    def publish(self, predictions: Sequence[Predictions]) -> None:
        now, monotonic = time.time(), time.monotonic()
        for each in predictions:
            live = _moved_to(now, each) if self._data_clock else each
            self._payloads.update(live)
            self._expiries[live.sensor] = monotonic + float(live.valid_until[-1]) - now
        self._stirred.set()

    async def stop(self) -> None:
        self._task.cancel()
        with suppress(asyncio.CancelledError):
            await self._task

    async def _run(self) -> None:
        """Should serving ever fail, the connection ends too, so no host keeps an old value."""
        while True:
            async with asyncio.TaskGroup() as tasks:
                connecting = tasks.create_task(self._connection.run())
                await self._serve()
                connecting.cancel()

    async def _serve(self) -> None:
        """Returns when the primary host leaves, after which the node must die and connect again."""
        while self._welcome or not self._born:
            self._stirred.clear()
            wait = self._expire()
            if (session := self._connection.session) and self._subscribed and self._welcome:
                self._send(session)
            with suppress(TimeoutError):
                async with asyncio.timeout(min(wait, _TICK)):
                    await self._stirred.wait()
        self._born = False
        log.warning("%s: the primary host has gone offline", self._connection.name)

    @property
    def _welcome(self) -> bool:
        return self._host.online or not self._settings.primary_host

    def _expire(self) -> float:
        """Returns the seconds until the next estimate expires."""
        now = time.monotonic()
        for sensor in [name for name, expiry in self._expiries.items() if not expiry > now]:
            del self._expiries[sensor]
            self._payloads.expire(sensor, time.time())
        return min(self._expiries.values(), default=math.inf) - now

    def _send(self, session: Session) -> None:
        if session.unsent:
            return
        if self._rebirth_asked or not self._born:
            birth = self._payloads.birth(self._birth_number, time.time())
            session.publish([(node_topic(self._settings, "NBIRTH"), birth)])
            self._born, self._rebirth_asked = True, False
        elif data := self._payloads.data(time.time()):
            session.publish([(node_topic(self._settings, "NDATA"), data)])

    def _hear(self, messages: list[Message]) -> None:
        for message in messages:
            if message.topic == self._commands:
                self._rebirth_asked |= asks_rebirth(message.payload)
            else:
                self._rebirth_asked |= not self._host.online  # it may be back before we have left
                self._host = self._host.after(message.payload)
        if session := self._connection.session:
            session.acknowledge()
        self._stirred.set()

    def _on_up(self, _: Session) -> None:
        self._subscribed = True
        with suppress(OSError):
            self._last_number.write_text(str(self._birth_number))
        if host := self._settings.primary_host:
            log.info("%s: it publishes only while %s is online", self._connection.name, host)
        self._stirred.set()

    def _on_down(self) -> None:
        self._subscribed = self._born = False
        self._host = _UNHEARD
        self._renew_will()

    def _renew_will(self) -> None:
        self._birth_number = (self._birth_number + 1) % SEQUENCE_LENGTH
        will = death(self._birth_number, time.time())
        self._connection.will = node_topic(self._settings, "NDEATH"), will


def _moved_to(now: float, predictions: Predictions) -> Predictions:
    """The same predictions, as if the newest were for the present."""
    shift = now - predictions.time[-1]
    time, valid_until = predictions.time + shift, predictions.valid_until + shift
    return replace(predictions, time=time, valid_until=valid_until)
