"""Decides which readings to trust.

Limits come from each tag's statistics, and change only at fixed row counts. Between those a block
is judged in one pass, with the same result as row by row.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from softsensor.config.sensors import Input, Sensor
from softsensor.engine import rows
from softsensor.engine.inputs.tag_statistics import TagStatistics, Window
from softsensor.engine.rows import Codes, hold, quantiles
from softsensor.learning.types import Array, Arrays, Mask
from softsensor.store.samples import align

# A reading that fails a check is kept as NaN with its sign bit set. That tells it from a reading
# that never came, so it cannot slip into history by being sent a second time.
REFUSED = np.copysign(np.nan, -1)
EXPIRED = -np.inf  # stands for a reading that was out of date when it came

RAW, SEEN = 0, 2  # planes of a Window: two of readings, and then two of times
WINDOW = 256  # rows between reviews of the statistics; the first window is reviewed as it doubles
SHORTEST_FAULT = 5.0  # seconds: networks hiccup for less
LARGEST = 1e18  # no measurement is larger; sentinels such as 3.4e38 are
SENTINELS = (999, 9999, 99999, 999999, 32767, 32768, 65535)  # of either sign
NO_VALUE = (-999, -9999, -99999, -999999)  # need no known range to be recognised
MARGIN = 0.6  # of the range: how far outside it a reading may jump unchallenged
QUORUM = 3  # tags that jump together are the plant moving
UNUSUAL = 2.5  # times the tag's usual large jump


class Scan(NamedTuple):
    """Some rows of readings, with the verdict on each reading."""

    raw: Array  # the newest reading of each tag, trusted or not
    clean: Array  # NaN where it is not trusted
    codes: Codes | None  # None where all is well
    blind: Mask | None  # rows in which most tags are frozen: their values are held, not learnt
    partial: Mask | None  # rows after which more tags of the same scan are about to report


class Monitor:
    """Keeps a window of each tag's readings, and the limits learnt from them."""

    def __init__(self, sensor: Sensor) -> None:
        self._tags = sensor.tags
        given = sensor.settings
        settings = [s if (s := given.get(tag)) and not s.formula else Input() for tag in self._tags]
        self._labels = np.array([tag in sensor.text_tags for tag in self._tags])
        moved = sensor.control.manipulated if sensor.control else {}
        self._manipulated = np.array([tag in moved for tag in self._tags])
        self._min = np.maximum([s.min for s in settings], -LARGEST)
        self._max = np.minimum([s.max for s in settings], LARGEST)
        self._stale_after = np.array([s.stale_after for s in settings], float)
        self._frozen_after = np.array([s.frozen_after for s in settings], float)
        self._on_change = self._labels.copy()
        # Row 0 carries the state from before the window.
        self._planes = np.full((len(Window._fields), WINDOW + 2, len(self._tags)), np.nan)
        self._planes[SEEN:, 0] = -np.inf
        self._leapt = np.full(len(self._tags), np.nan)  # when each tag last leapt
        self._rows = 0  # in the window
        self._windows = 0
        self._up = np.ones(WINDOW + 1, bool)  # whether the plant was running in each
        self._reviewed = 0  # of the window's rows
        self._row_gaps = [math.nan] * 3  # usual, long and longest
        self._remembered = self._statistics = TagStatistics.unknown(len(self._tags))
        self._set_limits()

    @property
    def room(self) -> int:
        """Rows until the next review."""
        review = WINDOW if self._windows else max(8, 1 << self._reviewed.bit_length())
        return review - self._rows

    @property
    def newest(self) -> Array:
        """Each tag's newest reading."""
        return self._planes[RAW, self._rows]  # type: ignore[no-any-return]

    @property
    def heard_at(self) -> float:
        """When any tag last reported."""
        return float(self._planes[SEEN, self._rows].max())

    def trust_silence(self, columns: list[int], *, trusted: bool) -> None:
        """Whether these tags' source reports every change, and its own death."""
        self._on_change[columns] = self._labels[columns] | trusted
        self._set_limits()

    def scan(self, time: Array, x: Array) -> Scan:
        """Judge at most `room` rows. They count only once `accept` is called."""
        planes = self._planes[:, self._rows : self._rows + len(time) + 1]
        raw, clean, seen, since = planes
        at, silent = time[:, None], np.isnan(x)
        raw[1:], seen[1:] = x, at
        if silent.any():
            raw[:] = hold(raw)
            seen[1:][silent] = -np.inf
            np.maximum.accumulate(seen, out=seen)
        since[1:] = np.where(raw[1:] != raw[:-1], at, -np.inf)
        np.maximum.accumulate(since, out=since)
        before, (raw, clean, seen, since) = raw[:-1], planes[:, 1:]
        clean[:] = raw
        self._leapt_next = self._leapt

        usual = (raw >= self._low) & (raw <= self._high)
        resting = (raw == 0) & self._may_rest
        usual |= resting & (self._min <= 0)
        frozen = (seen - since > self._flat_limit) & ~resting
        stale = at - seen > self.silence_limit
        if silent.any():
            stale |= (at - seen.max(axis=1, keepdims=True) > self.feed_limit) & self._with_feed
        partial = None
        if self._bursty:
            wait = (at - seen) / self._statistics.gap
            partial = ((wait > 0.7) & (wait < 1.3) & self._punctual).any(axis=1)
        if (usual & ~(frozen | stale)).all():
            return Scan(raw, clean, None, None, partial)

        codes = np.zeros(raw.shape, np.int8)
        suspect = self._suspects(at, before, planes[:, 1:], ~usual)
        codes[suspect] = rows.SPIKE
        codes[frozen | (suspect & (seen > since))] = rows.FROZEN
        codes[(raw < self._min) | (raw > self._max) | (np.isin(raw, NO_VALUE) & ~usual)] = (
            rows.OUT_OF_RANGE
        )
        codes[np.isinf(raw)] = rows.BAD_QUALITY
        codes[stale | (raw == EXPIRED)] = rows.STALE
        codes[np.isnan(raw)] = rows.MISSING
        # With most tags frozen there is nothing to estimate them from, so they are held.
        blind = frozen.sum(axis=1) > 0.5 * np.isfinite(self._flat_limit).sum()
        failed = (codes != rows.OK) & ~(blind[:, None] & (codes == rows.FROZEN) & ~suspect)
        clean[failed] = np.where(np.isfinite(raw) & ~stale, REFUSED, np.nan)[failed]
        return Scan(raw, clean, codes if codes.any() else None, blind, partial)

    def _suspects(self, at: Array, before: Array, planes: Array, outside: Mask) -> Mask:
        """A reading that leaps out of the tag's range waits for another to confirm it."""
        raw, _, seen, since = planes
        jumps = np.abs(raw - before) > self._jump
        # A new batch or grade explains a leap, and so does the whole plant moving with it.
        explained = (raw != before)[:, self._labels].any(axis=1, keepdims=True)
        moving = jumps & (np.abs(raw - self._middle) < self._absurd) & (raw != 0)
        explained = explained | ((moving.sum(axis=1, keepdims=True) >= QUORUM) & moving)
        leapt = np.where(outside & jumps & ~explained, at, np.nan)
        leapt[0] = np.fmax(leapt[0], self._leapt)
        leapt = np.fmax.accumulate(leapt)
        self._leapt_next = leapt[-1]
        # The same value again confirms a set point, but not a noisy signal or a sentinel.
        unconfirmed = (seen == since) & (at - since < 0.9 * self.period)
        sentinel = (np.abs(raw - self._middle) > self._absurd) | np.isin(np.abs(raw), SENTINELS)
        return (leapt == since) & outside & (unconfirmed | self._noisy | sentinel)  # type: ignore[no-any-return]

    def accept(self, running: Mask) -> None:
        """Accept the rows just scanned."""
        self._up[self._rows + 1 : self._rows + 1 + len(running)] = running
        self._rows += len(running)
        self._leapt = self._leapt_next

    def make_room(self) -> Window | None:
        """Review the statistics when due. Returns a full window's rows of a running plant."""
        if self.room > 0:
            return None
        window = Window(*self._planes[:, : self._rows + 1])
        self._statistics = self._remembered.after(window, self._up[: self._rows + 1, None])
        gaps = np.diff(window.seen.max(axis=1))
        if len(gaps := gaps[(gaps > 0) & (gaps < np.inf)]) >= 3:
            self._row_gaps = quantiles(gaps[:, None], 0.5, 0.97, 1)[:, 0].tolist()
        self._reviewed = self._rows
        full = (
            Window(*(plane[1:][self._up[1:]] for plane in window)) if self._rows == WINDOW else None
        )
        if full:
            self._start_window(self._statistics)
            self._windows += 1
        self._set_limits()
        return full

    def _start_window(self, remembered: TagStatistics) -> None:
        self._planes[:, 0], self._up[0] = self._planes[:, self._rows], self._up[self._rows]
        self._remembered, self._rows, self._reviewed = remembered, 0, 0

    def relearn_rhythm(self) -> None:
        """Review as often as at the start."""
        if self._windows or self._reviewed:
            self._start_window(self._statistics)
            self._windows = 0

    def _set_limits(self) -> None:
        statistics, numeric = self._statistics, ~self._labels
        span = np.where(numeric, statistics.high - statistics.low, np.nan)
        low = np.where(np.isnan(span) & numeric, max(NO_VALUE) + 1, statistics.low - MARGIN * span)
        self._low = np.fmax(low, self._min)
        self._high = np.fmin(statistics.high + MARGIN * span, self._max)
        self._middle = (statistics.high + statistics.low) / 2
        size = np.maximum(span, np.abs(self._middle) / 5)
        bounded = self._max - self._min < LARGEST
        self._absurd = np.where((size > 0) & ~bounded, 100 * size, np.inf)
        # Of a tag that has seldom moved, or is stepped on purpose, only an absurd move is unusual.
        familiar = statistics.changes >= (20 if self._windows else min(20, self._reviewed / 2))
        self._jump = np.where(
            familiar & ~self._manipulated,
            UNUSUAL * statistics.jump * (1 + 8 / np.fmax(statistics.changes, 1)),
            self._absurd,
        )

        learnt = np.where(numeric, np.maximum(statistics.flat_limit(), SHORTEST_FAULT), np.inf)
        self._flat_limit = np.where(np.isnan(self._frozen_after), learnt, self._frozen_after)
        self._noisy = (statistics.changes > 0.8 * statistics.reports) & (self._flat_limit < np.inf)

        # A flow may rest at zero if it has done so before, and its range reaches down to there.
        near_zero = np.abs(statistics.low) <= 0.01 * statistics.high
        self._may_rest = (statistics.rests > 0) & near_zero & np.isnan(self._frozen_after)

        self._with_feed = np.isnan(self._stale_after) & ~self._on_change
        learnt = np.where(
            self._with_feed, np.maximum(statistics.silence_limit(), SHORTEST_FAULT), np.inf
        )
        self.silence_limit = np.where(np.isnan(self._stale_after), learnt, self._stale_after)
        # The seconds between readings of the quicker tags; NaN at first.
        self.period = float(quantiles(statistics.gap[:, None], 0.25)[0, 0])
        # When every tag falls silent, the slow ones are stale as soon as the quick ones.
        usual, long, longest = self._row_gaps
        known = not math.isnan(long + self.period)
        self.feed_limit = max(4 * long, 4 * self.period, SHORTEST_FAULT) if known else math.inf
        # A scan whose tags each have their own stamp is a burst of rows and then a pause.
        self._bursty = usual < 0.1 * self.period < 0.2 * longest
        self._punctual = (statistics.long_gap < 1.2 * statistics.gap) & (
            statistics.gap < 1.5 * self.period
        )

    @property
    def lifetimes(self) -> Array:
        """The seconds for which each tag's reading counts, in whole periods."""
        # Until a tag's own rhythm is known, it is taken to be the feed's.
        limit = np.where(
            np.isinf(self.silence_limit) & self._with_feed, self.feed_limit, self.silence_limit
        )
        step = self.period if self.period > 0 else 1.0
        return np.ceil(limit / step) * step

    def plausible(self, values: Array) -> Mask:
        """For readings that come too late to be judged in order."""
        span = self._high - self._low
        low, high = np.fmax(self._low - span, self._min), np.fmin(self._high + span, self._max)
        _, _, seen, since = self._planes[:, self._rows]
        frozen = (values == self.newest) & (seen - since > self._flat_limit)
        usable: Mask = (values >= low) & (values <= high) & ~frozen
        return usable

    def convert(self, change: Callable[[Array, Array], Array]) -> None:
        """Bring the window to another scale. `change` takes [row, tag] times and readings."""
        planes = self._planes[:, : self._rows + 1]
        planes[:SEEN] = change(planes[SEEN], planes[:SEEN])

    def forget_readings(self, *, whole_window: bool) -> None:
        """Tags count as missing until they report again, unless silence never makes them stale."""
        span = slice(0 if whole_window else self._rows, self._rows + 1)
        tags = whole_window | (self._stale_after != np.inf) & (self._labels | ~self._on_change)
        self._planes[:SEEN, span, tags], self._planes[SEEN:, span, tags] = np.nan, -np.inf
        self._leapt[tags] = np.nan

    def state(self, *, whole: bool) -> Arrays:
        """Unless `whole`, without the window, which only the next review needs."""
        return {
            "tags": np.array(self._tags),
            "planes": self._planes[:, 0 if whole else self._rows : self._rows + 1],
            "leapt": self._leapt,
            "remembered": np.array(self._remembered),
            "habits": np.array(self._statistics),
            "monitor": np.array([self._windows, self._reviewed * whole, *self._row_gaps]),
            "up": self._up[0 if whole else self._rows : self._rows + 1],
        }

    def restore(self, state: Arrays, rename: Callable[[str], str]) -> None:
        tags = [rename(tag) for tag in state["tags"].tolist()]

        def part(name: str) -> Array:
            return align(state[name].astype(float), tags, self._tags, np.nan)

        planes = part("planes")
        planes[SEEN:] = np.where(np.isnan(planes[SEEN:]), -np.inf, planes[SEEN:])
        self._rows = planes.shape[1] - 1
        self._planes[:, : self._rows + 1] = planes
        self._leapt = part("leapt")
        unknown = TagStatistics.unknown(len(self._tags))  # an older release kept fewer of them
        self._remembered, self._statistics = (
            TagStatistics(*kept, *unknown[len(kept) :])
            for kept in (part("remembered"), part("habits"))
        )
        self._up[: self._rows + 1] = state["up"]
        windows, reviewed, *self._row_gaps = state["monitor"].tolist()
        self._windows, self._reviewed = int(windows), int(reviewed)
        self._set_limits()
