"""Finds the shutdowns in a history, and the tag that tells them best."""

import numpy as np

from softsensor.engine.inputs.crosscheck import STEADY, looks_stopped, usual_values
from softsensor.engine.rows import hold
from softsensor.files import History

ROWS = 4000  # evenly spread in time
THRESHOLD = 0.5  # of the tag's usual value


def sign_of_shutdown(history: History) -> tuple[str, float] | None:
    """A tag, and the value that it stays beyond while the plant runs. None without shutdowns."""
    times = np.linspace(history.start, history.end, ROWS)
    x = np.full((ROWS, len(history.tags)), np.nan)
    for block in history.blocks():
        inside = (block.time[0] <= times) & (times <= block.time[-1])
        x[inside] = hold(block.values)[block.time.searchsorted(times[inside], "right") - 1]
    x[np.isinf(x)] = np.nan
    with np.errstate(invalid="ignore", divide="ignore"):
        usual, spread = usual_values(x)
        stopped, says_so = looks_stopped(x, usual, spread), x / usual < THRESHOLD
    wrong = (says_so != stopped[:, None]).sum(axis=0) + np.isnan(x).sum(axis=0) / 4
    wrong[~(np.abs(usual) > STEADY * spread)] = np.inf
    best = int(wrong.argmin())
    found = stopped.sum() >= 4 and wrong[best] < stopped.sum() / 2
    return (history.tags[best], THRESHOLD * float(usual[best])) if found else None
