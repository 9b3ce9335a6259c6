"""Faults inside messages that are otherwise accepted."""

import time
from collections import Counter
from collections.abc import Callable

from softsensor.events import RejectedError

Refusals = list[tuple[str, RejectedError]]  # each with the tag or lab that it is about

_QUIET_FOR = 3600.0  # seconds before the same problem is told again
_MOST_TOLD = 1000  # in that time


class ProblemLog:
    """Counts every problem, and tells of each one at a limited rate."""

    def __init__(self, warn: Callable[[str], object]) -> None:
        self.counts: Counter[str] = Counter()
        self.told: dict[tuple[str, str], str] = {}  # (reason, subject): what was said
        self._warn = warn
        self._since = time.monotonic()

    def note(self, reason: str, subject: str, detail: str) -> None:
        self.counts[reason] += 1
        if time.monotonic() - self._since > _QUIET_FOR:
            self._since = time.monotonic()
            self.told.clear()
        if (reason, subject) not in self.told and len(self.told) < _MOST_TOLD:
            self.told[reason, subject] = detail
            self._warn(f"{subject}: {detail}")

    def settle(self, refused: Refusals, any_kept: bool) -> None:
        """Raises if nothing in the message can be kept. Otherwise it notes each faulty part."""
        if refused and not any_kept:
            subject, error = refused[0]
            raise RejectedError(error.reason, f"{subject}: {error}")
        for subject, error in refused:
            self.note(error.reason, subject, str(error))
