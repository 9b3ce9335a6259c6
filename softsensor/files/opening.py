"""From paths to tables, whatever their format."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from softsensor.config.files import LabFiles, MeasurementFiles
from softsensor.config.hints import listed
from softsensor.events import UsageError
from softsensor.files.csv_file import csv_grid
from softsensor.files.grid import Grid
from softsensor.files.parquet_file import parquet_grid
from softsensor.files.problems import Problems, quoted
from softsensor.files.table import MissingColumnError, Table
from softsensor.files.unpacking import unpacked
from softsensor.files.workbook import workbook_grids

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")

T = TypeVar("T")


def open_tables(
    paths: Iterable[Path],
    settings: MeasurementFiles | LabFiles,
    zone: str | None,
    wanted: Collection[str],
    understand: Callable[[Table, Collection[str]], T],
    problems: Problems,
    cleanup: ExitStack,
) -> list[T]:
    """What `understand` makes of each table. Sheets that are about something else are left out.

    The tables can be read until `cleanup` closes.
    """
    expected = [settings.names.get(name, name) for name in wanted]
    for given in settings.columns.values():
        expected += [given] if isinstance(given, str) else given
    units: dict[str, str] = {}
    files = [
        [
            Table(grid, settings, zone, units)
            for grid in _grids(path, settings, expected, problems, cleanup)
        ]
        for path in dict.fromkeys(paths)
    ]
    exports: dict[tuple[str, ...], list[Table]] = defaultdict(list)
    for table in (table for tables in files for table in tables):
        table.export = exports[tuple(table.grid.headings)]
        table.export.append(table)

    understood: list[T] = []
    for tables in files:
        failures = {}
        for table in tables:
            try:
                understood.append(understand(table, wanted))
            except MissingColumnError as error:
                failures[table] = error
        if len(failures) == len(tables):
            raise failures[tables[0]]
        for table in failures:
            kind = table.section.removeprefix("files.")
            problems.add(f"No {kind} were recognised in {table.grid.name}")
        for table in tables:
            if pairs := [f"{name} from {quoted(found)}" for name, found in table.inexact.items()]:
                problems.add(
                    f"No name matched exactly, so check that it is right to take {listed(pairs)}",
                    table.grid.name,
                )
            if table.unused:
                what = f"Unused columns: {listed(map(quoted, table.unused), 12)}"
                problems.add(what, table.grid.name)
    return understood


def _grids(
    path: Path,
    settings: MeasurementFiles | LabFiles,
    expected: list[str],
    problems: Problems,
    cleanup: ExitStack,
) -> list[Grid]:
    grids = []
    try:
        if path.stat().st_size == 0 or not path.is_file():
            raise UsageError(f"{path} is empty or not a regular file; export it again to a file")
        for name, source in unpacked(path, cleanup):
            if name.suffix.lower() in PARQUET:
                grids.append(parquet_grid(name, source))
            elif name.suffix.lower() in WORKBOOKS:
                grids += workbook_grids(name, source, settings.sheet, expected)
            elif grid := csv_grid(name, source, settings.encoding, expected, problems):
                grids.append(grid)
            elif name.parent != path.parent:
                problems.add(f"{name} is no table, and was left out")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}") from None
    except UnicodeError:
        raise UsageError(f"{path} is not in the stated `encoding`; correct that key") from None
    if not grids:
        raise UsageError(
            f"{path} has no row of headings, such as time,TI101,FI102; it must be CSV (cells "
            "parted by commas, semicolons, tabs or bars), or be named as what it is, such as "
            ".xlsx, .xls, .ods, .parquet, .gz or .zip"
        )
    return grids
