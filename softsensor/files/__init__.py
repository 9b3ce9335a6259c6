"""Reads history files into readings and labs.

unpacking, opening                  from paths to tables
csv_file, workbook, parquet_file    any file as a Grid: rows of text under headings
headings, table, columns, names     which row holds the headings, and what each column is
numbers, cells, quality             what a cell's value is, and whether it is good
times, time_column, daylight        what a row's time is, in UTC
measurement_layout, series          a table's measurements
spool, interpolation, measurements  those of all tables, sorted on disk into one FileHistory
lab_layout, lab_rows, labs          lab results
problems, writing                   what is reported to the user; writing a file safely

A table's shape follows from where the config's names are found in it: in its headings, in the cells
of one column, or in its title. Every column is either used or reported as unused.

Where a file can be read in two ways, the reader does not guess. It raises a SettingError, which
names the config key that settles the matter.
"""

from softsensor.files.labs import read_labs, read_live_labs
from softsensor.files.measurements import FileHistory, read_measurements
from softsensor.files.problems import Problems, SettingError

__all__ = [
    "FileHistory",
    "Problems",
    "SettingError",
    "read_labs",
    "read_live_labs",
    "read_measurements",
]
