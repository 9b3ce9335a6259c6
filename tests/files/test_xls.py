"""The binary workbook of Excel 97, put together here since no installed library writes one."""

from struct import pack

END, FREE = -2, -1


def record(kind, data=b""):
    return pack("<HH", kind, len(data)) + data


def cell(row, column, value):
    place = pack("<3H", row, column, 0)
    if isinstance(value, str):
        return record(0x204, place + pack("<HB", len(value), 1) + value.encode("utf-16-le"))
    return record(0x203, place + pack("<d", value))


def entry(name, kind, child, start, size):
    text = f"{name}\0".encode("utf-16-le")
    return pack("<64sHBB3i36xiQ", text, len(text), kind, 1, FREE, FREE, child, start, size)


def xls(rows):
    book, sheet = (record(0x809, pack("<HH12x", 0x600, kind)) for kind in (5, 16))
    book += record(0x85, pack("<IHBB4s", len(book) + 20, 0, 4, 0, b"Data")) + record(10)
    cells = b"".join(cell(r, c, v) for r, row in enumerate(rows) for c, v in enumerate(row))
    stream = (book + sheet + cells + record(10)).ljust(4096, b"\0")
    # The container: a header, then a sector for the table of sectors and one for the directory.
    header = bytes.fromhex("d0cf11e0a1b11ae1") + pack("<16x5H6x", 62, 3, 0xFFFE, 9, 6)
    header += pack("<10i", 0, 1, 1, 0, 4096, END, 0, END, 0, 0)
    table = pack("<10i", -3, END, *range(3, 10), END)
    directory = entry("Root Entry", 5, 1, END, 0) + entry("Workbook", 2, FREE, 2, 4096)
    return (
        header.ljust(512, b"\xff")
        + table.ljust(512, b"\xff")
        + directory.ljust(512, b"\0")
        + stream
    )


def test_an_old_workbook_is_read(read, tmp_path):
    rows = [["Report"], ["time", "TI101 (°C)", "FI102"], [46035.5, 1.234, 20]]
    (path := tmp_path / "a.xls").write_bytes(xls(rows))
    assert read.rows(path, timezone="UTC") == {"2026-01-13T12:00:00Z": (1.234, 20)}
