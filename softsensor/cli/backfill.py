"""`softsensor backfill`, and the merge that `replay --save-state` shares with it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from softsensor.cli.daemon_client import ask, config_argument, handed_over
from softsensor.cli.history import HistoryCommand, files_option
from softsensor.config import Config
from softsensor.config.hints import listed
from softsensor.daemon import control
from softsensor.daemon.logs import printable
from softsensor.events import Command, Lab, LabRecord
from softsensor.memory import save_memory

if TYPE_CHECKING:
    from softsensor.files import FileHistory
    from softsensor.store import Store


@click.command(cls=HistoryCommand)
@config_argument
@files_option("--measurements", "History of some or all of the tags.", required=True)
@files_option("--labs", "Lab results to add to those on record.")
def backfill(config: Config, measurements: tuple[Path, ...], labs: tuple[Path, ...]) -> None:
    """Give a new input, or an outage, its history. The daemon may be running or stopped."""
    save_memory()
    from softsensor.files import Problems, read_labs, read_measurements

    merger, problems = Merger(config, [*measurements, *labs]), Problems()
    found = read_labs(labs, config, problems) if labs else []
    with read_measurements(measurements, config, problems, some=True) as history:
        lines = merger.merge(history, found).split("\n")
    if absent := [tag for tag in config.tags if tag not in history.tags]:
        lines.append(f"Not in the files, and left as they were: {listed(absent)}")
    if sentences := problems.sentences():
        lines += ["Problems in the data:", *(f"- {sentence}" for sentence in sentences)]
    click.echo("\n".join(map(printable, lines)))


class Merger:
    """Merges history into the state, through the daemon if one is running.

    It reads the record as soon as it is made, so that an unusable state is noticed before the slow
    work.
    """

    def __init__(self, config: Config, sources: Sequence[Path]) -> None:
        self._config = config
        self._sources = listed(dict.fromkeys(source.name for source in sources))
        self._record()

    def _record(self) -> tuple[list[LabRecord], list[Command]]:
        with suppress(control.NoDaemonError):  # and no state either
            labs = ask(self._config, control.AskLabs(), control.LabListing).labs
            return labs, ask(self._config, control.AskDeclarations(), list[Command])
        return [], []

    def merge(self, history: FileHistory, labs: list[Lab], backtest: Store | None = None) -> str:
        from softsensor.replay.backfill import prepare
        from softsensor.store import Store

        with Store.temporary() as store:
            prepare(store, self._config, history, labs, *self._record(), backtest)
            with handed_over(self._config, store.backup) as name:
                return ask(self._config, control.Backfill(name, self._sources), str)
