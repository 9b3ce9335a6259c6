"""Workbooks, as the same text that a CSV file would hold.

Fractions are written with an exponent, since 1.234e0 cannot be taken for 1234. A sheet's XML is
searched for two things that fastexcel does not tell: error cells, and stray cells far from the
rest.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import partial, reduce
from pathlib import Path
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile, is_zipfile

import fastexcel
import polars as pl

from softsensor.config.hints import listed
from softsensor.events import UsageError
from softsensor.files.grid import CHUNK_CELLS, LINE, Grid
from softsensor.files.headings import HEAD_ROWS, best_row
from softsensor.files.names import fold
from softsensor.files.unpacking import MAX_UNPACKED

MAX_SPAN, MIN_FILLED = 5_000_000, 0.02  # a sheet that spans more cells must be this full

_FILLED_CELL = re.compile(rb'c r="([A-Z]+)(\d+)"[^/>]*>')
_ERROR_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^<>]* t="e"')

Errors = dict[int, list[int]]  # the rows of error cells, by column; both count from 0


def workbook_grids(
    path: Path, source: Path, sheet: str | None, wanted: Collection[str]
) -> list[Grid]:
    try:
        errors = {}
        for name, xml in _sheets(path, source) if is_zipfile(source) else ():
            if sheet is None or fold(name) == fold(sheet):
                _refuse_strays(xml, f"{path}, sheet {name}")
                errors[name] = _error_cells(xml)
        book = fastexcel.read_excel(source)
        names = [name for name in book.sheet_names if sheet is None or fold(name) == fold(sheet)]
        if not names:
            raise UsageError(
                f"{path} has no sheet {sheet!r}; set `sheet` to one of {listed(book.sheet_names)}"
            )
        sheets = {name: _cells(book, name, errors.get(name, {})) for name in names}
    except (fastexcel.FastExcelError, BadZipFile, ElementTree.ParseError, KeyError) as error:
        cause = str(error).partition("\n")[0]
        raise UsageError(
            f"{path} is not a readable workbook ({cause}); save it again as xlsx or CSV"
        ) from None
    grids = []
    for name, cells in sheets.items():
        rows = cells.head(HEAD_ROWS).fill_null("").rows()
        if best := best_row(rows, wanted):
            index = -best.earliness
            body = cells.with_row_index(LINE, 1).slice(index + 1)
            chunks = partial(body.iter_slices, max(CHUNK_CELLS // cells.width, HEAD_ROWS))
            headings = [cell.strip() for cell in rows[index]]
            place, titles = f"{path}, sheet {name}", [name, path.stem]
            grids.append(Grid(place, headings, chunks, "workbook", titles, rows[:index]))
    return grids


def _cells(book: fastexcel.ExcelReader, name: str, errors: Errors) -> pl.DataFrame:
    # As text a number keeps only nine decimals, so the sheet is read as floats too. Reading it as
    # booleans tells the numbers from dates and text, which give null there.
    sheets = [
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)
        for kind in ("string", "float", "boolean")
    ]
    texts, numbers, truths = (sheet.to_polars() for sheet in sheets)
    columns = []
    for index, column in enumerate(sheets[0].selected_columns):
        text, number, truth = (cells.to_series(index) for cells in (texts, numbers, truths))
        exact = number.cast(pl.String).str.strip_suffix(".0")
        exact = exact.str.replace(r"^(-?\d+\.\d+)$", "${1}e0")
        is_number = truth.is_not_null() & number.is_not_null() & ~text.is_in(["true", "false"])
        text = text.str.replace(r"^1899-12-3[01] |^1904-01-01 ", "")  # a time of day
        text = exact.zip_with(is_number.fill_null(False), text)
        failed = [row for row in errors.get(column.absolute_index, ()) if row < len(text)]
        columns.append(text.scatter(failed, "#ERROR!").alias(str(index)))
    return pl.DataFrame(columns)


def _sheets(path: Path, source: Path) -> Iterator[tuple[str, bytes]]:
    """Each sheet's name and XML, if the workbook is of the .xlsx kind."""
    with ZipFile(source) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
            raise UsageError(f"{path} unpacks to more than 2 GB; save it as CSV")
        if "xl/workbook.xml" not in archive.namelist():
            return
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        parts = {link.attrib["Id"]: link.attrib["Target"] for link in links}
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        for sheet in book.iterfind(".//{*}sheet"):
            part = parts[next(v for key, v in sheet.attrib.items() if key.endswith("}id"))]
            yield sheet.attrib["name"], archive.read(part[1:] if part[0] == "/" else f"xl/{part}")


def _refuse_strays(xml: bytes, where: str) -> None:
    """The reader takes memory for the whole rectangle, however few of its cells are filled."""
    filled, letters, row = 0, set(), b"0"
    for cell in _FILLED_CELL.finditer(xml):
        filled, row = filled + 1, cell[2]
        letters.add(cell[1])
    last = max(letters, key=_column, default=b"A")
    if int(row) * (_column(last) + 1) > max(MAX_SPAN, filled / MIN_FILLED):
        raise UsageError(
            f"{where} reaches to column {last.decode()} and row {int(row):,}, but is almost empty; "
            "delete the stray cells there, or save it as CSV"
        )


def _error_cells(xml: bytes) -> Errors:
    """The cells like #N/A. The reader gives them as empty, which means "unchanged"."""
    errors: Errors = defaultdict(list)
    for letters, row in _ERROR_CELL.findall(xml) if b' t="e"' in xml else ():
        errors[_column(letters)].append(int(row) - 1)
    return errors


def _column(letters: bytes) -> int:
    return reduce(lambda total, letter: 26 * total + letter - ord("A") + 1, letters, 0) - 1
