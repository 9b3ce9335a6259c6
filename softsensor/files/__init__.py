"""History files in, readings and labs out.

unpacking, opening                 paths as tables
csv_file, workbook, parquet_file   any file as a Grid: rows of text under headings
table, columns, stamps, quality    what a column means, and how its cells are spelt
layout, series, spool, lines       wide or long measurements, sorted on disk into one History
lab_layout, lab_rows, labs         lab results

Where the config's names stand gives a table's shape, and every column is used or listed as unused.
What a file leaves open is never guessed: a SettingError names the config key that settles it.
"""

from softsensor.files.labs import read_labs, read_live_labs
from softsensor.files.measurements import History, read_measurements
from softsensor.files.problems import Problems, SettingError

__all__ = [
    "History",
    "Problems",
    "SettingError",
    "read_labs",
    "read_live_labs",
    "read_measurements",
]
