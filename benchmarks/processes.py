"""Kinds of process, each drawn at random: what the plant does before anything measures it.

Every function takes a generator and a number of rows, and returns a `Process`.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from softsensor.demo.plant import DAY, HOUR, MINUTE, Column
from softsensor.learning.types import Array


class Process(NamedTuple):
    period: float  # seconds between rows
    signals: list[Array]  # what instruments could measure
    quality: Array


def lag(x: Array, tau: float, delay: int = 0) -> Array:
    """A dead time and a first-order lag, both in rows, starting at rest."""
    late = np.concatenate([np.full(delay, x[0]), x])[: len(x)]
    keep = np.exp(-1 / max(tau, 1e-3))
    return x[0] + lfilter([1 - keep], [1, -keep], late - x[0])


def standard(x: Array) -> Array:
    return (x - x.mean()) / (x.std() or 1)


def between(rng: Generator, low: float, high: float) -> float:
    """Uniform in the logarithm."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def wander(rng: Generator, rows: int, tau: float) -> Array:
    return standard(lag(np.append(0, rng.normal(size=rows)), tau)[1:])


def spells(rng: Generator, rows: int, length: float) -> Array:
    """Numbers the rows by spell, where spells last `length` rows on average."""
    return np.cumsum(rng.random(rows) < 1 / length)


def steps(rng: Generator, rows: int, length: float) -> Array:
    spell = spells(rng, rows, length)
    return rng.normal(size=spell[-1] + 1)[spell]


def campaigns(rng: Generator, rows: int, grades: int) -> Array:
    """The grade at each row. Some grades are made far more often than others."""
    spell = spells(rng, rows, rows / between(rng, 6, 30))
    return rng.choice(grades, spell[-1] + 1, p=rng.dirichlet(np.full(grades, 3)))[spell]


def fouling(rng: Generator, rows: int) -> Array:
    """Rises from 0 to 1, and falls back at each of up to four cleanings."""
    return (np.linspace(0, rng.uniform(0.7, 4), rows) + rng.random()) % 1


def disturbance(rng: Generator, rows: int, tau: float) -> Array:
    """Rough, smooth, stepped like a setpoint, cyclic, or calm with upsets."""
    match rng.choice(5, p=[0.3, 0.3, 0.2, 0.1, 0.1]):
        case 0:
            return wander(rng, rows, tau)
        case 1:
            return standard(lag(wander(rng, rows, tau), tau / 3))
        case 2:
            return steps(rng, rows, 2 * tau)
        case 3:
            phase = np.arange(rows) / tau + wander(rng, rows, 20 * tau)
            return np.sin(phase) + 0.5 * wander(rng, rows, tau)
    upsets = rng.normal(size=rows) * (rng.random(rows) < 0.1 / tau)
    return standard(standard(lag(upsets, tau)) + 0.6 * wander(rng, rows, tau))


def bend(rng: Generator, x: Array) -> Array:
    """A straight line, a saturation, an exponential, a threshold or an optimum."""
    shapes = [x, np.tanh(x), np.exp(np.tanh(x / 4) * 2), np.logaddexp(0, 3 * x), (x - 0.7) ** 2]
    return standard(shapes[rng.choice(5, p=[0.45, 0.2, 0.15, 0.1, 0.1])])


