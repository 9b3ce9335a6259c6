"""Tells a wild lab from a real step in the plant, and a result from a code.

A lab far from the model, or from all earlier labs, is held. If the next goes much of the same way
the plant has stepped, and both are learnt; otherwise the held one is rejected. Two slipped decimal
points do not confirm each other, though three in a row do. The first labs are too few for a model
to judge, and are compared with each other.

Some labs only a person can vouch for. Equal results that look like a code, or like a stuck
laboratory system, never confirm each other and stay held. A step of many times the plant's range is
followed, but casts doubt on the estimate until it is confirmed or the labs come back.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from softsensor.config.sensors import Range
from softsensor.engine.labs.plausibility import BACK, Results, early_outliers, slipped
from softsensor.events import LabRecord
from softsensor.learning.types import Example
from softsensor.verdicts import Cause, Verdict

# In standard deviations of the model's forecast:
WILD = 8.0  # a lab further off is held
WILD_IF_SLIPPED = 4.0  # the same, for one that would fit with its decimal point moved
CONFIRMS = 2.0  # the next lab confirms a step if it is this far off too

DENIALS = 3  # this many different, plausible results show that a "stopped" plant is running
FIRST_LABS = 8  # this many are compared with each other; the model judges from the fifth on

# Why the estimate is in doubt, by what became of the newest lab.
DOUBTS = {
    Cause.FAR_OFF: "a lab far from the estimate awaits the next",
    Cause.CODE: "the newest lab looks like a code for no result",
    Cause.REPEATED: "the laboratory keeps repeating one result",
    Cause.OUT_OF_LIMITS: "the newest lab is outside the limits",
    Cause.NEW_LEVEL: "the labs have left the plant's range, and nobody has confirmed that",
}


@dataclass(frozen=True)
class Case:
    """A lab that is ready to be screened."""

    record: LabRecord
    example: Example
    remarks: tuple[str, ...] = ()  # for its verdict
    turnaround: float = -math.inf  # the last one before its sample time
    surprise: float = 0.0  # how far it is above the model, in standard deviations
    level: float = 0.0  # what the model expects for it now
    slipped: bool = False  # it would fit with its decimal point moved

    @property
    def value(self) -> float:
        return self.record.lab.value or 0.0

    @property
    def estimate(self) -> float:
        """At its sample time; NaN if there was none."""
        return float(self.example.memo[0])


class Ruling(NamedTuple):
    """What the screen decided about one lab. If it is learnt, its example has its `lab_index`."""

    case: Case
    cause: Cause
    detail: str = ""


class Screen:
    """Takes one sensor's labs in the order of learning, and rules on each."""

    def __init__(
        self,
        limits: Range,
        learnt: Sequence[LabRecord],
        last: LabRecord | None,
        labs: int,
        lab_index: int,
    ) -> None:
        """`learnt` are the newest learnt labs, and `last` is the newest that has been ruled on."""
        self._limits, self._labs, self._lab_index = limits, labs, lab_index
        self._results = Results(
            r.lab.value or 0.0 for r in learnt if r.cause is not Cause.NEW_LEVEL
        )
        self._at_new_level = bool(learnt) and learnt[-1].cause is Cause.NEW_LEVEL
        self._newest = max((record.sampled_at for record in learnt), default=math.inf)
        self._last, self._last_cause = last, last.cause if last else Cause.ORDINARY
        self._repeats = 9 if self._last_cause is Cause.REPEATED else 0  # of the last result
        self._vouched = {record.lab.value for record in learnt if record.confirmed}
        self._while_down: set[float] = set()  # plausible results since the plant was last running
        self._first: list[Case] = []
        self._held: list[Case] = []
        self._take_stock()

    def _take_stock(self) -> None:
        self.range = (-math.inf, math.inf) if self._at_new_level else self._results.range()
        self.resolution = self._results.resolution()

    @property
    def doubt(self) -> str:
        """What the newest labs say against the estimate, if anything."""
        lasting = Cause.FAR_OFF if self._held else Cause.NEW_LEVEL if self._at_new_level else None
        return DOUBTS.get(lasting or self._last_cause, "")

    @property
    def possible_step(self) -> Example | None:
        """The newest held lab, unless it is absurd or a slipped decimal point explains it."""
        if len(self._held) < 2 and all(case.slipped for case in self._held):
            return None
        return (
            self._held[-1].example if self._results.beyond(self._held[-1].value) <= BACK else None
        )

    def denies_shutdown(self, value: float) -> bool:
        """Whether, with this one, enough results of a stopped plant look like a running one's."""
        if self._results.beyond(value) < 0.5:
            self._while_down.add(value)
        return len(self._while_down) >= DENIALS

    def judge(self, case: Case) -> Iterator[Ruling]:
        """Rules on this lab, and on those that were held for it."""
        last, record = self._last, case.record
        self._while_down.clear()
        again = (
            last is not None
            and last.lab.value == case.value
            and last.sampled_at != record.sampled_at
        )
        self._repeats = self._repeats + 1 if again else 0
        for ruling in self._rule(case):
            if ruling.case.record is record:
                self._last, self._last_cause = record, ruling.cause
            yield ruling
        self._take_stock()

    def _rule(self, case: Case) -> Iterator[Ruling]:
        held, record, results = self._held, case.record, self._results
        if not results.is_ordinary(case.value):
            case = replace(case, slipped=slipped(case.example.value, case.estimate))
        # A result that is a few of its last digits off is rounded, and no surprise.
        rounded = abs(case.example.value - case.estimate) < 3 * self.resolution
        unheard_of = not self._at_new_level and results.is_unheard_of(
            case.example.value, case.estimate
        )
        wild = not rounded and (
            unheard_of or abs(case.surprise) > (WILD_IF_SLIPPED if case.slipped else WILD)
        )
        if record.confirmed:
            self._vouched.add(case.value)
            yield from self._accept(case, Cause.CONFIRMED_BY_OPERATOR)
        elif cause := self._no_result(case):
            self._held = [each for each in held if each.value != case.value]
            yield from (Ruling(each, cause) for each in (*held, case) if each.value == case.value)
        elif self._labs < FIRST_LABS // 2:
            yield from self._accept(case)
        elif self._newest < case.turnaround and not (wild and case.slipped):
            yield from self._reject_held()
            yield from self._accept(case, Cause.AFTER_TURNAROUND, step=True)
        elif held and record.sampled_at < held[-1].record.sampled_at and not wild:
            yield from self._accept(case)  # an older sample says nothing about a step since
        else:
            yield from self._weigh_against_held(case, wild)

    def _no_result(self, case: Case) -> Cause | None:
        """Why this cannot be taken for a measurement of the plant."""
        value, limits, results = case.value, self._limits, self._results
        if case.record.lab.censored or value in self._vouched:
            return None
        if (
            not limits.min <= value <= limits.max
            and max(limits.min - value, value - limits.max) > results.noise()
        ):
            return Cause.OUT_OF_LIMITS
        repeated = self._repeats > 0 or any(each.value == value for each in self._held)
        if not self._at_new_level and results.is_code(value, repeated=repeated):
            return Cause.CODE
        return Cause.REPEATED if self._repeats and results.is_stuck(value, self._repeats) else None

    def _weigh_against_held(self, case: Case, wild: bool) -> Iterator[Ruling]:
        held = self._held
        same_way = bool(held) and all(case.surprise * other.surprise > 0 for other in held)
        needed = 2 if any(each.slipped for each in (case, *held)) else 1
        confirms = same_way and len(held) >= needed and _goes_as_far(case, held[-1])
        if confirms:
            self._held = []
            for earlier in held:
                yield from self._accept(earlier, Cause.CONFIRMED_BY_NEXT, step=earlier is held[0])
        elif not (wild and same_way and _goes_as_far(case, held[-1])):
            yield from self._reject_held()
        if wild and not confirms:
            self._held.append(case)
            far = abs(case.surprise) > WILD_IF_SLIPPED
            where = (
                f"{abs(case.surprise):.0f} sd from the estimate"
                if far
                else "far outside all earlier labs"
            )
            hint = "; its decimal point may have slipped" if case.slipped else ""
            yield Ruling(case, Cause.FAR_OFF, where + hint)
        else:
            yield from self._accept(case)

    def _reject_held(self) -> Iterator[Ruling]:
        held, self._held = self._held, []
        return (Ruling(case, Cause.UNCONFIRMED) for case in held)

    def _accept(
        self, case: Case, cause: Cause = Cause.ORDINARY, *, step: bool = False
    ) -> Iterator[Ruling]:
        assert cause.verdict is Verdict.LEARNED
        vouched = cause in (Cause.CONFIRMED_BY_OPERATOR, Cause.AFTER_TURNAROUND)
        self._at_new_level = not vouched and self._results.is_new_level(
            case.value, already=self._at_new_level
        )
        if not self._at_new_level:
            self._results.add(case.value)
        self._newest = max(case.record.sampled_at, self._newest if self._labs else -math.inf)
        self._labs, self._lab_index = self._labs + 1, self._lab_index + 1
        case = replace(case, example=replace(case.example, lab_index=self._lab_index, step=step))
        yield Ruling(case, Cause.NEW_LEVEL if self._at_new_level else cause)
        if self._lab_index <= FIRST_LABS and not case.record.confirmed:
            self._first.append(case)
        if self._lab_index == FIRST_LABS:
            for place in early_outliers([each.value for each in self._first], WILD):
                self._labs -= 1
                self._results.remove(self._first[place].value)
                yield Ruling(self._first[place], Cause.EARLY_OUTLIER)


def _goes_as_far(case: Case, held: Case) -> bool:
    """Whether a lab that is off in the same direction is off by enough to bear the held one out."""
    share = abs(case.example.value - case.level) / abs(held.example.value - held.level or 1e-100)
    return share > 0.7 or (share > 0.3 and abs(case.surprise) > CONFIRMS)
