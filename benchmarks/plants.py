"""A seeded family of simulated plants with known truth.

The public tasks are few, and a learner tuned to them does worse elsewhere. A change to the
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
    (processes.strong, (8, 40), (120, 600), (4, 30)),
    (processes.blind, (4, 30), (100, 600), (2, 20)),
    (processes.refinery, (35, 60), (90, 200), (2, 24)),
    (processes.grades, (5, 20), (120, 600), (2, 12)),
    (processes.polymer, (10, 30), (120, 500), (4, 24)),
    (processes.upset, (10, 50), (100, 500), (2, 20)),
    (processes.weak, (5, 30), (120, 600), (1, 12)),
    (processes.pipeline, (5, 14), (150, 400), (4, 20)),
    (processes.fed_batch, (10, 16), (100, 500), (4, 16)),
    (processes.blind, (20, 50), (90, 200), (1, 12)),
    (processes.effluent, (7, 20), (120, 500), (7, 25)),
    (processes.upset, (35, 60), (90, 200), (2, 20)),
    (processes.column, (5, 14), (100, 250), (15, 40)),
    (processes.peaky, (4, 14), (150, 700), (6, 24)),
    (processes.peaky, (8, 40), (100, 300), (1, 12)),
    (processes.grades, (4, 12), (150, 600), (2, 8)),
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
        """Given an estimate for each row: its mean squared error over the variance of the labs.

        As on a real plant, it is measured against what a lab would have found, noise and all.
        """
        measured = self.measured[self.scored]
        return float(np.mean((estimate[self.scored] - measured) ** 2) / measured.var())

    @property
    def last_lab(self) -> Array:
        """For each row, the result that was reported last."""
        newest = np.searchsorted([lab.reported_at for lab in self.labs], self.time, "right") - 1
        return np.array([lab.value for lab in self.labs])[np.maximum(newest, 0)]


def plant(seed: int) -> Plant:
    rng = np.random.default_rng(seed)
    kind, inputs, labs, spacing = KINDS[seed % len(KINDS)]
    count = round(between(rng, *labs))
    rows = min(round(count * between(rng, *spacing)), MAX_ROWS)
    period, signals, truth = kind(rng, rows)

    values = _instruments(rng, signals, round(between(rng, *inputs)))
    kept, time = _stamps(rng, rows, period)
    values, truth = values[kept], truth[kept]
    if rng.random() < 0.25:
        _shut_down(rng, values, truth)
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

    noise = between(rng, 0.004, 0.15)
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
    """One transmitter, which may drift, read coarsely, stray, or update only now and then."""
    rows = len(signal)
    reading = signal + rng.normal(0, noise * between(rng, 0.4, 2.5), rows)
    drifts, coarse, slow, wild = rng.random(4) < [0.15, 0.1, 0.06, 0.06]
    if wild:  # it strays now and then, for reasons of its own
        reading += processes.steps(rng, rows, rows / 100) ** 5 / 15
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


def _shut_down(rng: Generator, values: Array, truth: Array) -> None:
    """For a while most tags fall away and nothing is sampled. The plant comes back changed."""
    rows, spread = len(truth), np.nanstd(values, axis=0)
    start = int(rows * rng.uniform(0.3, 0.7))
    end = start + int(rows * between(rng, 0.01, 0.1))
    down = lag(np.isin(np.arange(rows), range(start, end)).astype(float), rng.uniform(0.2, 3))
    rest = np.nanmean(values, axis=0) * rng.choice([0, 0.3, 1], len(spread), p=[0.4, 0.3, 0.3])
    values[end:] += spread * rng.normal(size=len(spread)) * (rng.random(len(spread)) < 0.3)
    values += 0.97 * down[:, None] * (rest - values)
    truth[end:] = np.abs(truth[end:] + rng.normal(0, 0.7) * truth.std())
    # The first samples after it may be far off too.
    truth *= np.exp(rng.normal(0, 0.5) * lag(down, between(rng, 1, 30)))
    truth[down > 0.3] = np.nan


def _analyse(rng: Generator, truth: Array) -> Array:
    """The lab's noise is even or grows with the value, and its results are rounded."""
    spread = np.nanstd(truth)
    sd = between(rng, 0.01, 0.45) * spread
    if rng.random() < 0.6:
        sd = sd * truth / np.sqrt(np.nanmean(truth**2))
    resolution = 10 ** np.floor(np.log10(spread / rng.choice([1, 4, 30, 100, 100])))
    freedom = rng.choice([4, 30])
    noise = rng.standard_t(freedom, len(truth)) * np.sqrt(1 - 2 / freedom)
    return np.round(np.abs(truth + sd * noise) / resolution) * resolution


def _laboratory(rng: Generator, time: Array, measured: Array, count: int) -> list[Lab]:
    """Samples on a schedule or at will, reported late.

    Some laboratories get one result in fifty badly wrong, and some now and then repeat the last.
    """
    gaps = np.ones(count) if rng.random() < 0.5 else rng.gamma(3, size=count)
    rows = np.unique((np.cumsum(gaps) / gaps.sum() * (len(time) - 1)).astype(int))
    rows = rows[np.isfinite(measured[rows])]
    results = measured[rows]
    if rng.random() < 0.1:
        results = results[
            np.maximum.accumulate(np.arange(len(rows)) * (rng.random(len(rows)) > 0.15))
        ]
    if rng.random() < 0.2:
        blunders = (rng.random(len(rows)) < 0.02) * rng.normal(0, 3 * results.std(), len(rows))
        results = np.abs(results + blunders)
    usual = between(rng, 0.1, 2) * (time[-1] - time[0]) / count
    delays = usual * np.exp(rng.choice([0, 0.3]) * rng.normal(size=len(rows)))
    reported = np.round(time[rows] + delays)
    return [
        Lab(SENSOR, float(time[rows[i]]), float(results[i]), float(reported[i]))
        for i in np.argsort(reported, kind="stable")
    ]