def unit(rng: Generator, rows: int, *, causes: int, memory: float, hidden: float) -> Process:
    """A few causes reach many instruments and the quality, each through a delay and a lag.

    `memory` is the rows that a response takes; `hidden` the quality's unexplained variance.
    """

    def response(x: Array, size: float) -> Array:
        return lag(x, rng.uniform(0, size), int(rng.uniform(0, size)))

    tau = max(memory, 2) * between(rng, 0.7, 6)
    load = disturbance(rng, rows, 3 * tau)
    grade = campaigns(rng, rows, int(rng.choice([1, 1, 2, 4])))
    recipes = rng.normal(size=(causes, grade.max() + 1)) * rng.uniform(0.3, 1.5)
    drivers = [
        standard(
            disturbance(rng, rows, tau * between(rng, 0.3, 3))
            + rng.normal(0, 0.7) * load
            + lag(recipe[grade], memory)
        )
        for recipe in recipes
    ]

    signals = [driver for driver in drivers if rng.random() < 0.7]
    for _ in range(3 * causes):
        mixed = rng.choice(causes, min(3, causes), replace=False)
        signal = standard(sum(rng.normal() * response(drivers[i], memory / 2) for i in mixed))
        if rng.random() < 0.2:
            # Under control, the valve shows a disturbance and the measurement only its start.
            valve = lag(signal, 1 + memory / 4)
            signals += [valve, signal - valve]
        else:
            signals.append(bend(rng, signal) if rng.random() < 0.3 else signal)

    effects = [response(driver, memory) for driver in drivers]
    quality = np.zeros(rows)
    for rank, effect in enumerate(effects):
        by_grade = 1 + 0.3 * rng.normal(size=grade.max() + 1)[grade]
        ageing = 1 + rng.choice([0, 0.3]) * wander(rng, rows, rows / 3)
        quality += rng.choice([-1, 1]) / (1 + rank) * by_grade * ageing * bend(rng, effect)
    quality += rng.choice([0, 0.4]) * effects[0] * effects[1]

    slow = [fouling(rng, rows), steps(rng, rows, rows / 6), wander(rng, rows, rows / 10)]
    quick = lag(wander(rng, rows, tau * between(rng, 0.5, 5)), rng.choice([0, tau]))
    unseen = standard(slow[rng.integers(3)]) + between(rng, 0.4, 4) * standard(quick)
    quality = np.sqrt(1 - hidden) * standard(quality) + np.sqrt(hidden) * standard(unseen)
    period = float(rng.choice([10, MINUTE, 5 * MINUTE, HOUR]))
    return Process(period, signals, _positive(rng, quality))


def strong(rng: Generator, rows: int) -> Process:
    """Long dead times, and inputs that explain nearly everything."""
    hidden = between(rng, 0.003, 0.2)
    return unit(
        rng, rows, causes=int(rng.integers(3, 8)), memory=between(rng, 3, 20), hidden=hidden
    )


def weak(rng: Generator, rows: int) -> Process:
    """Most of what moves the quality is not measured."""
    hidden = rng.uniform(0.5, 0.9)
    return unit(rng, rows, causes=int(rng.integers(3, 9)), memory=between(rng, 1, 8), hidden=hidden)


def refinery(rng: Generator, rows: int) -> Process:
    """Many causes, which act within a row or two."""
    hidden = between(rng, 0.08, 0.4)
    causes = int(rng.integers(8, 15))
    return unit(rng, rows, causes=causes, memory=between(rng, 0.3, 3), hidden=hidden)


def restless(rng: Generator, rows: int, length: float) -> Array:
    """A level that jumps about every `length` rows, wanders in bursts, or both."""
    spell = spells(rng, rows, length)
    sizes = rng.standard_t(3, spell[-1] + 1)
    jumps = lag(lfilter([1], [1, -rng.uniform(0.5, 1)], sizes)[spell], between(rng, 0.2, 6))
    bursts = np.exp(rng.uniform(0, 1.2) * wander(rng, rows, length / 2))
    walk = lag(np.append(0, bursts * rng.normal(size=rows)), length * between(rng, 1, 20))[1:]
    return standard(
        rng.choice([0, 1, 1]) * standard(jumps) + between(rng, 0.15, 1.5) * standard(walk)
    )


def blind(rng: Generator, rows: int) -> Process:
    """A level that jumps or wanders, and inputs that say little or nothing about it."""
    period, signals, seen = weak(rng, rows)
    quality = restless(rng, rows, rows / between(rng, 6, 60))
    quality += rng.choice([0, 0.1, 0.3]) * standard(seen)
    drifting = [restless(rng, rows, rows / between(rng, 3, 30)) for _ in range(rng.integers(5))]
    return Process(period, [*drifting, *signals], _positive(rng, quality))


