"""Where a table keeps its measurements: a column for each tag, or a row for each reading."""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import pairwise

from softsensor.files.names import ROLES, word
from softsensor.files.quality import Quality
from softsensor.files.stamps import Stamps, date_columns
from softsensor.files.table import Column, Table


@dataclass
class Wide:
    """Tags' columns that share a column of times."""

    stamps: Stamps
    columns: dict[str, Column]
    qualities: dict[str, Quality] = field(default_factory=dict)


@dataclass
class Long:
    stamps: Stamps
    tag: Column
    value: Column
    quality: Quality | None
    tags: dict[str, str]  # by the folded name in the file


@dataclass
class Layout:
    table: Table
    parts: list[Wide] | list[Long]
    found: list[str]  # the wanted tags that it has
    present: list[str]  # the names that it offers


def layout(table: Table, wanted: Collection[str]) -> Layout:
    names = table.match(wanted, table.grid.headings)
    column_of = {heading: column for column, heading in table.headings.items()}
    columns = {tag: column_of[heading] for tag, heading in names.items()}
    stamps = _stamps(table, columns.values())
    taken = [column for each in stamps for column in each.columns]

    value = table.column("value", [*taken, *columns.values()])
    if value and (not columns or "tag" in table.given):
        quality = table.column("quality", taken)
        if tag := table.name_column("tag", wanted, [*taken, value]):
            tags, present = table.match_rows(wanted, tag)
            rows = Long(stamps[0], tag, value, Quality(table, quality) if quality else None, tags)
            return Layout(table, [rows], list(tags.values()), present)

    parts = [Wide(each, {}) for each in stamps]
    words = {word(heading): column for column, heading in table.headings.items()}
    unnamed = table.candidates("quality", columns.values())
    unnamed = [column for column in unnamed if Quality(table, column).is_evident]
    for tag, column in columns.items():
        before = [part for part in parts if int(part.stamps.columns[0]) < int(column)]
        part = before[-1] if before else parts[0]
        part.columns[tag] = column
        named = (words.get(word(names[tag]) + suffix) for suffix in ROLES["quality"])
        own = next((c for c in named if c and c not in columns.values()), None)
        if quality := own or _shared_quality(column, unnamed):
            part.qualities[tag] = Quality(table, quality)
    present = table.others([*taken, *unnamed])
    return Layout(table, [part for part in parts if part.columns], list(columns), present)


def _shared_quality(tag: Column, qualities: list[Column]) -> Column | None:
    """One column headed just "quality" is the whole row's. Of several, each follows its tag."""
    if len(qualities) == 1:
        return qualities[0]
    return beside if (beside := str(int(tag) + 1)) in qualities else None


def _stamps(table: Table, taken: Collection[Column]) -> list[Stamps]:
    """The column of times, or one for each tag, as in an export of compressed points."""
    dates = date_columns(table, taken)
    words = [word(table.headings[column]) for column in dates]
    own_times = len(set(words)) == 1 or all(w.endswith(("time", "timestamp")) for w in words)
    apart = all(int(later) - int(earlier) > 1 for earlier, later in pairwise(dates))
    about_labs = set(words) & {*ROLES["reported_at"], *ROLES["sampled_at"]} - set(ROLES["time"])
    if len(dates) > 1 and own_times and apart and not about_labs and "time" not in table.given:
        return [Stamps.at(table, "time", column) for column in dates]
    if headed := Stamps.headed(table, "time", taken):
        return [headed]
    if len(dates) == 1:
        return [Stamps.at(table, "time", dates[0])]
    raise table.lacks("time", "the times")
