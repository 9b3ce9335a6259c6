"""Routes readings, labs and commands to the sensors, and advances those that have work.

`now` is the wall clock. A replay has none, and then nothing is ever put off to a later step.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import cycle

import numpy as np
from msgspec.structs import replace

from softsensor.config import Config
from softsensor.config.sensors import Sensor
from softsensor.config.values import spoken
from softsensor.engine.clock import DataClock, WallClock
from softsensor.engine.inputs import Route
from softsensor.engine.labs import Source, store_lab
from softsensor.engine.sensor import SoftSensor
from softsensor.engine.step import Fitted, Retrain, Step
from softsensor.events import (
    FUTURE,
    Block,
    Command,
    Lab,
    LabRecord,
    Readings,
    RejectedError,
    UsageError,
    iso,
)
from softsensor.learning.types import Arrays, Example
from softsensor.readouts import Movement, SensorView, Trend
from softsensor.store import Store
from softsensor.store.samples import Sample, align
from softsensor.verdicts import Cause

ANCIENT = 10 * 365 * 86400.0  # a stamp before 1980 comes from an unset clock or a wrong unit
LEAP = 86400.0  # seconds, and a hundred periods, by which a stamp may move the data clock alone
MOST_IN_A_STAMP = 100_000  # messages
TIMER_PERIOD = 0.1  # seconds between looks at every sensor's timers
BUDGET = 60  # milliseconds, roughly, that a live step may spend on labs

# NaN and infinity carry meaning in the engine's arrays.
_without_float_warnings = partial(np.errstate, invalid="ignore", divide="ignore", over="ignore")


@dataclass(frozen=True)
class Handover:
    """What an engine passes on to the one that replaces it at a reload."""

    on_change: frozenset[str] = frozenset()  # the tags whose silence means unchanged
    sensors: dict[str, SoftSensor] = field(default_factory=dict)  # those that go on as they are
    step: Step = field(default_factory=Step)  # what is still to be sent, or to be started again


class Engine:
    """All the sensors of one config. The driver commits the store, and runs the retrains."""

    @_without_float_warnings()
    def __init__(
        self,
        config: Config,
        store: Store,
        now: float | None = None,
        handover: Handover | None = None,
    ) -> None:
        handover = handover or Handover()
        self._config, self._store, self._by_data = config, store, config.clock == "data"
        clock = DataClock if self._by_data else WallClock
        self._sensors = {
            name: handover.sensors.get(name) or SoftSensor(name, each, store, clock, now)
            for name, each in config.sensors.items()
        }
        self._readers: dict[str, list[tuple[SoftSensor, int]]] = {}
        for name, sensor in self._sensors.items():
            for column, tag in enumerate(config.sensors[name].tags):
                self._readers.setdefault(tag, []).append((sensor, column))
        self.on_change: frozenset[str] = frozenset()  # the tags whose silence means unchanged
        self._routes = lru_cache(maxsize=4096 + 2 * len(self._readers))(self._route)
        # Dicts serve as sets that keep their order.
        self._fed: dict[SoftSensor, None] = {}
        self._woken = dict.fromkeys(self._sensors.values())
        self._next_step = handover.step
        self._with_worker: list[Retrain] = []
        self._leap: list[Readings] = []
        self._newest = self._polled_until = self._timers_polled_at = -math.inf
        self._to_save, self._saves_owed = cycle(self._sensors.values()), 0.0
        self._note_report_by_exception(set(handover.on_change), on_change=True)

    def hand_over(self, config: Config) -> Handover:
        """For an engine on this config and the same clock. Give this one no more results."""
        old, new = self._config.sensors, config.sensors
        kept = {
            name: sensor
            for name, sensor in self._sensors.items()
            if name in new and _same(old[name], new[name])
        }
        left = self._next_step
        predictions = [each for each in left.predictions if each.sensor in kept]
        retrains = [each for each in (*self._with_worker, *left.retrains) if each.sensor in kept]
        return Handover(self.on_change, kept, Step(predictions, left.events, retrains))

    def _route(self, tags: tuple[str, ...]) -> list[tuple[SoftSensor, Route]]:
        routes: dict[SoftSensor, list[tuple[int, int]]] = {}
        for position, tag in enumerate(tags):
            for sensor, column in self._readers.get(tag, ()):
                routes.setdefault(sensor, []).append((position, column))
        return list(routes.items()) if tags else [(each, []) for each in self._sensors.values()]

    def _note_report_by_exception(self, tags: set[str], *, on_change: bool) -> None:
        """Note which tags are sent only when they change, as their newest message says."""
        if switched := tags - self.on_change if on_change else tags & self.on_change:
            self.on_change ^= switched
            for sensor, route in self._route(tuple(switched)):
                sensor.trust_silence(route, trusted=on_change)

    def accept(self, item: Readings | Block | Lab | Fitted, now: float | None = None) -> None:
        """Commit the store before acknowledging a lab."""
        if isinstance(item, Readings):
            self._accept_readings(item, now)
        elif isinstance(item, Block):
            for name, each in self._config.sensors.items():
                same = item.tags == each.tags
                values = item.values if same else align(item.values, item.tags, each.tags, np.nan)
                self._wake(name, now).add_block(item.time, values)
        elif isinstance(item, Fitted):
            self._wake(item.retrain.sensor, now)
            self._with_worker = [each for each in self._with_worker if each is not item.retrain]
            with _without_float_warnings():
                item.retrain.finish(item)
        elif item.sensor in self._sensors:
            self.enter(item, now=now, source=Source.FEED)
        # It may be another instance's lab, so it is stored without a warning.
        elif record := store_lab(self._store, item, now, now, Source.FEED):
            cause = Cause.UNKNOWN_SENSOR
            self._store.set_verdict(
                replace(record, verdict=cause.verdict, cause=cause, reason=cause.sentence())
            )

    def _accept_readings(self, readings: Readings, now: float | None) -> None:
        time = readings.time
        if now is not None and not ANCIENT < time <= now + FUTURE:
            if time > now:
                raise RejectedError("future", f"stamped {spoken(time - now)} ahead of this clock")
            raise RejectedError("ancient", f"stamped {iso(max(time, 0))}; check the time's unit")
        if self._by_data and (self._leap or time - self._newest > LEAP):
            self._accept_after_leap(readings)
        else:
            self._distribute(readings, now)

    def _accept_after_leap(self, readings: Readings) -> None:
        """Hold a stamp far in the future until a later one confirms it.

        By the data clock, one stray stamp would otherwise make all the others late.
        """
        horizons = [horizon for each in self._sensors.values() if (horizon := each.horizon)]
        far = max([self._newest, *(end for end, _ in horizons)])
        far += max([LEAP, *(100 * period for _, period in horizons)])
        leap, self._leap = self._leap, []
        if horizons and readings.time > far and (not leap or readings.time == leap[0].time):
            self._leap = [*leap[:MOST_IN_A_STAMP], readings]
            return
        confirmed = readings.time > far
        for each in [*leap, readings] if confirmed else [readings]:
            self._distribute(each, None)
        if leap and not confirmed:
            raise RejectedError("future", f"stamped {iso(leap[0].time)}, far ahead of the others")

    def _distribute(self, readings: Readings, now: float | None) -> None:
        if not readings.historical:
            self._newest = max(self._newest, readings.time)
            if readings.on_change or self.on_change:
                self._note_report_by_exception(set(readings.tags), on_change=readings.on_change)
        refusal = None
        for sensor, route in self._routes(readings.tags):
            try:
                sensor.add_readings(readings.time, route, readings.values, readings.historical, now)
            except RejectedError as error:
                refusal = error
            self._fed[sensor] = None
        if refusal:
            raise refusal

    def _wake(self, name: str, now: float | None) -> SoftSensor:
        if (sensor := self._sensors.get(name)) is None:
            raise UsageError(f"no sensor is called {name}; there are {', '.join(self._sensors)}")
        sensor.set_time(now)
        self._woken[sensor] = None
        return sensor

    def enter(
        self, lab: Lab, by: str = "", now: float | None = None, source: Source = Source.OPERATOR
    ) -> bool:
        """A lab for a sensor of this config. Returns whether it is new to the record."""
        return self._wake(lab.sensor, now).add_lab(lab, now, source, by)

    @_without_float_warnings()
    def fill(self, sensor: str, item: Sample | Arrays, now: float | None = None) -> int:
        """Take a backfill's sample or history. Returns how many labs on record it joins anew."""
        return self._wake(sensor, now).fill(item)

    @_without_float_warnings()
    def command(self, command: Command, now: float | None = None) -> str:
        """Says what was done. A command that names no sensor goes to all that it concerns."""
        command = replace(command, id=self._store.next_command_id())
        concerned = [name for name, each in self._sensors.items() if each.concerns(command)]
        lines, failures = [], 0
        for name in concerned if command.sensor is None else [command.sensor]:
            try:
                lines.append(f"{name}: {self._wake(name, now).carry_out(command)}")
            except UsageError as error:
                lines.append(str(error))
                failures += 1
        if failures == len(lines):
            why = f": none reads a tag called {command.tag}" if command.tag else ""
            raise UsageError("\n".join(lines) or f"this {command.action} concerns no sensor{why}")
        return "\n".join(lines)

    def advance(self, now: float | None = None, *, final: bool = False) -> Step:
        """Make every prediction that can be made. `final` closes the open stamps first."""
        step, self._next_step = self._next_step, Step()
        step.budget = math.inf if now is None else BUDGET
        due, self._woken = self._woken, {}
        if timers := final or now is None or abs(now - self._timers_polled_at) >= TIMER_PERIOD:
            self._timers_polled_at = now or self._timers_polled_at
        if timers or (self._by_data and self._newest > self._polled_until):
            self._polled_until = self._newest
            for sensor in self._sensors.values():
                if sensor.poll(now or 0.0, self._newest, timers=timers, final=final):
                    due[sensor] = None
        due |= {sensor: None for sensor in self._fed if sensor.has_work()}
        self._fed.clear()
        if due:
            with _without_float_warnings():
                for sensor in due:
                    sensor.advance(step, now)
            # Sensors that ran out of budget go first next time.
            self._woken = {sensor: None for sensor in reversed(due) if sensor.behind}
        self._with_worker += step.retrains
        return step

    @property
    def backlog(self) -> int:
        """Rows that are waiting to be worked through."""
        return sum(sensor.backlog for sensor in self._sensors.values())

    def settled(self, names: Iterable[str]) -> bool:
        """Whether these sensors' models are in step with the record."""
        sensors = [self._sensors[name] for name in names if name in self._sensors]
        return all(sensor.settled and sensor not in self._woken for sensor in sensors)

    @_without_float_warnings()
    def save(self, share: float = 1.0, now: float | None = None) -> None:
        """Checkpoint this share of the sensors, in rotation. At 1 the checkpoints are exact."""
        self._next_step.budget = math.inf if now is None else BUDGET
        self._saves_owed += share * len(self._sensors)
        while self._saves_owed > 1 - 1e-9:
            self._saves_owed -= 1
            (sensor := next(self._to_save)).save(self._next_step, now, whole=share >= 1)
            if sensor.behind:
                self._woken[sensor] = None

    def examples(self, sensor: str, records: Sequence[LabRecord]) -> list[Example]:
        """These labs as the model has learnt them."""
        return self._sensors[sensor].examples(records)

    @_without_float_warnings()
    def view(self, sensor: str) -> SensorView:
        return self._sensors[sensor].view()

    def trend(self, sensor: str) -> Trend:
        return self._sensors[sensor].trend()

    @_without_float_warnings()
    def movement(
        self, sensor: str, since: float | None = None, until: float | None = None
    ) -> Movement | None:
        return self._sensors[sensor].movement(since, until)


def _same(old: Sensor, new: Sensor) -> bool:
    """`==` alone overlooks the order of the inputs, on which the model depends."""

    def order(sensor: Sensor) -> list[str]:
        return [*sensor.inputs, *(sensor.control.manipulated if sensor.control else ())]

    return old == new and order(old) == order(new)
