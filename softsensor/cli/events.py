"""`softsensor events`"""

import click
import msgspec

from softsensor.cli.daemon_client import (
    any_sensor,
    ask,
    config_argument,
    echo_table,
    json_option,
    moment,
    when,
)
from softsensor.config import Config
from softsensor.daemon import control
from softsensor.events import Event


@click.command()
@config_argument
@any_sensor
@click.option("--since", metavar="TIME", help="Only events from then on.")
@json_option
def events(config: Config, sensor: str | None, since: str | None, as_json: bool) -> None:
    """Show the audit trail: verdicts, retrains, commands, backfills and config changes."""
    found = ask(config, control.AskEvents(sensor, moment(config, since)), list[Event])
    if as_json:
        click.echo(msgspec.json.encode(found))
        return
    rows = [[when(config, round(e.time)), e.sensor or "-", e.kind, e.message] for e in found]
    echo_table([["Time", "Sensor", "Kind", "Event"], *rows])
