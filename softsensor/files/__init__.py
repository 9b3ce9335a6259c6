"""History files in, readings and labs out.

csv_file, workbook, parquet_file   any file as a Grid: rows of text under headings
table, stamps, quality             what a column means, and how its cells are spelt
layout, series, spool, lines       wide or long measurements, sorted on disk into one History
lab_layout, lab_rows, labs         lab results

What a file leaves open is never guessed: a SettingError names the config key that settles it.
"""

from softsensor.files.labs import read_labs
from softsensor.files.measurements import History, read_measurements
from softsensor.files.problems import Problems, SettingError

SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".parquet"),
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    *(".gz", ".bz2", ".xz", ".zip", ".zst"),
)
"""The last suffixes of the files in a folder that are worth reading as tables."""

__all__ = ["SUFFIXES", "History", "Problems", "SettingError", "read_labs", "read_measurements"]
