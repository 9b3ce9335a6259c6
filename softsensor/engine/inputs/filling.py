"""Fills the history's gaps, from late readings or from another history.

A reading counts only for the time that it could have been live: until its tag's next reading, and
no longer than the tag may stay silent. So a late one fills its own stretch of the past and no more.
"""

import numpy as np

from softsensor.config.sensors import Sensor
from softsensor.engine.columns import InputColumns
from softsensor.engine.inputs.health import Monitor
from softsensor.engine.inputs.history import History, Stretch
from softsensor.engine.rows import PLANT, latest_row
from softsensor.learning.types import Array


def with_late_readings(
    history: History, monitor: Monitor, stamps: Array, late: Array
) -> tuple[Stretch, Array]:
    """The rows from the first stamp on, with the tags filled in, and the times of those changed.

    `late` is [stamp, tag], with NaN where a tag has no reading.
    """
    lifetimes, width = monitor.lifetimes, late.shape[1]
    time = np.union1d(history.time[max(history.row_at(stamps[0]), 0) :], stamps)
    # Where a reading would expire in a gap, a row has to say so.
    ends = (stamps[:, None] + lifetimes)[~np.isnan(late)]
    ends = ends[ends < time[-1]]
    time = np.union1d(time, ends[time[time.searchsorted(ends)] - ends > lifetimes.min() / 2])
    readings = np.full((len(time), width), np.nan)
    readings[time.searchsorted(stamps)] = late

    rows = history.at(time)
    old = rows.values[:, :width].copy()
    known = ~np.isnan(old)
    known[1:] &= old[1:] != old[:-1]
    refused = np.isnan(old) & np.signbit(old)
    usable = monitor.plausible(readings)
    source = latest_row(~np.isnan(readings) & (usable | np.isnan(old)))
    held = np.take_along_axis(np.where(usable, readings, np.nan), source, axis=0)
    applies = ~np.isnan(held) & ~refused & (source >= latest_row(known))
    applies &= time[:, None] - time[source] < lifetimes
    for table in (rows.values, rows.means):
        table[:, :width][applies] = held[applies]
    rows.notes["merged"][applies.any(axis=1) & (applies | np.isnan(old)).all(axis=1)] = 0
    return rows, time[(applies & (held != old)).any(axis=1)]


def with_other_history(history: History, other: History, until: float, lifetime: float) -> Stretch:
    """All rows up to `until`, with what this history lacks taken from the other."""
    end = other.time[-1] + lifetime
    time = np.union1d(np.union1d(history.time, other.time), [end])
    time = time[time <= until]
    ours, theirs = history.at(time), other.at(time)
    beyond = time > history.time.max(initial=-np.inf)
    ours.values[beyond] = ours.means[beyond] = np.nan
    usable = (time < end) & (time >= other.time[0])
    empty = np.isnan(ours.values).all(axis=1) & usable & ~np.isnan(theirs.values).all(axis=1)
    ours.notes[list(PLANT)][empty] = theirs.notes[list(PLANT)][empty]
    new = beyond | (time < history.time.min(initial=np.inf))
    ours.notes[new & usable] = theirs.notes[new & usable]
    for table, source in ((ours.values, theirs.values), (ours.means, theirs.means)):
        np.copyto(table, source, where=np.isnan(table) & ~np.isnan(source) & usable[:, None])
    return ours


def derive_again(rows: Stretch, config: Sensor, columns: InputColumns) -> None:
    """Work out all that follows from the tags, after those have changed below the first row."""
    width, notes = len(columns.tags), rows.notes
    if config.running:
        running = columns.running(rows.values[:, :width])
        notes["running"] = np.where(np.isnan(running), notes["running"], running)
    for table in (rows.values, rows.means):
        derived = columns.derive(table[:, :width])
        stopped = (notes["running"] == 0)[:, None] & ~columns.labels
        table[:, : columns.stateless] = np.where(stopped, np.nan, derived)
    if config.batch_tag and len(rows.time) > 1:
        table = np.where(np.isin(columns.columns, config.batch_tag), rows.values, rows.means)
        table[0, columns.stateless :] = rows.values[0, columns.stateless :]
        notes["batch_start"][1:] = columns.batch(rows.time, table, notes["batch_start"][0])
        for each in (rows.values, rows.means):
            each[1:, columns.stateless :] = table[1:, columns.stateless :]
