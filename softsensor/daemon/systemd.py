"""Telling systemd how the service is doing. Outside systemd, nothing here has any effect."""

import contextlib
import math
import os
import socket
import time
from pathlib import Path

from softsensor.events import UsageError


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
            link.setblocking(False)
            link.sendto(state.encode(), "\0" + address[1:] if address[0] == "@" else address)


class Watchdog:
    """Feeding it costs nothing until a quarter of systemd's patience has passed."""

    def __init__(self) -> None:
        self._every = float(os.environ.get("WATCHDOG_USEC") or math.inf) / 1e6 / 4
        self._fed = time.monotonic()

    def feed(self) -> None:
        if time.monotonic() - self._fed >= self._every:
            self._fed = time.monotonic()
            notify("WATCHDOG=1")


def check_lasting(state_dir: Path) -> None:
    """Refuses the only places where a sandboxed service can write and later find nothing."""
    if not (granted := os.environ.get("STATE_DIRECTORY")):
        return
    for folder in ("/tmp", "/var/tmp", "/dev/shm"):
        if state_dir.resolve().is_relative_to(folder) and not Path(granted).is_relative_to(folder):
            raise UsageError(
                f"state_dir: a service's {folder} does not last, and every lab would go with it; "
                f"remove `state_dir` to use {granted}"
            )