def grades(rng: Generator, rows: int) -> Process:
    """Grades that no tag names. The inputs show only a part of each change."""
    period, signals, within = strong(rng, rows)
    grade = spells(rng, rows, rows / between(rng, 8, 60))
    grade = rng.integers(rng.integers(2, 9), size=grade[-1] + 1)[grade]
    pace = between(rng, 0.5, 8)

    def recipe() -> Array:
        return lag(rng.normal(size=9)[grade], pace * rng.uniform(0.3, 1.5))

    level, shown = recipe(), rng.choice([0, 0.3, 1])
    quality = level + between(rng, 0.1, 0.6) * standard(within)
    quality += between(rng, 0.05, 0.5) * restless(rng, rows, rows / 20)
    hints = [s + shown * (rng.normal() * level + recipe()) for s in signals]
    return Process(period, hints, _positive(rng, quality))


def pipeline(rng: Generator, rows: int) -> Process:
    """A composition that reaches the sample point many lab intervals after it was measured."""
    delay = int(rows * between(rng, 0.01, 0.07))
    feeds = [restless(rng, rows, rows / between(rng, 10, 80)) for _ in range(rng.integers(2, 5))]
    quality = sum(rng.normal() * lag(feed, between(rng, 1, 10), delay) for feed in feeds)
    outlet = disturbance(rng, rows, rows / 100)  # acts at once
    quality = standard(quality) + rng.choice([0, 0.3]) * outlet
    quality += between(rng, 0.1, 1) * restless(rng, rows, rows / between(rng, 5, 30))
    return Process(30 * MINUTE, [*feeds, outlet], _positive(rng, quality))


def upset(rng: Generator, rows: int) -> Process:
    """Regimes in which the plant, and what its inputs mean, are new; and short excursions."""
    period, signals, quality = (weak if rng.random() < 0.4 else refinery)(rng, rows)
    regime = spells(rng, rows, rows / between(rng, 3, 15))

    def shifts(share: float) -> Array:
        count = regime[-1] + 1
        return (rng.standard_t(3, count) * (rng.random(count) < share))[regime]

    excursions = lag(rng.exponential(size=rows) * (rng.random(rows) < 0.005), between(rng, 1, 20))
    quality = standard(quality) * np.exp(0.3 * np.tanh(shifts(1))) + rng.uniform(0, 1) * shifts(0.7)
    quality += rng.uniform(0, 0.8) * standard(excursions)
    signals = [
        standard(s) + 1.5 * shifts(0.3) + rng.normal(0, 0.2) * standard(excursions) for s in signals
    ]
    return Process(period, signals, _positive(rng, quality))


def peaky(rng: Generator, rows: int) -> Process:
    """An emission that is low for long, and has sharp peaks which the inputs foretell."""
    memory = between(rng, 0.5, 10)
    period, signals, _ = unit(rng, rows, causes=int(rng.integers(2, 5)), memory=memory, hidden=0)
    trips = lag(rng.exponential(size=rows) * (rng.random(rows) < between(rng, 0.002, 0.02)), memory)
    trips = standard(trips) * rng.choice([0, 0.5, 1])
    signals = [standard(signal) + rng.normal() * trips for signal in signals]
    drive = sum(
        rng.normal() * lag(s, memory * rng.random(), int(memory * rng.random()))
        for s in signals[:4]
    )
    drive = standard(drive) + between(rng, 0.05, 0.7) * disturbance(rng, rows, between(rng, 3, 300))
    sharpness = rng.uniform(0.4, 1.1)
    shapes = [np.exp(sharpness * 5 * np.tanh(drive / 5)), 0.3 + np.logaddexp(0, 3 * (drive - 1))]
    return Process(period, signals, shapes[rng.integers(2)])


