"""What were the inputs at this time?

intake → health → history   readings become rows, are checked, and are kept
tag_statistics              what is normal for each tag, from which the checks take their limits
filling                     late readings and backfills go into the history's gaps
recalibration               the scale of a transmitter's readings over time
joining                     the inputs at a lab's sample time
recorder                    ties these together, and is all that the rest of the engine sees
"""

from softsensor.engine.inputs.intake import Route
from softsensor.engine.inputs.recorder import Recorder

__all__ = ["Recorder", "Route"]
