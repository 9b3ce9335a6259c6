"""`softsensor init`"""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from softsensor.cli.history import HistoryCommand, files_option
from softsensor.cli.listening import echo, seconds_option
from softsensor.config import Config, parse
from softsensor.config.draft import USUAL_INPUTS, DraftInput, DraftSensor, config_text
from softsensor.config.hints import listed
from softsensor.config.sensors import MAX_INPUTS
from softsensor.events import FatalError, UsageError

if TYPE_CHECKING:
    from softsensor.wire.survey import Discovery

TOPICS_SHOWN = 30
_OPTIONS = {"timezone": "--timezone ...", "lab_delay": "--lab-delay ..."}

Settings = dict[str, Any]


@click.command(cls=HistoryCommand)
@click.argument(
    "config", type=click.Path(dir_okay=False, path_type=Path), default="softsensor.yaml"
)
@files_option("--measurements", "History from which to rank the tags.")
@files_option("--labs", "The lab results. Default: they are in the measurement files.")
@click.option(
    "--sensor", multiple=True, metavar="NAME", help="A lab value to estimate. Default: each."
)
@click.option("--timezone", metavar="ZONE", help="For times without a zone, as in Europe/Berlin.")
@click.option("--lab-delay", metavar="TIME", help="From sample to result, if the labs do not say.")
@click.option("--broker", metavar="URL", help="Listen here for topics, formats and tags.")
@click.option("--topic", default="#", show_default=True, help="What to listen to.")
@seconds_option
@click.option(
    "--inputs",
    type=click.IntRange(1, MAX_INPUTS),
    help="The most tags to use for one sensor. Default: 30 to 60, by the number of its labs.",
)
@click.option("--set", "keys", multiple=True, metavar="KEY=VALUE", help="Any other config key.")
@click.option("--force", is_flag=True, help="Replace CONFIG if it exists.")
def init(
    config: Path,
    measurements: tuple[Path, ...],
    labs: tuple[Path, ...],
    sensor: tuple[str, ...],
    timezone: str | None,
    lab_delay: str | None,
    broker: str | None,
    topic: str,
    seconds: float,
    inputs: int | None,
    keys: tuple[str, ...],
    force: bool,
) -> None:
    """Write a first config, from history files, a broker or both."""
    from softsensor.files import SettingError
    from softsensor.files.writing import refuse_overwriting, replacing

    if not measurements and (labs or not broker):
        raise UsageError("give history with --measurements and --labs, a --broker, or both")
    refuse_overwriting(config, [*measurements, *labs])
    if config.exists() and not force:
        raise UsageError(f"{config} exists; name another file, or add --force to replace it")

    named = {"mqtt.url": broker, "timezone": timezone, "lab_delay": lab_delay}
    settings = _settings([*(f"{key}={value}" for key, value in named.items() if value), *keys])
    provisional = parse({**settings, "sensors": _placeholders(settings)}, config.parent)
    heard = _listen(provisional, topic, seconds, settings) if broker else None

    if measurements:
        from softsensor.replay.proposal import propose

        live = heard.tags if heard else []
        try:
            sensors, aliases = propose(
                provisional, measurements, labs or measurements, sensor, live, inputs
            )
        except SettingError as error:
            option = _OPTIONS.get(error.key, "--set " + shlex.quote(f"{error.key}=..."))
            raise UsageError(f"{error.problem}; add {option} with {error.example}") from None
        if aliases:
            settings.setdefault("files", {}).setdefault("labs", {})["names"] = aliases
    else:
        assert heard
        sensors = _from_broker(heard, sensor, inputs or USUAL_INPUTS)

    used = {each.name: {"inputs": [i.tag for i in each.inputs if i.used]} for each in sensors}
    final = parse({**settings, "sensors": used}, config.parent)
    questions = heard.questions if heard else []
    with replacing(config) as draft:
        if isinstance(final.mqtt.password, str) or final.mqtt.parts.password:
            draft.chmod(0o600)
        draft.write_text(config_text(settings, sensors, questions), encoding="utf-8")

    click.echo(f"Wrote {config}.")
    for each in sensors:
        tags = used[each.name]["inputs"]
        echo(f"  {each.name}: {len(tags)} of {len(each.inputs)} tags ({listed(tags, 5)})")
    if heard and (unheard := [tag for tag in final.tags if tag not in heard.tags]):
        echo(f"Not heard on the broker under these names: {listed(unheard)}")
    for question in questions:
        echo(question)
    click.echo(f"Next: softsensor {shlex.join(_next_step(config, measurements, labs))}")


