"""What is normal for each tag, learnt from its own readings: range, jumps, flat runs, silences.

A flat run or a silence that has happened once may have been a fault, so the limits come from the
second longest.
"""

from typing import NamedTuple

import numpy as np

from softsensor.engine.rows import quantiles
from softsensor.learning.types import Array, Mask

FORGETTING = 0.03  # the share by which each window draws the remembered range toward its own
TRIM = 0.005  # so that a spike that slipped through does not stretch the range


class Window(NamedTuple):
    """Consecutive rows, as [row, tag]."""

    raw: Array  # the newest reading
    clean: Array  # the same, or NaN where it is not trusted
    seen: Array  # when it was reported
    since: Array  # when the value last changed


class TagStatistics(NamedTuple):
    """How the tags usually behave. Each array has an entry per tag, NaN until it is known."""

    low: Array
    high: Array
    jump: Array  # a change between readings that one in ten exceeds
    gap: Array  # the median time between readings
    long_gap: Array  # a time between readings that one in ten exceeds
    reports: Array
    changes: Array
    longest_flat: Array
    second_flat: Array
    longest_silence: Array  # while other tags went on reporting
    second_silence: Array
    quiet_time: Array  # spent in such silences
    lifetime: Array
    rests: Array  # runs of zeros that have ended

    @classmethod
    def unknown(cls, tags: int) -> "TagStatistics":
        return cls(*np.full((len(cls._fields), tags), np.nan))

    def after(self, window: Window, running: Mask) -> "TagStatistics":
        """`running` is [row, 1]. A stopped plant teaches only the rhythm of the readings."""
        raw, clean, seen, since = window
        raw, clean = np.where(running, raw, np.nan), np.where(running, clean, np.nan)
        reported, changed = seen[1:] > seen[:-1], since[1:] > since[:-1]
        low, high = quantiles(clean, TRIM, 1 - TRIM)
        (jump,) = quantiles(np.where(changed, np.abs(clean[1:] - clean[:-1]), np.nan), 0.9)
        gaps = np.where(reported & (seen[:-1] > -np.inf), seen[1:] - seen[:-1], np.nan)
        gap, long_gap = quantiles(gaps, 0.5, 0.9)
        # Only runs that have ended count, or a stuck tag would keep raising its own limit.
        flat = np.where(changed & np.isfinite(raw[:-1]), (seen - since)[:-1], 0).max(axis=0)
        silences = np.where(gaps > 0, (seen.max(axis=1, keepdims=True) - seen)[:-1], 0)
        silence = silences.max(axis=0)
        reports = ((gaps > 0) & running[1:]).sum(axis=0)
        # A window that holds only a few of a slow tag's readings says little about its rhythm.
        few = reports < 16
        return TagStatistics(
            low=np.fmin(low, _either(self.low + FORGETTING * (low - self.low), self.low)),
            high=np.fmax(high, _either(self.high + FORGETTING * (high - self.high), self.high)),
            jump=_either(jump, self.jump),
            gap=_either(gap, self.gap),
            long_gap=np.where(few, np.fmax(long_gap, self.long_gap), long_gap),
            reports=_either(self.reports, 0) + reports,
            changes=_either(self.changes, 0) + (changed & np.isfinite(raw[1:])).sum(axis=0),
            longest_flat=np.fmax(self.longest_flat, flat),
            second_flat=np.fmax(self.second_flat, np.fmin(self.longest_flat, flat)),
            longest_silence=np.fmax(self.longest_silence, silence),
            second_silence=np.fmax(self.second_silence, np.fmin(self.longest_silence, silence)),
            quiet_time=_either(self.quiet_time, 0) + (silences * (silences > 2 * gap)).sum(axis=0),
            rests=_either(self.rests, 0)
            + (changed & (raw[:-1] == 0) & (seen > since)[:-1]).sum(axis=0),
            lifetime=_either(self.lifetime, 0) + np.nansum(gaps, axis=0),
        )

    def flat_limit(self) -> Array:
        """How long a tag may repeat its value."""
        usual = np.where(self.changes < 100, self.longest_flat, self.second_flat)
        limit = np.maximum(3 * (usual + self.gap), 5 * self.gap)
        return np.where(self.changes >= 20, _either(limit, np.inf), np.inf)

    def silence_limit(self) -> Array:
        """How long a tag may go without a reading."""
        # A tag that is silent for much of its life reports on change. Others just had outages.
        on_change = self.quiet_time > 0.1 * self.lifetime
        usual = np.where(self.reports < 100, self.longest_silence, self.second_silence)
        limit = np.maximum(3.5 * self.long_gap, 4 * usual * on_change)
        return np.where(self.reports >= 4, limit * (1 + 32 / np.fmax(self.reports, 1) ** 2), np.inf)


def _either(first: Array, second: Array | float) -> Array:
    return np.where(np.isnan(first), second, first)
