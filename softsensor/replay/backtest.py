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
from softsensor.files import FileHistory, Problems, read_labs, read_measurements
from softsensor.files.writing import refuse_overwriting, replacing
from softsensor.replay.driver import drive
from softsensor.replay.output import write_header, write_rows
from softsensor.replay.progress import Bar
from softsensor.replay.qualities import Qualities
from softsensor.replay.report import Report
from softsensor.replay.selection import Excerpt, Selection
from softsensor.replay.summary import print_summary
from softsensor.store import Store
from softsensor.verdicts import SUSPECT

Merge = Callable[[FileHistory, list[Lab], Store], str]


@dataclass(frozen=True)
class Backtest:
    """The files that a replay reads and writes."""

    config: Path
    measurements: Sequence[Path]
    labs: Sequence[Path]
    selection: Selection
    output: Path | None
    report: Path | None
    merge: Merge | None  # with --save-state

    def run(self, config: Config) -> None:
        precious = [self.config, *self.measurements, *self.labs, *config.state_dir.glob("*.db*")]
        for target in filter(None, (self.output, self.report)):
            refuse_overwriting(target, precious)
            precious.append(target)
        to_pipe = any(p and p.exists() and not p.is_file() for p in (self.output, self.report))
        console = Console(stderr=to_pipe, markup=False, highlight=False, emoji=False)
        try:
            with Store.temporary() as store, ExitStack() as stack:
                self._replay(replace(config, clock="data"), store, stack, console)
        except OSError as error:
            raise FatalError(
                f"{error}. No file is left half written. If a disk is full, make room for the "
                "output, and in TMPDIR for the measurements"
            ) from None

    def _replay(self, config: Config, store: Store, stack: ExitStack, console: Console) -> None:
        """Each result is put in place once it is whole, whatever becomes of the later ones."""
        problems, report = Problems(), Report()
        # The report's draft is made first, so that a place that cannot be written is told at once.
        drafting = stack.enter_context(ExitStack())
        page = self.report and drafting.enter_context(replacing(self.report))
        with_spec = any(sensor.spec for sensor in config.sensors.values())
        with ExitStack() as writing:
            output = self.output and writing.enter_context(replacing(self.output))
            file = output and writing.enter_context(output.open("wb"))
            bar = writing.enter_context(Bar())
            labs = self.selection.labs(read_labs(self.labs, config, problems), problems)
            whole = read_measurements(self.measurements, config, problems, bar.reading)
            history = Excerpt(stack.enter_context(whole), self.selection)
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
        sentences, failure = problems.sentences(), None
        if page:
            by_lines = config.files.measurements.between_points == "line"
            sources = [self.config, *self.measurements, *self.labs]
            try:
                with drafting:
                    report.write(
                        page, config, engine, store, sentences, sources, by_lines, qualities
                    )
            except Exception as error:
                failure = error
        merged = self.merge and self.merge(history, labs, store)

        print_summary(console, config, store, qualities, sentences)
        for label, path in ("Predictions", self.output), ("Report", not failure and self.report):
            if path:
                console.print(f"{label}: {path}", soft_wrap=True)
        if self.merge:
            console.print(f"{merged}\nTrained state: {config.state_dir}", soft_wrap=True)
        if failure:
            raise FatalError(
                f"the report could not be written ({type(failure).__name__}: {failure}). "
                "The rest of the replay is done"
            )


def _note_suspect_labs(store: Store, problems: Problems) -> None:
    suspects = Counter((r.lab.sensor, r.cause) for r in store.labs() if r.cause in SUSPECT)
    for (sensor, cause), count in suspects.items():
        problems.add(f"A lab of {sensor} is {cause.sentence().partition('.')[0]}", count=count)
