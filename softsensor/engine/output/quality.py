"""Answers one question for each prediction: how likely is it to be far off?

It is uncertain if there is a specific reason to expect a much larger error than usual, and bad if
the number means nothing. Most of the answer is the model's own expected error, which the interval
shows. The rest is what the model cannot know: that an input which it leans on has failed, that the
plant has stopped, or that the labs are in doubt.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softsensor.engine.columns import InputColumns
from softsensor.engine.rows import DISAGREES, FROZEN, HEALTH, SPIKE, Rows, latest_row
from softsensor.learning.types import Array, Mask, Summary

GOOD, UNCERTAIN, BAD = 0, 1, 2
Doubt = tuple[int, str]  # the status that it brings, and the reason

# The interval's width over its usual one, from which an estimate is uncertain:
WIDE = 2.0
WIDE_IF_NOVEL = 1.5  # where the plant is far from anything learnt
NOVEL = 2.0  # a novelty that is enough by itself

# Shares of the importance:
MATTERS = 0.15  # less than this may be lost, unless the model is so good that even that shows
CRIPPLED = 0.8  # without this much the estimate is bad
FOLLOWS = 0.3  # the least correlation with the labs for which a tag matters on that account

LINGER = 8  # predictions for which a tag's fault stays after it has cleared, so as not to flicker

_ROW_DOUBTS = (
    "the plant is far from anything learnt",
    "the interval is unusually wide",
    "the estimate is beyond its limits",
    "labs are long overdue",
)
_STOPPED = {1: "the plant is not running", 2: "cannot tell whether the plant is running"}


class Signs(NamedTuple):
    """For each row, what speaks for a large error."""

    width: Array  # of the interval, over its usual one
    novelty: Array
    useless: Mask  # the interval is wider than all the labs have been
    beyond: Mask  # the whole interval lies outside the limits
    overdue: Mask


class Assessor:
    """Weighs each tag's faults by how much the model leans on it."""

    def __init__(self, columns: InputColumns, running_tags: Sequence[str]) -> None:
        self._columns = columns
        self._uses = np.zeros((len(columns.tags), len(columns.names)))  # [tag, input]
        for index, tags in enumerate(columns.sources):
            self._uses[tags, index] = 1
        self._tells_running = np.isin(columns.tags, running_tags)
        self._recent = np.zeros((LINGER, len(columns.tags)), np.int8)  # the latest faults
        self._importance = np.full(len(columns.names), 1 / len(columns.names))
        self._matters = self._uses.any(axis=1) | self._tells_running

    def weigh(self, summary: Summary, unexplained: float) -> None:
        """Decide which tags matter to a model that misses this share of the labs' variance."""
        if not summary.importance.any():
            return
        self._importance, spec = summary.importance, self._columns.spec
        share, tracking = summary.importance.copy(), np.abs(summary.correlation)
        share[[int(share.argmax()), *spec.gain_bounds, *spec.operating_point, *spec.grade]] = 1
        share[tracking >= max(FOLLOWS, tracking.max())] = 1
        # A model learns to do without a failed tag, but is the worse for it. So a tag that
        # mattered goes on doing so while its fault lasts, unless the others can stand in for it.
        failing = self._matters & ~np.isin(self._recent[-1], (0, DISAGREES))
        leans = self._uses @ share >= min(MATTERS, unexplained / 2)
        self._matters = leans | failing | self._tells_running

    def assess(
        self, rows: Rows, signs: Signs, doubts: Sequence[Doubt]
    ) -> tuple[NDArray[np.int8], list[tuple[str, ...]]]:
        """Status and reasons per row. `doubts` apply to every row."""
        novel = (signs.novelty > NOVEL) | ((signs.novelty > 1) & (signs.width > WIDE_IF_NOVEL))
        wide = ((signs.width > WIDE) | signs.useless) & ~novel
        marks = [rows.running != 1, novel, wide, signs.beyond, signs.overdue]
        if rows.codes is None and not (np.count_nonzero(self._recent) or np.count_nonzero(marks)):
            status, reasons = _combine(doubts)
            return np.full(len(rows), status, np.int8), [reasons] * len(rows)

        stopped = np.where(np.isnan(rows.running), 2, rows.running == 0)
        table = np.column_stack([stopped, *marks[1:], self._faults(rows)])
        starts = np.flatnonzero(np.append(True, (table[1:] != table[:-1]).any(axis=1)))
        statuses, all_reasons = np.empty(len(rows), np.int8), []
        for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
            statuses[start:end], reasons = _combine([*doubts, *self._doubts(table[start])])
            all_reasons += [reasons] * (end - start)
        return statuses, all_reasons

    def _faults(self, rows: Rows) -> NDArray[np.int8]:
        """[row, tag]: health codes, with those that linger. A stopped plant's do not count."""
        codes = (
            np.zeros((len(rows), len(self._matters)), np.int8) if rows.codes is None else rows.codes
        )
        up = (rows.running == 1)[:, None]
        lasting = np.vstack([self._recent, codes * (up & (codes != SPIKE))])
        self._recent, last = lasting[-LINGER:].copy(), latest_row(lasting != 0)
        lingering = np.take_along_axis(lasting, last, axis=0) * (
            np.arange(len(last))[:, None] - last <= LINGER
        )
        blamed = codes * (self._tells_running & ~np.isin(codes, (FROZEN, SPIKE)))
        return np.where(up, np.where(codes != 0, codes, lingering[LINGER:]), blamed)

    def _doubts(self, row: NDArray[np.int_]) -> list[Doubt]:
        stopped, signs, codes = row[0], row[1:5], row[5:]
        faults = [
            f"{self._columns.tags[t]}: {HEALTH[codes[t]].replace('_', ' ')}"
            for t in np.flatnonzero(codes)
        ]
        if stopped:
            return [(BAD, reason) for reason in (_STOPPED[stopped], *faults)]
        doubts = [
            (UNCERTAIN, reason) for reason, holds in zip(_ROW_DOUBTS, signs, strict=True) if holds
        ]
        lost, lost_for_long = (
            self._importance @ (mask @ self._uses > 0)
            for mask in (codes != 0, (codes != 0) & (codes != SPIKE))
        )
        # A lesser tag's fault is named only beside another reason.
        if not (self._matters[codes != 0].any() or lost >= MATTERS or signs[:2].any()):
            return doubts
        status = BAD if lost_for_long >= CRIPPLED else UNCERTAIN
        return [(status, fault) for fault in faults] + doubts


def _combine(doubts: Sequence[Doubt]) -> tuple[int, tuple[str, ...]]:
    worst_first = sorted(doubts, key=lambda doubt: -doubt[0])
    return (worst_first[0][0] if doubts else GOOD), tuple(reason for _, reason in worst_first)
