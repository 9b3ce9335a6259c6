"""The one way to revise the past: go through a sensor's labs again, from a snapshot on.

`teach` takes one lab through the screen into the model. Live learning calls it as each lab falls
due. A `Rebuild` calls it for many, and adds what live learning gets from the passing of time: a
forecast at each sample time, made before that lab was known, and each retrain as it is wanted. So
it arrives at the model that would have been learnt had the record been right from the start.

Nothing here touches the store, so a rebuild can run in the worker.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from softsensor.engine.labs import Case, Ruling, Screen
from softsensor.learning import fit, retrain_due
from softsensor.learning.candidate import Candidate
from softsensor.learning.model import surprise_of
from softsensor.learning.types import Example, Job, Snapshot, Spec
from softsensor.verdicts import Cause, Verdict


def teach(case: Case, screen: Screen, candidate: Candidate) -> Iterator[tuple[Ruling, bool]]:
    """Each ruling that this lab brings about, and whether it shows drift."""
    candidate.consider(None)  # a held lab must not make the next one look less surprising
    example, revision = candidate.with_memo(case.example), candidate.revision
    if case.record.lab.censored:
        example = candidate.uncensored(example, *case.record.lab.bounds)
    forecast = candidate.forecast(example)
    case = replace(
        case,
        example=example,
        surprise=surprise_of(example, forecast),
        level=float(forecast.value[0]),
    )
    for ruling in screen.judge(case):
        example, drifted = ruling.case.example, False
        if ruling.cause.verdict is Verdict.LEARNED:
            current = ruling.case.record is case.record and candidate.revision == revision
            drifted = candidate.learn(example, case.surprise if current else None)
        elif ruling.cause is Cause.EARLY_OUTLIER:
            candidate.forget(example.lab_index)
        yield ruling, drifted
    candidate.consider(screen.possible_step)


@dataclass
class Rebuild:
    """A rebuild's starting point. `run` works on it, and returns it with the outcome."""

    spec: Spec
    retrain_on_drift: bool
    base: Snapshot | None
    examples: list[Example]  # those that the snapshot retains, and those learnt since
    labs: int  # learnt so far
    since: float  # when the last of them was due
    screen: Screen
    cases: list[Case]  # in the order of learning
    # The outcome:
    candidate: Candidate = field(init=False)
    rulings: dict[int, Ruling] = field(default_factory=dict)  # the last for each serial
    retrained: bool = False
    error: str = ""  # of a retrain that failed

    def run(self) -> "Rebuild":
        later = self._later()
        if not (retrain_due(self.labs, len(later)) and self._retrain(drifted=False)):
            self.candidate = Candidate(self.spec, self.base, later, self.labs)
        cases, places = self.cases, range(len(self.cases))
        unforecast = deque(sorted(places, key=lambda place: cases[place].record.sampled_at))
        for place in places:
            while unforecast and cases[unforecast[0]].record.sampled_at < cases[place].record.due:
                self._forecast(unforecast.popleft())
            if place in unforecast:  # it was reported as it was sampled
                unforecast.remove(place)
                self._forecast(place)
            self._take(cases[place])
        self.examples, self.cases = [], []
        return self

    def _forecast(self, place: int) -> None:
        case = self.cases[place]
        if case.record.sampled_at >= self.since:  # or else an earlier model made its forecast
            example = replace(case.example, memo=self.candidate.forecast(case.example).memo[0])
            self.cases[place] = replace(case, example=example)

    def _take(self, case: Case) -> None:
        drifted = learnt = False
        for ruling, drift in teach(case, self.screen, self.candidate):
            self.rulings[ruling.case.record.serial], example = ruling, ruling.case.example
            if ruling.cause.verdict is Verdict.LEARNED:
                self.examples.append(example)
                drifted, learnt = drifted or (drift and self.retrain_on_drift), True
            elif ruling.cause is Cause.EARLY_OUTLIER:
                self.examples = [e for e in self.examples if e.lab_index != example.lab_index]
        self.labs = self.candidate.labs
        if drifted or (learnt and self.candidate.wants_retrain):
            self._retrain(drifted=drifted)

    def _later(self) -> list[Example]:
        return [e for e in self.examples if not self.base or e.lab_index > self.base.through]

    def _retrain(self, *, drifted: bool) -> bool:
        try:
            self.base = fit(Job(self.spec, self.base, self.examples, drifted))
        except Exception as error:  # as in live learning, the model stays
            self.error = f"{type(error).__name__}: {error}"
            return False
        retained = set(self.base.retained)
        self.examples = [example for example in self.examples if example.lab_index in retained]
        self.candidate, self.retrained = Candidate(self.spec, self.base, [], self.labs), True
        self.candidate.consider(self.screen.possible_step)
        return True
