"""Turns history files into a backfill: a small state that is ready to be merged into the record.

It holds the files' labs, the inputs at every sample time that the files cover, and the history's
newest part. The readings pass through the same health checks as live ones.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from softsensor.config import Config
from softsensor.config.hints import listed
from softsensor.config.sensors import Sensor
from softsensor.engine.columns import InputColumns
from softsensor.engine.inputs import Recorder
from softsensor.events import Block, Command, Lab, LabRecord, UsageError
from softsensor.files import FileHistory
from softsensor.store import Store
from softsensor.store.logbook import Logbook
from softsensor.store.samples import Period, align


def prepare(
    backfill: Store,
    config: Config,
    history: FileHistory,
    labs: Sequence[Lab],
    on_record: Iterable[LabRecord],
    declarations: Iterable[Command],
    backtest: Store | None,
) -> None:
    """Fill the empty store `backfill`. `backtest` is that of a replay of the same files."""
    backfill.add_config(0, config)
    for declaration in declarations:
        backfill.add_command(declaration)
    wanted: dict[str, set[Period]] = {name: set() for name in config.sensors}
    records = [LabRecord(lab) for lab in labs if lab.sampled_at is not None]
    for record in records:
        backfill.add_lab(record)
    for record in (*records, *on_record):
        start, end = record.period
        if record.lab.sensor in wanted and start <= end and not record.lab.withdrawn:
            wanted[record.lab.sensor].add(record.period)
    joins = [
        _SampleJoiner(name, sensor, backfill, wanted[name], backtest)
        for name, sensor in config.sensors.items()
        if _covers(history.tags, name, sensor)
    ]
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        for block in history.blocks():
            for each in joins:
                each.add(block)
        for each in joins:
            each.finish()


def _covers(tags: Collection[str], name: str, sensor: Sensor) -> bool:
    """Without the tags that say whether and what the plant was making, the others mean nothing."""
    needed = [
        *(sensor.running.tags if sensor.running else ()),
        sensor.batch_tag,
        sensor.composite_flow,
    ]
    if set(tags).isdisjoint(sensor.tags):
        return False
    if missing := [tag for tag in needed if tag and tag not in tags]:
        raise UsageError(
            f"{name} cannot be backfilled without {listed(missing)}; add to the export"
        )
    return True


class _SampleJoiner:
    """Feeds one sensor's recorder, and stores its inputs at each sample time that goes by."""

    def __init__(
        self, name: str, sensor: Sensor, store: Store, wanted: set[Period], backtest: Store | None
    ) -> None:
        self._name, self._sensor, self._store, self._backtest = name, sensor, store, backtest
        self._book = Logbook(name, sensor.tags, store)
        self._recorder = Recorder(sensor, InputColumns(sensor), self._book, store)
        self._waiting = sorted(wanted, key=lambda period: -period[1])

    def add(self, block: Block) -> None:
        recorder = self._recorder
        recorder.add_block(block.time, align(block.values, block.tags, self._sensor.tags, np.nan))
        while recorder.queued:
            recorder.record()
            while self._waiting and self._waiting[-1][1] <= recorder.end:
                self._join(self._waiting.pop())

    def _join(self, drawn: Period) -> None:
        if not (joined := self._recorder.join(drawn, drawn[1])):
            return
        sample, backtest = joined[0], self._backtest
        # The noise from an uncertain sample time depends on estimates, which only a replay has.
        if self._sensor.sample_time_tolerance and backtest:
            sample = replace(sample, noise=(backtest.sample(self._name, drawn) or sample).noise)
        self._store.set_sample(self._name, sample)

    def finish(self) -> None:
        self._recorder.save(whole=True)
        if backtest := self._backtest:
            for drawn, published in backtest.published(self._name):
                self._store.add_published(self._name, drawn, published, backtest=True)
            if not self._book.declared("recalibration"):  # the same history, with its trend
                (checkpoint,) = backtest.checkpoints(self._name)
                self._store.add_checkpoint(self._name, checkpoint, replace=True)
