"""What the commands that read history files share."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from softsensor.cli.daemon_client import moment
from softsensor.config import Config
from softsensor.events import UsageError
from softsensor.signals import tidy_on_signals

if TYPE_CHECKING:
    from softsensor.replay.selection import Selection

_MANY = ("--measurements", "--labs")
_CONFIGS = (".yaml", ".yml", ".json")


class HistoryCommand(click.Command):
    """Takes several files after one option, as `--measurements *.csv` gives them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        for arg in args:
            follows_file = len(spread) > 1 and spread[-2] in _MANY
            if follows_file and not arg.startswith("-") and not arg.lower().endswith(_CONFIGS):
                spread.append(spread[-2])
            spread.append(arg)
        return super().parse_args(ctx, spread)

    def invoke(self, ctx: click.Context) -> Any:
        with tidy_on_signals():
            return super().invoke(ctx)


def files_option(name: str, text: str, required: bool = False) -> Callable[..., Any]:
    kind = click.Path(exists=True, dir_okay=False, path_type=Path)
    return click.option(
        name, type=kind, multiple=True, required=required, metavar="FILE...", help=text
    )


def period_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that `selected` reads."""
    start = click.option("--from", "start", metavar="TIME", help="Ignore what came before.")
    until = click.option("--until", metavar="TIME", help="Ignore what came after.")
    exclude = click.option(
        "--exclude",
        metavar="FROM/UNTIL",
        multiple=True,
        help="Neither learn nor score the labs sampled in this period. May be repeated.",
    )
    return start(until(exclude(command)))


def selected(
    config: Config, start: str | None, until: str | None, exclude: Sequence[str]
) -> Selection:
    from softsensor.replay.selection import Selection

    excluded = []
    for text in exclude:
        if len(ends := text.split("/")) != 2:
            raise UsageError(
                f"cannot read --exclude {text!r}; write it as 2026-03-04T06:00Z/2026-03-09T18:00Z"
            )
        excluded.append(_period(config, *ends))
    return Selection(*_period(config, start, until), tuple(excluded))


def _period(config: Config, start: str | None, until: str | None) -> tuple[float, float]:
    first, last = moment(config, start), moment(config, until)
    first, last = -math.inf if first is None else first, math.inf if last is None else last
    if first >= last:
        raise UsageError(f"the period from {start} until {until} must end after it starts")
    return first, last
