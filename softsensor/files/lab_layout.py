"""Where a table keeps its labs: a row for each result, or a column for each property."""

from collections.abc import Collection
from dataclasses import dataclass

from softsensor.config.files import LabFiles
from softsensor.files.names import fold, word
from softsensor.files.stamps import Stamps, date_columns
from softsensor.files.table import Column, Table

_SAMPLE_POINTS = ("samplepoint", "samplingpoint", "samplelocation", "location", "stream")


@dataclass
class LabLayout:
    table: Table
    times: dict[str, Stamps]  # sampled_at, and perhaps reported_at and sampled_from
    extras: dict[str, Column]  # perhaps id, withdrawn, quality and (sample) point
    where: dict[Column, str]  # only rows with these (folded) cells count
    results: dict[str, Column]  # by sensor; with `sensor`, they all share one column
    present: list[str]  # the properties that it offers
    sensor: Column | None = None
    sensors: dict[str, str] | None = None  # by the folded name in the `sensor` column


def lab_layout(table: Table, wanted: Collection[str]) -> LabLayout:
    assert isinstance(table.settings, LabFiles)
    column_of = {heading: column for column, heading in table.headings.items()}
    names = table.match(wanted, table.grid.headings)
    results = {sensor: column_of[heading] for sensor, heading in names.items()}
    where = {table.headed(heading): fold(cell) for heading, cell in table.settings.where.items()}

    taken = list(results.values())
    times = _times(table, taken)
    taken += [column for stamps in times.values() for column in stamps.columns]
    extras = {r: c for r in ("id", "withdrawn", "quality") if (c := table.column(r, taken))}
    taken += extras.values()
    points = [column for column, name in table.headings.items() if word(name) in _SAMPLE_POINTS]
    if points and points[0] not in taken:
        extras["point"] = points[0]

    present = table.others(taken)
    value = table.column("value", taken)
    if value and (not results or "sensor" in table.given):
        if sensor := table.name_column("sensor", wanted, [*taken, value]):
            sensors, present = table.match_rows(wanted, sensor)
            results = dict.fromkeys(sensors.values(), value)
            return LabLayout(table, times, extras, where, results, present, sensor, sensors)
        if len(wanted) > 1:
            raise table.lacks("sensor", "the name of each result's sensor")
        if any(name for column, name in table.headings.items() if column not in (*taken, value)):
            table.loose |= dict.fromkeys(wanted, table.headings[value])  # one may name a property
        results, present = dict.fromkeys(wanted, value), [table.headings[value]]
    return LabLayout(table, times, extras, where, results, present)


def _times(table: Table, results: list[Column]) -> dict[str, Stamps]:
    times, taken = {}, list(results)
    for role in ("reported_at", "sampled_from", "sampled_at"):
        if stamps := Stamps.headed(table, role, taken):
            times[role] = stamps
            taken += stamps.columns
    if "sampled_at" not in times:
        dates = date_columns(table, taken)
        if len(dates) != 1:
            raise table.lacks("sampled_at", "the time at which each sample was taken")
        times["sampled_at"] = Stamps.at(table, "sampled_at", dates[0])
    return times
