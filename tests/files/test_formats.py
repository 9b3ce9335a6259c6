import base64
import bz2
import gzip
import lzma
import re
import zipfile
from datetime import UTC, datetime, time

import polars as pl
import pytest
import xlsxwriter

from softsensor.events import BAD, Lab, UsageError
from softsensor.files import unpacking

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


@pytest.mark.parametrize(
    "name",
    ["a.xlsx", "a.parquet", "a.csv", "a.xls", "a.ods", "a.gz", "a.bz2", "a.xz", "a.zip", "a.zst"],
)
def test_a_damaged_file_is_named(read, tmp_path, name):
    (tmp_path / name).write_bytes(b"PK\3\4" + bytes(range(256)) * 9)
    with pytest.raises(UsageError, match=name):
        read.rows(tmp_path / name)


def test_parquet_with_an_offset_for_a_zone(read, tmp_path):
    stamps = pl.Series([A]).dt.convert_time_zone("Israel")
    pl.DataFrame({"time": stamps, "TI101": 1, "FI102": 2}).write_parquet(path := tmp_path / "a.pq")
    # Polars cannot write such a zone, so it takes the place of one with as many letters.
    data = path.read_bytes()
    schema = re.search(rb"(?=/////)([A-Za-z0-9+/=]{4})+", data)[0]
    changed = base64.b64decode(schema).replace(b"Israel", b"+05:30")
    assert b"+05:30" in changed
    path.write_bytes(data.replace(schema, base64.b64encode(changed)))
    assert read.rows(path) == {FIRST: (1, 2)}


TEXT = f"time,TI101,FI102\n{FIRST},1,2\n".encode()


def zstd(data):
    """A frame of one block that is stored as it is."""
    return (
        b"\x28\xb5\x2f\xfd\x20"
        + bytes([len(data)])
        + (8 * len(data) + 1).to_bytes(3, "little")
        + data
    )


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [("gz", gzip.compress), ("bz2", bz2.compress), ("XZ", lzma.compress), ("zst", zstd)],
)
def test_compressed_files(read, tmp_path, monkeypatch, suffix, pack):
    (path := tmp_path / f"a.csv.{suffix}").write_bytes(pack(TEXT))
    assert read.rows(path) == {FIRST: (1, 2)}
    monkeypatch.setattr(unpacking, "MAX_UNPACKED", 20)
    with pytest.raises(UsageError, match="unpacks to more than"):
        read.rows(path)
    monkeypatch.undo()
    path.write_bytes(pack(TEXT)[:-6])
    with pytest.raises(UsageError, match=path.name):
        read.rows(path)


def test_each_table_in_a_zip_file_is_read(read, tmp_path, workbook):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("tags/TI101.csv", f"Time,Value\n{FIRST},1\n")
        archive.writestr("readme.txt", "Exported for you")
        archive.write(workbook(FI102=[["Time", "Value"], [FIRST, 2]]), "b.xlsx")
    assert read.rows(path) == {FIRST: (1, 2)}
    assert "readme.txt is no table" in read.problems


def test_an_open_document_workbook(read, tmp_path):
    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = [
        "".join(map(text.format, HEAD)),
        '<table:table-cell office:value-type="date" office:date-value="2026-01-13T08:00:00"/>'
        '<table:table-cell office:value-type="float" office:value="1.234"/>' + text.format("#N/A"),
    ]
    cells = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path := tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="Data">{cells}</table:table>')
    assert read.rows(path, timezone="UTC") == {FIRST: (1.234, BAD)}


@pytest.mark.parametrize(
    ("encoding", "tag"),
    [
        ("cp1251", "Температура верха"),
        ("cp1250", "Teplota hlavy kolony, průměr měření"),
        ("cp932", "塔頂の温度"),
        ("gbk", "塔顶温度测量值"),
        ("cp1252", "Température tête"),
    ],
)
def test_common_code_pages_need_no_setting(read, encoding, tag):
    data = f"time;{tag};FI102\n" + f"{FIRST};1;2\n" * 3000
    sensors = {"butane": {"inputs": [tag, "FI102"]}}
    assert read.rows(data.encode(encoding), sensors=sensors) == {FIRST: (1, 2)}
