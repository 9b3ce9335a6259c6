"""Works out where a table keeps its measurements.

Three shapes are tried in turn. A wide table has a column for each tag, under the tag's name. A long
table has a row for each reading, with the name in one of its cells. Failing both, a table with a
single column of values belongs to the tag that its file, sheet or title is named for.

`init` reads files before any tag is configured. Then `wanted` is empty, and the layout only lists
the names that the table offers.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import pairwise

from softsensor.config.hints import listed
from softsensor.files.columns import owners, qualifiers, quantities, value_column, with_qualities
from softsensor.files.names import ROLES, NameIndex, fold, split_unit, word
from softsensor.files.numbers import has_digit
from softsensor.files.quality import QualityColumn
from softsensor.files.table import Column, Table
from softsensor.files.time_column import TimeColumn, date_columns, holds_times

# Headings that say how a value was taken, and not of what.
_READINGS = re.compile(
    "pv|processvalue|average|avg|mean|min(imum)?|max(imum)?|last|raw|actual|interpolated"
)


@dataclass
class Wide:
    """The columns of some tags in a wide table, and the column of times that they share."""

    stamps: TimeColumn
    columns: dict[str, Column]
    qualities: dict[str, list[QualityColumn]] = field(default_factory=dict)
    units: dict[str, list[Column]] = field(default_factory=dict)


@dataclass
class Long:
    """The columns of a long table, which has a row for each reading and names the tag in it."""

    stamps: TimeColumn
    tag: Column
    value: Column
    qualities: list[QualityColumn]
    units: list[Column]
    tags: dict[str, str]  # by the folded name in the file


@dataclass
class MeasurementLayout:
    """A table, and where in it the wanted tags are."""

    table: Table
    parts: list[Wide] | list[Long]
    found: list[str]  # the wanted tags that it has
    present: list[str]  # the names that it offers
    is_titled: bool = False  # only the name of its file or sheet, or a title, tells the tag
    not_signals: list[str] = field(default_factory=list)  # headings of counters, times and text


def measurement_layout(table: Table, wanted: Collection[str]) -> MeasurementLayout:
    """Raises MissingColumnError if the times, or the values of a long table, are not found."""
    _name_value_columns(table, wanted)
    columns = table.match_columns(wanted)
    stamps = _stamps(table, columns.values())
    taken = [column for each in stamps for column in each.columns]
    shared = [tag for tag in columns if tag in table.settings.names]
    if len({columns[tag] for tag in shared}) < len(shared):
        raise table.setting_error(
            f"{table.grid.name}: {listed(shared)} cannot all be the same column",
            f"names.{shared[0]}",
            "the name of that tag's own file, without its suffix",
        )
    if columns and "tag" not in table.given:
        return _wide(table, stamps, columns)

    value = value_column(table, taken)
    tag = table.name_column("tag", wanted, [*taken, *filter(None, [value])])
    tags, present = table.match_rows(wanted, tag) if tag and (value or wanted) else ({}, [])
    if tags and not value:
        raise table.missing_column("value", "the values")
    if tag and value:
        taken += [tag, value]
        marks, units = (qualifiers(table, role, taken) for role in ("quality", "unit"))
        marks += with_qualities(table, taken + marks + units, by_rows=True)
        table.note_unused([*taken, *marks, *units])
        stamps[0].ask_about_clock([*taken, *marks, *units])
        rows = Long(stamps[0], tag, value, [QualityColumn(table, c) for c in marks], units, tags)
        return MeasurementLayout(table, [rows], list(tags.values()), present)

    # A single column of values may belong to the tag that the sheet, file or title names. It must
    # be headed "Value", or have the same heading in several files.
    titles = [*table.grid.titles, *(cell for row in table.grid.above for cell in row)]
    title, name = _titled(table, wanted, titles) or (None, None)
    heading = word(table.headings[value]) if value else ""
    # With no tag to look for, a heading such as "Flow" may be the tag, in a file for each month.
    names_no_tag = name if wanted else _READINGS.fullmatch(heading)
    is_alike = names_no_tag and table.export[1:] and not has_digit(heading)
    if not value or not (heading in ROLES["value"] or is_alike):
        return _wide(table, stamps, columns)
    found = _wide(table, stamps, {name: value} if name else {}, alone=True)
    if title and name:
        table.inexact[name] = title
    sheets = [each for each in table.export if each.grid.titles[-1] == table.grid.titles[-1]]
    found.present = [title or table.grid.titles[0 if sheets[1:] else -1]]
    found.is_titled = True
    return found


def _wide(
    table: Table, stamps: list[TimeColumn], columns: dict[str, Column], alone: bool = False
) -> MeasurementLayout:
    parts = [Wide(each, {}) for each in stamps]
    times = [column for each in stamps for column in each.columns]
    taken = [*times, *columns.values()]
    headed = qualifiers(table, "quality", taken)
    marks = owners(table, headed + with_qualities(table, taken + headed, alone), times)
    # A status that no tag owns may be the plant's, as in "Running", or a pump's, as in "P1 Status".
    marks = {
        mark: owner
        for mark, owner in marks.items()
        if alone
        or (owner and table.headings[mark])
        or (
            QualityColumn(table, mark).holds_qualities
            and (owner or not has_digit(table.headings[mark]))
        )
    }
    units = owners(table, qualifiers(table, "unit", taken), times)
    used = list(taken)
    for tag, column in columns.items():
        before = [part for part in parts if int(part.stamps.columns[0]) < int(column)]
        part = before[-1] if before else parts[0]
        part.columns[tag] = column
        own = [mark for mark, owner in marks.items() if owner in (column, None)]
        part.qualities[tag] = [QualityColumn(table, mark) for mark in own]
        part.units[tag] = [unit for unit, owner in units.items() if owner == column or alone]
        used += own + part.units[tag]
        table.check_unit(tag, split_unit(table.headings[column])[1])
    table.note_unused(used)
    signals = quantities(table, [*times, *marks])
    present = [table.headings[column] for column in signals]
    known = {*used, *marks, *units, *signals}
    others = [
        heading for column, heading in table.headings.items() if heading and column not in known
    ]
    parts = [part for part in parts if part.columns]
    for part in parts:
        part.stamps.ask_about_clock(used)
    return MeasurementLayout(table, parts, list(columns), present, not_signals=others)


def _name_value_columns(table: Table, wanted: Collection[str]) -> None:
    """Gives columns headed "Value", or not at all, the name above them or above their times."""
    headings = table.headings
    named: dict[Column, str] = {}
    spelt = [table.spelling(tag) for tag in wanted]
    dates = date_columns(table)
    over_times = [c for c in dates if any(map(NameIndex([headings[c]]).find, spelt))]
    if not wanted and len(dates) > 1:  # then only its digits tell a tag from a heading of times
        untimed = (c for c in dates if not re.search("time|date|zeit", word(headings[c])))
        over_times = [c for c in untimed if has_digit(word(headings[c]))]
    for column, heading in headings.items():
        times = str(int(column) - 1)
        is_plain = not heading or word(heading) in ROLES["value"] or times in over_times
        if not is_plain or not table.sample[column].count() or holds_times(table, column):
            continue
        places = [column, times] if times in headings and holds_times(table, times) else [column]
        rows = [table.grid.headings, *reversed(table.grid.above)]
        cells = [cell.strip() for row in rows for c in places for cell in row[int(c) :][:1]]
        cells = [
            cell for cell in cells if cell and word(cell) not in ROLES["time"] + ROLES["value"]
        ]
        cells = [headings[times]] if times in over_times else cells
        names = NameIndex(cells)
        asked = [cell for name in spelt for cell in names.find(name)]
        several = len(dates) > 1 or list(headings.values()).count(heading) > 1
        if name := next(
            iter(asked or (cells if several and (heading or places[1:]) else ())), None
        ):
            named |= {**dict.fromkeys(places[1:], "Time"), column: name}
            if places[1:] and headings[times] not in ("", name):  # which may say UTC
                del named[times]
    headings |= named


def _titled(table: Table, wanted: Collection[str], titles: list[str]) -> tuple[str, str] | None:
    """The first of these titles that holds one wanted tag's name, and that tag."""
    spelt = {tag: fold(table.spelling(tag)) for tag in wanted}
    for title in titles:
        held = [
            tag
            for tag, name in spelt.items()
            if re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", fold(title))
        ]
        longest = max(held, key=lambda tag: len(spelt[tag]), default=None)
        if longest and all(spelt[tag] in spelt[longest] for tag in held):
            return title, longest
    return None


def _stamps(table: Table, taken: Collection[Column]) -> list[TimeColumn]:
    """The column of times, or one for each tag, as in an export of compressed points."""
    dates = date_columns(table, taken)
    words = [word(table.headings[column]) for column in dates]
    own_times = len(set(words)) == 1 or all(w.endswith(("time", "timestamp")) for w in words)
    apart = all(int(later) - int(earlier) > 1 for earlier, later in pairwise(dates))
    about_labs = set(words) & {*ROLES["reported_at"], *ROLES["sampled_at"]} - set(ROLES["time"])
    if len(dates) > 1 and own_times and apart and not about_labs and "time" not in table.given:
        return [TimeColumn.at(table, "time", column) for column in dates]
    if headed := TimeColumn.headed(table, "time", taken):
        return [headed]
    if len(dates) == 1:
        return [TimeColumn.at(table, "time", dates[0])]
    raise table.missing_column("time", "the times")
