"""Finds the shutdowns in a history, and the tag that tells them best."""

from collections.abc import Sequence

import numpy as np

from softsensor.engine.inputs.crosscheck import STEADY, looks_stopped, usual_values
from softsensor.learning.types import Array

ROWS = 4000  # enough to judge by, if they are evenly spread in time
THRESHOLD = 0.5  # of the tag's usual value


def sign_of_shutdown(x: Array, tags: Sequence[str]) -> tuple[str, float] | None:
    """A tag, and the value that it stays beyond while the plant runs. None without shutdowns."""
    with np.errstate(invalid="ignore", divide="ignore"):
        usual, spread = usual_values(x)
        stopped, says_so = looks_stopped(x, usual, spread), x / usual < THRESHOLD
    wrong = (says_so != stopped[:, None]).sum(axis=0) + np.isnan(x).sum(axis=0) / 4
    wrong[~(np.abs(usual) > STEADY * spread)] = np.inf
    best = int(wrong.argmin())
    found = stopped.sum() >= 4 and wrong[best] < stopped.sum() / 2
    return (tags[best], THRESHOLD * float(usual[best])) if found else None
