"""The commands that steer the learning, and `backup` and `restore`."""

import shutil
from pathlib import Path
from typing import Any

import click

from softsensor.cli.daemon_client import ask, config_argument, order, ordering
from softsensor.config import Config
from softsensor.config.loading import SERVICE_STATES
from softsensor.daemon import control
from softsensor.events import FatalError, InUseError, UsageError


@click.command()
@ordering
def freeze(**given: Any) -> None:
    """Stop learning, in SENSOR or all. Estimates go on, and labs are kept for later."""
    order("freeze", **given)


@click.command()
@ordering
def resume(**given: Any) -> None:
    """Learn again, starting with the labs that came while frozen."""
    order("resume", **given)


@click.command()
@ordering
def retrain(**given: Any) -> None:
    """Start a retrain of SENSOR, or of all."""
    order("retrain", **given)


@click.command()
@ordering
@click.option(
    "--to",
    "version",
    type=click.IntRange(min=0),
    metavar="VERSION",
    help="By default the one before.",
)
def rollback(**given: Any) -> None:
    """Go back to an earlier model, and freeze."""
    order("rollback", **given)


@click.command()
@ordering
def approve(**given: Any) -> None:
    """Make the candidate model the live one."""
    order("approve", **given)


@click.command()
@config_argument
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(config: Config, file: Path) -> None:
    """Copy the labs and models to FILE, which must not exist yet."""
    if file.exists():
        raise UsageError(f"{file} exists; give the backup a new name")
    if not file.parent.is_dir():
        raise UsageError(f"there is no folder {file.parent}")
    # A sandboxed daemon can write only in its state directory.
    copy = config.state_dir / Path(ask(config, control.Backup(), str)).name
    try:
        file.touch(0o600)
        shutil.copyfile(copy, file)
    except OSError as error:
        file.unlink(missing_ok=True)
        raise FatalError(f"cannot write {file}: {error.strerror}") from None
    finally:
        copy.unlink(missing_ok=True)
    click.echo(f"Saved {file}")


@click.command()
@config_argument
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(config: Config, file: Path) -> None:
    """Replace the state with the backup in FILE, and keep the old one. Stop the daemon first."""
    from softsensor.store import restoring

    try:
        kept = restoring.restore(file, config.state_dir)
    except InUseError as error:
        how = "Ctrl-C or SIGTERM, or `systemctl stop` if it is a service"
        if config.state_dir.parent == SERVICE_STATES:
            how = f"`systemctl stop softsensor@{config.state_dir.name}`"
        raise FatalError(f"{error}; stop it first with {how}") from None
    click.echo(f"Restored {file}. Start the daemon, and send the labs since the backup again.")
    if kept:
        click.echo(f"The state that it replaced is kept as {kept}")
