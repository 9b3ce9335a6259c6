"""Which model speaks?

snapshots   the results of retrains: which to build on, which to keep
pins        frozen and approved models, which no revision of the past can change
"""

from softsensor.engine.models.pins import PinnedModel, Pins
from softsensor.engine.models.snapshots import Snapshots

__all__ = ["PinnedModel", "Pins", "Snapshots"]
