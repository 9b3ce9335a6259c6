"""The daemon: it drives the engine from MQTT, and serves HTTP and the operator's socket.

The worker and the operator's commands import parts of this package, so it loads nothing itself.
"""

import signal
from pathlib import Path
from typing import TYPE_CHECKING

from softsensor.daemon.thrift import save_memory

if TYPE_CHECKING:
    from softsensor.config import Config


def serve(source: "Path | Config") -> None:
    """Runs until SIGTERM or SIGINT. Given a path, it reads the file again at each SIGHUP."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # an early reload must not end the process
    save_memory()
    from softsensor.daemon.service import run

    run(source)
