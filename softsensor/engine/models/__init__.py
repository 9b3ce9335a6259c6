"""A sensor's stored models: snapshots, frozen and approved ones, and the candidate's copy."""

from softsensor.engine.models.pins import PinnedModel, Pins
from softsensor.engine.models.saved import SavedCandidate
from softsensor.engine.models.snapshots import Snapshots

__all__ = ["PinnedModel", "Pins", "SavedCandidate", "Snapshots"]
