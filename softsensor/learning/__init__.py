"""The learner: arrays in, arrays out. It does no I/O and reads no clock."""

from softsensor.learning.model import Model
from softsensor.learning.opinions import MEMBERS, members_of
from softsensor.learning.training import FORMAT, fit, retrain_due
from softsensor.learning.types import LADDER, MEMO, Example, Forecast, Job, Snapshot, Spec, Summary

__all__ = [
    "FORMAT",
    "LADDER",
    "MEMBERS",
    "MEMO",
    "Example",
    "Forecast",
    "Job",
    "Model",
    "Snapshot",
    "Spec",
    "Summary",
    "fit",
    "members_of",
    "retrain_due",
]