def _positive(rng: Generator, quality: Array) -> Array:
    skew, quality = rng.choice([0, 0, 0.3, 0.6]), standard(quality)
    return np.exp(skew * 4 * np.tanh(quality / 4)) if skew else quality + between(rng, 8, 100)


def column(rng: Generator, rows: int) -> Process:
    """The demo's column at three-minute rows, with some of its instruments missing."""
    plant = Column(int(rng.integers(2**31)), grade_every=between(rng, 2, 12) * DAY)
    record = plant.record(3 * rows)
    kept = rng.permutation(len(record.tags))[: rng.integers(5, 9)]
    return Process(3 * MINUTE, list(record.values[::3, kept].T), record.truth[::3])


def polymer(rng: Generator, rows: int) -> Process:
    """The melt index from a cooled reactor. It spans a decade over the grades."""
    residence = between(rng, 4, 20)
    grade = campaigns(rng, rows, int(rng.integers(2, 6)))

    def setting(spread: float, sd: float) -> Array:
        recipe = lag(rng.uniform(-spread, spread, grade.max() + 1)[grade], residence / 3)
        return recipe + sd * disturbance(rng, rows, residence * between(rng, 1, 6))

    monomer, catalyst = np.exp(setting(0.1, 0.04)), np.exp(setting(0.1, 0.05))
    hydrogen_feed, comonomer_feed = np.exp(setting(0.5, 0.1)), np.exp(setting(0.4, 0.08))
    temperature = 360 + setting(4, 0.7)
    activity = np.exp(0.08 * steps(rng, rows, rows / 12) + 0.04 * wander(rng, rows, 8 * residence))

    hydrogen = lag(hydrogen_feed / monomer, residence / 2)
    comonomer = lag(comonomer_feed / monomer, residence / 2)
    arrhenius = np.exp(-5000 * (1 / temperature - 1 / 360))
    rate = lag(catalyst * activity, residence) * monomer * arrhenius
    coolant = temperature - 25 * rate * (1 + 0.3 * fouling(rng, rows))
    pressure = monomer * (1 + 0.1 * hydrogen + 0.05 * comonomer) * temperature

    # Chain transfer sets 1/M of new polymer, the bed averages M, and the index goes as M^−3.5.
    transfer = (0.3 + 0.5 * hydrogen + 0.2 * comonomer) * arrhenius**0.5 * activity**-0.4
    weight = lag(rate / transfer, residence) / lag(rate, residence)
    index = lag(weight**-3.5, 1, int(rng.uniform(0, residence)))
    signals = [monomer, catalyst, hydrogen_feed, comonomer_feed, temperature, coolant, pressure]
    analysers = [signal for signal in (hydrogen, comonomer, rate) if rng.random() < 0.6]
    return Process(10 * MINUTE, signals + analysers, index)


def effluent(rng: Generator, rows: int) -> Process:
    """Ammonia leaving an aerated basin, with daily, weekly and yearly cycles, and storms."""
    day = np.arange(rows) / 24
    storms = lag(rng.exponential(12, rows) * (rng.random(rows) < 0.006), 10)
    habit = 1 + 0.3 * np.sin(2 * np.pi * day) + 0.12 * np.sin(4 * np.pi * day + 1)
    flow = habit + storms
    load = habit * np.where(day % 7 < 5, 1, 0.85) * np.exp(0.15 * wander(rng, rows, 30))
    warmth = 15 + 5 * np.sin(2 * np.pi * (day / 365 + rng.random())) + wander(rng, rows, 100)
    oxygen = np.clip(2 + 0.4 * steps(rng, rows, 300) - 0.8 * (lag(load, 2) - 1), 0.3, None)
    sludge = np.exp(0.12 * wander(rng, rows, 400) - 0.2 * lag(storms, 60))

    capacity = rng.uniform(1.5, 2.2) * sludge * 1.05 ** (warmth - 15) * oxygen / (0.5 + oxygen)
    # The basin's balance, load − flow·c = capacity·c/(K + c) with K = 0.05, is quadratic in c.
    arriving = lag(load, 4, int(rng.integers(1, 6)))
    b = capacity + 0.05 * flow - arriving
    ammonia = 30 * lag((np.sqrt(b**2 + 0.2 * flow * arriving) - b) / (2 * flow), 3)
    air = lag(load, 2) * sludge**0.5 / (9 - oxygen) * (1 + 0.2 * fouling(rng, rows))
    conductivity = load / flow + 0.1 * wander(rng, rows, 500)
    solids = sludge + 0.05 * wander(rng, rows, 200)
    return Process(HOUR, [flow, warmth, oxygen, air, conductivity, solids, storms], ammonia)


