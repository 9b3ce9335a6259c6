"""Simulated plants whose gains, delays and faults are known, one for each thing to be shown."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from benchmarks.processes import lag, wander
from softsensor.demo.plant import DAY, MINUTE, START, Column, Record
from softsensor.events import Lab
from tests.driving import Driver

SENSOR = "quality"
ROWS_PER_LAB = 10

# The mixer's quality follows each input after a dead time, in minutes.
GAINS = {"flow": 0.5, "heat": -0.08, "dose": 6.0, "level": 0.0, "ambient": 0.0}
DEAD_TIMES = {"flow": 0, "heat": 6, "dose": 20, "level": 0, "ambient": 0}
MEANS = np.array([40, 250, 1.5, 60, 15])
SPREADS = np.array([2, 10, 0.1, 5, 3])
LAB_NOISE = 0.15


def replayed(record, inputs=None, **settings):
    """A driver that has been through the whole record. `settings` are the sensor's config."""
    driver = Driver(inputs or record.tags, record.labs[0].sensor, **settings)
    driver.feed(record.time, record.values, record.labs, record.tags)
    return driver


def error(driver, record, rows=None):
    """Mean squared error against the truth: over `rows`, or else from the 30th lab's report on."""
    output = driver.output
    assert np.array_equal(output.time, record.time)
    rows = record.time >= record.labs[29].reported_at if rows is None else rows
    return np.mean((output.value - record.truth)[rows] ** 2)


def ratio(error, other):
    """Also prints it, so that `pytest -rP` shows the figures that the docs quote."""
    print(f"{error:.3g} against {other:.3g}: {error / other:.2f}")
    return error / other


def mixer(seed, labs, *, pace=15):
    """A linear plant with one-minute rows, whose inputs forget their past in `pace` minutes."""
    rng = np.random.default_rng(seed)
    rows = labs * ROWS_PER_LAB
    moves = np.column_stack([lag(wander(rng, rows, pace), 2) for _ in GAINS]) * SPREADS
    effects = (
        GAINS[tag] * lag(x, 0, DEAD_TIMES[tag]) for tag, x in zip(GAINS, moves.T, strict=True)
    )
    time = START + MINUTE * np.arange(rows)
    values = MEANS + moves + 0.02 * SPREADS * rng.normal(size=moves.shape)
    return with_truth(Record(time, tuple(GAINS), values, time, []), 20 + sum(effects), seed)


def with_truth(record, truth, seed, *, every=ROWS_PER_LAB, noise=LAB_NOISE):
    """The record with another truth, and labs of it that take half their interval to report."""
    time = record.time.tolist()
    results = (truth + np.random.default_rng([seed, 1]).normal(0, noise, len(truth))).tolist()
    labs = [
        Lab(SENSOR, time[row], results[row], time[row + every // 2])
        for row in range(every - 1, len(truth) - every // 2, every)
    ]
    return replace(record, truth=truth, labs=labs)


def with_results(record, change):
    """The record with `change` applied to the truth and to each lab."""
    labs = [structs.replace(lab, value=change(lab.value)) for lab in record.labs]
    return replace(record, truth=change(record.truth), labs=labs)


def with_tags(record, **columns):
    values = np.column_stack([record.values, *columns.values()])
    return replace(record, tags=(*record.tags, *columns), values=values)


def only_tags(record, *tags):
    columns = [record.tags.index(tag) for tag in tags]
    return replace(record, tags=tags, values=record.values[:, columns])


def readings(record, tag):
    return record.values[:, record.tags.index(tag)]


def loosely_controlled_column(seed, days=20):
    """The demo's column without its tray temperatures. An operator answers each late lab.

    Reflux then rises after the impurity has, so the two go together, although the true gain of
    the reflux is about −1.1.
    """
    column = Column(seed, grade_every=np.inf, fouling=0)
    column.reflux = 60.0
    rows = []
    for _ in range(round(days * DAY / MINUTE)):
        rows.append(column.step())
        for lab in rows[-1].labs:
            column.reflux = 60 + 0.15 * (lab.value - 5)
    return only_tags(Record.of(rows), "feed", "feed_temperature", "reflux", "steam", "pressure")
