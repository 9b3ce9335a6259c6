"""The commands that steer a running daemon's learning, and `backup`."""

import shutil
from pathlib import Path

import click

from softsensor.cli.asking import config_argument, note_option, order
from softsensor.config import Config
from softsensor.daemon import control
from softsensor.events import FatalError, UsageError

any_sensor = click.argument("sensor", required=False)


@click.command()
@config_argument
@any_sensor
@note_option
def freeze(config: Config, sensor: str | None, note: str) -> None:
    """Stop learning, in SENSOR or all. Estimates go on, and labs are kept for later."""
    order(config, "freeze", sensor=sensor, note=note)


@click.command()
@config_argument
@any_sensor
@note_option
def resume(config: Config, sensor: str | None, note: str) -> None:
    """Learn again, starting with the labs that came while frozen."""
    order(config, "resume", sensor=sensor, note=note)


@click.command()
@config_argument
@any_sensor
@note_option
def retrain(config: Config, sensor: str | None, note: str) -> None:
    """Start a retrain of SENSOR, or of all."""
    order(config, "retrain", sensor=sensor, note=note)


@click.command()
@config_argument
@any_sensor
@click.option("--to", type=click.IntRange(min=0), help="A version; by default the one before.")
@note_option
def rollback(config: Config, sensor: str | None, to: int | None, note: str) -> None:
    """Go back to an earlier model, and freeze."""
    order(config, "rollback", sensor=sensor, version=to, note=note)


@click.command()
@config_argument
@any_sensor
@note_option
def approve(config: Config, sensor: str | None, note: str) -> None:
    """Make the candidate model the live one."""
    order(config, "approve", sensor=sensor, note=note)


@click.command()
@config_argument
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(config: Config, file: Path) -> None:
    """Copy a running daemon's labs and models to FILE, which must not exist yet."""
    if file.exists():
        raise UsageError(f"{file} exists; give the backup a new name")
    if not file.parent.is_dir():
        raise UsageError(f"there is no folder {file.parent}")
    # A sandboxed daemon can write only in its state directory.
    copy = config.state_dir / Path(control.ask(config.state_dir, control.Backup(), str)).name
    try:
        file.touch(0o600)
        shutil.copyfile(copy, file)
    except OSError as error:
        file.unlink(missing_ok=True)
        raise FatalError(f"cannot write {file}: {error.strerror}") from None
    finally:
        copy.unlink(missing_ok=True)
    click.echo(f"Saved {file}")
