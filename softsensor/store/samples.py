"""What the plant was doing when each sample was drawn, and what was published at the time.

A sample belongs to a time, not to a lab, so every version of a lab shares it. Its inputs are kept
by name, with the share of each band that was really measured. Later readings can only add to
them: an input that has left the config stays, and a measured band gives way only to one that is
measured more fully or, at the least, as finely.
"""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import msgspec
import numpy as np

from softsensor.events import iso
from softsensor.learning.types import LADDER, Array
from softsensor.store.database import Database, as_json
from softsensor.store.packing import pack_bands, unpack_bands
from softsensor.verdicts import Cause

log = logging.getLogger(__name__)

Period = tuple[float, float]
SAME = 1e-6  # of an input's range: bands are stored to about this precision


class Published(NamedTuple):
    """What the sensor said at a sample time. NaN is no value."""

    estimate: float
    low: float
    high: float
    last_lab: float
    candidate: float


@dataclass(frozen=True)
class Sample:
    """The inputs at one sample time, or over one composite's window."""

    drawn: Period
    time: float  # the instant that it stands for
    inputs: tuple[str, ...]
    bands: Array  # [band, input] on the LADDER
    measured: Array  # [band, input]: the percentage of each band that readings cover
    period: float = 1.0  # seconds between the rows that it was joined from
    blur: float = 0.0  # seconds over which history had merged those rows
    noise: float = 0.0  # the variance that doubt about its time adds to a lab
    batch_start: float = -math.inf
    obstacle: Cause | None = None  # why no lab of this sample can be learnt
    recalibrations: tuple[int, ...] = ()  # ids of those that were taken out of the readings

    @property
    def without_inputs(self) -> bool:
        return bool(np.isnan(self.bands[0]).all())

    def with_inputs(self, inputs: tuple[str, ...]) -> Self:
        """These inputs, in this order. Those that it lacks are missing."""
        if inputs == self.inputs:
            return self
        bands = align(self.bands, self.inputs, inputs, np.nan)
        measured = align(self.measured, self.inputs, inputs, 0.0)
        return replace(self, inputs=inputs, bands=bands, measured=measured)

    def improved(self, fresh: Self, *, live: bool) -> Self:
        """With what `fresh` adds; itself if that is nothing. Only `live` readings win a tie."""
        inputs = tuple(dict.fromkeys([*self.inputs, *fresh.inputs]))
        old, new = self.with_inputs(inputs), fresh.with_inputs(inputs)
        size = np.nan_to_num(np.fmax.reduce(new.bands) - np.fmin.reduce(new.bands))
        differs = np.abs(new.bands - old.bands) > SAME * size + 1e-12 * np.abs(old.bands)
        tie = (new.measured == old.measured) & (new.measured > 0) & differs
        better = (new.measured > old.measured) | (tie & (live and new.blur <= old.blur))
        # Until some input has been measured at the time, nothing is known of the plant either.
        first_sight = self.without_inputs and (fresh.obstacle or not fresh.without_inputs)
        if not better.any() and not (first_sight and fresh.obstacle != self.obstacle):
            return self
        return replace(
            new if first_sight else old,
            bands=np.where(better, new.bands, old.bands),
            measured=np.where(better, new.measured, old.measured),
            recalibrations=self.recalibrations,
        )


def align(values: Array, have: Sequence[str], want: Sequence[str], fill: float) -> Array:
    """The last axis reordered by name, with `fill` for the names that it lacks."""
    if tuple(have) == tuple(want):
        return np.array(values, float, order="C")
    place = {name: index for index, name in enumerate(have)}
    found = [index for index, name in enumerate(want) if name in place]
    aligned = np.full((*values.shape[:-1], len(want)), fill)
    aligned[..., found] = values[..., [place[want[index]] for index in found]]
    return aligned


class SampleTables(Database):
    """The tables `samples`, `layouts` and `published`."""

    def set_sample(self, sensor: str, sample: Sample) -> None:
        names, s = as_json(sample.inputs), sample
        self._run("INSERT OR IGNORE INTO layouts (inputs) VALUES (?)", names)
        ((layout,),) = self._run("SELECT layout FROM layouts WHERE inputs = ?", names)
        batch_start = s.batch_start if math.isfinite(s.batch_start) else None
        facts = s.time, s.period, s.blur, s.noise, batch_start, s.obstacle
        arrays = pack_bands(s.bands), s.measured.astype(np.uint8).tobytes()
        row = (sensor, *s.drawn, *facts, as_json(s.recalibrations), layout, *arrays)
        self._insert("samples", row, "REPLACE")

    def sample(self, sensor: str, drawn: Period) -> Sample | None:
        rows = self._run(
            "SELECT time, period, blur, noise, batch_start, obstacle, recalibrations, inputs, "
            "bands, measured FROM samples JOIN layouts USING (layout) "
            "WHERE sensor = ? AND sampled_from = ? AND sampled_at = ?",
            *(sensor, *drawn),
        )
        if not rows:
            return None
        time, period, blur, noise, batch_start, obstacle, ids, names, blob, shares = rows[0]
        with self._decoding(f"the sample of {sensor} at {iso(drawn[1])}"):
            inputs = msgspec.json.decode(names, type=tuple[str, ...])
            recalibrations = msgspec.json.decode(ids, type=tuple[int, ...])
            bands, shape = unpack_bands(blob, len(inputs)), (len(LADDER), len(inputs))
            if bands is None or bands.size != len(shares):
                log.warning("%s: the inputs stored for %s are damaged", sensor, iso(drawn[1]))
                bands, shares = np.full(shape, np.nan), bytes(math.prod(shape))
            measured = np.frombuffer(shares, np.uint8).reshape(shape).astype(float)
            return Sample(
                *(drawn, time, inputs, bands, measured, period, blur, noise),
                batch_start=-math.inf if batch_start is None else batch_start,
                obstacle=obstacle and Cause(obstacle),
                recalibrations=recalibrations,
            )

    def samples(self, sensor: str) -> Iterator[Sample]:
        sql = "SELECT sampled_from, sampled_at FROM samples WHERE sensor = ? ORDER BY 2, 1"
        return filter(None, (self.sample(sensor, drawn) for drawn in self._run(sql, sensor)))

    def last_sample_time(self, sensor: str) -> float:
        ((time,),) = self._run("SELECT max(sampled_at) FROM samples WHERE sensor = ?", sensor)
        return -math.inf if time is None else float(time)

    def add_published(
        self, sensor: str, drawn: Period, published: Published, *, backtest: bool = False
    ) -> None:
        """If something is already stored for this sample time, that is kept."""
        self._insert("published", (sensor, *drawn, *published, backtest), "IGNORE")

    def published(self, sensor: str) -> list[tuple[Period, Published]]:
        rows = self._run("SELECT * FROM published WHERE sensor = ?", sensor)
        return [(row[1:3], Published(*np.array(row[3:-1], float).tolist())) for row in rows]
