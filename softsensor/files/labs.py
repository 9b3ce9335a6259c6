"""Lab files as labs. A row with a result is read, reported as a problem, or stops the reading."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from msgspec.structs import replace

from softsensor.config import Config
from softsensor.config.files import LabFiles
from softsensor.config.hints import listed, nearest
from softsensor.events import Lab, UsageError, iso
from softsensor.files.lab_layout import LabLayout, lab_layout
from softsensor.files.lab_rows import LabRowReader
from softsensor.files.opening import open_tables
from softsensor.files.problems import Problems, quoted

MANY_REPEATS = 50


def read_labs(paths: Sequence[Path], config: Config, problems: Problems) -> list[Lab]:
    """The configured sensors' labs, in the order in which they were reported."""
    labs, _ = _read(paths, config, problems, live=False)
    for sensor in sorted(config.sensors.keys() - {lab.sensor for lab in labs}):
        problems.add(f"There is no lab result for {sensor}")
    return labs


def read_live_labs(path: Path, config: Config, problems: Problems) -> tuple[list[Lab], list[Lab]]:
    """The labs, and the rows that are void: cancelled, or without a result.

    A lab that does not say when it was reported has None for that, and counts from now.
    """
    return _read([path], config, problems, live=True)


def _read(
    paths: Sequence[Path], config: Config, problems: Problems, live: bool
) -> tuple[list[Lab], list[Lab]]:
    sensors, labs, void = list(config.sensors), list[Lab](), list[Lab]()
    with ExitStack() as cleanup:
        settings, zone = config.files.labs, config.timezone
        layouts = open_tables(paths, settings, zone, sensors, lab_layout, problems, cleanup)
        _check_sensors(layouts, config, problems)
        for layout in layouts:
            rows = LabRowReader(layout, config, problems, live)
            labs += _without_repeats(rows, layout, config, live)
            void += rows.void
    return sorted(labs, key=lambda lab: lab.reported_at or math.inf), void


def properties_in(paths: Sequence[Path], settings: LabFiles, zone: str | None) -> list[str]:
    """Every name that the files offer as a lab property."""
    with ExitStack() as cleanup:
        layouts = open_tables(paths, settings, zone, (), lab_layout, Problems(), cleanup)
    return list(dict.fromkeys(name for each in layouts for name in each.present))


def _check_sensors(layouts: list[LabLayout], config: Config, problems: Problems) -> None:
    present = list(dict.fromkeys(name for each in layouts for name in each.present))
    # Rows about other sensors alone are no fault: these sensors' labs may be yet to come.
    by_rows = any(each.sensor for each in layouts)
    mistyped = any(nearest(config.files.labs.names.get(s, s), present) for s in config.sensors)
    if not any(each.results for each in layouts) and (mistyped or not by_rows):
        files = listed((each.table.grid.name for each in layouts), 3)
        raise layouts[0].table.missing_names(list(config.sensors), present, files)
    for each in layouts:
        if each.present and not each.results:
            problems.add(
                f"None of the sensors' labs is in {each.table.grid.name}, which has "
                f"{listed(map(quoted, each.present))}; `files.labs.names` takes other names"
            )


def _means(rows: Iterable[tuple[Lab, str]]) -> Iterator[Lab]:
    """One lab for each sample's replicates. A later row for the same replicate corrects it."""
    samples: dict[tuple[str, str | float | None], dict[str, Lab]] = {}
    for lab, replicate in rows:
        sample = samples.setdefault((lab.sensor, lab.id or lab.sampled_at), {})
        if lab.withdrawn and not replicate:
            sample.clear()
        sample[replicate] = lab
    for sample in samples.values():
        labs = [lab for lab in sample.values() if not lab.withdrawn]
        # A mean with a limit in it is itself a limit.
        signs = {lab.censored for lab in labs} - {None}
        if len(signs) > 1:
            raise UsageError(
                f"the replicates of {labs[0].sensor} at {iso(labs[0].sampled_at or 0)} are both "
                "below and above a limit; remove the wrong one"
            )
        last = max(sample.values(), key=lambda lab: lab.reported_at or math.inf)
        if labs:
            mean = float(f"{fmean(lab.value or 0.0 for lab in labs):.14g}")
            sign = signs.pop() if signs else None
            last = replace(labs[0], value=mean, censored=sign, reported_at=last.reported_at)
        yield last


def _without_repeats(
    rows: LabRowReader, layout: LabLayout, config: Config, live: bool
) -> Iterator[Lab]:
    """A historian repeats a lab's value on every row until the next: those are not new labs."""
    by_sensor: dict[str, list[Lab]] = {}
    for lab in _means(rows) if "replicate" in layout.extras else (lab for lab, _ in rows):
        by_sensor.setdefault(lab.sensor, []).append(lab)
    choice = config.files.labs.repeats
    for sensor, labs in by_sensor.items():
        ordered = sorted(labs, key=lambda lab: lab.sampled_at or 0.0)
        changes = [b for a, b in pairwise(ordered) if a.value != b.value]
        # A live export's first row repeats a result from the export before, so it is no new lab.
        changes = changes if live else [ordered[0], *changes]
        repeats = len(labs) - len(changes)
        looks_held = repeats > max(MANY_REPEATS, 4 * len(changes))
        if choice is None and looks_held and "reported_at" not in layout.times:
            raise layout.table.setting_error(
                f"{layout.table.grid.name}: {repeats:,} of {len(labs):,} results for {sensor} "
                "repeat the one before",
                "repeats",
                "drop if the export holds each result until the next, or keep if all are real",
            )
        yield from changes if choice == "drop" else labs
