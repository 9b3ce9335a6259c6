"""A first look at which tags tell most about a lab value, for choosing a sensor's inputs.

One pass through the history notes each tag's value at several ages before each lab. A tag's
strength is its rank correlation with the labs at its best age. Tags with a long dead time come
first, then those that forward selection picks, then the rest by strength.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from softsensor.engine.rows import hold
from softsensor.events import Block, Lab
from softsensor.learning import dead_time
from softsensor.learning.timescale import lab_interval
from softsensor.learning.types import Array
from softsensor.replay.proposal.leaks import LeakFinder
from softsensor.replay.proposal.shutdowns import ROWS, sign_of_shutdown

MAX_LABS = 1000
MIN_LABS = 10
AGES = np.append(0, 2.0 ** np.arange(-6, 1.5, 0.5))  # in units of the usual time between labs
BAND = 2  # ages that are averaged into one band


@dataclass(frozen=True)
class Rank:
    """How closely one tag follows one sensor's labs."""

    tag: str
    usable: bool  # it has good values at most of the labs, and they vary
    correlation: float = 0.0  # by rank, at the age where it is strongest
    age: float = 0.0  # seconds
    dead_time: float = 0.0  # seconds; only one that is too long for the learner's filters


@dataclass(frozen=True)
class Ranking:
    """What one pass through the history shows."""

    ranks: dict[str, list[Rank]]  # by sensor, from the most to the least telling tag
    left_out: dict[str, str]  # the tags that must not be inputs, each with the reason
    running: tuple[str, float] | None  # as `sign_of_shutdown` gives it


class _HeldValues:
    """Collects each tag's value at some given times, as the history goes by."""

    def __init__(self, when: Array, width: int) -> None:
        self._when = when
        self.values: NDArray[Any] = np.full((*when.shape, width), np.nan, np.float32)

    def take(self, time: Array, held: Array) -> None:
        """`held[i]` stands from `time[i]` until the next time."""
        inside = (time[0] <= self._when) & (self._when <= time[-1])
        self.values[inside] = held[np.searchsorted(time, self._when[inside], "right") - 1]


