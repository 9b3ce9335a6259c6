"""What the commands that read history files share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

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


def files_option(name: str, text: str, required: bool = False) -> Callable[..., Any]:
    kind = click.Path(exists=True, dir_okay=False, path_type=Path)
    return click.option(
        name, type=kind, multiple=True, required=required, metavar="FILE...", help=text
    )
