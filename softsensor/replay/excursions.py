"""Counts the times that the labs went off spec, and whether the sensor said so first.

An excursion is an unbroken run of learnt labs outside the spec. The sensor calls a sample off spec
when its estimate is good and puts the risk above one half. An excursion is caught if one of its
samples was called before the first of its results was reported. A run of calls on labs that passed
is one false call.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

import numpy as np

from softsensor.config.sensors import Range
from softsensor.engine.labs.plausibility import Results
from softsensor.engine.output.spec import off_spec, passable
from softsensor.events import Lab, LabRecord
from softsensor.views.report import Excursions

# A short excursion that the sensor did not see looks just like a wrong lab, and is not learnt.
DOUBTED = ("held", "rejected", "set_aside")


def count_excursions(
    stored: Sequence[LabRecord], good_times: Collection[float], spec: Range
) -> Excursions | None:
    """Of labs by sample time. `good_times` are the sample times with a `good` estimate."""
    records = [each for each in stored if each.verdict == "learned"]
    if not records:
        return None
    rows = [(r.sampled_at, r.reported_at, r.lab.value, r.estimate, r.low, r.high) for r in records]
    sampled, reported, value, estimate, low, high = np.array(rows, float).T
    resolution = Results(value.tolist()).resolution()
    risk = off_spec(estimate, (high - low) / 2, passable(spec, value.min()), resolution)
    called = (risk > 0.5) & np.isin(sampled, list(good_times))
    outside = np.array([_is_outside(each.lab, spec) for each in records])
    excursions, warnings = list(_runs(outside.tolist())), []
    for run in excursions:
        known_at = reported[run].min()
        if len(calls := sampled[run][called[run] & (sampled[run] <= known_at)]):
            warnings.append(known_at - calls[0])
    # To leave out a failed ">5" would leave only the results that passed.
    known = value[outside | np.array([not each.lab.censored for each in records])]
    margins = np.minimum(spec.max - known, known - spec.min)
    return Excursions(
        caught=len(warnings),
        missed=len(excursions) - len(warnings),
        false_calls=len(list(_runs((called & ~outside).tolist()))),
        unlearnt=sum(each.verdict in DOUBTED and _is_outside(each.lab, spec) for each in stored),
        warning_hours=float(np.mean(warnings)) / 3600 if warnings else None,
        margin=float(margins.mean()) if len(margins) else None,
    )


def _is_outside(lab: Lab, spec: Range) -> bool:
    """A result at the limit passes. One such as ">5" fails if all that it allows does."""
    low, high = lab.bounds
    if lab.censored:
        return low >= spec.max or high <= spec.min
    return low > spec.max or high < spec.min


def _runs(holds: Sequence[bool]) -> Iterator[list[int]]:
    """The indices of each unbroken run of true values."""
    return (list(run) for true, run in groupby(range(len(holds)), holds.__getitem__) if true)
