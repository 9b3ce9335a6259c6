"""The one engine behind the daemon and replay. It reads no clock, and stores through a Journal."""

from softsensor.engine.engine import Engine
from softsensor.engine.step import Fitted, Retrain, Step

__all__ = ["Engine", "Fitted", "Retrain", "Step"]
