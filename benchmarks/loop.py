"""A PI loop on the demo's column, closed on the estimate and closed on the last lab.

    python -m benchmarks.loop

The operator runs the column for ten days, which the sensor learns from. The loop then sets the
reflux for four days, in which the tray temperature sticks for twelve hours and the grade changes.
Both loops are tuned by the same search, in hindsight, on the seeds that they are judged on.
"""

from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import cache
from typing import NamedTuple

import numpy as np

from softsensor.demo.plant import DAY, HOUR, PERIOD, SENSOR, START, TAGS, Column, PlantRow, Record
from softsensor.events import QUALITIES
from softsensor.learning.types import Array
from tests.driving import Driver

SETPOINT = 5.0
CONTROL = {"manipulated": {"reflux": {"max": 0}}}
HISTORY, LOOP = 10 * DAY, 4 * DAY
STUCK, STUCK_FROM, STUCK_UNTIL = "tray_temperature", START + 11 * DAY, START + 11.5 * DAY
ROWS_PER_MOVE = 5
SEEDS = (1, 2, 3)

# Given the newest rows, the value for the controller, or None to make it hold.
Source = Callable[[list[PlantRow]], float | None]


class Tuning(NamedTuple):
    proportional: float  # t/h of reflux for each point of impurity
    integral: float  # the same, for each hour that the error lasts


@cache
def by_hand(seed: int) -> tuple[Column, Record]:
    """The column as the loop takes it over, and its history."""
    column = Column(seed)
    return column, column.record(round(HISTORY / PERIOD))


def close(seed: int, source: Source, tuning: Tuning) -> Array:
    """The true impurity at each row, under control."""
    column, history = by_hand(seed)
    column = deepcopy(column)
    column.reflux = float(history.values[-1, TAGS.index("reflux")])
    truth, previous, reading = [], None, 0.0
    for _ in range(round(LOOP / PERIOD / ROWS_PER_MOVE)):
        rows = [column.step() for _ in range(ROWS_PER_MOVE)]
        for row in rows:
            if STUCK_FROM <= row.time < STUCK_UNTIL:
                row.readings[STUCK] = reading
            reading = row.readings[STUCK]
            truth.append(row.truth)
        if (value := source(rows)) is not None:
            error = value - SETPOINT
            # Δu = Kp·Δe + Ki·e·Δt
            column.reflux += tuning.proportional * (0 if previous is None else error - previous)
            column.reflux += tuning.integral * error * ROWS_PER_MOVE * PERIOD / HOUR
            previous = error
    return np.array(truth)


def variance(truth: Array) -> float:
    """About the setpoint, so that a steady offset counts too."""
    return float(np.mean((truth - SETPOINT) ** 2))


def last_lab(seed: int) -> Source:
    labs = by_hand(seed)[1].labs[-1:]

    def source(rows: list[PlantRow]) -> float | None:
        labs.extend(lab for row in rows for lab in row.labs)
        return labs[-1].value

    return source


def trained(seed: int) -> Driver:
    history = by_hand(seed)[1]
    driver = Driver(TAGS, SENSOR, control=CONTROL)
    driver.give(*history.labs, history.block)
    return driver


def estimate(seed: int) -> Source:
    driver = trained(seed)

    def source(rows: list[PlantRow]) -> float | None:
        record = Record.of(rows)
        output = driver.give(*record.labs, record.block)
        return None if output.status[-1] == QUALITIES.index("bad") else output.value[-1]

    return source


def tune(source: Callable[[int], Source], seeds: Iterable[int]) -> tuple[Tuning, float]:
    """A compass search from (0.5, 0.5), by factors of 2 and then √2. Returns the least variance."""

    def tuning(at: tuple[float, float]) -> Tuning:
        return Tuning(2.0 ** at[0], 2.0 ** at[1])

    @cache
    def cost(at: tuple[float, float]) -> float:
        return float(np.mean([variance(close(seed, source(seed), tuning(at))) for seed in seeds]))

    best = (-1.0, -1.0)
    for step in (1, 0.5):
        while True:
            p, i = best
            near = min([(p + step, i), (p - step, i), (p, i + step), (p, i - step)], key=cost)
            if cost(near) > 0.999 * cost(best):
                break
            best = near
    return tuning(best), cost(best)


def main() -> None:
    print("| Loop closed on | Proportional | Integral | Variance |\n|---|---|---|---|")
    held = np.mean([variance(close(seed, lambda _: None, Tuning(0, 0))) for seed in SEEDS])
    print(f"| Nothing: the reflux is held | | | {held:.3f} |")
    for name, source in (("The last lab", last_lab), ("The estimate", estimate)):
        tuning, least = tune(source, SEEDS)
        print(f"| {name} | {tuning.proportional:.2f} | {tuning.integral:.2f} | {least:.3f} |")


if __name__ == "__main__":
    main()
