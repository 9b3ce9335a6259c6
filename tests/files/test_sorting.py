import tracemalloc
from contextlib import closing

import numpy as np
import pytest

from softsensor.events import BAD, iso
from softsensor.files import spool
from softsensor.files.spool import Spool

T = 1_768_262_400


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(spool, "PAGE_CELLS", 12)
    monkeypatch.setattr(spool, "BLOCK_CELLS", 40)


@pytest.mark.parametrize("seed", range(20))
def test_the_spool_agrees_with_a_dictionary(small_pages, seed):
    random, expected, conflicts = np.random.default_rng(seed), {}, 0
    with closing(Spool(4)) as sorter:
        for _ in range(6):
            time = random.integers(random.integers(1, 200), size=random.integers(60))
            columns = random.permutation(4)[: random.integers(1, 5)]
            values = random.choice([np.nan, BAD, 1, 2], (len(time), len(columns)))
            sorter.add(time, columns, values)
            for stamp, cells in zip(time, values, strict=True):
                row = expected.setdefault(stamp, np.full(4, np.nan))
                reported = ~np.isnan(cells)
                conflicts += np.sum(reported & ~np.isnan(row[columns]) & (row[columns] != cells))
                row[columns[reported]] = cells[reported]
        time, values = map(np.concatenate, zip(*sorter.blocks(), strict=True))
    assert time.tolist() == sorted(expected)
    np.testing.assert_array_equal(values, [expected[stamp] for stamp in time])
    assert sorter.conflicts == conflicts


def test_memory_does_not_follow_the_rows_of_a_file_sorted_by_tag():
    def peak(rows):
        with closing(Spool(8)) as sorter:
            for column in range(8):
                sorter.add(np.arange(rows), np.array([column]), np.ones((rows, 1)))
            tracemalloc.start()
            assert sum(len(time) for time, _ in sorter.blocks()) == rows
            most = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return most

    assert peak(1_000_000) < 1.5 * peak(100_000)


def points(**tags):
    rows = (f"{T + 60 * m},{tag},{v}\n" for tag, series in tags.items() for m, v in series.items())
    return "time,tag,value\n" + "".join(rows)


def test_lines_agree_with_interpolation_across_blocks(read, small_pages):
    random = np.random.default_rng(0)
    often = {int(m): random.normal() for m in np.cumsum(random.integers(1, 9, 150))}
    rarely = {20: 1.0, 21: 5.0, 500: -3.0}
    rows = read.rows(points(TI101=often, FI102=rarely), between_points="line")

    minutes = range(min(often), max(often) + 1)
    assert list(rows) == [iso(T + 60 * minute) for minute in minutes]
    for column, series in enumerate([often, rarely]):
        line = np.interp(minutes, list(series), list(series.values()), np.nan, np.nan)
        np.testing.assert_allclose(np.array(list(rows.values()), float)[:, column], line)


def test_no_line_touches_a_bad_point_or_a_stepped_tag(read):
    text = points(TI101={0: 0, 2: 2, 4: "Bad", 6: 6}, FI102={0: 1, 6: 7})
    rows = read.rows(text, between_points="line", stepped=["FI102"])
    assert [row[0] for row in rows.values()] == [0, 1, 2, None, BAD, None, 6]
    assert [row[1] for row in rows.values()] == [1, *[None] * 5, 7]
