"""`softsensor declare`: telling a running daemon what has happened in the plant."""

import click

from softsensor.cli.asking import config_argument, finite, moment, note_option, order
from softsensor.config import Config


@click.group()
def declare() -> None:
    """Record a plant event, so that it is not learned as a change of the process."""


@declare.command()
@config_argument
@click.argument("sensor", required=False)
@click.option("--tag", required=True, help="The transmitter's tag.")
@click.option("--at", metavar="TIME", help="When it was done; by default now.")
@click.option("--gain", type=float, default=1.0, callback=finite, help="By default 1.")
@click.option("--offset", type=float, callback=finite, help="By default the jump seen at TIME.")
@note_option
def recalibration(
    config: Config,
    sensor: str | None,
    tag: str,
    at: str | None,
    gain: float,
    offset: float | None,
    note: str,
) -> None:
    """A transmitter now reads gain × its old reading + offset."""
    time = moment(config, at)
    order(
        config,
        "recalibration",
        sensor=sensor,
        tag=tag,
        at=time,
        gain=gain,
        offset=offset,
        note=note,
    )


@declare.command()
@config_argument
@click.argument("sensor", required=False)
@click.option("--tag", required=True, help="The old name.")
@click.option("--to", required=True, help="The new name.")
@note_option
def rename(config: Config, sensor: str | None, tag: str, to: str, note: str) -> None:
    """A tag has a new name. What was learned about it is kept."""
    order(config, "rename", sensor=sensor, tag=tag, new_tag=to, note=note)


@declare.command()
@config_argument
@click.argument("sensor", required=False)
@click.option("--at", metavar="TIME", help="When the plant came back; by default now.")
@note_option
def turnaround(config: Config, sensor: str | None, at: str | None, note: str) -> None:
    """The plant was overhauled, and may behave differently."""
    order(config, "turnaround", sensor=sensor, at=moment(config, at), note=note)


@declare.command()
@config_argument
@click.argument("sensor", required=False)
@click.option("--from", "start", metavar="TIME", required=True)
@click.option("--until", metavar="TIME", required=True)
@note_option
def exclude(config: Config, sensor: str | None, start: str, until: str, note: str) -> None:
    """Labs sampled in this period are not to be learned from."""
    at, end = moment(config, start), moment(config, until)
    order(config, "exclude", sensor=sensor, at=at, until=end, note=note)
