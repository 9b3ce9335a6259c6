"""Drafts sensors and their inputs from history files.

Each property in the lab files becomes a sensor, unless some are asked for by name. Its best-ranked
tags become its inputs. The other tags are listed as unused, with a remark, so that the engineer can
overrule the choice.
"""

import json
import keyword
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from softsensor.config import Config
from softsensor.config.draft import USUAL_INPUTS, DraftInput, DraftSensor
from softsensor.config.hints import listed
from softsensor.config.root import MAX_NAME_LENGTH
from softsensor.config.values import spoken
from softsensor.events import UsageError
from softsensor.files import Problems, read_labs, read_measurements
from softsensor.files.labs import properties_in
from softsensor.files.measurements import tags_in
from softsensor.files.names import NameIndex, split_unit
from softsensor.replay.progress import Bar
from softsensor.replay.proposal.ranking import MIN_LABS, Rank, rank_tags

MAX_SENSORS = 20  # without being asked for by name
LABS_PER_INPUT = 5
MOST_INPUTS = 60  # unless more are asked for, since each slows the training
_BOOKKEEPING = re.compile(r"(?i)#|\b(no|nr|id|number|batch|lot|shift|index|row)\b\.?$")


def propose(
    config: Config,
    measurements: Sequence[Path],
    labs: Sequence[Path],
    wanted: Sequence[str],
    live: Collection[str],
    most: int | None,
) -> tuple[list[DraftSensor], dict[str, str]]:
    """The sensors, and the lab files' names for those that are called otherwise there.

    `config` tells how to read the files. `live` are the tags heard on the broker, if any.
    `most` limits each sensor's inputs; without it, the number of its labs does.
    """
    properties = _properties(config, measurements, labs, wanted)
    names = dict(zip(_sensor_names(list(properties)), properties, strict=True))
    names |= {sensor: name for sensor, name in config.files.labs.names.items() if sensor in names}
    units = dict(zip(names, properties.values(), strict=True))
    aliases = {
        sensor: name
        for sensor, name in names.items()
        if NameIndex(names.values()).find(sensor) != [name]
    }
    placeholder = next(iter(config.sensors.values()))
    files = replace(config.files, labs=replace(config.files.labs, names=aliases))
    if unknown := files.labs.delays.keys() - names.keys():
        raise UsageError(f"`files.labs.delays` names {min(unknown)}; use one of {listed(names)}")
    config = replace(config, sensors=dict.fromkeys(names, placeholder), files=files)
    results = read_labs(labs, config, Problems())
    by_sensor = {sensor: [lab for lab in results if lab.sensor == sensor] for sensor in names}

    offered = tags_in(measurements, files.measurements, config.timezone)
    # A historian often holds the lab's results too, and a sensor must not be fed its own answer.
    lab_only = [path for path in labs if path not in measurements]
    assays = [*names.values(), *properties_in(lab_only, files.labs, config.timezone)]
    known = NameIndex(offered)
    answers = [tag for name in assays for tag in known.find(split_unit(name)[0])]
    left_out = dict.fromkeys(answers, "named like a lab result")
    tags = _remaining(offered, left_out, measurements)
    with (
        Bar() as bar,
        read_measurements(measurements, config, Problems(), bar.reading, tags) as history,
    ):
        span = history.start, history.end
        ranking = rank_tags(bar.following(history, "Ranking"), tags, by_sensor, span)
    left_out |= ranking.left_out
    spelling = _tag_names(_remaining(offered, left_out, measurements), live)
    left_out |= dict.fromkeys(history.not_signals, "a counter, a time or text")

    limits = {sensor: most or affordable_inputs(len(its)) for sensor, its in by_sensor.items()}
    sensors = [
        _sensor(sensor, units[sensor], ranking.ranks[sensor], spelling, live, limits[sensor])
        for sensor in names
        if by_sensor[sensor] or wanted or not results
    ]
    for each in sensors:
        each.inputs += [DraftInput(tag, f"left out: {why}", False) for tag, why in left_out.items()]
        if (stop := ranking.running) and (not live or spelling[stop[0]] in live):
            each.running = _condition(spelling[stop[0]], stop[1])
    return sensors, {s.name: aliases[s.name] for s in sensors if s.name in aliases}


