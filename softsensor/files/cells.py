"""Measurement cells as the engine takes them: a number, SILENT or BAD."""

import numpy as np
import polars as pl

from softsensor.config.files import Decimal
from softsensor.events import BAD, SILENT, label_code
from softsensor.files.numbers import numbers
from softsensor.files.spool import Values

# What historians and spreadsheets write where they have no value.
NO_VALUE = (
    r"(?i)^(bad( input| data| quality)?|i/o timeout|comm fail|no data|no result|not connect(ed)?"
    r"|shutdown|intf shut|scan off|pt created|configure|calc failed|error|n/a|nan|null"
    r"|#(n/a|[a-z/0]+[!?])"
    r"|\[-\d+\].*)$"
)


def measured(cells: pl.Series, decimal: Decimal, stated: bool = True) -> Values:
    """SILENT for an empty cell, and BAD for one that is no finite number."""
    read = numbers(cells, decimal, stated)
    values = read.to_numpy(writable=True)
    if not np.isfinite(values).all():
        values[~read.is_finite().fill_null(True).to_numpy()] = BAD
    return values


def labelled(cells: pl.Series) -> Values:
    """Batch or grade names as their codes."""
    cells = cells.str.strip_chars().fill_null("")
    names = cells.unique()
    codes = {}
    for name, is_bad in zip(names, names.str.contains(NO_VALUE), strict=True):
        codes[name] = BAD if is_bad else label_code(name) if name else SILENT
    return (
        cells.replace_strict(codes, return_dtype=pl.Float64)
        .cast(pl.Float64)
        .to_numpy(writable=True)
    )
