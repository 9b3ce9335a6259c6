"""Limits the processor time that a busy daemon spends on turns of its pipeline.

A turn costs much the same for one row as for fifty, so fewer and larger turns are cheaper.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_SHARE = 0.05  # of the processor, which turns may use without being held back
_BURST = 0.02  # seconds of it that can be saved up, or owed


class Allowance:
    """Processor time, earned at a steady rate and spent on turns."""

    def __init__(self) -> None:
        self._credit, self._counted_at = _BURST, time.monotonic()

    @property
    def overdrawn(self) -> bool:
        return self._credit < 0

    @contextmanager
    def spending(self) -> Iterator[None]:
        started = time.thread_time()
        yield
        now, spent = time.monotonic(), time.thread_time() - started
        credit = self._credit + _SHARE * (now - self._counted_at) - spent
        self._credit, self._counted_at = min(max(credit, -_BURST), _BURST), now
