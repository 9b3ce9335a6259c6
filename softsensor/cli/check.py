"""`softsensor check`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from softsensor.cli.listening import echo, seconds_option
from softsensor.config import Config, load
from softsensor.config.loading import service_of
from softsensor.daemon.lab_files import stamps_in
from softsensor.daemon.systemd import with_stored_credentials
from softsensor.events import FatalError

if TYPE_CHECKING:
    from softsensor.wire.survey import Arrival


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
@click.option("--connect", is_flag=True, help="Also listen to the broker, and say what arrives.")
@seconds_option
def check(config: Path, connect: bool, seconds: float) -> None:
    """Validate a config."""
    settings = load(config)
    click.echo(f"{config} is valid.")
    for name, sensor in settings.sensors.items():
        click.echo(f"  sensor {name}, from {', '.join(sensor.tags)}")
    click.echo(f"  broker {settings.mqtt.address}\n  state in {settings.state_dir}")
    for folder in settings.lab_folders:
        files = stamps_in(folder, 0)
        found = (
            f"CANNOT BE READ: {files}" if isinstance(files, str) else f"has {len(files)} file(s)"
        )
        click.echo(f"  labs from the folder {folder}, which {found}")
    for output in settings.outputs:
        if output.format == "opcua":
            click.echo(f"  output as an OPC UA server at {output.listen}")
        else:
            click.echo(f"  output as the Sparkplug node {output.group}/{output.node}")
    if connect:
        if service := service_of(config):
            settings = replace(settings, mqtt=with_stored_credentials(settings.mqtt, service))
        _listen(settings, seconds)


def _listen(config: Config, seconds: float) -> None:
    from softsensor.daemon.mqtt import listen
    from softsensor.wire.survey import examine

    topics = list(dict.fromkeys(feed.topic for feed in (*config.measurements, *config.lab_feeds)))
    click.echo(f"\nListening to {', '.join(topics)} for {seconds:g} s.")
    messages = listen(config.mqtt, topics, seconds)
    checkup = examine(config, messages)
    width = max(len(arrival.name) for arrival in (*checkup.tags, *checkup.labs))
    for heading, arrivals, silence in (
        ("Tags", checkup.tags, "not arriving"),
        ("Labs", checkup.labs, "none in this time"),
    ):
        click.echo(f"{heading}:")
        for arrival in arrivals:
            echo(f"  {arrival.name:{width}}  {_describe(arrival, silence)}")
    if checkup.refusals:
        click.echo("Refused:")
    for refusal in checkup.refusals:
        echo(f"  {refusal.count} × {refusal.topic}: {refusal.detail}")

    if not messages:
        raise FatalError(
            "nothing arrived; check the topics and this user's right to read them, "
            "or listen longer with --seconds"
        )
    if missing := sum(not arrival.count for arrival in checkup.tags):
        raise FatalError(
            f"{missing} of {len(checkup.tags)} tags gave no usable value; "
            "if they report only on change, listen longer with --seconds"
        )


def _describe(arrival: Arrival, silence: str) -> str:
    parts = [f"{arrival.count} arrived" if arrival.count else silence]
    if arrival.last is not None:
        parts[0] += f", last {arrival.last:g}"
    if arrival.problem:
        parts.append(arrival.problem)
    if arrival.near:
        parts.append(f"did you mean {' or '.join(arrival.near)}?")
    return "; ".join(parts)