def fed_batch(rng: Generator, rows: int) -> Process:
    """Penicillin fermentations, joined end to end. Nothing says where a batch starts."""
    hours = int(rng.choice([1, 2, 4]))  # between rows
    usual = min(rng.uniform(180, 400) / hours, rows / 6)
    lengths = (usual * rng.uniform(0.85, 1.15, int(rows / usual / 0.85) + 2)).astype(int)

    def each(mean: float, spread: float) -> Array:
        return mean * np.exp(spread * rng.normal(size=len(lengths)))

    def within(mean: float, spread: float) -> Array:
        moves = wander(rng, lengths.max() * len(lengths), 20 / hours).reshape(len(lengths), -1)
        return each(mean, spread) * np.exp(spread / 2 * moves.T)

    variety = between(rng, 0.03, 0.12)
    cells, sugar, volume, product = each(0.1, 0.3), each(15, 0.1), each(100, 0.02), each(0, 0)
    vigour = each(0.092, variety / 2)
    strain = each(0.005, variety / 2) * np.linspace(1, rng.uniform(0.8, 1.1), len(lengths))
    decay = between(rng, 0.004, 0.04)
    feeds, airs, powers = within(0.042, variety), within(8.6, 0.04), within(30, 0.03)
    warmths, acidities = within(298, 0.002), within(5, 0.01)

    feeding = np.zeros(len(lengths), bool)
    history, dt = [], 0.5
    for planned, air, power, warmth, ph in zip(
        feeds, airs, powers, warmths, acidities, strict=True
    ):
        comfort = np.exp(-(((warmth - 298.5) / 5) ** 2) - (ph - 5) ** 2)
        for _ in range(round(hours / dt)):
            feeding |= sugar < 0.5
            feed = planned * feeding
            dilution = feed / volume
            # Rates for each unit of sugar, so that an implicit step keeps the sugar positive.
            growth = vigour * comfort * cells / (0.15 * cells + sugar)
            making = strain * comfort * cells / (0.002 + sugar + sugar**2 / 0.1)
            upkeep = 0.014 * cells / (0.002 + sugar)
            uptake = growth / 0.45 + making / 0.9 + upkeep + dilution
            sugar = (sugar + dt * 600 * dilution) / (1 + dt * uptake)
            cells = cells + dt * (growth * sugar - dilution * cells)
            product = product + dt * (making * sugar - (decay + dilution) * product)
            volume = volume + dt * (feed - 2.5e-4 * volume)
        breath = growth * sugar + 0.012 * cells
        oxygen = 1.16 - 3 * breath / (air**0.5 * power**0.4)
        gas, heat, base = breath * volume / air, breath * volume, growth * sugar * volume
        history.append(
            [product, cells, feed, air, power, warmth, ph, volume, oxygen, gas, heat, base]
        )

    batches = np.array(history).transpose(2, 1, 0)  # [batch, signal, row]
    joined = np.hstack([batch[:, :n] for batch, n in zip(batches, lengths, strict=True)])
    product, cells, *signals = joined[:, :rows]
    return Process(hours * HOUR, signals, product if rng.random() < 0.75 else cells)
