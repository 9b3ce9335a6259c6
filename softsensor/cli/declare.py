"""`softsensor declare`: telling a running daemon what has happened in the plant."""

from typing import Any

import click

from softsensor.cli.asking import finite, moment, order, ordering
from softsensor.config import Config


@click.group()
def declare() -> None:
    """Record a plant event, so that it is not learned as a change of the process."""


@declare.command()
@ordering
@click.option("--tag", required=True, help="The transmitter's tag.")
@click.option("--at", metavar="TIME", help="When it was done; by default now.")
@click.option("--gain", type=float, default=1.0, callback=finite, help="By default 1.")
@click.option("--offset", type=float, callback=finite, help="By default the jump seen at TIME.")
def recalibration(config: Config, at: str | None, **given: Any) -> None:
    """A transmitter now reads gain × its old reading + offset."""
    order("recalibration", config, at=moment(config, at), **given)


@declare.command()
@ordering
@click.option("--tag", required=True, help="The old name.")
@click.option("--to", "new_tag", required=True, help="The new name.")
def rename(**given: Any) -> None:
    """A tag has a new name. What was learned about it is kept."""
    order("rename", **given)


@declare.command()
@ordering
@click.option("--at", metavar="TIME", help="When the plant came back; by default now.")
def turnaround(config: Config, at: str | None, **given: Any) -> None:
    """The plant was overhauled, and may behave differently."""
    order("turnaround", config, at=moment(config, at), **given)


@declare.command()
@ordering
@click.option("--from", "start", metavar="TIME", required=True)
@click.option("--until", metavar="TIME", required=True)
def exclude(config: Config, start: str, until: str, **given: Any) -> None:
    """Labs sampled in this period are not to be learned from."""
    order("exclude", config, at=moment(config, start), until=moment(config, until), **given)
