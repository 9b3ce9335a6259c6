"""Puts a lab together with its inputs from the record, as the screen and the model take it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from softsensor.engine.inputs import Recorder
from softsensor.engine.labs import Case
from softsensor.events import LabRecord, iso
from softsensor.learning.interval import NORMAL_90
from softsensor.learning.types import Array, Example
from softsensor.store import Store
from softsensor.store.logbook import Logbook
from softsensor.store.samples import Sample
from softsensor.verdicts import Cause

WITHOUT_INPUTS = "no input was healthy at the time, so it corrects the level only"


@dataclass(frozen=True)
class Cases:
    """Reads the record, and has no state of its own."""

    _book: Logbook
    _store: Store
    _recorder: Recorder

    def obstacle(self, record: LabRecord, sample: Sample | None) -> tuple[Cause, str] | None:
        """Why this lab does not count, if it does not."""
        start, end = record.period
        for each in self._book.declared("exclude"):
            if (at := each.at or 0.0) <= end and start <= (until := each.until or 0.0):
                return Cause.EXCLUDED, f"{iso(at)} to {iso(until)}"
        if sample is None:
            begin = self._recorder.start
            return Cause.NO_HISTORY, iso(begin) if begin < math.inf else "a time still to come"
        return (sample.obstacle, "") if sample.obstacle else None

    def case(
        self, record: LabRecord, sample: Sample | None = None, forecasts: Array | None = None
    ) -> Case:
        """What is not given is read from the record."""
        sample = sample or self._recorder.sample(record.period)
        if forecasts is None:
            forecasts = self._store.lesson(record.serial).member_forecasts
        remarks = [WITHOUT_INPUTS] * sample.without_inputs
        usual = (((record.high or 0) - (record.low or 0)) / (2 * NORMAL_90)) ** 2
        if sample.noise > 0.25 * usual > 0:
            share = usual / (usual + sample.noise)
            remarks.append(f"drawn during a transient, so it counts for {share:.0%} of a lab")
        turnarounds = (each.at or 0.0 for each in self._book.declared("turnaround"))
        turnaround = max((at for at in turnarounds if at <= record.sampled_at), default=-math.inf)
        return Case(record, _example(record, sample, forecasts), tuple(remarks), turnaround)

    def examples(self, records: Sequence[LabRecord]) -> list[Example]:
        """As these labs were learnt."""
        examples = []
        for record in records:
            value, noise, step, forecasts = self._store.lesson(record.serial)
            example = _example(record, self._recorder.sample(record.period), forecasts, step)
            limit = value is not None and noise is not None
            examples.append(replace(example, value=value, noise=noise) if limit else example)  # type: ignore[arg-type]
        return examples


def _example(record: LabRecord, sample: Sample, forecasts: Array, step: bool = False) -> Example:
    lab = record.lab_index or 0, sample.time, record.lab.value or 0.0
    return Example(
        *lab, sample.bands, sample.period, forecasts, sample.noise, step, sample.batch_start
    )
