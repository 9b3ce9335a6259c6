"""Decides which labs count.

ledger        keeps every version of each lab, with its verdict
screening     holds or rejects wild labs, and tells them from real steps
plausibility  compares a value with the earlier ones, without a model
scorecard     the errors at the newest labs
"""

from softsensor.engine.labs.ledger import Ledger, Source, store_lab
from softsensor.engine.labs.scorecard import Scorecard
from softsensor.engine.labs.screening import Case, Ruling, Screen

__all__ = ["Case", "Ledger", "Ruling", "Scorecard", "Screen", "Source", "store_lab"]
