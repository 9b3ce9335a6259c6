"""The report's conclusion, in plain words."""

from collections.abc import Sequence

from softsensor.events import Quality
from softsensor.replay.appraisal import CONSTANT, LAST_LAB, LINEAR, SENSOR, Appraisal
from softsensor.views.report import Contest, Driven, Outcome, Verdict

MIN_LABS = 20
MIN_COVERAGE = 0.8
MIN_GOOD = 0.7

RIVALS = {
    LAST_LAB: "the last lab",
    CONSTANT: "a constant",
    LINEAR: "a linear model with bias correction",
}
PHRASES: dict[Outcome, tuple[str, str]] = {
    "better": ("beats", "and"),
    "unclear": ("is not clearly better than", "or"),
    "worse": ("is worse than", "and"),
}


def judge(appraisal: Appraisal | None, good_share: float, driven: Sequence[Driven] = ()) -> Verdict:
    if appraisal is None:
        headline = "No verdict: no lab could be compared with an estimate."
        return Verdict("uncertain", headline, [], [])
    contests = [_contest(appraisal, rival) for rival in RIVALS]
    if appraisal.labs < MIN_LABS:
        headline = f"No verdict: it takes {MIN_LABS} scored labs, and there are {appraisal.labs}."
        return Verdict("uncertain", headline, [], contests)
    cautions = []
    if appraisal.coverage < MIN_COVERAGE:
        cautions.append(f"Its 90% interval held only {appraisal.coverage:.0%} of the labs.")
    if good_share < MIN_GOOD:
        cautions.append(f"Only {good_share:.0%} of its predictions were of good quality.")
    doubts = bool(cautions) or not all(each.declared for each in driven)
    return Verdict(_tone(contests, doubts), _headline(contests), cautions, contests)


def _contest(appraisal: Appraisal, rival: str) -> Contest:
    ours, theirs = appraisal.rmse[SENSOR], appraisal.rmse[rival]
    # Errors at the level of rounding are no errors: a lab that never changes has no winner.
    rounding = 1e-12 * abs(appraisal.value).max()
    if theirs <= rounding:
        return Contest(rival, theirs, None, None, "worse" if ours > rounding else "unclear")
    if appraisal.labs < MIN_LABS:
        return Contest(rival, theirs, ours / theirs, None, "unclear")
    low, high = appraisal.ratio_bounds(rival)
    outcome: Outcome = "better" if high < 1 else "worse" if low > 1 else "unclear"
    return Contest(rival, theirs, ours / theirs, (low, high), outcome)


def _tone(contests: list[Contest], doubts: bool) -> Quality:
    unbeaten = {contest.rival for contest in contests if contest.outcome != "better"}
    if unbeaten - {LINEAR}:
        return "bad"
    return "uncertain" if unbeaten or doubts else "good"


def _headline(contests: list[Contest]) -> str:
    clauses = []
    for outcome, (verb, conjunction) in PHRASES.items():
        if names := [RIVALS[each.rival] for each in contests if each.outcome == outcome]:
            listed = f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
            clauses.append(f"{verb} {listed}")
    return f"This sensor {'. It '.join(clauses)}."
