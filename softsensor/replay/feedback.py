"""Finds inputs that an operator or a loop moves in answer to lab results.

Such an input rises when the lab is high, so history shows the operator's rule where the plant's
gain should be, often with the opposite sign. The test asks whether the part of a lab that nobody
could foresee (lab − estimate) explains how an input changes from just before the lab is reported
to a later sample. Nothing in the plant knows the moment of a report; only its reader does.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import ndtri, stdtr

from softsensor.learning.types import LADDER, Array, Indices
from softsensor.replay.rivals import Examples, LearntLabs, standardised

MIN_LABS = 30
FALSE_ALARM = 1e-3  # the chance of naming any input of a plant that nobody steers
MIN_CORRELATION = 0.2


def driven_inputs(
    labs: LearntLabs, examples: Examples, inputs: Sequence[str], among: Collection[str]
) -> dict[str, float]:
    """The driven inputs, each with the partial correlation of its moves with the labs."""
    candidates = [index for index, name in enumerate(inputs) if name in among]
    if len(labs.records) < MIN_LABS or not candidates:
        return {}
    estimate = labs.column("estimate")
    interval = np.median(np.diff(labs.sampled))
    # The reader needs time to act, so look at least half a lab interval past the report.
    later = np.searchsorted(labs.sampled, labs.reported + interval / 2)
    answered = np.flatnonzero((later < len(later)) & np.isfinite(estimate))
    if len(answered) < MIN_LABS:
        return {}
    sampled, before, after = _around_reports(labs, examples, answered, later[answered])
    moves = _scores(after - before)
    surprise, expected = _scores(np.column_stack([labs.value - estimate, estimate])[answered]).T
    before, sampled = standardised(before, len(answered)), standardised(sampled, len(answered))

    chance = FALSE_ALARM / len(candidates)
    explained = [np.ones(len(answered)), expected]
    found = {}
    while candidates:
        tests = {
            i: _partial(moves[:, i], surprise, [*explained, before[:, i], sampled[:, i]])
            for i in candidates
        }
        strongest = max(tests, key=lambda i: abs(tests[i][0]))
        correlation, p = tests[strongest]
        if abs(correlation) < MIN_CORRELATION or p > chance:
            break
        found[inputs[strongest]] = correlation
        candidates.remove(strongest)
        # A temperature that merely follows the moved flow is not to be named as well.
        explained.append(moves[:, strongest])
    return found


def _around_reports(
    labs: LearntLabs, examples: Examples, answered: Indices, later: Indices
) -> tuple[Array, Array, Array]:
    """The inputs at each answered lab's sample, just before its report, and at the later sample."""
    # The later sample's youngest band that lies wholly before the report:
    ages = labs.sampled[later] - labs.reported[answered]
    prior = np.minimum(np.searchsorted(LADDER, ages) + 1, len(LADDER) - 1)
    wanted = defaultdict(list)
    for sample, band in zip(later, prior, strict=True):
        wanted[sample].append(band)
    values, before = [], {}
    for sample, bands in enumerate(labs.bands(examples)):
        values.append(bands[0].copy())
        before.update({(sample, band): bands[band].copy() for band in wanted[sample]})
    at_sample = np.array(values)
    earlier = np.array([before[key] for key in zip(later, prior, strict=True)])
    return at_sample[answered], earlier, at_sample[later]


def _scores(x: Array) -> Array:
    """Each column's ranks as normal scores, so that no wild value decides. Missing is 0."""
    scores = np.zeros_like(x)
    for column, out in zip(x.T, scores.T, strict=True):
        known = np.isfinite(column)
        _, which, ties = np.unique(column[known], return_inverse=True, return_counts=True)
        out[known] = ndtri((np.cumsum(ties) - ties / 2) / known.sum())[which]
    return scores


def _partial(a: Array, b: Array, given: list[Array]) -> tuple[float, float]:
    """The correlation of `a` and `b` once `given` is regressed out, and its two-sided p-value."""
    basis, pair = np.column_stack(given), np.column_stack([a, b])
    rest = pair - basis @ np.linalg.lstsq(basis, pair)[0]
    norms = np.linalg.norm(rest, axis=0)
    freedom = len(a) - len(given) - 1
    if norms.min() < 1e-6 or freedom < 1:
        return 0.0, 1.0
    r = float(rest[:, 0] @ rest[:, 1] / norms.prod())
    t = abs(r) * np.sqrt(freedom / max(1 - r**2, 1e-12))
    return r, float(2 * stdtr(freedom, -t))
