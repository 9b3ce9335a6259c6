"""What the operator's commands share: reading arguments, asking the daemon, showing answers."""

import math
import os
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import click
import msgspec

from softsensor.config import Config, load
from softsensor.daemon import control
from softsensor.daemon.logs import printable
from softsensor.events import (
    Action,
    Command,
    FatalError,
    InUseError,
    RejectedError,
    UsageError,
    iso,
)
from softsensor.wire.times import Calendar

T = TypeVar("T")
_STARTING = 60.0  # seconds that a daemon may take to open its socket

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print JSON, with times in epoch seconds."
)
config_argument = click.argument(
    "config", type=click.Path(path_type=Path), callback=lambda _, __, path: load(path)
)
any_sensor = click.argument("sensor", required=False)


def ordering(command: Callable[..., None]) -> Callable[..., None]:
    """Adds what every order takes: CONFIG, SENSOR and --note."""
    note = click.option("--note", default="", help="Why; it goes on the record.")
    return config_argument(any_sensor(note(command)))


def ask(config: Config, request: control.Request, result: type[T]) -> T:
    """The daemon answers or, if none is running, this process does from the state."""
    deadline = time.monotonic() + _STARTING
    while True:
        try:
            return control.ask(config.state_dir, request, result)
        except control.NoDaemonError:
            from softsensor.daemon.stopped import perform
        try:
            return msgspec.convert(msgspec.to_builtins(perform(config, request)), result)
        except InUseError:  # by a daemon that is starting or stopping
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


@contextmanager
def handed_over(config: Config, write: Callable[[Path], object]) -> Iterator[str]:
    """The name of a file that is written into the state directory, where a sandbox can read it."""
    folder, name = config.state_dir, control.PASSING.replace("*", secrets.token_hex(4))
    try:
        folder.mkdir(mode=0o750, parents=True, exist_ok=True)
        write(folder / name)
        if os.getuid() == 0:
            os.chown(folder / name, folder.stat().st_uid, folder.stat().st_gid)
        yield name
    except OSError as error:
        raise FatalError(f"cannot write in {folder}: {error.strerror}") from None
    finally:
        for leftover in folder.glob(f"{name}*"):
            leftover.unlink(missing_ok=True)


def order(action: Action, config: Config, **details: Any) -> None:
    done = ask(config, control.Order(Command(action, **details)), str)
    click.echo("\n".join(map(printable, done.split("\n"))))


def moment(config: Config, text: str | None) -> float | None:
    """A time as the operator typed it: ISO 8601, in the config's zone unless it has an offset."""
    if text is None:
        return None
    try:
        calendar = Calendar(config.timezone)
        early, late = (calendar.seconds(text, near) for near in (0, 1e10))
    except RejectedError:
        zone = "" if config.timezone else ", with its zone unless the config sets `timezone`"
        raise UsageError(
            f"cannot read the time {text!r}; write it as in 2026-03-04T14:30Z{zone}"
        ) from None
    if early != late:
        raise UsageError(f"the clocks change at {text}; add the offset from UTC, as in +01:00")
    return early


def finite(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter("it must be a finite number")
    return value


def when(config: Config, moment: float | None) -> str:
    """A time in the config's zone, in a form that the commands take back."""
    if moment is None:
        return "-"
    if config.timezone is None:
        return iso(moment)
    return datetime.fromtimestamp(moment, ZoneInfo(config.timezone)).isoformat()


def number(value: float | None, digits: int = 6) -> str:
    return "-" if value is None else f"{value:.{digits}g}"


def echo_table(rows: Iterable[Sequence[str]], indent: str = "") -> None:
    """Aligned columns that are never cut or wrapped, so that a cell can be copied."""
    cells = [[*map(printable, row)] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    click.echo("\n".join(indent + line for line in lines))
