"""A whole replay: from the history files to the output, the report, the state and a summary."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace
from rich.console import Console

from softsensor.config import Config
from softsensor.engine import Engine
from softsensor.events import FatalError, Lab
from softsensor.files import History, Problems, read_labs, read_measurements
from softsensor.files.writing import refuse_overwriting, replacing
from softsensor.replay.driver import drive
from softsensor.replay.output import write_header, write_rows
from softsensor.replay.progress import Bar
from softsensor.replay.qualities import Qualities
from softsensor.replay.report import Report
from softsensor.replay.summary import print_summary
from softsensor.store import Store
from softsensor.verdicts import SUSPECT

Merge = Callable[[History, list[Lab], Store], str]


@dataclass(frozen=True)
class Backtest:
    """The files that a replay reads and writes."""

    config: Path
    measurements: Sequence[Path]
    labs: Sequence[Path]
    output: Path | None
    report: Path | None
    merge: Merge | None  # with --save-state

    def run(self, config: Config) -> None:
        precious = [self.config, *self.measurements, *self.labs, *config.state_dir.glob("*.db*")]
        for target in filter(None, (self.output, self.report)):
            refuse_overwriting(target, precious)
            precious.append(target)
        try:
            with Store.temporary() as store, ExitStack() as reading:
                problems, merged = self._replay(replace(config, clock="data"), store, reading)
                to_pipe = any(path and not path.is_file() for path in (self.output, self.report))
                console = Console(stderr=to_pipe, markup=False, highlight=False, emoji=False)
                print_summary(console, config, store, problems)
        except OSError as error:
            raise FatalError(
                f"{error}. Earlier results are untouched. If a disk is full, make room for the "
                "output, and in TMPDIR for the measurements"
            ) from None
        for label, path in (("Predictions", self.output), ("Report", self.report)):
            if path:
                console.print(f"{label}: {path}", soft_wrap=True)
        if self.merge:
            console.print(merged, soft_wrap=True)
            console.print(f"Trained state: {config.state_dir}", soft_wrap=True)

    def _replay(self, config: Config, store: Store, reading: ExitStack) -> tuple[list[str], str]:
        """Returns the problems found in the data, and what the merge did."""
        problems, report = Problems(), Report()
        with ExitStack() as stack:
            output, page = (
                path and stack.enter_context(replacing(path)) for path in (self.output, self.report)
            )
            file = output and stack.enter_context(output.open("wb"))
            bar = stack.enter_context(Bar())
            labs = read_labs(self.labs, config, problems)
            history = reading.enter_context(
                read_measurements(self.measurements, config, problems, bar.reading)
            )
            with_spec = any(sensor.spec for sensor in config.sensors.values())
            if file:
                write_header(file, with_spec=with_spec)
                file.flush()

            engine, qualities = Engine(config, store), Qualities(labs)
            for published in drive(engine, labs, bar.following(history, "Replaying")):
                if file:
                    write_rows(file, published, with_spec=with_spec)
                for predictions in published:
                    qualities.add(predictions)
                    if page:
                        report.add(predictions)
            engine.save()
            store.commit()

            _note_suspect_labs(store, problems)
            if page:
                by_lines = config.files.measurements.between_points == "line"
                sources = [self.config, *self.measurements, *self.labs]
                report.write(page, config, engine, store, problems.sentences(), sources, by_lines)
        sentences = problems.sentences()
        # The output and the report are in place by now, whatever becomes of the merge.
        return sentences, self.merge(history, labs, store) if self.merge else ""


def _note_suspect_labs(store: Store, problems: Problems) -> None:
    suspects = Counter((r.lab.sensor, r.cause) for r in store.labs() if r.cause in SUSPECT)
    for (sensor, cause), count in suspects.items():
        problems.add(f"A lab of {sensor} is {cause.sentence().partition('.')[0]}", count=count)
