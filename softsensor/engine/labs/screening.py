"""Tells a wild lab from a real step in the plant.

A lab far from the model is held. If the next is far off in the same direction the plant has
stepped, and both are learnt; otherwise the held one is rejected. Two slipped decimal points do not
confirm each other, though three in a row do. The first labs are too few for a model to judge, and
are compared with each other.
"""

import math
from collections import deque
from collections.abc import Iterator, Reversible, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from softsensor.events import LabRecord
from softsensor.learning.types import Example
from softsensor.verdicts import Cause, Verdict

# In standard deviations of the model's forecast:
WILD = 8.0  # a lab further off is held
WILD_IF_SLIPPED = 4.0  # the same, for one that would fit with its decimal point moved
CONFIRMS = 2.0  # the next lab confirms a step if it is this far off too

SLIP = 0.28  # of a decade: how near to a power of ten times the estimate a slipped lab is
FIRST_LABS = 8  # are compared with each other; from half as many on, the model judges too
RECENT = 20  # labs that show whether results are rounded
REMEMBERED = 500  # labs that show the plant's range
PLAUSIBLE = 2.0  # ranges beyond that range, within which a held lab may be a real step


@dataclass(frozen=True)
class Case:
    """A lab that is ready to be screened."""

    record: LabRecord
    example: Example
    remarks: tuple[str, ...] = ()  # for its verdict
    turnaround: float = -math.inf  # the last one before its sample time
    surprise: float = 0.0  # how far it is above the model, in standard deviations
    slipped: bool = False  # it would fit with its decimal point moved

    @property
    def estimate(self) -> float:
        """At its sample time; NaN if there was none."""
        return float(self.example.memo[0])


class Ruling(NamedTuple):
    """A verdict on a case. A lab that is learnt has its index in the example."""

    case: Case
    cause: Cause
    detail: str = ""


class Screen:
    """Takes one sensor's labs in the order of learning, and rules on each."""

    def __init__(self, recent: Sequence[LabRecord], labs: int, lab_index: int) -> None:
        self._recent = deque(recent, maxlen=REMEMBERED)
        self._labs, self._lab_index = labs, lab_index
        self._newest = max((record.sampled_at for record in recent), default=math.inf)
        self._first: list[Case] = []
        self._held: list[Case] = []
        self._refuted: deque[bool] = deque(maxlen=8)  # for each of the newest labs

    @property
    def in_doubt(self) -> bool:
        """Whether the held labs may show a real step."""
        return len(self._held) > 1 or any(not case.slipped for case in self._held)

    @property
    def possible_step(self) -> Example | None:
        """The newest held lab, unless it is absurd or a slipped decimal point explains it."""
        if not self.in_doubt:
            return None
        (low, high), example = self._range(), self._held[-1].example
        return (
            example
            if abs(example.value - (low + high) / 2) <= (0.5 + PLAUSIBLE) * (high - low)
            else None
        )

    def _range(self, trim: float = 0.0) -> tuple[float, float]:
        """Of the learnt labs, without this share at each end."""
        values = sorted(record.lab.value or 0.0 for record in self._recent) or [0.0]
        return values[int(trim * len(values))], values[-1 - int(trim * len(values))]

    @property
    def rejects_many(self) -> bool:
        return sum(self._refuted) >= 3

    def judge(self, case: Case) -> Iterator[Ruling]:
        """Rules on this lab, and on those that were held for it."""
        held, record, (low, high) = self._held, case.record, self._range(0.05)
        if not low <= case.example.value <= high:  # an everyday value is no slip
            case = replace(case, slipped=_slipped(case.example.value, case.estimate))
        # A result that is a few of its last digits off is rounded, and no surprise.
        rounded = abs(case.example.value - case.estimate) < 3 * resolution(self._recent)
        wild = not rounded and abs(case.surprise) > (WILD_IF_SLIPPED if case.slipped else WILD)
        if record.confirmed:
            yield from self._accept(case, Cause.CONFIRMED_BY_OPERATOR)
        elif self._labs < FIRST_LABS // 2:
            yield from self._accept(case)
        elif self._newest < case.turnaround and not (wild and case.slipped):
            yield from self._reject_held()
            yield from self._accept(case, step=True)
        elif held and record.sampled_at < held[-1].record.sampled_at and not wild:
            yield from self._accept(case)  # an older sample says nothing about a step since
        else:
            yield from self._weigh_against_held(case, wild)

    def _weigh_against_held(self, case: Case, wild: bool) -> Iterator[Ruling]:
        held = self._held
        same_way = bool(held) and all(case.surprise * other.surprise > 0 for other in held)
        needed = 2 if any(each.slipped for each in (case, *held)) else 1
        confirms = same_way and len(held) >= needed and abs(case.surprise) > CONFIRMS
        self._refuted.append(bool(held) and not confirms)
        if confirms:
            self._held = []
            for earlier in held:
                yield from self._accept(earlier, Cause.CONFIRMED_BY_NEXT, step=earlier is held[0])
        elif not (wild and same_way):
            yield from self._reject_held()
        if wild and not confirms:
            self._held.append(case)
            hint = "; its decimal point may have slipped" if case.slipped else ""
            yield Ruling(
                case, Cause.FAR_OFF, f"{abs(case.surprise):.0f} sd from the estimate{hint}"
            )
        else:
            yield from self._accept(case)

    def _reject_held(self) -> Iterator[Ruling]:
        held, self._held = self._held, []
        return (Ruling(case, Cause.UNCONFIRMED) for case in held)

    def _accept(
        self, case: Case, cause: Cause = Cause.ORDINARY, *, step: bool = False
    ) -> Iterator[Ruling]:
        assert cause.verdict is Verdict.LEARNED
        self._labs += 1
        self._lab_index += 1
        self._newest = max(case.record.sampled_at, self._newest if self._recent else -math.inf)
        self._recent.append(case.record)
        case = replace(case, example=replace(case.example, lab_index=self._lab_index, step=step))
        yield Ruling(case, cause)
        if self._lab_index <= FIRST_LABS and not case.record.confirmed:
            self._first.append(case)
        if self._lab_index == FIRST_LABS:
            for place in _outliers([each.record.lab.value or 0.0 for each in self._first]):
                self._labs -= 1
                self._recent.remove(self._first[place].record)
                yield Ruling(self._first[place], Cause.EARLY_OUTLIER)


def resolution(learnt: Reversible[LabRecord]) -> float:
    """The newest labs' last decimal place, while they take only a few values; otherwise 0."""
    values = {record.lab.value for record in islice(reversed(learnt), RECENT)}
    decimals = (len(f"{value:.9f}".rstrip("0").partition(".")[2]) for value in values)
    return 10.0 ** -max(decimals) if 0 < len(values) <= 5 else 0.0


def _slipped(value: float, expected: float) -> bool:
    ratio = value / expected if expected else 0
    places = math.log10(ratio) if 0 < ratio < math.inf else 0
    return round(places) != 0 and abs(places - round(places)) < SLIP


def _outliers(values: Sequence[float]) -> list[int]:
    """Places of values far from the median, alone or with a slipped point; never the last."""
    median = float(np.median(values or 0))
    deviation = np.abs(np.subtract(values or 0, [median]))
    spread = max(1.48 * float(np.median(deviation)), float(np.quantile(deviation, 0.7)))
    far = [False, *((deviation > WILD * spread) & (spread > 0))]
    return [
        place
        for place, value in enumerate(values[:-1])
        if far[place + 1] and (_slipped(value, median) or not (far[place] or far[place + 2]))
    ]
