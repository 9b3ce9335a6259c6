"""`softsensor compare`"""

from pathlib import Path
from typing import Any

import click

from softsensor.cli.history import HistoryCommand, files_option, period_options, selected
from softsensor.config import load
from softsensor.config.hints import listed
from softsensor.events import UsageError
from softsensor.memory import save_memory


@click.command(cls=HistoryCommand)
@click.argument("a", metavar="A.yaml", type=click.Path(path_type=Path))
@click.argument("b", metavar="B.yaml", type=click.Path(path_type=Path))
@files_option("--measurements", "CSV, Parquet or xlsx; wide or long.", required=True)
@files_option("--labs", "The lab results. Default: they are in the measurement files.")
@period_options
def compare(
    a: Path, b: Path, measurements: tuple[Path, ...], labs: tuple[Path, ...], **periods: Any
) -> None:
    """Replay two configs on one history, and say which is better."""
    first, second = load(a), load(b)
    if first.sensors.keys().isdisjoint(second.sensors):
        raise UsageError(
            f"{a} has {listed(first.sensors)} and {b} has {listed(second.sensors)}; "
            "give the sensors that are to be compared the same name"
        )

    save_memory()
    from rich.console import Console

    from softsensor.replay.comparison_summary import print_comparison
    from softsensor.replay.parallel import replay_each

    selection = selected(first, **periods)
    if selection != selected(second, **periods):
        raise UsageError("the configs differ in `timezone`; add the offset from UTC to each time")
    variants = replay_each((a, b), measurements, labs or measurements, selection)
    print_comparison(Console(markup=False, highlight=False, emoji=False), *variants)
