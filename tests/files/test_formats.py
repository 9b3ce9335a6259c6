from datetime import UTC, datetime, time

import polars as pl
import pytest
import xlsxwriter

from softsensor.events import BAD, Lab, UsageError

A, B = datetime(2026, 1, 13, 8, tzinfo=UTC), datetime(2026, 1, 13, 8, 1, tzinfo=UTC)
FIRST, SECOND = "2026-01-13T08:00:00Z", "2026-01-13T08:01:00Z"
HEAD = ["time", "TI101", "FI102"]


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        path = tmp_path / "Book [1].XLSX"
        with xlsxwriter.Workbook(path, {"remove_timezone": True}) as book:
            dated = book.add_format({"num_format": "dd/mm/yyyy hh:mm"})
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for row, cells in enumerate(rows, 2):
                    for column, cell in enumerate(cells, 1):
                        if cell == "#N/A":
                            sheet.write_formula(row, column, "=NA()", None, cell)
                        else:
                            style = dated if isinstance(cell, datetime | time) else None
                            sheet.write(row, column, cell, style)
        return path

    return save


def test_a_workbook_keeps_every_digit_and_its_error_cells(read, workbook):
    path = workbook(Data=[["Title"], HEAD, [A, 1.23456789012e-11, "#N/A"], [B, 1.234, None]])
    assert read.rows(path, timezone="UTC") == {
        FIRST: (1.23456789012e-11, BAD),
        SECOND: (1.234, None),
    }
    assert "sheet Data, row 5" in read.problems


def test_numbers_stored_as_text_do_not_change_the_real_ones(read, workbook):
    path = workbook(Data=[HEAD, [A, 1.234, "0,5"], [B, 12, "1,234"]])
    assert read.rows(path, timezone="UTC") == {FIRST: (1.234, 0.5), SECOND: (12, 1.234)}


def test_each_reader_finds_its_own_sheets(read, workbook):
    path = workbook(
        Notes=[["Made by", "the lab"]],
        Empty=[],
        One=[HEAD, [A, 1, 2]],
        Two=[HEAD, [B, 3, 4]],
        Lab=[["Date", "Time", "butane"], [A.replace(hour=0), time(8), 0.31]],
    )
    assert read.rows(path, timezone="UTC") == {FIRST: (1, 2), SECOND: (3, 4)}
    assert read.rows(path, timezone="UTC", sheet="two") == {SECOND: (3, 4)}
    assert read.labs(path, timezone="UTC", lab_delay="1m") == [
        Lab("butane", A.timestamp(), 0.31, B.timestamp())
    ]
    with pytest.raises(UsageError, match=r"no sheet 'Three'.*One, Two"):
        read.rows(path, sheet="Three")


def test_a_cell_far_from_the_data_is_refused_before_it_takes_memory(read, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        for name, far in (("Formatted", None), ("Stray", "x")):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, HEAD)
            sheet.write_row(1, 0, [FIRST, 1, 2])
            sheet.write("ZZ20000", far, book.add_format({"bold": True}))
    with pytest.raises(UsageError, match="sheet Stray reaches to column ZZ and row 20,000"):
        read.rows(path)
    assert read.rows(path, sheet="Formatted") == {FIRST: (1, 2)}


def test_dates_that_a_spreadsheet_half_converted_are_refused(read, workbook):
    stamps = [A.replace(month=11, day=1), A.replace(month=12, day=1), "13/01/2026 08:00"]
    with pytest.raises(UsageError, match="swapped days and months"):
        read.rows(workbook(Data=[HEAD, *([stamp, 1, 2] for stamp in stamps)]), timezone="UTC")


@pytest.mark.parametrize("zone", ["Asia/Tokyo", None])
def test_parquet(read, tmp_path, zone):
    stamps = pl.Series([A, B]).dt.cast_time_unit("ns").dt.convert_time_zone(zone or "UTC")
    columns = {
        "nested": [[1], [2]],
        "time": stamps if zone else stamps.dt.replace_time_zone(None),
        "TI101": [1.234, float("nan")],
        "FI102": [None, 7],
    }
    pl.DataFrame(columns).write_parquet(path := tmp_path / "a[1].parquet")
    rows = read.rows(path, timezone="UTC", decimal="comma")
    assert rows == {FIRST: (1.234, None), SECOND: (BAD, 7)}


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.csv", "a.xls", "a.ods"])
def test_a_damaged_file_is_named(read, tmp_path, name):
    (tmp_path / name).write_bytes(b"PK\3\4" + bytes(range(256)) * 9)
    with pytest.raises(UsageError, match=name):
        read.rows(tmp_path / name)
