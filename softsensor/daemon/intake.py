"""Handing messages to the engine. No message can stop the daemon, and no lab is thrown away."""

import logging

from softsensor.config import Config
from softsensor.daemon.stream import Message
from softsensor.engine import Engine
from softsensor.events import FatalError, RejectedError
from softsensor.store import Store
from softsensor.views.process import ProcessStats
from softsensor.wire import Decoder
from softsensor.wire.rows import too_large

log = logging.getLogger(__name__)


class Intake:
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
            try:
                if message.truncated:
                    raise too_large()
                now = message.arrival
                for readings in decode(message.topic, message.payload, now, message.retained):
                    try:
                        accept(readings, now)
                    except RejectedError as error:  # the message's other rows may be sound
                        self._refuse("measurement", message, error)
            except Exception as error:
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

    def labs(self, messages: list[Message]) -> None:
        """Afterwards the store holds each message, as labs or as it came, and awaits a commit."""
        for message in messages:
            reason = self._lab(message)
            if reason and message.payload:
                self._store.keep_unreadable(message.arrival, message.topic, message.payload, reason)

    def _lab(self, message: Message) -> str | None:
        """Why the message, or a part of it, could not be read."""
        now, problems = message.arrival, self.decoder.problems.total()
        try:
            if message.truncated:
                raise too_large()
            for lab in self.decoder.labs(message.topic, message.payload, now, message.retained):
                self._engine.accept(lab, now)
        except Exception as error:
            self._refuse("lab", message, error)
            return str(error)
        return (
            "a part of it could not be read" if self.decoder.problems.total() > problems else None
        )

    def _refuse(self, kind: str, message: Message, error: Exception) -> None:
        if isinstance(error, FatalError):
            raise error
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
