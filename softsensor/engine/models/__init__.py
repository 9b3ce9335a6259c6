"""Which model speaks?"""

from softsensor.engine.models.pins import PinnedModel, Pins
from softsensor.engine.models.saved import SavedCandidate
from softsensor.engine.models.snapshots import Snapshots

__all__ = ["PinnedModel", "Pins", "SavedCandidate", "Snapshots"]
