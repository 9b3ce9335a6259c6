"""Which labs count?

ledger      tells a new lab from a duplicate, a correction or a withdrawal, and files verdicts
screening   tells a wild lab from a real step in the plant
scorecard   how the published estimates have done against the labs
"""

from softsensor.engine.labs.ledger import FUTURE, Ledger, Source, keep
from softsensor.engine.labs.scorecard import Scorecard
from softsensor.engine.labs.screening import Case, Ruling, Screen

__all__ = ["FUTURE", "Case", "Ledger", "Ruling", "Scorecard", "Screen", "Source", "keep"]
