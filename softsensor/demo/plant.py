"""A simulated distillation column, whose top product a lab measures rarely and late.

The column splits a feed of two components. Steam boils vapour up, reflux returns some of it, and
the rest leaves as top product. The quality is `impurity`, the heavy component's share of that
product in percent. More reflux lowers it, by roughly one point for each t/h.

Nobody measures the feed's composition, or the fouling that weakens the reboiler and the trays.
The tray temperatures show both, mixed with the pressure, some minutes before the product does.
"""

import math
import random
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softsensor.events import Block, Lab

SENSOR = "impurity"
MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
PERIOD = MINUTE  # between rows
START = 1_767_225_600.0  # 2026-01-01T00:00:00Z
DEAD_TIME = 12 * MINUTE  # from the trays to the sample point

NOISE = {  # each transmitter's standard deviation
    "feed": 0.15,  # t/h
    "feed_temperature": 0.1,  # °C
    "reflux": 0.05,  # t/h
    "steam": 0.02,  # t/h
    "pressure": 0.004,  # bar
    "top_temperature": 0.15,  # °C
    "tray_temperature": 0.1,  # °C
    "bottom_temperature": 0.15,  # °C
}
TAGS = tuple(NOISE)


class Grade(NamedTuple):
    """The feed and the operating point for one of the products that the column makes."""

    light: float  # the light component's share of the feed
    feed_temperature: float
    pressure: float
    reflux: float  # where the operator keeps it


GRADES = (Grade(0.50, 70.0, 6.0, 60.0), Grade(0.46, 74.0, 6.5, 63.0))


class PlantRow(NamedTuple):
    """One minute of the plant."""

    time: float
    readings: dict[str, float]
    truth: float  # the impurity now, which no instrument shows
    labs: list[Lab]  # the results reported now


@dataclass(frozen=True)
class Record:
    """A plant's history, with the truth at each row."""

    time: NDArray[np.float64]
    tags: tuple[str, ...]
    values: NDArray[np.float64]  # [row, tag]
    truth: NDArray[np.float64]
    labs: list[Lab]

    @classmethod
    def of(cls, rows: list[PlantRow]) -> "Record":
        return cls(
            np.array([row.time for row in rows]),
            tuple(rows[0].readings),
            np.array([list(row.readings.values()) for row in rows]),
            np.array([row.truth for row in rows]),
            [lab for row in rows for lab in row.labs],
        )

    @property
    def block(self) -> Block:
        return Block(self.time, self.tags, self.values)


