"""Relates a sensor's stamps to the wall clock, and says when to publish without a reading."""

import math

from softsensor.engine.intake import Route
from softsensor.engine.recorder import Recorder

GRACE = 0.5  # seconds that an open stamp waits for its other tags
LONGEST_PAUSE = 90.0  # seconds of silence after which the timer publishes, however slow the tags
TOO_OLD = 300.0  # seconds behind the wall clock from which a reading is no longer live
PROMPT = 3.0  # seconds between predictions that say there are no live readings
FADING = 0.05  # of a lull that is forgotten in each second


class Timer:
    def __init__(self, recorder: Recorder, publish_every: float) -> None:
        self._recorder = recorder
        self._publish_every = publish_every
        self.arrived_at: float | None = None  # when the newest stamp came
        self.spoke_at = -math.inf  # when the last prediction went out
        # The longest recent wait for a message, and the longest that has happened twice. A gateway
        # that sends its samples in bundles has lulls far longer than its period.
        self._longest_lull = self._lull = 0.0
        self._leaping: set[int] = set()

    def restamp(self, time: float, route: Route, now: float) -> float:
        """The time to use for a stamp. One tag's fast clock must not make all the others late."""
        if self.arrived_at is None:
            return time
        expected = self._recorder.intake.newest + now - self.arrived_at
        if time - expected <= 5 or time < now - 60 or time - expected <= 3 * self._recorder.period:
            self._leaping.clear()
            return time
        columns = {column for _, column in route}
        if not self._leaping.isdisjoint(columns):  # twice with nothing between: the feed has moved
            return time
        self._leaping.update(columns)
        whole_feed = 2 * len(self._leaping) > len(self._recorder.inputs.tags)
        return time if whole_feed and time <= now + 5 else expected

    def arrive(self, now: float) -> None:
        if (wait := now - (self.arrived_at or now)) > 0:
            faded = FADING * min(wait, self._longest_lull)
            self._lull = max(self._lull - FADING * wait, min(wait, self._longest_lull))
            self._longest_lull = max(self._longest_lull - faded, min(wait, LONGEST_PAUSE))
        self.arrived_at = now

    @property
    def pause(self) -> float:
        """The longest that consumers wait for the next prediction."""
        rhythm = min(max(self._recorder.period, self._lull), LONGEST_PAUSE / 2)
        return max(self._publish_every + rhythm, 2 * rhythm, 1.0) + GRACE

    def live_from(self, now: float) -> float:
        return now - max(TOO_OLD, 3 * self._recorder.period)

    def past_grace(self, now: float) -> bool:
        return abs(now - (self.arrived_at or 0)) >= GRACE

    def due(self, now: float) -> bool:
        if not -math.inf < self.spoke_at <= now:  # at the start, or the clock has stepped back
            self.spoke_at = now
            self.arrived_at = self.arrived_at and min(self.arrived_at, now)
        quiet = now - self.spoke_at
        if quiet < 1:  # no pause is shorter
            return False
        if self.feed_time(now) is None and self._recorder.intake.newest < self.live_from(now):
            return quiet >= min(self.pause, PROMPT)
        return quiet >= self.pause and self.past_grace(now)

    def feed_time(self, now: float) -> float | None:
        """Now by the gateway's clock, less the grace, or None if its readings are not live."""
        if self.arrived_at is None:
            return None
        time = self._recorder.end + max(now - self.arrived_at - GRACE, 1e-3)
        return time if time >= self.live_from(now) else None
