"""What time it is for a sensor. Neither clock reads the real one: the driver passes it in.

By the data clock, time is the newest stamp. Nothing happens between readings, and predictions wait
for a retrain, so the daemon gives what replay gives.

By the wall clock, the sensor keeps publishing through silence and never waits. Those predictions
leave no trace in history, so what is learnt depends on the readings alone.
"""

import math

import numpy as np

from softsensor.config.values import spoken
from softsensor.engine.inputs import Recorder, Route
from softsensor.events import Predictions
from softsensor.learning.types import Array

GRACE = 0.5  # seconds that an open stamp waits for its other tags
LONGEST_PAUSE = 90.0  # seconds of silence after which the timer publishes, however slow the tags
LIVE_FOR = 300.0  # seconds behind the wall clock from which a reading is no longer live
NO_READINGS_EVERY = 3.0  # seconds between predictions that say there are no live readings
LULL_DECAY = 0.05  # of a lull that is forgotten in each second


class DataClock:
    """Time is the newest stamp seen."""

    waits = True  # for retrains, and for all the labs that are due

    def __init__(self, recorder: Recorder, publish_every: float, tags: int) -> None:
        self._recorder, self._publish_every, self._tags = recorder, publish_every, tags

    def now(self, wall: float | None, data: float) -> float:
        return data

    def stamp(self, time: float, route: Route, wall: float) -> float:
        """The time to use for a reading that has just come."""
        return time

    def closes_stamp(self, wall: float, newest_of_all: float) -> bool:
        return self._recorder.newest < newest_of_all

    def valid_until(self, time: Array, wall: float) -> Array:
        return time + 3 * max(self._recorder.period, self._publish_every)

    def live_part(self, predictions: Predictions, wall: float) -> Predictions | None:
        """Drops the predictions that are too old to send, and notes the time of sending."""
        return predictions

    def silence(self, wall: float) -> tuple[float, str] | None:
        """The time for which to publish without a reading, if any, and what is wrong with it."""
        return None

    def restart(self) -> None:
        """Forget when readings came."""


class WallClock(DataClock):
    """Relates the stamps to the wall clock."""

    waits = False

    def __init__(self, recorder: Recorder, publish_every: float, tags: int) -> None:
        super().__init__(recorder, publish_every, tags)
        self._arrived_at: float | None = None  # when the newest stamp came
        self._published_at = -math.inf  # when the last prediction went out
        # The longest recent wait for a message, and the longest that has happened twice. A gateway
        # that sends its samples in bundles has lulls far longer than its period.
        self._longest_lull = self._lull = 0.0
        self._leaping: set[int] = set()

    def now(self, wall: float | None, data: float) -> float:
        return data if wall is None else wall

    def stamp(self, time: float, route: Route, wall: float) -> float:
        if time > self._recorder.newest and self._arrived_at is not None:
            time = self._restamp(time, route, wall, self._recorder.newest + wall - self._arrived_at)
        if time >= self._recorder.newest:
            if (wait := wall - (self._arrived_at or wall)) > 0:
                faded = LULL_DECAY * min(wait, self._longest_lull)
                self._lull = max(self._lull - LULL_DECAY * wait, min(wait, self._longest_lull))
                self._longest_lull = max(self._longest_lull - faded, min(wait, LONGEST_PAUSE))
            self._arrived_at = wall
        return time

    def _restamp(self, time: float, route: Route, wall: float, expected: float) -> float:
        """Replace a stamp that leaps ahead, or one tag's fast clock would make the others late."""
        if time - expected <= 5 or time < wall - 60 or time - expected <= 3 * self._recorder.period:
            self._leaping.clear()
            return time
        columns = {column for _, column in route}
        if not self._leaping.isdisjoint(columns):  # twice with nothing between: the feed has moved
            return time
        self._leaping.update(columns)
        return time if 2 * len(self._leaping) > self._tags and time <= wall + 5 else expected

    def closes_stamp(self, wall: float, newest_of_all: float = 0.0) -> bool:
        return abs(wall - (self._arrived_at or 0)) >= GRACE

    def _pause(self) -> float:
        """The longest that consumers wait for the next prediction."""
        rhythm = min(max(self._recorder.period, self._lull), LONGEST_PAUSE / 2)
        return max(self._publish_every + rhythm, 2 * rhythm, 1.0) + GRACE

    def _live_from(self, wall: float) -> float:
        return wall - max(LIVE_FOR, 3 * self._recorder.period)

    def valid_until(self, time: Array, wall: float) -> Array:
        return np.maximum(time, wall) + (2 * self._pause() + 2)

    def live_part(self, predictions: Predictions, wall: float) -> Predictions | None:
        if predictions.time[-1] < (live_from := self._live_from(wall)):
            return None
        self._published_at = wall
        return predictions.since(live_from)

    def silence(self, wall: float) -> tuple[float, str] | None:
        if (
            not -math.inf < self._published_at <= wall
        ):  # at the start, or the clock has stepped back
            self._published_at = wall
            self._arrived_at = self._arrived_at and min(self._arrived_at, wall)
        if (quiet := wall - self._published_at) < 1:  # no pause is shorter
            return None
        end, live_from = self._recorder.end, self._live_from(wall)
        # Now by the gateway's clock, less the grace.
        time = (
            -math.inf
            if self._arrived_at is None
            else end + max(wall - self._arrived_at - GRACE, 1e-3)
        )
        if max(time, self._recorder.newest) < live_from:
            due = quiet >= min(self._pause(), NO_READINGS_EVERY)
        else:
            due = quiet >= self._pause() and self.closes_stamp(wall)
        if not due or time >= live_from:
            return (time, "") if due else None
        side = "old" if end < wall else "ahead of this clock"
        age = f"the newest is {spoken(abs(wall - end))} {side}" if end > -math.inf else "none yet"
        return max(wall, end + 1e-3), f"no live readings: {age}"

    def restart(self) -> None:
        self._arrived_at = None
