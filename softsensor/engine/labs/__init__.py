"""Which labs count?"""

from softsensor.engine.labs.ledger import Ledger, Source, store_lab
from softsensor.engine.labs.scorecard import Scorecard
from softsensor.engine.labs.screening import Case, Ruling, Screen

__all__ = ["Case", "Ledger", "Ruling", "Scorecard", "Screen", "Source", "store_lab"]
