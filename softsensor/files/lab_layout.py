"""Works out where a table keeps its labs.

A wide table has a column for each property, headed by its name. Any other has one column of
results, and a column of sensor names unless only one sensor is wanted. Columns get their roles in
turn (results, times, id, replicate, status, unit), and a column that has one is `taken`.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from softsensor.config.files import LabFiles
from softsensor.files.columns import (
    owners,
    qualifiers,
    quantities,
    value_column,
    with_signs,
    with_statuses,
    with_voids,
)
from softsensor.files.names import fold, word
from softsensor.files.table import Column, Table
from softsensor.files.time_column import TimeColumn, date_columns

_SAMPLE_POINTS = ("samplepoint", "samplingpoint", "samplelocation", "location", "stream")


@dataclass
class LabLayout:
    """A table, and where in it the wanted sensors' labs are."""

    table: Table
    times: dict[str, TimeColumn]  # sampled_at, and perhaps reported_at and sampled_from
    extras: dict[str, Column]  # perhaps id, withdrawn, replicate and (sample) point
    where: dict[Column, str]  # only rows with these (folded) cells count
    results: dict[str, Column]  # by sensor; with `sensor`, they all share one column
    present: list[str]  # the properties that it offers
    sensor: Column | None = None
    sensors: dict[str, str] | None = None  # by the folded name in the `sensor` column
    # The columns of status and of units, each with the column that it is about, or None for all.
    marks: dict[Column, Column | None] = field(default_factory=dict)
    units: dict[Column, Column | None] = field(default_factory=dict)
    remarks: list[Column] = field(default_factory=list)  # those of `marks` that hold free text


def lab_layout(table: Table, wanted: Collection[str]) -> LabLayout:
    assert isinstance(table.settings, LabFiles)
    results = table.match_columns(wanted)
    where = {table.headed(heading): fold(cell) for heading, cell in table.settings.where.items()}

    taken = list(results.values())
    times = _times(table, taken)
    taken += [column for stamps in times.values() for column in stamps.columns]
    extras = {r: c for r in ("id", "withdrawn") if (c := table.column(r, taken))}
    taken += extras.values()
    points = [column for column, name in table.headings.items() if word(name) in _SAMPLE_POINTS]
    if points and points[0] not in taken:
        extras["point"] = points[0]

    if replicates := qualifiers(table, "replicate", [*taken, *where]):
        extras["replicate"] = replicates[0]
    taken += extras.values()

    found = LabLayout(table, times, extras, where, results, [])
    by_rows = (not results or "sensor" in table.given) and _find_rows(found, wanted, taken)
    used = [*taken, *where, *found.results.values(), *filter(None, [found.sensor])]
    used += table.candidates("value")[:1] if by_rows else []
    marks, units = (qualifiers(table, role, used) for role in ("quality", "unit"))
    marks += with_statuses(table, used + marks + units, by_rows)
    marks += with_signs(table, used + marks + units)
    found.remarks = with_voids(table, used + marks + units)
    marks += found.remarks
    if by_rows:
        # Of several units, such as a detection limit's, the result's is the next after it.
        value = int(next(iter(found.results.values()), 0))
        units = sorted(units, key=lambda column: int(column) < value)[:1]
        found.marks, found.units = dict.fromkeys(marks), dict.fromkeys(units)
    else:
        rest = [column for column in taken if column not in results.values()]
        found.marks = owners(table, marks, rest + units)
        found.units = owners(table, units, rest + marks)
        found.present = [table.headings[c] for c in quantities(table, taken + marks + units)]
    about = (found.marks | found.units).items()
    table.note_unused(used + [c for c, owner in about if owner is None or owner in used])
    if found.results:
        times["sampled_at"].ask_about_clock(used + marks + units)
    if "replicate" not in extras and found.results:
        _ask_about_replicates(found, used + marks)
    return found


def _ask_about_replicates(found: LabLayout, used: list[Column]) -> None:
    """Rows of one sample that a column numbers 1, 2, 3 may be replicates or corrections."""
    table, rows = found.table, found.table.sample
    key = [*found.times["sampled_at"].columns, *found.where]
    key += filter(None, [found.sensor, *found.extras.values()])
    for column, heading in table.headings.items():
        counts = rows[column].str.contains(r"^\d$").all() and (rows[column] == "1").sum() > 1
        if (
            counts
            and column not in used
            and rows.n_unique({*key, column}) > 1.5 * rows.n_unique(set(key))
        ):
            raise table.setting_error(
                f"{table.grid.name}: {heading!r} numbers several results for one sample",
                "columns.replicate",
                "that heading to average them, or list it under `ignore` if the last one counts",
            )


def _find_rows(found: LabLayout, wanted: Collection[str], taken: list[Column]) -> bool:
    """Fills in the layout of a table with one column of results, if this is one."""
    table = found.table
    taken = [column for column in taken if column not in found.results.values()]
    value = value_column(table, taken)
    sensor = table.name_column("sensor", wanted, [*taken, *filter(None, [value])])
    sensors, present = table.match_rows(wanted, sensor) if sensor else ({}, [])
    if sensors and not value:
        raise table.missing_column("value", "the results")
    is_headed = value is not None and value in table.candidates("value")
    # A column headed just "Name" may as well name the sample or the analyst.
    names_tests = any(word(table.headings[c]) != "name" for c in table.candidates("sensor", taken))
    if value and sensor and (sensors or is_headed or (names_tests and not wanted)):
        if not present and table.sample[value].str.contains(r"^\W*\d").any():
            raise table.setting_error(
                f"{table.grid.name}: the column {table.headings[sensor]!r} is empty, so the "
                "results have no sensor name. Fill it in, or list it under `ignore` if there is "
                "only one sensor",
                "columns.sensor",
                "another heading if the names are there",
            )
        found.sensor, found.sensors, found.present = sensor, sensors, present
        found.results = dict.fromkeys(sensors.values(), value)
    elif value and is_headed:
        if len(wanted) > 1:
            raise table.missing_column("sensor", "the name of each result's sensor")
        if any(name for column, name in table.headings.items() if column not in (*taken, value)):
            table.inexact |= dict.fromkeys(wanted, table.headings[value])  # one may name a property
        found.results, found.present = dict.fromkeys(wanted, value), [table.headings[value]]
    else:
        return False
    return True


def _times(table: Table, results: list[Column]) -> dict[str, TimeColumn]:
    times, taken = {}, list(results)
    for role in ("reported_at", "sampled_from", "sampled_at"):
        if stamps := TimeColumn.headed(table, role, taken):
            times[role] = stamps
            taken += stamps.columns
    if "sampled_at" not in times:
        dates = date_columns(table, taken)
        if len(dates) != 1:
            raise table.missing_column("sampled_at", "the time at which each sample was taken")
        times["sampled_at"] = TimeColumn.at(table, "sampled_at", dates[0])
    return times
