"""What do we publish?"""

from softsensor.engine.output.publisher import LabFacts, Publisher, Shaped
from softsensor.engine.output.quality import BAD, UNCERTAIN, Doubt

__all__ = ["BAD", "UNCERTAIN", "Doubt", "LabFacts", "Publisher", "Shaped"]
