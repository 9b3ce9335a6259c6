"""Routes readings, labs and commands to the sensors, and advances those that have work."""

import math
from collections.abc import Iterable
from functools import lru_cache, partial
from itertools import cycle

import numpy as np

from softsensor.config import Config
from softsensor.config.values import spoken
from softsensor.engine import commands, describing
from softsensor.engine.columns import align
from softsensor.engine.intake import Route
from softsensor.engine.journal import Journal
from softsensor.engine.ledger import FUTURE, Ledger
from softsensor.engine.sensor import SoftSensor
from softsensor.engine.standing import Logbook
from softsensor.engine.step import Fitted, Step
from softsensor.events import Block, Command, Lab, Readings, RejectedError, UsageError, iso
from softsensor.readouts import Movement, SensorView, Trend

ANCIENT = 10 * 365 * 86400.0  # a stamp before 1980 comes from an unset clock or a wrong unit
LEAP = 86400.0  # seconds, and a hundred periods, by which a stamp may move the data clock alone
MOST_IN_A_STAMP = 100_000  # messages
ROUND = 0.1  # seconds between looks at every sensor's timers

# NaN and infinity carry meaning in the engine's arrays.
_quietly = partial(np.errstate, invalid="ignore", divide="ignore", over="ignore")


class Engine:
    @_quietly()
    def __init__(self, config: Config, journal: Journal, on_change: Iterable[str] = ()) -> None:
        """`on_change` comes from the engine that this one replaces while the feeds stay up."""
        self._journal = journal
        self._wall_clock = config.clock == "wall"
        self._sensors = {
            name: SoftSensor(name, each, journal) for name, each in config.sensors.items()
        }
        self._readers: dict[str, list[tuple[SoftSensor, int]]] = {}
        for sensor in self._sensors.values():
            for column, tag in enumerate(sensor.config.tags):
                self._readers.setdefault(tag, []).append((sensor, column))
        self._on_change: set[str] = set()
        self._routes = lru_cache(maxsize=4096 + 2 * len(self._readers))(self._route)
        # Dicts serve as sets that keep their order.
        self._fed: dict[SoftSensor, None] = {}
        self._urgent = dict.fromkeys(self._sensors.values())
        self._strays = Step()
        self._leap: list[Readings] = []
        self._newest = self._swept = self._round_at = -math.inf
        self._to_save = cycle(self._sensors.values())
        self._saves_owed = 0.0
        self._note_reporting(set(on_change), on_change=True)
        for sensor in self._sensors.values():
            sensor.set_time(None)

    def _route(self, tags: tuple[str, ...]) -> list[tuple[SoftSensor, Route]]:
        if not tags:
            return [(sensor, []) for sensor in self._sensors.values()]
        routes: dict[SoftSensor, list[tuple[int, int]]] = {}
        for position, tag in enumerate(tags):
            for sensor, column in self._readers.get(tag, ()):
                routes.setdefault(sensor, []).append((position, column))
        return list(routes.items())

    def _note_reporting(self, tags: set[str], *, on_change: bool) -> None:
        """A tag's newest message says whether its silence means unchanged."""
        switched = tags - self._on_change if on_change else tags & self._on_change
        self._on_change ^= switched
        for sensor, route in self._route(tuple(switched)) if switched else ():
            columns = [column for _, column in route]
            sensor.recorder.monitor.trust_silence(columns, trusted=on_change)

    def accept(self, item: Readings | Block | Lab | Fitted, now: float | None = None) -> None:
        """`now` is the wall clock. Commit the journal before acknowledging a lab."""
        if isinstance(item, Readings):
            self._accept_readings(item, now)
        elif isinstance(item, Block):
            for sensor in self._sensors.values():
                tags = sensor.config.tags
                values = (
                    item.values
                    if item.tags == tags
                    else align(item.values, item.tags, tags, np.nan)
                )
                sensor.intake.add_block(item.time, values)
                self._urgent[sensor] = None
        elif isinstance(item, Lab):
            self._accept_lab(item, now)
        elif item.ticket.sensor in self._sensors:
            with _quietly():
                self._wake(item.ticket.sensor, now).trainer.finish(item)

    def _accept_readings(self, readings: Readings, now: float | None) -> None:
        time = readings.time
        if now is not None and not ANCIENT < time <= now + FUTURE:
            if time > now:
                raise RejectedError("future", f"stamped {spoken(time - now)} ahead of this clock")
            raise RejectedError("ancient", f"stamped {iso(max(time, 0))}; check the time's unit")
        if not self._wall_clock and (self._leap or time - self._newest > LEAP):
            self._accept_after_leap(readings)
        else:
            self._distribute(readings, now)

    def _accept_after_leap(self, readings: Readings) -> None:
        """By the data clock one stray stamp would make all others late, so it needs a second."""
        recorders = [s.recorder for s in self._sensors.values() if len(s.recorder.history) > 8]
        end = max([self._newest, *(recorder.end for recorder in recorders)])
        far = end + max([LEAP, *(100 * recorder.period for recorder in recorders)])
        leap, self._leap = self._leap, []
        if recorders and readings.time > far and (not leap or readings.time == leap[0].time):
            self._leap = [*leap[:MOST_IN_A_STAMP], readings]
            return
        confirmed = readings.time > far
        for each in [*leap, readings] if confirmed else [readings]:
            self._distribute(each, None)
        if leap and not confirmed:
            raise RejectedError("future", f"stamped {iso(leap[0].time)}, far ahead of the others")

    def _distribute(self, readings: Readings, now: float | None) -> None:
        time = readings.time
        if time > self._newest and not readings.historical:
            self._newest = time
        if (readings.on_change or self._on_change) and not readings.historical:
            self._note_reporting(set(readings.tags), on_change=readings.on_change)
        refusal = None
        live = now if self._wall_clock and not readings.historical else None
        for sensor, route in self._routes(readings.tags):
            intake, stamp = sensor.intake, time
            if live is not None and time > intake.newest:
                stamp = sensor.timer.restamp(time, route, live)
            try:
                intake.add(stamp, route, readings.values, readings.historical)
            except RejectedError as error:
                refusal = error
            if live is not None and stamp == intake.newest and live != sensor.timer.arrived_at:
                sensor.timer.arrive(live)
            self._fed[sensor] = None
        if refusal:
            raise refusal

    def _accept_lab(self, lab: Lab, now: float | None) -> None:
        if lab.sensor in self._sensors:
            sensor = self._wake(lab.sensor, now)
            # A clock that is behind the history is no judge of what lies in the future.
            clock = now and max(now, sensor.intake.newest if self._wall_clock else now)
            if sensor.bench.ledger.receive(lab, clock) and now is not None:
                sensor.recorder.save(whole=False)  # what it will be joined to must be as durable
            return
        book = Logbook(lab.sensor, (), self._journal)
        book.now = now
        ledger = Ledger(book)
        if record := ledger.receive(lab, now):
            ledger.file(record, "set_aside", "unknown sensor: it is not in the config")
        book.report(self._strays)

    def _wake(self, name: str, now: float | None) -> SoftSensor:
        if (sensor := self._sensors.get(name)) is None:
            raise UsageError(f"no sensor is called {name}; there are {', '.join(self._sensors)}")
        sensor.set_time(now if self._wall_clock else None)
        self._urgent[sensor] = None
        return sensor

    def enter(self, lab: Lab, by: str, now: float | None = None) -> None:
        """An operator's lab, which may also restore an old value or confirm a wild one."""
        sensor = self._wake(lab.sensor, now)
        sensor.bench.ledger.receive(lab, now, by_operator=True)
        what = "withdrawn" if lab.withdrawn else "entered"
        sensor.book.announce("command", f"lab {what} by {by}", action="lab", by=by)

    @_quietly()
    def command(self, command: Command, now: float | None = None) -> str:
        """Says what was done. A command that names no sensor goes to all that it concerns."""
        if command.sensor is not None:
            done = commands.carry_out(self._wake(command.sensor, now), command)
            return f"{command.sensor}: {done}"
        lines, failures = [], 0
        for name, sensor in self._sensors.items():
            if commands.concerns(sensor, command):
                try:
                    lines.append(f"{name}: {commands.carry_out(self._wake(name, now), command)}")
                except UsageError as error:
                    lines.append(str(error))
                    failures += 1
        if failures == len(lines):
            raise UsageError("\n".join(lines) or f"this {command.action} concerns no sensor")
        return "\n".join(lines)

    def advance(self, now: float | None = None, *, final: bool = False) -> Step:
        """Make every prediction that can be made. `final` closes the open stamps first."""
        step, self._strays = self._strays, Step()
        due, self._urgent = self._urgent, {}
        looking = final or now is None or abs(now - self._round_at) >= ROUND
        if looking or (not self._wall_clock and self._newest > self._swept):
            self._look_at_all(due, now, final=final, timers=looking)
        due |= {sensor: None for sensor in self._fed if sensor.has_work()}
        self._fed.clear()
        if due:
            with _quietly():
                for sensor in due:
                    sensor.advance(step, now if self._wall_clock else None)
        return step

    def _look_at_all(
        self, due: dict[SoftSensor, None], now: float | None, *, final: bool, timers: bool
    ) -> None:
        self._swept = self._newest
        if timers and now is not None:
            self._round_at = now
        for sensor in self._sensors.values():
            intake = sensor.intake
            if self._wall_clock and now is not None:
                closing = intake.is_open and sensor.timer.past_grace(now)
                if sensor.timer.due(now):
                    due[sensor] = None
            else:
                closing = intake.is_open and intake.newest < self._newest
            if closing or final:
                intake.close()
                self._fed[sensor] = None
            if final or (timers and not self._wall_clock and (intake.queued or intake.late)):
                due[sensor] = None

    @property
    def on_change(self) -> frozenset[str]:
        """The tags whose silence means unchanged."""
        return frozenset(self._on_change)

    @property
    def backlog(self) -> int:
        """Rows that are waiting to be worked through."""
        return sum(sensor.intake.queued for sensor in self._sensors.values())

    @_quietly()
    def save(self, share: float = 1.0) -> None:
        """Checkpoint this share of the sensors, in rotation. At 1 the checkpoints are exact."""
        self._saves_owed += share * len(self._sensors)
        while self._saves_owed > 1 - 1e-9:
            self._saves_owed -= 1
            sensor = next(self._to_save)
            if sensor.intake.queued:  # rows that were waiting for one to publish
                sensor.advance(self._strays, sensor.book.now if self._wall_clock else None)
            sensor.recorder.save(whole=share >= 1)

    def inputs(self, sensor: str) -> tuple[str, ...]:
        """The names under which the sensor's labs keep their bands."""
        return self._sensors[sensor].recorder.inputs.spec.inputs

    @_quietly()
    def view(self, sensor: str) -> SensorView:
        return describing.view(self._sensors[sensor])

    def trend(self, sensor: str) -> Trend:
        return describing.trend(self._sensors[sensor])

    @_quietly()
    def movement(self, sensor: str) -> Movement | None:
        return describing.movement(self._sensors[sensor])