def _settings(assignments: Sequence[str]) -> Settings:
    """Plain data from KEY=VALUE, where a.b is the key b under a, and [x, y] is a list."""
    settings: Settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        *parents, last = key.split(".", 3)  # a fourth part is a name, which may hold dots
        place = settings
        for parent in parents:
            place = place.setdefault(parent, {}) if isinstance(place, dict) else place
        if not equals or not isinstance(place, dict) or "sensors" in (*parents, last)[:1]:
            raise UsageError("--set takes a key outside `sensors`, as in files.labs.decimal=comma")
        is_list = value.startswith("[") and value.endswith("]")
        place[last] = [item.strip() for item in value[1:-1].split(",")] if is_list else value
    return settings


def _placeholders(settings: Settings) -> Settings:
    """Sensors that make a valid config of the settings, whichever sensors and tags those name."""

    def named(*keys: str) -> list[str]:
        found: Any = settings
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return list(found) if isinstance(found, dict | list) else []

    sensors = ["?", *named("files", "labs", "names"), *named("files", "labs", "delays")]
    return {name: {"inputs": ["?", *named("files", "measurements", "stepped")]} for name in sensors}


def _listen(config: Config, topic: str, seconds: float, settings: Settings) -> Discovery:
    """Shows what the broker carries, and adds its feeds to the settings."""
    from softsensor.config.feeds import Feed
    from softsensor.daemon.mqtt import listen
    from softsensor.wire.survey import discover

    try:
        Feed(topic)
    except ValueError as error:
        raise UsageError(f"--topic: {error}") from None
    click.echo(f"Listening to {topic} on {config.mqtt.address} for {seconds:g} s.")
    heard = discover(listen(config.mqtt, [topic], seconds), config.mqtt.prefix, config.timezone)
    for each in heard.topics[:TOPICS_SHOWN]:
        tags = f": {listed(each.tags)}" if each.tags else ""
        echo(f"  {each.topic} ({each.format or 'unknown format'}, {each.messages} heard){tags}")
    if len(heard.topics) > TOPICS_SHOWN:
        click.echo(f"  and {len(heard.topics) - TOPICS_SHOWN} more topics")
    for key, feeds in (("measurements", heard.measurements), ("labs", heard.labs)):
        if feeds:
            settings[key] = feeds
    return heard


def _from_broker(heard: Discovery, wanted: Sequence[str], most: int) -> list[DraftSensor]:
    names = list(wanted or heard.sensors or ["quality"])
    tags = [tag for tag in heard.tags if tag not in names]
    if not tags and heard.topics:
        raise FatalError(
            "no measurements were found in the messages that were heard; write their feed by "
            "hand, with a `layout` if they are JSON"
        )
    if not tags:
        raise FatalError(
            "no measurements were heard; check --topic and this user's right to read it, "
            "or listen longer with --seconds"
        )
    remark = "As heard, not ranked: keep those that bear on this value."
    if not (wanted or heard.sensors):
        remark += " Name the sensor as its labs do."
    inputs = [DraftInput(tag, used=index < most) for index, tag in enumerate(tags)]
    return [DraftSensor(name, remark, inputs) for name in names]


def _next_step(config: Path, measurements: Sequence[Path], labs: Sequence[Path]) -> list[str]:
    if not measurements:
        return ["check", str(config), "--connect"]
    files = ["--measurements", *measurements, *(["--labs", *labs] if labs else [])]
    return ["replay", str(config), *map(str, files), "--report", "report.html", "--save-state"]
