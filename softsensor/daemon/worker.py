"""The worker's process: pickled jobs on stdin, and on stdout each one's result and error."""

import contextlib
import os
import pickle
import sys
import threading
import traceback
from collections.abc import Callable

from softsensor.memory import save_memory


def work(job: Callable[[], object]) -> None:
    answer: tuple[object, str]
    try:
        answer = job(), ""
    except Exception as error:
        traceback.print_exc()
        answer = None, f"{type(error).__name__}: {error}"
    pickle.dump(answer, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
    sys.stdout.buffer.flush()


def main() -> None:
    save_memory()
    # This thread only reads, so it sees at once that the daemon is gone, even during a fit.
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            threading.Thread(target=work, args=[pickle.load(sys.stdin.buffer)]).start()
    os._exit(0)


if __name__ == "__main__":
    main()
