"""Logging to stderr: one line a record, at a limited rate, in the journal's form under systemd."""

import logging
import math
import os
import sys
import textwrap
import time
from collections.abc import Callable

_BURST, _EVERY = 5, 30.0  # of each kind of warning: five at once, then one every 30 s
_LONGEST = 1000  # characters
_PRIORITIES = {logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}  # as syslog numbers them


def printable(text: str) -> str:
    """Text that came over MQTT must not start a line or steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class RateLimit(logging.Filter):
    """Limits warnings and errors by the line that logs them.

    `extra` may give a `kind`, of which each is limited apart, and a larger `burst`. A record
    with a `kind` is limited whatever its level.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._kinds: dict[object, tuple[float, int]] = {}  # end of its limit, lines withheld

    def filter(self, record: logging.LogRecord) -> bool:
        extra, now = vars(record), self._clock()
        if record.levelno < logging.WARNING and "kind" not in extra:
            return True
        kind = record.pathname, record.lineno, extra.get("kind")
        quiet_at, withheld = self._kinds.get(kind, (-math.inf, 0))
        if quiet_at - now > (extra.get("burst", _BURST) - 1) * _EVERY:
            self._kinds[kind] = quiet_at, withheld + 1
            return False
        self._kinds[kind] = max(quiet_at, now) + _EVERY, 0
        record.withheld = withheld
        return True


class LineFormatter(logging.Formatter):
    """Starts each line with the time and level, or under systemd with the journal's priority."""

    def __init__(self, *, journal: bool) -> None:
        super().__init__()
        self._journal = journal

    def format(self, record: logging.LogRecord) -> str:
        lines = [printable(record.getMessage()[:_LONGEST])]
        if withheld := vars(record).get("withheld"):
            lines[0] += f" (and {withheld} more like it)"
        if record.exc_info:
            lines += self.formatException(record.exc_info).splitlines()
        if self._journal:
            start = f"<{_PRIORITIES.get(record.levelno, 2)}>"
        else:
            stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
            start = f"{stamp} {record.levelname} "
        return "\n".join(start + line for line in lines)


def as_error(text: str) -> str:
    """For standard error, where the journal would take an unmarked line for information."""
    return textwrap.indent(text, f"<{_PRIORITIES[logging.ERROR]}>") if _to_journal() else text


def _to_journal() -> bool:
    target = os.fstat(2)
    return os.environ.get("JOURNAL_STREAM") == f"{target.st_dev}:{target.st_ino}"


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(LineFormatter(journal=_to_journal()))
    handler.addFilter(RateLimit())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("softsensor").setLevel(logging.INFO)
    logging.captureWarnings(True)
    sys.excepthook = lambda *crash: logging.error("stopped by an unexpected error", exc_info=crash)