class _ValuesBeforeLabs(_HeldValues):
    """Each tag's value at some ages before each of a sensor's labs.

    It takes the `newest` labs if that is given, and otherwise up to MAX_LABS, evenly spread.
    """

    def __init__(self, labs: Sequence[Lab], width: int, ages: Array, newest: int = 0) -> None:
        results = {lab.sampled_at: lab.value for lab in labs if lab.value is not None}
        time, value = np.array(sorted(results.items()), float).reshape(-1, 2).T
        keep = slice(-newest, None) if newest else slice(None, None, -(-len(time) // MAX_LABS) or 1)
        self.interval = lab_interval(time) if len(time) > 1 else 0.0
        self.ages, self.target = ages * self.interval, value[keep]
        super().__init__(time[keep, None] - self.ages, width)  # [lab, age, tag]


def rank_tags(
    blocks: Iterable[Block],
    tags: Sequence[str],
    labs: Mapping[str, Sequence[Lab]],
    span: tuple[float, float],
) -> Ranking:
    """`labs` are by sensor, and `span` is the time of the first row and of the last."""
    near = {sensor: _ValuesBeforeLabs(its, len(tags), AGES) for sensor, its in labs.items()}
    far = {
        s: _ValuesBeforeLabs(its, len(tags), dead_time.LAGS, dead_time.SEARCHED)
        for s, its in labs.items()
    }
    overview = _HeldValues(np.linspace(*span, ROWS), len(tags))
    samplers, leaks = [*near.values(), *far.values(), overview], LeakFinder(tags, labs.values())
    time, held = np.array([-np.inf]), np.full((1, len(tags)), np.nan)
    origin = held[0].copy()  # single precision must not lose a small signal on a large offset
    for block in blocks:
        time, held = np.append(time[-1], block.time), hold(np.vstack([held[-1], block.values]))
        good = np.where(np.isfinite(held), held, np.nan)
        leaks.take(time, good)
        origin = np.where(np.isnan(origin), np.fmax.reduce(good), origin)
        good -= origin
        for each in samplers:
            each.take(time, good)

    left_out = leaks.reasons()
    fair = np.array([tag not in left_out for tag in tags])
    if not (tags := [tag for tag in tags if tag not in left_out]):
        return Ranking({}, left_out, None)
    for each in samplers:
        each.values = each.values[..., fair]
    ranks = {s: _with_dead_times(_rank(near[s], tags), far[s], tags) for s in labs}
    return Ranking(ranks, left_out, sign_of_shutdown(overview.values + origin[fair], tags))


def _with_dead_times(ranks: list[Rank], far: _ValuesBeforeLabs, tags: Sequence[str]) -> list[Rank]:
    """A tag that acts only after many lab intervals goes first, since no ranking would show it."""
    delays = dead_time.find(far.target, far.values.transpose(1, 0, 2), np.zeros(len(tags)))
    delayed = {}
    for tag in np.flatnonzero(delays).tolist():
        lag = dead_time.LAGS.searchsorted(delays[tag] + dead_time.LEAD)
        x, y = (rankdata(each, nan_policy="omit") for each in (far.values[:, lag, tag], far.target))
        correlation, age = float(_standard(x) @ _standard(y)), float(far.ages[lag])
        delayed[tags[tag]] = Rank(tags[tag], True, correlation, age, delays[tag] * far.interval)
    first = sorted(delayed.values(), key=lambda rank: -abs(rank.correlation))
    return [*first, *(rank for rank in ranks if rank.tag not in delayed)]


def _rank(samples: _ValuesBeforeLabs, tags: Sequence[str]) -> list[Rank]:
    seen = np.isfinite(samples.values[:, 0])
    covered = seen.any(axis=1)
    if covered.sum() < MIN_LABS:
        return []
    values, seen = samples.values[covered], seen[covered]
    varies = np.fmax.reduce(values[:, 0]) > np.fmin.reduce(values[:, 0])
    usable = np.flatnonzero(varies & (seen.mean(axis=0) > 0.5))

    bands = values[:, :, usable].reshape(len(values), len(AGES) // BAND, BAND, -1).mean(axis=2)
    x = _standard(rankdata(bands, axis=0, nan_policy="omit"))  # [lab, band, tag]
    y = _standard(rankdata(samples.target[covered]))
    levels = np.einsum("l,lbt->bt", y, x)
    # Any two drifting signals correlate, so changes from lab to lab count as much as levels.
    x, y = (_standard(np.concatenate([a, _standard(np.diff(a, axis=0))])) for a in (x, y))
    strength = np.abs(np.einsum("l,lbt->bt", y, x))
    band = strength.argmax(axis=0)

    order = dict.fromkeys([*_forward_selection(x, y), *np.argsort(-strength.max(axis=0))])
    ranks = [
        Rank(tags[usable[t]], True, float(levels[band[t], t]), float(samples.ages[BAND * band[t]]))
        for t in order
    ]
    return ranks + [Rank(tags[t], False) for t in np.setdiff1d(np.arange(len(tags)), usable)]


def _forward_selection(x: Array, y: Array) -> list[int]:
    """Tags in the order in which they add to a linear fit, for as long as that beats chance.

    This finds a pressure that says nothing alone, but corrects a temperature.
    """
    labs, tags = len(y) // 2, x.shape[2]
    x = x.reshape(len(x), -1).copy()
    chosen: list[int] = []
    for _ in range(min(labs // 5, 40) if tags else 0):
        gain = (y @ x) ** 2 / (np.einsum("lf,lf->f", x, x) + 1e-3)
        best = int(gain.argmax())
        # The best of f useless features explains about 2·ln(f)/n of what is left.
        if gain[best] <= (y @ y) * 2 * np.log(x.shape[1]) / labs:
            break
        direction = x[:, best] / np.linalg.norm(x[:, best])
        x -= np.outer(direction, direction @ x)
        y = y - direction * (direction @ y)
        chosen.append(best % tags)
    return chosen


def _standard(values: Array) -> Array:
    """Centred columns of length 1, with 0 for what is missing."""
    known = ~np.isnan(values)
    mean = np.nansum(values, axis=0) / np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, values - mean, 0)
    scaled: Array = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    return scaled
