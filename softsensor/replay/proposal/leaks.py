"""Finds the tags that must not be inputs, however well they follow the labs.

A lab result among the measurements stands at its sample time, hours before anyone knew it, so it
makes a backtest look better than the sensor will be. A counter is taken for a slow trend.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from softsensor.events import Lab
from softsensor.learning.timescale import lab_interval
from softsensor.learning.types import Array, Mask

COUNTS = 50  # the fewest steps in one direction that show a counter
COUNTS_PER_LAB = 2  # a tag that moves less often is a slow trend of the plant, such as fouling
RESETS = 2  # steps back that a counter may take; with many, it is a total over a batch or a day
EVIDENCE = 8  # coincidences with the labs that are not put down to chance
NEAR = 0.05  # of the usual time between labs


class LeakFinder:
    """Follows the history, and then says which tags are counters or lab results."""

    def __init__(self, tags: Sequence[str], labs: Iterable[Sequence[Lab]]) -> None:
        self._tags, self._rows = tags, 0
        self._start, self._end = math.inf, -math.inf
        self._rises, self._falls = np.zeros((2, len(tags)))
        results = (
            {lab.sampled_at: lab for lab in its if lab.value is not None}.values() for its in labs
        )
        self._labs = [_LabResemblance(its, len(tags)) for its in results if len(its) >= EVIDENCE]

    def take(self, time: Array, held: Array) -> None:
        """`held[i]` stands from `time[i]` on. The first row is the last of the call before."""
        self._rows += len(time) - 1
        self._start, self._end = time[1:].min(initial=self._start), time[-1]
        self._rises += (held[1:] > held[:-1]).sum(axis=0)
        self._falls += (held[1:] < held[:-1]).sum(axis=0)
        changed = (held[1:] != held[:-1]) & ~np.isnan(held[1:])
        for each in self._labs:
            each.take(time, held, changed)

    def reasons(self) -> dict[str, str]:
        """Why each such tag is left out."""
        labs = min((each.count(self._start, self._end) for each in self._labs), default=0)
        back, forward = np.sort([self._rises, self._falls], axis=0)
        enough = max(COUNTS, min(COUNTS_PER_LAB * labs, self._rows / 2))
        one_way = (back <= RESETS) & (forward >= enough)
        findings = [
            (one_way, "a counter, since it moves one way only"),
            *((each.in_step, "a lab result, since it changes at samples") for each in self._labs),
            *((each.copies, "a copy of the lab's results") for each in self._labs),
        ]
        return {tag: why for found, why in findings for tag in compress(self._tags, found)}


class _LabResemblance:
    """How far each tag resembles one sensor's labs, in its values and in when it changes."""

    def __init__(self, labs: Iterable[Lab], width: int) -> None:
        rows = sorted(
            (lab.sampled_at, lab.reported_at or lab.sampled_at, lab.value) for lab in labs
        )
        self._sampled, reported, value = np.array(rows, float).T
        # Too soon for anyone to have moved a set point because of the result.
        delay = float(np.median(reported - self._sampled))
        self._near = min(NEAR * lab_interval(self._sampled), delay / 2)
        # At a sample, a copy shows that sample's result or else the one that was last reported.
        order = np.argsort(reported, kind="stable")
        last = (reported[order].searchsorted(self._sampled) - 1).clip(0)
        self._results = np.array([value, value[order][last]])
        self._is_new = np.diff(self._results, prepend=np.nan) != 0  # a repeat may match by chance
        self._compared, self._equal = np.zeros((2, 2, width))
        self._rows = self._rows_between = 0
        self._changes, self._changes_between = np.zeros((2, width))

    def take(self, time: Array, held: Array, changed: Mask) -> None:
        sampled = self._sampled
        inside = (time[0] < sampled) & (sampled <= time[-1])
        shown = held[time.searchsorted(sampled[inside], "right") - 1]
        compared = self._is_new[:, inside, None] & ~np.isnan(shown)
        equal = np.isclose(shown, self._results[:, inside, None], rtol=1e-6, atol=0)
        self._compared += compared.sum(axis=1)
        self._equal += (compared & equal).sum(axis=1)

        # A row is at a sample if it is near one, or is the first after one.
        before, now = time[:-1], time[1:]
        since = np.minimum(
            sampled.searchsorted(before, "right"), sampled.searchsorted(now - self._near)
        )
        at_sample = since < sampled.searchsorted(now + self._near, "right")
        covered = (sampled[0] <= now) & (now <= sampled[-1])
        self._rows += int(covered.sum())
        self._rows_between += int((covered & ~at_sample).sum())
        self._changes += changed[covered].sum(axis=0)
        self._changes_between += changed[covered & ~at_sample].sum(axis=0)

    def count(self, start: float, end: float) -> int:
        """The number of labs that were sampled in this period."""
        return int(((start <= self._sampled) & (self._sampled <= end)).sum())

    @property
    def copies(self) -> Mask:
        own, last = (self._equal >= EVIDENCE) & (self._equal > 0.8 * self._compared)
        found: Mask = own | last
        return found

    @property
    def in_step(self) -> Mask:
        """The tags that change between samples far less often than chance would have it."""
        by_chance = self._changes * self._rows_between / max(self._rows, 1)
        found: Mask = (by_chance >= EVIDENCE) & (self._changes_between < by_chance / 5)
        return found
