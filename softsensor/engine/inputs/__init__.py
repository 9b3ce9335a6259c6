"""What were the inputs at this time?"""

from softsensor.engine.inputs.intake import Route
from softsensor.engine.inputs.recorder import Recorder

__all__ = ["Recorder", "Route"]
