"""Turns a sensor's tags into its model's inputs, by what the engineer has said about them.

History has a column per tag, followed by a column per derived input.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from softsensor.config.sensors import Input, Sensor
from softsensor.engine.rows import hold
from softsensor.learning.types import Array, Spec

GRADE_AXES = 4  # each grade is a fixed, scattered point in a space of this many dimensions
_SCATTER = np.sqrt([2.0, 3.0, 5.0, 7.0])

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "number": np.float64,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "min": np.minimum,
    "max": np.maximum,
    "inverse": np.reciprocal,
}


class InputColumns:
    """How the inputs are computed from the tags. It follows from the config, and has no state."""

    def __init__(self, sensor: Sensor) -> None:
        self._sensor = sensor
        self.tags = sensor.tags
        self.columns = list(self.tags)
        self.names: list[str] = []  # as people know the inputs; the grade's axes share one
        self.sources: list[list[int]] = []  # the tags that each input is made from
        keys: list[str] = []  # a key changes with the input's meaning, so labs never mix two
        picks: list[int] = []
        delays: list[float] = []

        def add(name: str, column: str, tags: list[str], delay: float = 0) -> None:
            if column not in self.columns:
                self.columns.append(column)
            self.names.append(name)
            self.sources.append([self.tags.index(tag) for tag in tags])
            keys.append(f"{column} | {delay:g} s ago" if delay else column)
            picks.append(self.columns.index(column))
            delays.append(delay)

        self._derived: list[tuple[str, Input]] = []
        for name, setting in sensor.settings.items():
            formula = setting.formula
            column = " | ".join(
                filter(None, [name, formula.text if formula else "", setting.transform])
            )
            if column != name:
                self._derived.append((name, setting))
            add(name, column, formula.tags if formula else [name], setting.delay)
        for axis in range(GRADE_AXES if sensor.grade else 0):
            add(str(sensor.grade), f"{sensor.grade} | axis {axis}", [str(sensor.grade)])
        self.stateless = len(self.columns)  # the rest depend on the batch so far
        index = self.names.index
        self._totalled = [picks[index(name)] for name in sensor.totals]
        if sensor.batch_tag:
            add("batch age", f"{sensor.batch_tag} | age", [sensor.batch_tag])
        for name in sensor.totals:
            tags = [self.tags[tag] for tag in self.sources[index(name)]]
            add(f"{name} total", f"{keys[index(name)]} | total", tags)

        bounds = sensor.control.manipulated if sensor.control else {}
        self.spec = Spec(
            inputs=tuple(keys),
            operating_point=tuple(index(name) for name in sensor.operating_point),
            grade=tuple(i for i, name in enumerate(self.names) if name == sensor.grade),
            gain_bounds={index(name): (gain.min, gain.max) for name, gain in bounds.items()},
        )
        self.picks = np.array(picks)
        self.plain = picks == list(range(len(self.columns))) and not any(delays)
        self.delays = np.array(delays, float)
        self.labels = np.isin(self.columns[: self.stateless], list(sensor.text_tags))

    def derive(self, tags: Array) -> Array:
        """The tags, and the columns that depend on their present values alone."""
        if self.stateless == len(self.tags):
            return tags
        named = dict(zip(self.tags, tags.T, strict=True))
        columns = [tags]
        for name, setting in self._derived:
            value = named[name] if setting.formula is None else setting.formula(named, _FUNCTIONS)
            usable = (value >= setting.min) & (value <= setting.max)
            for tag in setting.formula.tags if setting.formula else ():
                usable &= ~np.isnan(named[tag])
            if setting.transform:
                value = _FUNCTIONS[setting.transform](value)
            columns.append(np.where(usable & (np.abs(value) < 1e18), value, np.nan)[:, None])
        if grade := self._sensor.grade:
            columns.append(np.sin(named[grade][:, None] * _SCATTER))
        return np.hstack(columns)

    def slope(self, index: int, transformed: float) -> float:
        """The derivative of an input's transform, where it gives this value."""
        setting, u = self._sensor.settings.get(self.names[index]), np.float64(transformed)
        slopes = {None: 1.0, "log": np.exp(-u), "sqrt": 0.5 / u, "inverse": -(u**2)}
        return float(slopes[setting.transform if setting else None])

    def running(self, raw: Array) -> Array:
        """1 or 0, or NaN where it cannot be told. Raw, as a stopped plant's tags look faulty."""
        formula = self._sensor.running
        assert formula
        named = dict(zip(self.tags, raw.T, strict=True))
        known = np.isfinite([named[tag] for tag in formula.tags]).all(axis=0)
        return np.where(known, formula(named, _FUNCTIONS) != 0, np.nan)

    def batch(self, time: Array, values: Array, start: float) -> Array:
        """Fill in batch age and totals, in hours, below row 0. Returns each row's batch start."""
        assert self._sensor.batch_tag
        held = hold(values[:, [self.tags.index(self._sensor.batch_tag), *self._totalled]])
        label = held[:, 0]
        begins = np.append(False, (label[1:] != label[:-1]) & ~np.isnan(label[1:] + label[:-1]))
        begins[1] |= math.isinf(start)
        first = np.maximum.accumulate(begins * np.arange(len(time)))
        starts = np.where(first > 0, time[first], start)
        totals = values[:, self.stateless + 1 :]
        totals[1:] = held[:-1, 1:] * np.diff(time)[:, None] / 3600
        totals[:] = np.nancumsum(totals, axis=0)
        totals -= totals[first] * (first > 0)[:, None]
        values[:, self.stateless] = (time - starts) / 3600
        return starts[1:]
