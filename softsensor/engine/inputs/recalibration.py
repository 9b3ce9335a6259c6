"""Recalibrations are taken out of the readings, so the model always sees a tag's first scale.

A stored sample says which ones were taken out of it, and is converted whenever it is read. So one
that is declared late, or undone, changes nothing in the record.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from softsensor.engine.columns import InputColumns
from softsensor.learning.types import LADDER, Array
from softsensor.store.logbook import Logbook
from softsensor.store.samples import Sample

# Ages spread evenly over each band, at which its scale is averaged.
_AGES = np.linspace(np.append(0, LADDER[:-1]), LADDER, 33)[1::2]


class Scale:
    """Some recalibrations together: reading = gain · the value that the model sees + offset."""

    def __init__(self, book: Logbook, tags: tuple[str, ...], ids: Collection[int]) -> None:
        self.ids = tuple(ids)
        self._tags = np.array(tags)
        self._changes = [(book.renamed(c.tag or ""), c) for c in book.commands if c.id in ids]

    def at(self, time: Array | float) -> tuple[Array, Array]:
        """Each tag's gain and offset. `time` is broadcast against the tags."""
        gain = np.ones(np.broadcast_shapes(np.shape(time), self._tags.shape))
        offset = np.zeros_like(gain)
        for tag, change in self._changes:
            applies = (self._tags == tag) & np.greater_equal(time, change.at or 0)
            gain = np.where(applies, change.gain * gain, gain)
            offset = np.where(applies, change.gain * offset + (change.offset or 0), offset)
        return gain, offset

    def taken_out(self, time: Array, readings: Array) -> Array:
        if not self.ids:
            return readings
        gain, offset = self.at(time[:, None])
        return np.where(np.isfinite(readings), (readings - offset) / gain, readings)

    def conversion(self, other: "Scale", time: Array) -> tuple[Array, Array]:
        """The gain and offset that bring values on the other scale to this one."""
        (gain, offset), (other_gain, other_offset) = self.at(time), other.at(time)
        return other_gain / gain, (other_offset - offset) / gain

    def converted(self, sample: Sample, other: "Scale", columns: InputColumns) -> Sample:
        """A sample on the other scale. A formula's mean cannot be converted, and goes missing."""
        bands, measured = sample.bands.copy(), sample.measured.copy()
        for index, name in enumerate(columns.spec.inputs):
            if name in sample.inputs:
                time = sample.time - columns.delays[index] - _AGES[:, :, None]
                gain, offset = (part.mean(axis=0) for part in self.conversion(other, time))
                place, tags = sample.inputs.index(name), columns.sources[index]
                if tags == [columns.picks[index]]:
                    bands[:, place] = gain[:, tags[0]] * bands[:, place] + offset[:, tags[0]]
                else:
                    lost = ((gain != 1) | (offset != 0))[:, tags].any(axis=1)
                    bands[lost, place], measured[lost, place] = np.nan, 0
        return replace(sample, bands=bands, measured=measured, recalibrations=self.ids)