def affordable_inputs(labs: int) -> int:
    """The sensor learns to ignore useless inputs, and the more labs it has, the more it can."""
    return min(max(labs // LABS_PER_INPUT, USUAL_INPUTS), MOST_INPUTS)


def _remaining(offered: list[str], left_out: dict[str, str], files: Sequence[Path]) -> list[str]:
    if tags := [tag for tag in offered if tag not in left_out]:
        return tags
    reasons = listed(f"{tag} ({why})" for tag, why in left_out.items())
    problem = (
        f"no column is left as an input after {reasons}" if left_out else "no column holds numbers"
    )
    raise UsageError(f"{listed(files)}: {problem}; check the export")


def _condition(tag: str, threshold: float) -> str:
    name = (
        tag
        if tag.isidentifier() and not keyword.iskeyword(tag)
        else json.dumps(tag, ensure_ascii=False)
    )
    return f"{name} {'>' if threshold > 0 else '<'} {threshold:.2g}"


def _properties(
    config: Config, measurements: Sequence[Path], labs: Sequence[Path], wanted: Sequence[str]
) -> dict[str, str]:
    """The names under which to look for labs, with their units."""
    present = properties_in(labs, config.files.labs, config.timezone)
    if wanted:
        found = {name: NameIndex(present).find(name) or [name] for name in wanted}
        return {split_unit(name)[0]: split_unit(found[name][0])[1] for name in wanted}
    present = [name for name in present if not _BOOKKEEPING.search(name)]
    one_table = set(labs) & set(measurements) and set(present) & set(
        tags_in(measurements, config.files.measurements, config.timezone)
    )
    if one_table or not 0 < len(present) <= MAX_SENSORS:
        raise UsageError(
            "say which lab results to estimate, with --sensor NAME; "
            f"found {listed(present, 30) or 'none'}"
        )
    return {name: split_unit(name)[1] for name in present}


def _sensor_names(properties: list[str]) -> list[str]:
    """Names that suit an MQTT topic: without the unit, unless it tells two properties apart."""

    def slug(name: str) -> str:
        return re.sub(r"[^\w.-]+", "_", name).strip("_")[: MAX_NAME_LENGTH - 10] or "lab"

    short = [slug(split_unit(name)[0]) for name in properties]
    names = [s if short.count(s) == 1 else slug(p) for s, p in zip(short, properties, strict=True)]
    return [name if names.count(name) == 1 else f"{name}_{i}" for i, name in enumerate(names, 1)]


def _tag_names(tags: list[str], live: Collection[str]) -> dict[str, str]:
    """What to call each of the files' tags: as the broker does, or else without its unit."""
    names = NameIndex(tags)
    short = Counter(split_unit(tag)[0] for tag in tags)
    spelling = {tag: split_unit(tag)[0] if short[split_unit(tag)[0]] == 1 else tag for tag in tags}
    for name in sorted(live, key=lambda name: name in short):  # an exact match has the last word
        if len(found := names.find(name)) == 1:
            spelling[found[0]] = name
    return spelling


def _sensor(
    name: str,
    unit: str,
    ranks: list[Rank],
    spelling: dict[str, str],
    live: Collection[str],
    most: int,
) -> DraftSensor:
    if not any(rank.usable for rank in ranks):
        inputs = [DraftInput(tag, used=i < most) for i, tag in enumerate(spelling.values())]
        remark = f"Not ranked: that takes {MIN_LABS} labs within the time of the measurements."
        return DraftSensor(name, remark, inputs, unit)

    any_heard = any(rank.usable and spelling[rank.tag] in live for rank in ranks)
    inputs, room = [], most
    for rank in ranks:
        tag = spelling[rank.tag]
        remark = f"{rank.correlation:+.2f}" + (f", {spoken(rank.age)} before" if rank.age else "")
        remark = remark if rank.usable else "constant, or mostly without a value"
        remark += "; a dead time" * bool(rank.dead_time)
        unheard = bool(live) and tag not in live
        used = rank.usable and room > 0 and not (unheard and any_heard)
        inputs.append(
            DraftInput(tag, remark + "; not heard on the broker" * unheard, used, rank.dead_time)
        )
        room -= used
    remark = "The most telling first, each with its rank correlation with the labs."
    return DraftSensor(name, remark, inputs, unit)
