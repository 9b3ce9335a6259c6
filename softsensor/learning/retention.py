"""Which labs to keep: the newest, and older ones from regions that the newest do not cover."""

import numpy as np

from softsensor.learning.local_network import place_fields
from softsensor.learning.types import Array, Indices

RETAINED = 500
NEWEST = 380
FIELDS = 24


def retain(points: Array) -> Indices:
    """Given operating points, oldest first. Crowded fields give up their oldest labs first."""
    if len(points) <= RETAINED:
        return np.arange(len(points))
    centres = place_fields(points, FIELDS, width=0.0)
    field = np.argmax(points @ centres.T - np.sum(centres**2, axis=1) / 2, axis=1)
    later = np.cumsum(np.eye(len(centres))[field[::-1]], axis=0)[::-1]
    crowding = later[np.arange(len(points)), field]  # labs in its field from it onward
    crowding[-NEWEST:] = 0
    return np.sort(np.argsort(crowding, kind="stable")[:RETAINED])
