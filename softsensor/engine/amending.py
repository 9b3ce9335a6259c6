"""Changes to what has been recorded: late readings, a recalibration, a clock that was wrong."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from softsensor.engine.columns import latest_row
from softsensor.engine.inputs import Inputs
from softsensor.engine.recorder import Recorder
from softsensor.engine.standing import Calibration
from softsensor.learning.types import LADDER, Array, Example

Conversion = Callable[[Array], Array]


def repair(recorder: Recorder) -> bool:
    """Put late readings in their place. Each holds until the next reading known there."""
    history, width = recorder.history, len(recorder.inputs.tags)
    taken = recorder.intake.take_late() if recorder.intake.late and len(history) else []
    if not (taken := [reading for reading in taken if reading[0] >= history.time[0]]):
        return False
    stamps, columns, readings = np.array(taken).T
    start = int(history.row_at(stamps.min()))
    time = np.union1d(history.time[start:], stamps)
    late = np.full((len(time), width), np.nan)
    late[time.searchsorted(stamps), columns.astype(int)] = readings
    late = recorder.calibrated(time, late)
    late[~recorder.monitor.plausible(late)] = np.nan

    source = history.row_at(time)
    values, means, notes = history.values[source], history.means[source], history.notes[source]
    known = ~np.isnan(values[:, :width])
    known[1:] &= values[1:, :width] != values[:-1, :width]
    late_row = latest_row(~np.isnan(late))
    held = np.take_along_axis(late, late_row, axis=0)
    applies = ~np.isnan(held) & (late_row >= latest_row(known)) & (notes["running"] == 1)[:, None]
    applies &= time[:, None] - time[late_row] <= recorder.monitor.silence_limit
    for table in (values, means):
        _set_tags(table, np.where(applies, held, table[:, :width]), recorder.inputs)
    history.replace_from(start, time, values, means, notes)
    return True


def _set_tags(table: Array, tags: Array, inputs: Inputs) -> None:
    table[:, : inputs.stateless] = inputs.derive(tags)


def conversion(recorder: Recorder, change: Calibration) -> Conversion:
    """Takes a change, which is not on record yet, out of values as history keeps them."""
    gain, offset = recorder.scale(change.tag)
    return lambda kept: ((gain * kept + offset - change.offset) / change.gain - offset) / gain


def convert_history(recorder: Recorder, change: Calibration, convert: Conversion) -> None:
    history, inputs = recorder.history, recorder.inputs
    column = inputs.tags.index(change.tag)
    recorder.monitor.convert(column, change.at, convert)
    rows = slice(start := int(history.time.searchsorted(change.at)), None)
    if start < len(history):
        values, means = history.values[rows].copy(), history.means[rows].copy()
        for table in (values, means):
            table[:, column] = convert(table[:, column])
            _set_tags(table, table[:, : len(inputs.tags)], inputs)
        history.replace_from(start, history.time[rows], values, means, history.notes[rows])
    recorder.save(whole=True)


def convert_example(
    example: Example, inputs: Inputs, change: Calibration, convert: Conversion
) -> Example:
    """A lab that was joined after the change and before it was declared."""
    bands, column = example.bands.copy(), inputs.tags.index(change.tag)
    for delay, group in inputs.by_delay.items():
        age = example.time - delay - change.at
        share = np.append(age >= 0, np.clip((age - LADDER[:-1]) / np.diff(LADDER), 0, 1))
        for index in group:
            if inputs.picks[index] == column:
                bands[:, index] += share * (convert(bands[:, index]) - bands[:, index])
            elif column in inputs.sources[index]:
                bands[share > 0, index] = np.nan  # a mean of a formula cannot be converted
    # The estimate was off at the time, and the plant did not step.
    return replace(example, bands=bands, memo=np.full_like(example.memo, np.nan), step=False)


def rewind(recorder: Recorder, time: float) -> None:
    """Forget the rows after `time`, which a wrong clock has put in the future."""
    history = recorder.history
    rows = slice(history.row_at(time) + 1)
    kept = history.time, history.values, history.means, history.notes
    history.replace_from(0, *(part[rows] for part in kept))
    recorder.monitor.forget_readings(whole_window=True)
    recorder.intake.clear()
    recorder.intake.resume(recorder.end)
    recorder.save(whole=True)
