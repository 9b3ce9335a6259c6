"""The conclusion on a sensor, in plain words.

A sensor is useful only if it clearly beats both the last lab and a constant. Otherwise it is no
use, or not proven if its error is well below theirs and more labs might show it. A useful sensor
gets the tone `good` only if it also beats the linear model, where that was tried, and nothing calls
for caution.
"""

from collections.abc import Mapping, Sequence

from softsensor.config.hints import listed
from softsensor.events import QUALITIES, Quality
from softsensor.replay.appraisal import CONSTANT, LAST_LAB, LINEAR, ROUNDING, SENSOR, Appraisal
from softsensor.views.report import Conclusion, Contest, Driven, Finding, Outcome

MIN_LABS = 20
MIN_COVERAGE = 0.8
MIN_GOOD = 0.7
NO_GAIN = 0.9  # from this ratio of errors up, more labs would show no gain worth having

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
FINDINGS: dict[Finding, str] = {
    "useless": "No use",
    "unproven": "Not proven",
    "unknown": "No verdict",
}
NAMED = 5  # sensors in one sentence


def judge(
    appraisal: Appraisal | None, good_share: float | None, driven: Sequence[Driven] = ()
) -> Conclusion:
    """The conclusion on one sensor. `good_share` is the share of its predictions that were good."""
    if appraisal is None:
        headline = "No verdict: no lab could be compared with an estimate."
        return Conclusion("unknown", "uncertain", headline, [], [])
    contests = [_contest(appraisal, rival) for rival in RIVALS if rival in appraisal.estimates]
    if appraisal.labs < MIN_LABS:
        headline = f"No verdict: it takes {MIN_LABS} scored labs, and there are {appraisal.labs}."
        return Conclusion("unknown", "uncertain", headline, [], contests)
    cautions = []
    if appraisal.coverage < MIN_COVERAGE:
        cautions.append(f"Its 90% interval held only {appraisal.coverage:.0%} of the labs.")
    if good_share is not None and good_share < MIN_GOOD:
        cautions.append(f"Only {good_share:.0%} of its predictions were of good quality.")
    # If the labs are only noise, any average beats the last lab. So both simple rivals must lose.
    if lost := [each for each in contests if each.rival != LINEAR and each.outcome != "better"]:
        if any(each.ratio is None or each.ratio >= NO_GAIN for each in lost):
            headline = f"This sensor is no use: it {_grounds(lost)}."
            return Conclusion("useless", "bad", headline, cautions, contests)
        headline = f"This sensor is not proven: it {_grounds(lost)}."
        return Conclusion("unproven", "bad", headline, cautions, contests)
    sure = all(each.outcome == "better" for each in contests) and all(d.declared for d in driven)
    tone: Quality = "good" if sure and not cautions else "uncertain"
    headline = f"This sensor is useful: it {_grounds(contests)}."
    return Conclusion("useful", tone, headline, cautions, contests)


def overall(verdicts: Mapping[str, Conclusion]) -> Conclusion:
    """The one verdict that opens a report on these sensors."""
    worst = max(verdicts.values(), key=lambda each: QUALITIES.index(each.tone))
    if len(verdicts) == 1:
        return worst
    useful = sum(each.finding == "useful" for each in verdicts.values())
    sentences = [f"{useful} of {len(verdicts)} sensors proved useful."]
    for finding, words in FINDINGS.items():
        if names := [name for name, each in verdicts.items() if each.finding == finding]:
            sentences.append(f"{words}: {listed(names, NAMED)}.")
    return Conclusion(worst.finding, worst.tone, " ".join(sentences), [], [])


def _contest(appraisal: Appraisal, rival: str) -> Contest:
    ours, theirs = appraisal.rmse[SENSOR], appraisal.rmse[rival]
    # Errors at the level of rounding are no errors: a lab that never changes has no winner.
    rounding = ROUNDING * abs(appraisal.value).max()
    if theirs <= rounding:
        return Contest(rival, theirs, None, None, "worse" if ours > rounding else "unclear")
    if appraisal.labs < MIN_LABS:
        return Contest(rival, theirs, ours / theirs, None, "unclear")
    low, high = appraisal.ratio_bounds(rival)
    outcome: Outcome = "better" if high < 1 else "worse" if low > 1 else "unclear"
    return Contest(rival, theirs, ours / theirs, (low, high), outcome)


def _grounds(contests: list[Contest]) -> str:
    clauses = []
    for outcome, (verb, conjunction) in PHRASES.items():
        if names := [RIVALS[each.rival] for each in contests if each.outcome == outcome]:
            rivals = f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
            clauses.append(f"{verb} {rivals}")
    return ". It ".join(clauses)
