"""A grid together with the user's settings for reading it.

A column's role, such as "time" or "value", comes from `columns` in the config if it is given there,
and otherwise from the usual headings in ROLES. Questions about what a column holds are mostly
answered from a sample of the first rows.

Tables with the same headings are taken for parts of one export. So one month's file can settle the
decimal mark, or the order of day and month, for another that leaves it open.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

import polars as pl

from softsensor.config.files import Decimal, LabFiles, MeasurementFiles
from softsensor.config.hints import listed, nearest
from softsensor.events import UsageError
from softsensor.files import numbers
from softsensor.files.grid import LINE, Grid
from softsensor.files.headings import HEAD_ROWS, realigned
from softsensor.files.names import ROLES, NameIndex, fold, same_unit, split_unit, word
from softsensor.files.problems import SettingError, quoted

Column = str  # a column of a chunk


class MissingColumnError(SettingError):
    """The table lacks a column that is needed. In a workbook, another sheet may have it."""


class Table:
    """One file or sheet. It finds columns by role or by name, and words the errors about them."""

    def __init__(
        self,
        grid: Grid,
        settings: MeasurementFiles | LabFiles,
        zone: str | None,
        units: dict[str, str],
    ) -> None:
        self.grid, self.settings, self.zone = grid, settings, settings.timezone or zone
        self.section = "files.labs" if isinstance(settings, LabFiles) else "files.measurements"
        ignored = set(map(fold, settings.ignore))
        self.headings = {
            str(index): heading
            for index, heading in enumerate(grid.headings)
            if fold(heading) not in ignored
        }
        self.unused: list[str] = []  # the headings of the columns that are not read
        self._units = units  # each name's first unit, in any of the files
        self.export = [self]  # all the tables with the same headings, this one included
        self.inexact: dict[str, str] = {}  # what was taken for each name that had no exact match
        self.given = {
            str(role): (names,) if isinstance(names, str) else names
            for role, names in settings.columns.items()
        }

    def chunks(self) -> Iterator[pl.DataFrame]:
        return realigned(self.grid, self.headings.values())

    @cached_property
    def sample(self) -> pl.DataFrame:
        """The first rows."""
        empty = pl.DataFrame(schema={**dict.fromkeys(self.headings, pl.String), LINE: pl.Int64})
        return next(self.chunks(), empty).head(HEAD_ROWS).rechunk()

    def setting_error(self, problem: str, key: str, example: str) -> SettingError:
        """The error for a problem that a key in this section of the config would settle."""
        return SettingError(problem, f"{self.section}.{key}", example)

    def spelling(self, name: str) -> str:
        """What the files call one of the config's tags or sensors."""
        return self.settings.names.get(name, name)

    def headed(self, heading: str) -> Column:
        """The column that a setting names."""
        found = NameIndex(self.headings.values()).find(heading)
        if len(found) == 1:
            return next(column for column, name in self.headings.items() if name == found[0])
        raise MissingColumnError(
            f"{self.grid.name} has {len(found) or 'no'} columns headed {heading!r}",
            self.section,
            f"name one of {listed(map(quoted, self.grid.headings))}",
        )

    def missing_column(self, role: str, what: str) -> SettingError:
        """The error for a column that could not be found."""
        return MissingColumnError(
            f"{self.grid.name}: it is not clear which column holds {what}",
            f"{self.section}.columns.{role}",
            f"its heading (found {listed(map(quoted, self.grid.headings))})",
        )

    def candidates(self, role: str, taken: Collection[Column] = ()) -> list[Column]:
        """The columns whose headings suit a role, best first."""
        if role in self.given:
            return [self.headed(heading) for heading in self.given[role]]
        words = {
            column: word(name) for column, name in self.headings.items() if column not in taken
        }
        suited = [column for column in words if words[column] in ROLES[role]]
        return sorted(suited, key=lambda column: ROLES[role].index(words[column]))

    def column(self, role: str, taken: Collection[Column] = ()) -> Column | None:
        return next(iter(self.candidates(role, taken)), None)

    def name_column(
        self, role: str, wanted: Collection[str], taken: Collection[Column]
    ) -> Column | None:
        """The column of tag or sensor names: one that shows a wanted name, or is headed so."""
        candidates = self.candidates(role, taken)
        others = [] if role in self.given else [c for c in self.headings if c not in taken]
        for column in candidates + others:
            names = NameIndex(self.sample[column].drop_nulls().unique())
            spelt = map(self.spelling, wanted)
            if any(
                names.find(each) for each in spelt if column in candidates or not each.isdigit()
            ):
                return column
        times = [column for column in taken if self.sample[column].str.contains(r"\d[:/-]\d").any()]

        def rows_told_apart(column: Column) -> int:
            return self.sample.n_unique([*times, column])

        if times and not candidates and (role == "tag" or not wanted):
            texts = [c for c in others if self.sample[c].str.contains(r"^\pL").all()]
            candidates += [
                c for c in texts if rows_told_apart(c) > 1.5 * self.sample.n_unique(times)
            ]
        # Given a method ("GC") and a component ("benzene"), take the one that varies within a time.
        best = max(candidates, key=rows_told_apart, default=None)
        if best and word(self.headings[best]) == "analysis" and self.sample[best].n_unique() == 1:
            return next(
                (c for c in candidates if c != best and self.sample[c].n_unique() == 1), best
            )
        return best

    def note_unused(self, used: Collection[Column]) -> None:
        self.unused = [name for c, name in self.headings.items() if name and c not in used]

    def check_unit(self, name: str, unit: str | None, line: int | None = None) -> None:
        """Refuses a second unit for one tag or sensor. Without a line, it is a heading's."""
        if not unit or not unit.strip() or (line is None and " " in unit):
            return
        first = self._units.setdefault(name, unit)
        if not same_unit(first, unit):
            raise UsageError(
                f"{self.grid.place(line) if line else self.grid.name}: {name} is in {quoted(unit)} "
                f"here, but in {quoted(first)} before; convert the values to one unit"
            )

    def match(self, wanted: Iterable[str], present: Iterable[str]) -> dict[str, str]:
        """This table's name for each of the config's names that it has."""
        spelt = {name: self.spelling(name) for name in wanted}
        names, claimed, found = NameIndex(present), set(spelt.values()), {}
        for name, spelling in spelt.items():
            matches = [m for m in names.find(spelling) if m == spelling or m not in claimed]
            if len(matches) > 1:
                raise self.setting_error(
                    f"{self.grid.name}: {name} could be any of {listed(map(quoted, matches))}",
                    f"names.{name}",
                    "the right one" if len(set(matches)) > 1 else "a heading that stands only once",
                )
            if matches:
                found[name] = matches[0]
                if fold(spelling) not in (fold(matches[0]), fold(split_unit(matches[0])[0])):
                    self.inexact[name] = matches[0]
        return found

    def match_columns(self, wanted: Iterable[str]) -> dict[str, Column]:
        """The column that is headed by each of the config's names that this table has."""
        column_of = {heading: column for column, heading in self.headings.items()}
        names = self.match(wanted, self.headings.values())
        return {name: column_of[heading] for name, heading in names.items()}

    def match_rows(
        self, wanted: Collection[str], column: Column
    ) -> tuple[dict[str, str], list[str]]:
        """The config's name for the folded names in a column, and the names that were seen."""
        spelt = {fold(self.spelling(name)) for name in wanted}
        seen: dict[str, str] = {}
        for chunk in self.chunks():
            for name in chunk[column].drop_nulls().unique(maintain_order=True):
                seen.setdefault(fold(name), name.strip())
            if spelt and spelt <= seen.keys():
                break
        seen.pop("", None)
        found = self.match(wanted, seen.values())
        return {fold(spelling): name for name, spelling in found.items()}, list(seen.values())

    def missing_names(
        self, names: Sequence[str], present: Collection[str], files: str
    ) -> SettingError:
        """The error for configured names that the files lack."""
        name, others = names[0], f", nor {listed(names[1:])}" if names[1:] else ""
        near = nearest(self.spelling(name), present)
        hint = (
            f"did you mean {quoted(near)}?"
            if near
            else f"found {listed(map(quoted, present)) or 'none'}"
        )
        if not (near or name.isascii() or "".join(present).isascii()):
            hint += f"; if that is garbled, set `{self.section}.encoding`"
        return self.setting_error(
            f"{name} is not in {files} ({hint}){others}",
            f"names.{name}",
            "its name there, or correct the name under `sensors`",
        )

    def decimal(self, columns: Sequence[Column]) -> Decimal:
        """The mark to assume in 1.234 or 1,234, by the evidence of the other numbers."""
        if self.grid.form == "parquet" or not columns:
            return "point"
        if self.settings.decimal:
            return self.settings.decimal
        doubtful = None
        marks: set[Decimal] = set()
        for table in dict.fromkeys([self, *self.export]):
            for chunk in table.chunks():
                cells = pl.concat([chunk[column] for column in columns])
                marks |= numbers.decimal_marks(cells)
                if len(marks) == 1:
                    return marks.pop()
                unsure = cells.str.contains(numbers.AMBIGUOUS)
                if self.grid.form == "csv" and not marks:  # where a point is the rule
                    unsure &= cells.str.contains(",", literal=True)
                if doubtful is None and len(rows := unsure.arg_true()):
                    line = chunk[LINE][rows[0] % len(chunk)]
                    doubtful = f"{table.grid.place(line)}: {quoted(cells[rows[0]])}"
            if doubtful is None:
                return "point"
        raise self.setting_error(
            f"{doubtful} could hold a decimal mark or a thousands mark", "decimal", "point or comma"
        )
