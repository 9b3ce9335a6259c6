"""`softsensor replay`"""

from pathlib import Path
from typing import Any

import click

from softsensor.cli.backfill import Merger
from softsensor.cli.history import HistoryCommand, files_option, period_options, selected
from softsensor.config import load
from softsensor.memory import reuse_freed_memory, save_memory

_WRITTEN = click.Path(dir_okay=False, path_type=Path)


@click.command(cls=HistoryCommand)
@click.argument("config", type=click.Path(path_type=Path))
@files_option("--measurements", "CSV, Parquet or xlsx; wide or long.", required=True)
@files_option("--labs", "The lab results. Default: they are in the measurement files.")
@period_options
@click.option("--output", type=_WRITTEN, help="Write every prediction to this CSV file.")
@click.option("--report", type=_WRITTEN, help="Write a report to this HTML file.")
@click.option(
    "--save-state", is_flag=True, help="Merge it into the record, so that `run` is trained."
)
def replay(
    config: Path,
    measurements: tuple[Path, ...],
    labs: tuple[Path, ...],
    output: Path | None,
    report: Path | None,
    save_state: bool,
    **periods: Any,
) -> None:
    """Run the sensors over history, as they would have run live."""
    settings = load(config)

    save_memory()
    reuse_freed_memory()
    from softsensor.replay.backtest import Backtest

    selection = selected(settings, **periods)
    merge = Merger(settings, [*measurements, *labs]).merge if save_state else None
    labs = labs or measurements
    Backtest(config, measurements, labs, selection, output, report, merge).run(settings)
