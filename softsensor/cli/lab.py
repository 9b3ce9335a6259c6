"""`softsensor lab`: the lab results on record."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TextIO

import click
import msgspec

from softsensor.cli.daemon_client import (
    any_sensor,
    ask,
    config_argument,
    echo_table,
    handed_over,
    json_option,
    moment,
    number,
    when,
)
from softsensor.config import Config
from softsensor.daemon import control, lab_files
from softsensor.daemon.logs import printable
from softsensor.events import Lab, LabRecord, RejectedError, UsageError, iso
from softsensor.wire import numbers
from softsensor.words import as_text

id_option = click.option("--id", "name", help="The lab's own name for the sample.")
since_option = click.option("--since", metavar="TIME", help="Only labs sampled from then on.")


@click.group()
def lab() -> None:
    """Add, correct, withdraw, import, list or export lab results."""


def _result_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--sampled-from", metavar="TIME", help="The start of a composite sample."),
        id_option,
        click.option("--value", required=True, help="A number, or a limit such as '<0.5'."),
        click.argument("sensor"),
        config_argument,
    ):
        command = option(command)
    return command


@lab.command()
@_result_options
@click.option("--sampled-at", metavar="TIME", required=True, help="When the sample was drawn.")
def add(**given: Any) -> None:
    """Enter a result."""
    _enter("add", **given)


@lab.command()
@_result_options
@click.option("--sampled-at", metavar="TIME", help="Names the lab; with --id, corrects its time.")
def correct(**given: Any) -> None:
    """Replace a result. The model is rebuilt without the old one."""
    _enter("correct", **given)


@lab.command()
@config_argument
@click.argument("sensor")
@id_option
@click.option("--sampled-at", metavar="TIME", help="Names the lab.")
def withdraw(**given: Any) -> None:
    """Take a result back. The model is rebuilt without it."""
    _enter("withdraw", **given)


def _enter(
    action: Literal["add", "correct", "withdraw"],
    config: Config,
    sensor: str,
    sampled_at: str | None,
    name: str | None,
    value: str | None = None,
    sampled_from: str | None = None,
) -> None:
    if not (name or sampled_at):
        raise UsageError("say which lab, with --id or --sampled-at")
    try:
        result, sign = (None, None) if value is None else numbers.result(value, decimal_comma=False)
    except RejectedError:
        raise UsageError(
            f"cannot read the value {value!r}; write it as in 0.31 or '<0.5'"
        ) from None
    entry = Lab(
        sensor,
        moment(config, sampled_at),
        result,
        id=name or None,
        sampled_from=moment(config, sampled_from),
        censored=sign,
        withdrawn=action == "withdraw",
    )
    record = ask(config, control.EnterLab(action, entry), LabRecord)
    _echo_labs(config, [record])


@lab.command("import")
@config_argument
@click.argument(
    "paths", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
def import_labs(config: Config, paths: tuple[Path, ...]) -> None:
    """Enter the results in files. If one of them cannot be read, nothing is entered."""
    files = [lab_files.read(path, config) for path in dict.fromkeys(paths)]
    with handed_over(config, lambda path: path.write_bytes(msgspec.json.encode(files))) as name:
        added = ask(config, control.ImportLabs(name), list[int])
    for file, count in zip(files, added, strict=True):
        known = len(file.labs) - count
        click.echo(printable(f"{file.name}: {count} new or corrected, {known} already on record"))
        for remark in file.remarks:
            click.echo(printable(f"- {remark}"))


@lab.command("list")
@config_argument
@any_sensor
@since_option
@click.option("--limit", type=click.IntRange(1, 10**9), default=50, show_default=True)
@json_option
def list_labs(
    config: Config, sensor: str | None, since: str | None, limit: int, as_json: bool
) -> None:
    """Show the newest labs with their verdicts, and messages that could not be read."""
    request = control.AskLabs(sensor, moment(config, since), limit)
    found = ask(config, request, control.LabListing)
    if as_json:
        click.echo(msgspec.json.encode(found))
        return
    _echo_labs(config, found.labs)
    if found.unreadable:
        click.echo("\nLab messages that could not be read; enter any that matter with `lab add`:")
    for each in found.unreadable:
        click.echo(printable(f"{when(config, round(each.time))}  {each.topic}: {each.reason}"))
        click.echo(printable(f"  {each.payload[:300]}"))


@lab.command()
@config_argument
@any_sensor
@since_option
@click.option("--output", type=click.File("w", "utf-8", lazy=True), default="-", help="A file.")
def export(config: Config, sensor: str | None, since: str | None, output: TextIO) -> None:
    """Write the labs that stand, as CSV that `replay --labs` reads."""
    request = control.AskLabs(sensor, moment(config, since))
    records = ask(config, request, control.LabListing).labs
    writer = csv.writer(output)
    writer.writerow(
        ["sensor", "sampled_at", "reported_at", "value", "id", "sampled_from", "verdict", "reason"]
    )
    for record in control.current_versions(records):
        each = record.lab
        sampled, reported, start = (
            "" if time is None else iso(time)
            for time in (each.sampled_at, each.reported_at, each.sampled_from)
        )
        sensor, name, reason = map(as_text, (each.sensor, each.id or "", record.reason))
        value = f"{each.censored or ''}{each.value!r}"
        writer.writerow([sensor, sampled, reported, value, name, start, record.verdict, reason])


def _echo_labs(config: Config, records: list[LabRecord]) -> None:
    rows = [
        [
            record.lab.sensor,
            when(config, record.lab.sampled_at),
            record.lab.id or "-",
            (record.lab.censored or "") + number(record.lab.value, digits=12),
            number(record.estimate),
            record.verdict,
            record.reason,
        ]
        for record in records
    ]
    echo_table([["Sensor", "Sampled", "Id", "Value", "Estimate", "Verdict", "Reason"], *rows])
