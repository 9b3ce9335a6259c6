"""The hour that a clock shows twice when daylight saving ends."""

import numpy as np
from numpy.typing import NDArray

from softsensor.files.spool import Times


def second_pass(wall: Times) -> NDArray[np.bool_] | None:
    """Which of one series' rows in that hour are of its second pass, or None if nothing tells.

    `wall` is in the order of recording. An hour that is there once counts as the first pass.
    """
    steps = np.diff(wall)
    back = np.flatnonzero(steps < 0)
    if len(back) > 1:
        return None
    if len(back) == 1:
        return np.arange(len(wall)) > int(back[0])
    # Hourly rows, or rows sorted by the clock, show each time twice running.
    paired = len(wall) % 2 == 0 and not steps[::2].any() and steps[1::2].all()
    return np.resize([False, bool(paired)], len(wall))
