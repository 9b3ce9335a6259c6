"""Messages that have been read and wait for the engine."""

import asyncio
import logging
from collections import deque

from softsensor.daemon.mqtt import Message, weight
from softsensor.views.process import ProcessStats

log = logging.getLogger(__name__)

CAPACITY = 100 << 20  # bytes of memory for measurements
_GAP: tuple[list[Message], int] = ([], 0)


class Inbox:
    """Measurements queue in blocks, and the oldest are dropped when there is no room.

    Labs need no bound: all of them are taken between one read of their socket and the next.
    """

    def __init__(self, stats: ProcessStats) -> None:
        self.stirred = asyncio.Event()  # there may be something to do
        self.labs: list[Message] = []
        self.waiting = 0  # measurement messages
        self._blocks: deque[tuple[list[Message], int]] = deque()
        self._weight = 0
        self._stats = stats

    def __bool__(self) -> bool:
        return bool(self._blocks)

    @property
    def oldest(self) -> float | None:
        """When the first of the waiting measurements arrived."""
        return next((block[0].arrival for block, _ in self._blocks if block), None)

    def add_labs(self, messages: list[Message]) -> None:
        self._stats.labs.messages += len(messages)
        self.labs += messages
        self.stirred.set()

    def add_measurements(self, messages: list[Message]) -> None:
        self._stats.measurements.messages += len(messages)
        size = weight(messages)
        self._blocks.append((messages, size))
        self._weight += size
        self.waiting += len(messages)
        if self._weight > CAPACITY:
            log.warning("measurements come faster than they can be used; dropping the oldest")
            while self._weight > CAPACITY:
                self._stats.dropped += len(self.take())
            self._blocks.appendleft(_GAP)
        self.stirred.set()

    def add_gap(self) -> None:
        self._blocks.append(_GAP)
        self.stirred.set()

    def take(self) -> list[Message]:
        """The oldest block of measurements. An empty one marks where some were missed."""
        messages, size = self._blocks.popleft()
        self._weight -= size
        self.waiting -= len(messages)
        return messages
