"""Messages that have been read and wait for the engine."""

import asyncio
import logging
import math
import time
from collections import deque
from typing import NamedTuple

from softsensor.daemon.stream import Message, weight
from softsensor.events import Lab
from softsensor.views.process import ProcessStats

log = logging.getLogger(__name__)

CAPACITY = 100 << 20  # bytes of memory for measurements
LONGEST_WAIT = 30.0  # seconds by which live estimates may fall behind
_GROUP_SIZE = 128  # messages; with many sensors on one tag, even these take a while


class _MessageGroup(NamedTuple):
    """Measurement messages that are handed to the engine, or dropped, together."""

    messages: list[Message]
    weight: int
    queued_at: float  # by the monotonic clock


_GAP = _MessageGroup([], 0, -math.inf)


class Inbox:
    """Two queues between the connections and the engine: measurements and labs.

    The oldest measurements are dropped when they take too much memory or, if `live`, have waited
    too long. Labs are never dropped, as the broker sends only so many before they are acknowledged.
    """

    def __init__(self, stats: ProcessStats, *, live: bool) -> None:
        self.stirred = asyncio.Event()  # there may be something to do
        self.labs: deque[Message | Lab] = deque()  # a message turns into its labs
        self.waiting = 0  # measurement messages
        self.last_queued = -math.inf
        self._groups: deque[_MessageGroup] = deque()
        self._weight = 0
        self._patience = LONGEST_WAIT if live else math.inf
        self._stats = stats

    def __bool__(self) -> bool:
        return bool(self._groups)

    @property
    def oldest(self) -> float | None:
        """When the first of the waiting measurements arrived."""
        return next((each.messages[0].arrival for each in self._groups if each.messages), None)

    @property
    def first_queued(self) -> float:
        return self._groups[0].queued_at if self._groups else -math.inf

    def add_labs(self, messages: list[Message]) -> None:
        self._stats.labs.messages += len(messages)
        self.labs += messages
        self.stirred.set()

    def add_measurements(self, messages: list[Message]) -> None:
        now, groups = time.monotonic(), self._groups
        for start in range(0, len(messages), _GROUP_SIZE):
            some = messages[start : start + _GROUP_SIZE]
            groups.append(_MessageGroup(some, weight(some), now))
            self._weight += groups[-1].weight
        self.last_queued = now
        self.waiting += len(messages)
        self._stats.measurements.messages += len(messages)
        self._drop_excess(now)
        self.stirred.set()

    def add_gap(self) -> None:
        self._groups.append(_GAP)
        self.stirred.set()

    def take(self) -> list[Message]:
        """The oldest measurements. An empty list marks where some were missed."""
        group = self._groups.popleft()
        self._weight -= group.weight
        self.waiting -= len(group.messages)
        return group.messages

    def _drop_excess(self, now: float) -> None:
        dropped = []
        while self._groups and (
            self._weight > CAPACITY
            or self._groups[0] is _GAP
            or self._groups[0].queued_at < now - self._patience
        ):
            dropped.append(len(self.take()))
        if dropped:  # which may be only an earlier gap
            self._groups.appendleft(_GAP)
        if any(dropped):
            self._stats.dropped += sum(dropped)
            log.warning("measurements come faster than they can be used; dropping the oldest")
