"""What captured messages hold: for writing a config, and for checking one against a broker."""

from softsensor.wire.survey.checkup import Arrival, examine
from softsensor.wire.survey.discovery import Discovery, discover

__all__ = ["Arrival", "Discovery", "discover", "examine"]
