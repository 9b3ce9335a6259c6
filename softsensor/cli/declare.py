"""`softsensor declare`: putting on record what has happened in the plant."""

from typing import Any

import click
import msgspec

from softsensor.cli.daemon_client import (
    any_sensor,
    ask,
    config_argument,
    echo_table,
    finite,
    json_option,
    moment,
    order,
    ordering,
    when,
)
from softsensor.config import Config
from softsensor.config.values import Duration
from softsensor.daemon import control
from softsensor.events import Command, UsageError

LONGEST_MAINTENANCE = 366 * 86400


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


@declare.command()
@ordering
@click.option("--tag", required=True, help="The transmitter's tag.")
@click.option("--for", "length", metavar="DURATION", required=True, help="As in 4h or 90m.")
def maintenance(length: str, **given: Any) -> None:
    """Do without a transmitter from now on. `declare undo` ends that early."""
    try:
        seconds = Duration.parse(length)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if not 0 < seconds <= LONGEST_MAINTENANCE:
        raise UsageError(
            "maintenance may last up to a year; for longer, take the tag out of `inputs`"
        )
    order("maintenance", until=float(seconds), **given)


@declare.command("list")
@config_argument
@any_sensor
@json_option
def list_declarations(config: Config, sensor: str | None, as_json: bool) -> None:
    """Show the declarations in force. One that went to several sensors has a line for each."""
    found = ask(config, control.AskDeclarations(sensor), list[Command])
    if as_json:
        click.echo(msgspec.json.encode([msgspec.structs.asdict(each) for each in found]))
        return
    rows = [
        [str(each.id), each.sensor or "", each.action, _terms(config, each), each.by, each.note]
        for each in found
    ]
    echo_table([["Id", "Sensor", "Event", "Terms", "By", "Note"], *rows])


@declare.command()
@config_argument
@click.argument("undoes", metavar="ID", type=int)
@click.option("--note", default="", help="Why; it goes on the record.")
def undo(**given: Any) -> None:
    """Take a declaration back. The model is rebuilt as if it had never been made."""
    order("undo", **given)


def _terms(config: Config, declaration: Command) -> str:
    at, tag = when(config, declaration.at), declaration.tag
    match declaration.action:
        case "recalibration":
            return f"from {at}, {tag} reads {declaration.gain:g} times, {declaration.offset:+g}"
        case "rename":
            return f"{tag} to {declaration.new_tag}"
        case "maintenance":
            return f"{tag}, {at} to {when(config, declaration.until)}"
        case "exclude":
            return f"{at} to {when(config, declaration.until)}"
    return at
