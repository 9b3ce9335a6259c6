"""The demo's daemon. It stops when stdin closes, so it goes even if the demo is killed."""

import os
import signal
import sys
import threading
from pathlib import Path

from softsensor.daemon import serve
from softsensor.events import FatalError, UsageError


def _stop_with_the_demo() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_the_demo, daemon=True).start()
    try:
        serve(Path(sys.argv[1]))
    except (FatalError, UsageError) as error:
        sys.exit(str(error))
