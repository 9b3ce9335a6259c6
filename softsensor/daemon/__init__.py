"""The daemon: it drives the engine from MQTT, and serves HTTP and the operator's socket.

The worker and the operator's commands import parts of this package, so it loads nothing itself.
"""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from softsensor.daemon import logs
from softsensor.memory import save_memory

if TYPE_CHECKING:
    from softsensor.config import Config


def serve(source: "Path | Config") -> None:
    """Runs until SIGTERM or SIGINT. Given a path, it reads the file again at each reload."""
    # Until the service takes the signals over, there is nothing to reload and nothing to save.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    save_memory()
    logs.configure()
    from softsensor.daemon.service import run

    run(source)
