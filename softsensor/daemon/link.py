"""The daemon's connections to the broker, and what each is for.

Labs have their own, so that no flood of measurements can push them out of the broker's queue.
"""

import asyncio
import logging
from collections.abc import Callable, Iterable

from softsensor.config import Config
from softsensor.daemon.identity import Identity
from softsensor.daemon.inbox import Inbox
from softsensor.daemon.mqtt import Connection
from softsensor.daemon.session import Session
from softsensor.daemon.stream import Message
from softsensor.views.process import ProcessStats
from softsensor.wire.sparkplug_output import node_topic

log = logging.getLogger(__name__)

_CONGESTED = 4 << 20  # bytes that the broker has not taken yet
_BAD = b"2"
_Deliver = Callable[[list[Message]], None]


class Link:
    """The connections for measurements, for labs and for each controlled sensor's last will."""

    def __init__(self, config: Config, inbox: Inbox, stats: ProcessStats) -> None:
        settings = config.mqtt
        self._identity = Identity.load(config.state_dir)
        client_id = settings.client_id or self._identity.client_id
        self.presence = f"{settings.prefix}/daemon/{client_id}"
        self.measurements = Connection(
            settings,
            "measurements",
            client_id,
            [feed.topic for feed in config.measurements],
            _without_echoes(config, inbox.add_measurements),
            will=(self.presence, b"offline"),
            greeting=(self.presence, b"online"),
            on_down=inbox.add_gap,
            stats=stats.measurements,
        )
        self.labs = Connection(
            settings,
            "labs",
            f"{client_id}-labs",
            [feed.topic for feed in config.lab_feeds],
            _without_echoes(config, inbox.add_labs),
            qos=1,
            persistent=True,
            former_topics=self._identity.lab_topics,
            on_up=self._check_session,
            stats=stats.labs,
        )
        # A connection has one will, so each sensor that a controller reads has a connection.
        self._will_connections = [
            Connection(
                settings,
                f"{name} (last will)",
                f"{client_id}-will{number}",
                will=bad_status(config, name),
            )
            for number, name in enumerate(_controlled(config))
        ]

    @staticmethod
    def outlasts(old: Config, new: Config) -> bool:
        """Whether the connections made for one config serve another."""

        def needs(config: Config) -> object:
            topics = [
                [feed.topic for feed in each] for each in (config.measurements, config.lab_feeds)
            ]
            return config.mqtt, topics, _controlled(config)

        return needs(old) == needs(new)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for connection in (self.measurements, self.labs, *self._will_connections):
                tasks.create_task(connection.run())

    @property
    def congested(self) -> bool:
        session = self.measurements.session
        return session is not None and session.unsent > _CONGESTED

    def publish(self, messages: Iterable[tuple[str, bytes]]) -> bool:
        """Whether they were sent. Nothing is queued while the broker is away."""
        if session := self.measurements.session:
            session.publish(messages)
        return session is not None

    def _check_session(self, session: Session) -> None:
        if self._identity.lab_topics and not session.resumed:
            log.warning(
                "labs: the broker kept no session, so any lab sent since the last connection is "
                "lost; turn on its persistence, and send those labs again"
            )
        if self._identity.lab_topics != self.labs.topics:
            self._identity.lab_topics = list(self.labs.topics)
            self._identity.save()


def bad_status(config: Config, sensor: str) -> tuple[str, bytes]:
    return f"{config.mqtt.prefix}/{sensor}/status", _BAD


def _without_echoes(config: Config, deliver: _Deliver) -> _Deliver:
    """A feed on spBv1.0/# also brings our own edge node, whose estimates are no readings."""
    own = {
        node_topic(output, kind)
        for output in config.outputs
        if output.format == "sparkplug"
        for kind in ("NBIRTH", "NDATA", "NDEATH", "NCMD")
    }

    def deliver_others(messages: list[Message]) -> None:
        if others := [each for each in messages if each.topic not in own]:
            deliver(others)

    return deliver_others if own else deliver


def _controlled(config: Config) -> list[str]:
    return [name for name, sensor in config.sensors.items() if sensor.control]
