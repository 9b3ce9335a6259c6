"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata

import polars as pl

from softsensor.config.files import Decimal
from softsensor.words import SWITCHES

_BEFORE, _AFTER = r"^[\s<>=≤≥+\-−(]*", r"(\s?[^\d.,eE\s].*)?\s*$"  # signs, and a unit
# 1.234 and 1,234 may hold a decimal mark or a thousands mark. Every other number shows which.
AMBIGUOUS = rf"{_BEFORE}[1-9]\d{{0,2}}[.,]\d{{3}}{_AFTER}"
_PROOFS: dict[Decimal, str] = {
    "point": rf"{_BEFORE}([\d, ']*\.\d+|\d{{1,3}}(,\d{{3}}){{2,}}){_AFTER}",
    "comma": rf"{_BEFORE}([\d.\s']*,\d+([eE][+-]?\d+)?|\d{{1,3}}(\.\d{{3}}){{2,}}){_AFTER}",
}
_SIGNS = str.maketrans({"−": "-", "–": "-", "’": "'"})
_SHAPE = (
    r"[+-]?(\d*({decimal}\d*)?([eE][+-]?\d+)?"
    r"|[1-9]\d?\d?({group}\d\d\d?)*{group}\d\d\d({decimal}\d*)?)"
)
_SHAPES: dict[Decimal, re.Pattern[str]] = {
    "point": re.compile(_SHAPE.format(decimal="[.]", group="[, ']")),
    "comma": re.compile(_SHAPE.format(decimal=",", group="[. ']")),
}
_PLAIN = {
    "point": str.maketrans("", "", ", '"),
    "comma": str.maketrans(",", ".", ". '"),
}


def number(cell: str, decimal: Decimal) -> float | None:
    """The cell's finite number. `decimal` decides only where both marks would make sense."""
    text = unicodedata.normalize("NFKC", cell).translate(_SIGNS).strip()
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    if not has_digit(text):
        return SWITCHES.get(text.lower())
    for mark in sorted(_SHAPES, key=lambda mark: mark != decimal):
        if len(text) < 400 and _SHAPES[mark].fullmatch(text):
            try:
                value = float(text.translate(_PLAIN[mark]))
            except ValueError:
                return None
            return value if math.isfinite(value) else None
    return None


def numbers(cells: pl.Series, decimal: Decimal, stated: bool = True) -> pl.Series:
    """`number` for a whole column: null for an empty cell, and NaN for one that is no number.

    Unless the decimal mark is `stated` in the config, it was inferred from earlier rows. If these
    cells then prove the other mark, one such as 1,234 could mean either, and is NaN.
    """
    plain = cells
    if decimal == "comma":  # swapped, so that a cell with a point takes the careful path below
        plain = cells.str.replace_many([",", "."], [".", ","])
    values = plain.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        rows = (values.is_null() & cells.is_not_null()).arg_true()
        odd = cells.gather(rows)
        read = {cell: _or_nan(cell, decimal) for cell in odd.unique()}
        if not stated and decimal_marks(odd) - {decimal}:
            read |= dict.fromkeys(odd.filter(odd.str.contains(AMBIGUOUS)), math.nan)
        values = values.scatter(rows, odd.replace_strict(read, return_dtype=pl.Float64))
    return values


def decimal_marks(cells: pl.Series) -> set[Decimal]:
    """The marks that these cells prove to be decimal marks."""
    telling = cells.filter(~cells.str.contains(AMBIGUOUS))
    return {mark for mark, proof in _PROOFS.items() if telling.str.contains(proof).any()}


def common_unit(cells: pl.Series) -> str | None:
    """The unit that follows every number here, as a cell format such as 0.0 "°C" leaves it."""
    units = cells.str.extract(r"^[\s+\-−]*\d[\d.,]*\s*([^\d.,\s]\S*|)\s*$").drop_nulls()
    alike = len(units) > 1 and units.n_unique() == 1
    return units[0] if alike and units[0] and number(f"1{units[0]}", "point") is None else None


def starts_with_number(cell: str) -> bool:
    return cell.strip().lower() in SWITCHES or bool(re.match(rf"{_BEFORE}[.,]?\d", cell))


def has_digit(text: str) -> bool:
    return any(character.isdigit() for character in text)


def _or_nan(cell: str, decimal: Decimal) -> float | None:
    value = number(cell, decimal)
    return math.nan if value is None and cell.strip() else value
