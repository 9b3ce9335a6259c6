"""Turns a model's forecast into a prediction: ramped, limited and given its quality."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from softsensor.config.sensors import Range, Sensor
from softsensor.engine.columns import InputColumns
from softsensor.engine.output.quality import Assessor, Doubt, Signs
from softsensor.engine.output.spec import off_spec, passable
from softsensor.engine.rows import MISSING, OK, Rows
from softsensor.events import Predictions
from softsensor.learning.types import Array, Forecast, Summary
from softsensor.store import Store

UNCOUNTED = 256  # batches of predictions that may wait to go into the hourly summaries


class LabFacts(NamedTuple):
    """What the labs say about any estimate."""

    range: tuple[float, float]  # infinite while they are few
    resolution: float  # they are rounded to this
    unmeasured: tuple[float, float] | None  # most of them say only "in here"
    usual_width: float  # of the interval, at their sample times
    overdue_at: float


class Shaped(NamedTuple):
    """A forecast as it is published, and the signs that it may be far off."""

    value: Array
    low: Array
    high: Array
    offset: Array
    signs: Signs
    off_spec: Array | None


class Publisher:
    """Remembers what went out last, so that the next prediction follows on from it."""

    def __init__(
        self,
        name: str,
        config: Sensor,
        columns: InputColumns,
        store: Store,
        last: tuple[float, float],
    ) -> None:
        self._name, self._config, self._store = name, config, store
        self._assessor = Assessor(columns, config.running.tags if config.running else [])
        self.last_time, self._last_value = last
        self._chosen_at = self.last_time  # unlike `last_time`, never a time between rows
        self._ramp = (0.0, 0.0, 1.0)  # from this time, this much is taken out over this long
        self._uncounted: list[Predictions] = []
        self.latest: Predictions | None = None
        self.health = np.full(len(config.tags), MISSING)  # of each tag, at the last prediction

    @property
    def next_at(self) -> float:
        """No row before this time will be chosen."""
        return self._chosen_at + 0.9 * self._config.publish_every

    def rewind(self) -> None:
        self._chosen_at = -math.inf

    def choose(self, rows: Rows, period: float) -> list[int]:
        """The rows to publish: at most one per `publish_every`, and none in the midst of a scan."""
        time, every = rows.time, float(self._config.publish_every)
        # A feed at just the publishing rate would otherwise lose a row to each bit of jitter.
        every *= 0.9 if abs(period - every) < 0.05 * every else 1 - 1e-6
        ready: Sequence[int] = range(len(time))
        if rows.partial is not None and every:
            ready = np.flatnonzero(~rows.partial).tolist()
        elif time[0] - self._chosen_at >= every and (
            len(time) == 1 or np.diff(time).min() >= every
        ):
            self._chosen_at = float(time[-1])
            return list(ready)
        times, chosen = time.tolist(), []
        for row in ready:
            if times[row] - self._chosen_at >= every:
                chosen.append(row)
                self._chosen_at = times[row]
        return chosen

    def weigh_inputs(self, summary: Summary, unexplained: float) -> None:
        self._assessor.weigh(summary, unexplained)

    def ramp_to(self, value: float, duration: float, labs: LabFacts) -> None:
        """The model now gives this value for the last prediction's time. Spread out the change."""
        size = self._last_value - float(np.clip(value, *self._bounds(*labs.range)))
        self._ramp = (self.last_time, 0.0 if math.isnan(size) else size, duration or 1e-9)

    def shape(self, time: Array, forecast: Forecast, labs: LabFacts) -> Shaped:
        value, low, high, offset = forecast.value, forecast.low, forecast.high, forecast.offset
        if labs.unmeasured:
            floor, ceiling = (end if math.isfinite(end) else math.nan for end in labs.unmeasured)
            inside = (value >= labs.unmeasured[0]) & (value <= labs.unmeasured[1])
            low = np.where(inside, np.fmin(low, floor), low)
            high = np.where(inside, np.fmax(high, ceiling), high)
        if step := labs.resolution:
            low, high = np.minimum(low, value - step / 2), np.maximum(high, value + step / 2)
        if self._config.control:
            start, size, duration = self._ramp
            rest = size * np.clip(1 - (time - start) / duration, 0, 1)
            value, low, high = value + rest, low + np.minimum(rest, 0), high + np.maximum(rest, 0)
            offset = offset + rest
        floor, ceiling = self._bounds(*labs.range)
        half_width, spread = (forecast.high - forecast.low) / 2, labs.range[1] - labs.range[0]
        beyond = np.maximum(floor - value, value - ceiling) > half_width
        risk = None
        if spec := self._config.spec:  # before the clip, which would hide how far out it is
            risk = off_spec(value, half_width, passable(spec, labs.range[0]), labs.resolution)
        value, low, high = np.array([value, low, high]).clip(floor, ceiling)
        useless = (high - low > spread + labs.resolution) & (spread > 0 and not labs.unmeasured)
        signs = Signs(
            (high - low) / labs.usual_width,
            forecast.novelty,
            useless,
            beyond,
            time > labs.overdue_at,
        )
        return Shaped(value, low, high, offset, signs, risk)

    def _bounds(self, lowest: float, highest: float) -> tuple[float, float]:
        """The configured limits, or else 0 for an amount and 100 for a purity."""
        limits, spec = self._config.limits, self._config.spec
        floor = 0.0 if lowest >= 0 else -math.inf
        ceiling = 100.0 if lowest >= 0 and 50 < highest <= 100 else math.inf
        # A spec that ends beyond a guessed bound, or only at it, shows that it can be passed.
        if spec and (-math.inf < spec.min < 0 or spec == Range(min=0)):
            floor = -math.inf
        if spec and (100 < spec.max < math.inf or spec == Range(max=100)):
            ceiling = math.inf
        return (limits.min if limits.min > -math.inf else floor), (
            limits.max if limits.max < math.inf else ceiling
        )

    def predictions(
        self, rows: Rows, shaped: Shaped, doubts: list[Doubt], until: Array, version: int
    ) -> Predictions:
        value, low, high, offset, signs, risk = shaped
        self.health[:] = OK if rows.codes is None else rows.codes[-1]
        self.last_time, self._last_value = float(rows.time[-1]), float(value[-1])
        status, reasons = self._assessor.assess(rows, signs, doubts)
        columns = rows.time, value, low, high, status, reasons, until
        if self._config.control:
            return Predictions(self._name, *columns, version, offset, off_spec=risk)
        return Predictions(self._name, *columns, off_spec=risk)

    def sent(self, predictions: Predictions) -> None:
        self.latest = predictions
        self._uncounted.append(predictions)
        if len(self._uncounted) >= UNCOUNTED:
            self.save()

    def save(self) -> None:
        if self._uncounted:
            self._store.add_to_hours(self._uncounted)
            self._uncounted = []
