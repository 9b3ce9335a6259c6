"""What do we publish?

publisher   chooses the rows, and ramps and limits the model's forecast
quality     says how far to trust each prediction, and why
"""

from softsensor.engine.output.publisher import LabFacts, Publisher
from softsensor.engine.output.quality import BAD, UNCERTAIN, Doubt

__all__ = ["BAD", "UNCERTAIN", "Doubt", "LabFacts", "Publisher"]
