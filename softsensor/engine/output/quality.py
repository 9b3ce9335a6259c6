"""Says how far to trust each prediction, and why."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from softsensor.engine.columns import InputColumns
from softsensor.engine.rows import HEALTH, SPIKE, Codes, latest_row
from softsensor.learning.types import Array, Summary

GOOD, UNCERTAIN, BAD = 0, 1, 2
Doubt = tuple[int, str]  # the status that it brings, and the reason

LINGER = 8  # predictions for which a cause stays after it has cleared, so quality does not flicker
MATTERS = 0.1  # of an even share of the importance; less does not lower the quality
SPIKE_MATTERS = 0.05  # of all the importance, since a spike is gone by the next reading
FOLLOWS = 0.3  # the least correlation with the labs that counts
CRIPPLED = 0.8  # the share of the importance whose loss makes the estimate bad

_NOVEL = (UNCERTAIN, "the plant is far from anything learnt")
_OVERDUE = (UNCERTAIN, "labs are long overdue")
_STOPPED = {
    1: (BAD, "the plant is not running"),
    2: (BAD, "cannot tell whether the plant is running"),
}


class Assessor:
    """Weighs each tag's faults by how much the model leans on it."""

    def __init__(self, inputs: InputColumns) -> None:
        self._inputs = inputs
        self._uses = np.zeros((len(inputs.tags), len(inputs.names)))  # [tag, input]
        for index, tags in enumerate(inputs.sources):
            self._uses[tags, index] = 1
        # The last predictions' faults: a health code per tag, then novelty.
        self._recent = np.zeros((LINGER, len(inputs.tags) + 1), np.int8)
        self._importance = np.full(len(inputs.names), 1 / len(inputs.names))
        self._matters = self._spike_matters = self._uses.any(axis=1)

    def weigh(self, summary: Summary, unexplained: float) -> None:
        """Decide which tags matter to a model that misses this share of the labs' variance."""
        if not summary.importance.any():
            return
        self._importance, spec = summary.importance, self._inputs.spec
        share, tracking = summary.importance.copy(), np.abs(summary.correlation)
        share[[*spec.gain_bounds, *spec.operating_point, *spec.grade]] = 1
        tags = self._uses @ share
        # A model learns to do without a failed tag, but is the worse for it. So a tag also matters
        # while its fault lasts, and if it is among those that follow the labs most closely.
        follows = self._uses @ (tracking >= max(FOLLOWS, 0.8 * tracking.max())) > 0
        failing = self._recent[-1, :-1] != 0
        self._matters = (tags >= min(MATTERS / len(share), unexplained / 2)) | follows | failing
        self._spike_matters = tags >= SPIKE_MATTERS

    def assess(
        self,
        codes: Codes | None,
        running: Array,
        novelty: Array,
        overdue: NDArray[np.bool_],
        doubts: Sequence[Doubt],
    ) -> tuple[NDArray[np.int8], list[tuple[str, ...]]]:
        """Status and reasons per row. `doubts` apply to every row."""
        rows, novel, up = len(running), novelty > 1, running == 1
        if codes is None and not self._recent.any() and (up & ~(novel | overdue)).all():
            status, reasons = _combine(doubts)
            return np.full(rows, status, np.int8), [reasons] * rows

        faults = np.zeros((LINGER + rows, self._recent.shape[1]), np.int8)
        faults[:LINGER], faults[LINGER:, -1] = self._recent, novel
        if codes is not None:
            faults[LINGER:, :-1] = codes * np.where(
                codes == SPIKE, self._spike_matters, self._matters
            )
        faults[LINGER:] *= up[:, None]
        self._recent = faults[-LINGER:].copy()
        last = latest_row(faults != 0)
        lingering = np.arange(len(faults))[:, None] - last <= LINGER
        faults = (np.take_along_axis(faults, last, axis=0) * lingering)[LINGER:]
        stopped = np.where(np.isnan(running), 2, ~up)
        table = np.column_stack([faults, overdue, stopped])

        starts = np.flatnonzero(np.append(True, (table[1:] != table[:-1]).any(axis=1)))
        statuses, all_reasons = np.empty(rows, np.int8), []
        for start, end in zip(starts, [*starts[1:], rows], strict=True):
            statuses[start:end], reasons = _combine([*doubts, *self._causes(table[start])])
            all_reasons += [reasons] * (end - start)
        return statuses, all_reasons

    def _causes(self, row: NDArray[np.int_]) -> list[Doubt]:
        codes, (novel, overdue, stopped) = row[:-3], row[-3:]
        if stopped:
            return [_STOPPED[stopped]]
        lost = self._importance @ (((codes != 0) & (codes != SPIKE)) @ self._uses > 0)
        status = BAD if lost >= CRIPPLED else UNCERTAIN
        causes = [
            (status, f"{self._inputs.tags[tag]}: {HEALTH[codes[tag]].replace('_', ' ')}")
            for tag in np.flatnonzero(codes)
        ]
        return causes + [_NOVEL] * bool(novel) + [_OVERDUE] * bool(overdue)


def _combine(causes: Sequence[Doubt]) -> tuple[int, tuple[str, ...]]:
    worst_first = sorted(causes, key=lambda cause: -cause[0])
    return (worst_first[0][0] if causes else GOOD), tuple(reason for _, reason in worst_first)
