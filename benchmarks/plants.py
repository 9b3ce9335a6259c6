"""A seeded family of simulated plants with known truth.

The twelve public tasks are few, and a learner tuned to them does worse elsewhere. A change to the
learner is kept only if it does no harm on fresh seeds of this family.

`plant(seed)` draws a process (the kinds take turns), then its instruments, then its laboratory.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from benchmarks import processes
from benchmarks.processes import between, disturbance, lag, spells, standard, wander
from softsensor.demo.plant import START, Record
from softsensor.events import Lab
from softsensor.learning.types import Array

SENSOR = "quality"
WARM_UP = 30  # labs that are reported before scoring starts
MAX_ROWS = 10_000

# Each kind's process, and its ranges of inputs, of labs, and of rows between labs.
KINDS = (
    (processes.strong, (8, 40), (150, 2000), (4, 30)),
    (processes.fed_batch, (10, 16), (100, 1000), (4, 16)),
    (processes.refinery, (35, 60), (100, 300), (2, 24)),
    (processes.polymer, (10, 30), (150, 1200), (6, 24)),
    (processes.weak, (5, 30), (150, 2000), (2, 12)),
    (processes.column, (5, 14), (100, 400), (15, 40)),
    (processes.effluent, (7, 20), (150, 800), (7, 25)),
)


@dataclass(frozen=True)
class Plant(Record):
    """A record whose `values` have NaN where a tag did not report. Labs are in reported order."""

    name: str
    measured: Array  # what a sound lab would have found at each row: the intervals should cover it

    @property
    def scored(self) -> Array:
        """Which rows count: those after the warm-up whose truth is known."""
        return (self.time >= self.labs[WARM_UP - 1].reported_at) & np.isfinite(self.truth)

    def error(self, estimate: Array) -> float:
        """Mean squared error over the variance of the truth, given an estimate for each row."""
        truth = self.truth[self.scored]
        return float(np.mean((estimate[self.scored] - truth) ** 2) / truth.var())


def plant(seed: int) -> Plant:
    rng = np.random.default_rng(seed)
    kind, inputs, labs, spacing = KINDS[seed % len(KINDS)]
    count = round(between(rng, *labs))
    rows = min(round(count * between(rng, *spacing)), MAX_ROWS)
    period, signals, truth = kind(rng, rows)

    values = _instruments(rng, signals, round(between(rng, *inputs)))
    kept, time = _stamps(rng, rows, period)
    values, truth = values[kept], truth[kept]
    measured = _analyse(rng, truth)
    results = _laboratory(rng, time, measured, count)
    tags = tuple(f"x{i}" for i in range(values.shape[1]))
    return Plant(time, tags, values, truth, results, f"{kind.__name__}.{seed}", measured)


def _instruments(rng: Generator, signals: list[Array], count: int) -> Array:
    """`count` tags: the signals, and if those are too few, near copies and irrelevant ones."""
    rows = len(signals[0])
    tags = [standard(signal) for signal in signals[:count]]
    while len(tags) < count:
        if rng.random() < 0.5:
            twin, other = (tags[i] for i in rng.integers(len(tags), size=2))
            tags.append(lag(twin, rng.uniform(0, 2)) + rng.normal(0, 0.2) * other)
        else:
            tags.append(disturbance(rng, rows, between(rng, 2, rows / 5)))

    noise = between(rng, 0.02, 0.15)
    spiky, gappy = rng.random(2) < 0.25
    values = np.column_stack([_transmit(rng, tag, noise) for tag in tags])
    if spiky:
        spikes = rng.normal(0, 6, values.shape) * (rng.random(values.shape) < 0.001)
        values += spikes
    if gappy:
        for tag in values.T:
            outage = spells(rng, rows, 30)
            tag[(outage > 0) & (rng.random(outage[-1] + 1) < 0.02)[outage]] = np.nan
    units = 10 ** rng.uniform(-2, 3, count)
    return ((values + rng.uniform(3, 50, count)) * units)[:, rng.permutation(count)]


def _transmit(rng: Generator, signal: Array, noise: float) -> Array:
    """One transmitter, which may drift, read coarsely, or update only now and then."""
    rows = len(signal)
    reading = signal + rng.normal(0, noise * between(rng, 0.4, 2.5), rows)
    drifts, coarse, slow = rng.random(3) < [0.15, 0.1, 0.06]
    if drifts:
        reading += rng.uniform(0.1, 0.4) * wander(rng, rows, rows / 3)
    if coarse:
        reading = np.round(reading * 5) / 5
    if slow:
        every = rng.integers(2, 8)
        reading = reading[np.arange(rows) // every * every]
    return reading


def _stamps(rng: Generator, rows: int, period: float) -> tuple[Array, Array]:
    """The rows that are recorded, and their times. A third of plants lose rows and jitter."""
    kept, jitter = np.arange(rows), np.zeros(rows)
    if rng.random() < 1 / 3:
        spell = spells(rng, rows, 40)
        outage = (spell > 0) & (rng.random(spell[-1] + 1) < 0.03)[spell]
        kept = kept[~outage & (rng.random(rows) > rng.uniform(0.05, 0.3))]
        jitter = rng.uniform(0, 0.4, rows)
    return kept, np.round(START + period * (kept + jitter[kept]))


def _analyse(rng: Generator, truth: Array) -> Array:
    """The lab's noise is even or grows with the value, and its results are rounded."""
    sd = between(rng, 0.03, 0.35) * truth.std()
    if rng.random() < 0.6:
        sd = sd * truth / np.sqrt(np.mean(truth**2))
    resolution = 10 ** np.floor(np.log10(truth.std() / 4))
    return np.round(np.abs(truth + sd * rng.normal(size=len(truth))) / resolution) * resolution


def _laboratory(rng: Generator, time: Array, measured: Array, count: int) -> list[Lab]:
    """Samples on a schedule or at will, reported late. Some labs get one in fifty badly wrong."""
    gaps = np.ones(count) if rng.random() < 0.5 else rng.gamma(3, size=count)
    rows = np.unique((np.cumsum(gaps) / gaps.sum() * (len(time) - 1)).astype(int))
    results = measured[rows]
    if rng.random() < 0.3:
        blunders = (rng.random(len(rows)) < 0.02) * rng.normal(0, 3 * measured.std(), len(rows))
        results = np.abs(results + blunders)
    usual = between(rng, 0.2, 2) * (time[-1] - time[0]) / count
    delays = usual * np.exp(rng.choice([0, 0.3]) * rng.normal(size=len(rows)))
    reported = np.round(time[rows] + delays)
    return [
        Lab(SENSOR, float(time[rows[i]]), float(results[i]), float(reported[i]))
        for i in np.argsort(reported, kind="stable")
    ]