class Column:
    """The simulated column. Each `step` runs it for one minute.

    Set `reflux` to take that flow over from the operator. The disturbances and the noise depend on
    the seed alone, whatever is done with the reflux.
    """

    def __init__(
        self,
        seed: int = 0,
        *,
        start: float = START,
        lab_every: float = 2 * HOUR,
        lab_delay: float = HOUR,
        lab_noise: float = 0.08,
        grade_every: float = 4 * DAY,  # the two grades take turns; infinity keeps the first
        fouling: float = 1.0,  # 0 keeps the column clean
    ) -> None:
        self.reflux: float | None = None
        self._start = start
        self._lab_every = lab_every
        self._lab_delay = lab_delay
        self._lab_noise = lab_noise
        self._grade_every = grade_every
        self._fouling = fouling
        self._gauss = random.Random(seed).gauss
        self._age = -PERIOD
        self._states: dict[str, float] = {}
        self._pipe: deque[float] = deque(maxlen=round(DEAD_TIME / PERIOD) + 1)
        self._samples: deque[tuple[float, float]] = deque()  # in the lab: (time, result)

    @property
    def grade(self) -> int:
        """An index into GRADES."""
        return int(max(self._age, 0) / self._grade_every) % len(GRADES)

    def step(self) -> PlantRow:
        self._age += PERIOD
        time = self._start + self._age
        signals, truth = self._run()
        readings = {
            tag: round(signal + self._gauss(0, NOISE[tag]), 3)
            for tag, signal in zip(TAGS, signals, strict=True)
        }
        return PlantRow(time, readings, truth, self._sample(time, truth))

    def record(self, rows: int) -> Record:
        """The next `rows` minutes."""
        return Record.of([self.step() for _ in range(rows)])

    def _run(self) -> tuple[tuple[float, ...], float]:
        """The true value of each tag, and the impurity."""
        grade, lag, wander = GRADES[self.grade], self._lag, self._wander
        fouled = self._fouling * -math.expm1(-self._age / (30 * DAY))
        feed = 100 + wander("feed", 1.5, 4 * HOUR)
        light = lag("light", grade.light, HOUR) + wander("composition", 0.007, 6 * HOUR)
        preheat = lag("preheat", grade.feed_temperature, HOUR) + wander("weather", 1.5, 8 * HOUR)
        pressure = lag("pressure", grade.pressure, HOUR) + wander("cooling", 0.08, 3 * HOUR)
        steam = 20 + wander("steam", 0.12, 2 * HOUR)
        by_hand = lag("recipe", grade.reflux, HOUR) + wander("operator", 0.6, 3 * HOUR)
        reflux = by_hand if self.reflux is None else min(max(self.reflux, 40.0), 80.0)

        vapour = 5.5 * steam * (1 - 0.01 * fouled) + 0.1 * (preheat - 70)
        # ln S = N·ln α·√(L/V): fewer effective trays when fouled, less volatility under pressure.
        trays = 11.5 * (1 - 0.12 * fouled)
        volatility = 2 - 0.12 * (pressure - 6)
        separation = volatility ** (trays * math.sqrt(reflux / vapour))
        top, bottom = _split(light, (vapour - reflux) / feed, separation)

        top = lag("top", top, 15 * MINUTE)
        bottom = lag("bottom", bottom, 30 * MINUTE)
        # The odds of the light component fall geometrically from the top tray to the bottom.
        odds = (top / (1 - top)) ** 0.65 * (bottom / (1 - bottom)) ** 0.35
        temperatures = [_boiling_point(x, pressure) for x in (top, odds / (1 + odds), bottom)]

        self._pipe.append(100 * (1 - top))
        impurity = lag("drum", self._pipe[0], 10 * MINUTE)
        return (feed, preheat, reflux, steam, pressure, *temperatures), impurity

    def _sample(self, time: float, truth: float) -> list[Lab]:
        if self._age and self._age % self._lab_every < PERIOD:
            self._samples.append((time, round(truth + self._gauss(0, self._lab_noise), 3)))
        labs = []
        while self._samples and self._samples[0][0] + self._lab_delay <= time:
            labs.append(Lab(SENSOR, *self._samples.popleft(), reported_at=time))
        return labs

    def _lag(self, name: str, target: float, tau: float) -> float:
        """τ·dx/dt = target − x, starting at rest."""
        state = self._states.get(name, target)
        state = self._states[name] = target + (state - target) * math.exp(-PERIOD / tau)
        return state

    def _wander(self, name: str, sd: float, tau: float) -> float:
        """A random drift about zero, which forgets its past in about `tau`."""
        self._states.setdefault(name, 0.0)
        return self._lag(name, self._gauss(0, sd * math.sqrt(2 * tau / PERIOD)), tau)


def _split(light: float, cut: float, separation: float) -> tuple[float, float]:
    """The light component's share of the top (y) and bottom (x) products, at steady state."""
    # The balance cut·y + (1 − cut)·x = light, with y/(1 − y) = S·x/(1 − x), is quadratic in x.
    a = (1 - cut) * (separation - 1)
    b = 1 + (cut - light) * (separation - 1)
    bottom = 2 * light / (b + math.sqrt(b * b + 4 * a * light))
    return (light - (1 - cut) * bottom) / cut, bottom


def _boiling_point(light: float, pressure: float) -> float:
    return 95 - 42 * light + 40 * math.log(pressure / 6)
