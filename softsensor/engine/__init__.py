"""The one engine behind the daemon and replay. docs/architecture.md has its map."""

from softsensor.engine.engine import Engine, Handover
from softsensor.engine.labs import Source
from softsensor.engine.step import Fitted, Retrain, Step

__all__ = ["Engine", "Fitted", "Handover", "Retrain", "Source", "Step"]
