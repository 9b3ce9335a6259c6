"""History files in, readings and labs out.

grids, csv_file    a file as rows of text under a row of headings
table              what the columns mean, and how numbers and times are spelt
measurements       wide or long tables, sorted through a spool on disk
labs               lab tables

What a file leaves open is never guessed: a SettingError names the config key that settles it.
"""

from softsensor.files.labs import read_labs
from softsensor.files.measurements import History, read_measurements
from softsensor.files.problems import Problems, SettingError

__all__ = ["History", "Problems", "SettingError", "read_labs", "read_measurements"]
