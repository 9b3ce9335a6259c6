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
_BATCH = 128  # messages; with many sensors on one tag, even these take a while


class _Batch(NamedTuple):
    messages: list[Message]
    weight: int
    queued_at: float  # by the monotonic clock


_GAP = _Batch([], 0, -math.inf)


class Inbox:
    """The oldest measurements are dropped when there is no room or, if `live`, no more time.

    Labs are never dropped. The broker sends only so many that are not yet acknowledged.
    """

    def __init__(self, stats: ProcessStats, *, live: bool) -> None:
        self.stirred = asyncio.Event()  # there may be something to do
        self.labs: deque[Message | Lab] = deque()  # a message turns into its labs
        self.waiting = 0  # measurement messages
        self.last_queued = -math.inf
        self._batches: deque[_Batch] = deque()
        self._weight = 0
        self._patience = LONGEST_WAIT if live else math.inf
        self._stats = stats

    def __bool__(self) -> bool:
        return bool(self._batches)

    @property
    def oldest(self) -> float | None:
        """When the first of the waiting measurements arrived."""
        return next((each.messages[0].arrival for each in self._batches if each.messages), None)

    @property
    def first_queued(self) -> float:
        return self._batches[0].queued_at if self._batches else -math.inf

    def add_labs(self, messages: list[Message]) -> None:
        self._stats.labs.messages += len(messages)
        self.labs += messages
        self.stirred.set()

    def add_measurements(self, messages: list[Message]) -> None:
        now, batches = time.monotonic(), self._batches
        for start in range(0, len(messages), _BATCH):
            some = messages[start : start + _BATCH]
            batches.append(_Batch(some, weight(some), now))
            self._weight += batches[-1].weight
        self.last_queued = now
        self.waiting += len(messages)
        self._stats.measurements.messages += len(messages)
        self._drop_excess(now)
        self.stirred.set()

    def add_gap(self) -> None:
        self._batches.append(_GAP)
        self.stirred.set()

    def take(self) -> list[Message]:
        """The oldest measurements. An empty list marks where some were missed."""
        batch = self._batches.popleft()
        self._weight -= batch.weight
        self.waiting -= len(batch.messages)
        return batch.messages

    def _drop_excess(self, now: float) -> None:
        dropped = []
        while self._batches and (
            self._weight > CAPACITY
            or self._batches[0] is _GAP
            or self._batches[0].queued_at < now - self._patience
        ):
            dropped.append(len(self.take()))
        if dropped:  # which may be only an earlier gap
            self._batches.appendleft(_GAP)
        if any(dropped):
            self._stats.dropped += sum(dropped)
            log.warning("measurements come faster than they can be used; dropping the oldest")
