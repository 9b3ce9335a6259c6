"""The retrain process: pickled jobs on stdin, and on stdout a snapshot or an error for each."""

import contextlib
import os
import pickle
import sys
import threading
import traceback

from softsensor.learning import fit
from softsensor.learning.types import Job


def work(job: Job) -> None:
    answer: object
    try:
        answer = fit(job)
    except Exception as error:
        traceback.print_exc()
        answer = f"{type(error).__name__}: {error}"
    pickle.dump(answer, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
    sys.stdout.buffer.flush()


def main() -> None:
    # This thread only reads, so it sees at once that the daemon is gone, even during a fit.
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            threading.Thread(target=work, args=[pickle.load(sys.stdin.buffer)]).start()
    os._exit(0)


if __name__ == "__main__":
    main()
