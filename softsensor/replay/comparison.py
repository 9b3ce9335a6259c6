"""Which of two variants of a sensor did better, on the same labs.

Both are scored on every lab that either of them learnt, so that neither gains by rejecting the labs
that it missed. One wins only if the 99% interval of the ratio of their errors leaves out 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import ndtri

from softsensor.events import LabRecord
from softsensor.replay.appraisal import ROUNDING, SENSOR, Appraisal
from softsensor.replay.qualities import Qualities
from softsensor.replay.verdict import MIN_LABS
from softsensor.verdicts import FINAL, Verdict

Finding = Literal["A", "B", "chance", "same", "too few"]
Pair = tuple[LabRecord, LabRecord]  # one lab, as each variant recorded it

# A 90% interval would find a winner in one of ten ties, and people try many variants.
# This stretches it to 99%, on the scale of the ratio's logarithm.
STRETCH = float(ndtri(0.995) / ndtri(0.95))


@dataclass(frozen=True)
class Variant:
    """What the replay of one config leaves for a comparison."""

    name: str
    labs: dict[str, list[LabRecord]]  # by sensor
    qualities: Qualities
    problems: list[str]


@dataclass(frozen=True)
class Comparison:
    """The scores of variants A and B of one sensor."""

    a: Appraisal
    b: Appraisal
    finding: Finding
    bounds: tuple[float, float] | None = None  # a 99% interval of B's RMSE over A's

    @property
    def rmse(self) -> tuple[float, float]:
        return self.a.rmse[SENSOR], self.b.rmse[SENSOR]


class SharedLabs:
    """Pairs two variants' records of each lab, and counts the labs that have no pair."""

    def __init__(self, a: Sequence[LabRecord], b: Sequence[LabRecord]) -> None:
        ours, theirs = _by_result(a), _by_result(b)
        both = [(record, theirs[key]) for key, record in ours.items() if key in theirs]
        counted = [pair for pair in both if any(map(_learnt, pair))]
        self.pairs = [pair for pair in counted if all(x.estimate is not None for x in pair)]
        self.undisputed = [pair for pair in self.pairs if all(map(_learnt, pair))]
        # How many labs each variant could be scored on and the other could not.
        paired = {_result(record) for record, _ in self.pairs}
        self.alone = [
            sum(_learnt(x) and x.estimate is not None and k not in paired for k, x in side.items())
            for side in (ours, theirs)
        ]


def compare_on(pairs: Sequence[Pair]) -> Comparison | None:
    if not pairs:
        return None
    a, b = (_appraisal(side) for side in zip(*pairs, strict=True))
    rounding = ROUNDING * np.abs(a.value).max()
    if a.labs < MIN_LABS:
        return Comparison(a, b, "too few")
    if np.abs(a.errors(SENSOR) - b.errors(SENSOR)).max() <= rounding:
        return Comparison(a, b, "same")
    error_a, error_b = a.rmse[SENSOR], b.rmse[SENSOR]
    if min(error_a, error_b) <= rounding:  # there is no ratio to a variant that never errs
        return Comparison(a, b, "A" if error_a < error_b else "B")
    ratio = error_b / error_a
    contest = replace(b, estimates={**b.estimates, "A": a.estimates[SENSOR]})
    low, high = (ratio * (bound / ratio) ** STRETCH for bound in contest.ratio_bounds("A"))
    return Comparison(a, b, "B" if high < 1 else "A" if low > 1 else "chance", (low, high))


def _learnt(record: LabRecord) -> bool:
    return record.verdict is Verdict.LEARNED


def _result(record: LabRecord) -> object:
    return record.lab.id, record.lab.result


def _by_result(records: Sequence[LabRecord]) -> dict[object, LabRecord]:
    current = (x for x in records if x.verdict not in FINAL and not x.lab.censored)
    return {_result(x): x for x in sorted(current, key=lambda x: x.sampled_at)}


def _appraisal(records: Sequence[LabRecord]) -> Appraisal:
    rows = [(x.sampled_at, x.lab.value, x.estimate, x.low, x.high, x.batch_start) for x in records]
    time, value, estimate, low, high, batch_start = np.array(rows, float).T
    covered = ((low <= value) & (value <= high)).astype(float)
    return Appraisal(time, value, {SENSOR: estimate}, covered, batch_start)
