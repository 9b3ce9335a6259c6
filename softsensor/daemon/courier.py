"""Hands messages to the engine.

A message that cannot be decoded is refused, and a lab's is kept. A failure inside the engine is
never caught here: it may have left a change half made, so the daemon must stop without a commit.
"""

import logging
import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from softsensor.config import Config
from softsensor.daemon.stream import Message
from softsensor.engine import Engine
from softsensor.events import Lab, RejectedError
from softsensor.store import Store
from softsensor.views.process import ProcessStats
from softsensor.wire import Decoder
from softsensor.wire.rows import too_large

log = logging.getLogger(__name__)
T = TypeVar("T")


class Courier:
    """Decodes messages, and counts those that it refuses."""

    def __init__(
        self,
        config: Config,
        engine: Engine,
        store: Store,
        stats: ProcessStats,
        previous: Decoder | None,
    ) -> None:
        self.decoder = Decoder(config, previous, _warn)
        self._config, self._engine, self._store, self._stats = config, engine, store, stats
        stats.bad_values = self.decoder.problems

    def measurements(self, messages: list[Message]) -> None:
        decode, accept = self.decoder.measurements, self._engine.accept
        for message in messages:
            for readings in self._decoded("measurement", message, decode)[0]:
                try:
                    accept(readings, message.arrival)
                except RejectedError as error:  # the message's other rows may be sound
                    self._refuse("measurement", message, error)

    def gap(self, now: float) -> None:
        """Measurements were missed, so a silent tag may have changed."""
        for readings in self.decoder.disconnected(now):
            if self._config.clock == "data":  # which the wall's time must not move
                readings.time = max(self._engine.view(s).now or 0.0 for s in self._config.sensors)
            try:
                self._engine.accept(readings, now)
            except RejectedError as error:
                self._stats.rejected[error.reason] += 1

    def labs(self, waiting: deque[Message | Lab], until: float) -> None:
        """Take labs off the queue until a monotonic time. The store then awaits a commit."""
        while waiting and time.monotonic() < until:
            if isinstance(message := waiting.popleft(), Lab):
                self._engine.accept(message, time.time())
                continue
            problems = self.decoder.problems.total()
            labs, reason = self._decoded("lab", message, self.decoder.labs)
            waiting.extendleft(reversed(labs))
            if not reason and self.decoder.problems.total() > problems:
                reason = "a part of it could not be read"
            if reason and message.payload:
                self._store.keep_unreadable(message.arrival, message.topic, message.payload, reason)

    def _decoded(
        self, kind: str, message: Message, decode: Callable[[str, bytes, float, bool], list[T]]
    ) -> tuple[list[T], str]:
        """What the message holds, or else why it cannot be read."""
        try:
            if message.truncated:
                raise too_large()
            return decode(message.topic, message.payload, message.arrival, message.retained), ""
        except Exception as error:
            self._refuse(kind, message, error)
            return [], str(error)

    def _refuse(self, kind: str, message: Message, error: Exception) -> None:
        reason = error.reason if isinstance(error, RejectedError) else "internal"
        self._stats.rejected[reason] += 1
        log.warning(
            "refused a %s message on %.200s: %s",
            kind,
            message.topic,
            error,
            exc_info=None if isinstance(error, RejectedError) else error,
            extra={"kind": (kind, reason)},
        )


def _warn(text: str) -> None:
    # The decoder tells of each tag's problem only once an hour, so let many through.
    log.warning("%s", text, extra={"burst": 100})
