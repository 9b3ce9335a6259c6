"""Tells what a column is, from its heading and its first cells.

Some columns hold no values of their own, but change what other values mean: a quality, a unit or
the number of a replicate. To overlook one would let a bad value pass as good, so they are sought by
their cells as well as by their headings.

Throughout, `taken` are the columns that already have a role, and `by_rows` says that the table has
a single column of values.
"""

import re
from collections.abc import Callable, Collection

import polars as pl

from softsensor.files.cells import NO_VALUE
from softsensor.files.names import ROLES, split_unit, word, words
from softsensor.files.numbers import has_digit, numbers, starts_with_number
from softsensor.files.table import Column, Table
from softsensor.files.time_column import holds_times

# The words in the heading of a column that changes what the values beside it mean.
_QUALIFYING = {
    "quality": r"quality|qualit[äaé]t?|status|statuscode|state|validity|valid|good|flags?"
    r"|q|ok|qualifiers?|qual|detect(ed)?|letter|prefix|censoring|remarkcode|approved|approval"
    r"|authori[sz]ed|disposition|g(ü|ue)ltig(keit)?|güte|validité|statut|estado|stato|calidad"
    r"|qualità|qualidade|kwaliteit|статус|качество|reportable",
    "unit": r"units?|uom|eu|engunits|einheit|unité|unidad",
    "replicate": r"rep|repl|replicates?|repeat|repetition|dup|duplicate|determination|injection"
    r"|aliquot|trial|r[eé]plica[t]?|wiederholung",
}
# A heading that ends so grades the values, even if it holds fractions.
GRADING = re.compile(r".*(reliability|confidence|err(or)?code)")
TRUE_IS_BAD = re.compile(
    r"(is)?(bad|questionable|uncertain|suspect|substituted|invalid|error|flagged|rejected"
    r"|cancell?ed|deleted|excluded|outlier|censored|nondetect|below(lo[dq]|m?dl))"
)
LIMIT = r"^([<>≤≥])=?\s*[a-zA-Z]*$"  # a sign without its number, as in "<" or "<LOQ"
REFUSED = (
    r"reject|cancel|void|invalid|annull?[aé]|anulad|storn|verworfen|ungültig|rechaz|rejet|afgekeurd"
    r"|отмен|отклон"
)
SIGNS = {"lt": "<", "le": "<", "gt": ">", "ge": ">", "eq": "="}
_PEOPLE = re.compile(r"analyst|chemist|tech|initials|user|sampler|by$")  # whose initials may be LT
_VOIDING = (
    r"(?i)\b(rejected|cancell?ed|voided|void\s*($|[^\w\s]|by|due|sample|result)|invalid(ated)?\b"
    r"|discarded|disregard|(do not|don.t) use|not valid|annul+(é|ato)|anulad|storniert|verworfen"
    r"|ungültig|rechazad|rejeté|afgekeurd|отмен[её]н|отклон[её]н(а|о)?\b)"
)
# As in "not rejected", or where it is said of something other than this result.
_NOT_VOIDING = (
    r"(?i)\b(not|never|nicht|no|non|after|previous|first|original|replaces|batch|lot)\s+(\w+\s+){0,2}"
    + _VOIDING
)
GOOD = r"good.*|gut|goed|bonn?e?|buen[oa]|buon[oa]|ok|valid|0x0{8}"
_STATUS = rf"[<>≤≥]=?|({REFUSED})\w*"
_ROW_STATUS = r"[<>≤≥]\s*[a-z]+|x|u|no[nt][ -]?detect(ed)?"  # in a wide table, these are results
_UNIT = r"(?i)^\s*([mµμunk]?g/\w+|[мк]*г/\w+|pp[mb]|[a-z. -]*%|(°|deg ?)[cf])\s*$"
_COUNTING = re.compile(
    r"#|№|\b(no|nr|id|number|index|row|record|seq|time|timestamp|date|elapsed|ms|epoch|unix)\b"
)
_CALENDAR = ("year", "month", "week", "day", "hour", "minute", "second", "millisecond", "ms")


def qualifiers(table: Table, role: str, taken: Collection[Column]) -> list[Column]:
    """The columns that give the quality, the unit or the replicate of others."""
    named = table.candidates(role) if role in table.given else []
    taken = [*taken, *named]
    found = [
        column
        for column, heading in table.headings.items()
        if column not in taken
        and (
            any(re.fullmatch(_QUALIFYING[role], each) for each in (word(heading), *words(heading)))
            or (role == "quality" and TRUE_IS_BAD.fullmatch(word(heading)))
        )
        and words(heading)[-1:] != ["by"]
        and not holds_times(table, column)
        and not table.sample[column].str.contains(r"^\s*-?\d+[.,]\d*[1-9]").any()  # a quantity
    ]
    if role == "quality":
        rest = [column for column in table.headings if column not in (*taken, *found)]
        found += [column for column in rest if GRADING.fullmatch(word(table.headings[column]))]
    if named or found or role != "unit":
        return named + found
    below = table.sample[1:]  # the first row may give every column's unit
    return [c for c in _texts(table, taken) if below[c].str.contains(_UNIT).any()]


def with_statuses(table: Table, taken: Collection[Column], by_rows: bool) -> list[Column]:
    """The columns with a cell such as "<" or "Cancelled" anywhere, whatever their headings."""
    texts, pattern = _texts(table, taken), f"{_STATUS}|{_ROW_STATUS}" if by_rows else _STATUS
    return _with_any(table, texts, lambda cells: cells.str.contains(rf"(?i)^\s*({pattern})\s*$"))


def with_signs(table: Table, taken: Collection[Column]) -> list[Column]:
    """The columns that tell some results from others by nothing but LT, GT and the like."""
    texts = [c for c in _texts(table, taken) if not _PEOPLE.search(word(table.headings[c]))]
    seen: dict[Column, set[str]] = {column: set() for column in texts}
    for chunk in table.chunks() if texts else ():
        for column, cells in seen.items():
            cells.update(chunk[column].fill_null("").str.strip_chars().unique().head(20))
    marks = {column: {cell.lower() for cell in cells} for column, cells in seen.items()}
    return [c for c in texts if len(marks[c]) > 1 and marks[c] <= {"", "=", "-", *SIGNS}]


def with_voids(table: Table, taken: Collection[Column]) -> list[Column]:
    """The columns of free text in which a remark voids a result."""
    rest = (column for column in table.headings if column not in taken)
    texts = [c for c in rest if not table.sample[c].str.contains(r"^\W*\d+([.,]\d+)?\s*$").any()]
    return _with_any(table, texts, voids)


def voids(remarks: pl.Expr) -> pl.Expr:
    """Whether each remark voids its result, as "Rejected by QA" does."""
    return remarks.str.replace_all(_NOT_VOIDING, "").str.contains(_VOIDING)


def with_qualities(table: Table, taken: Collection[Column], by_rows: bool) -> list[Column]:
    """The columns that start with nothing but Good, Bad and the like, whatever their headings.

    With `by_rows` no other column can be a tag, so it is enough that half the cells are such words.
    """
    cells = pl.col([column for column in table.headings if column not in taken]).str
    shown = cells.contains("(?i)^good").any() & cells.contains("(?i)^(good|bad|unc|quest|$)").all()
    if by_rows:
        shown |= cells.contains(f"(?i)^({GOOD}|bad.*|192)$").fill_null(False).mean() >= 0.5
    return [each.name for each in table.sample.select(shown) if each[0]]


def owners(
    table: Table, marks: Collection[Column], taken: Collection[Column]
) -> dict[Column, Column | None]:
    """For each column of qualities or units in a wide table, the column that it is about.

    That is the one whose name it shares ("TI101 Status"), or else its neighbour if several are
    headed alike. None means the whole row.
    """
    others = [c for c in table.headings if c not in marks and c not in taken]
    names = {column: words(table.headings[column]) for column in (*marks, *others)}
    stems = {c: names[c][:-1] if names[c][-1:] in (["pv"], ["value"]) else names[c] for c in others}
    unnumbered = {mark: word(table.headings[mark]).rstrip("0123456789") for mark in marks}
    found: dict[Column, Column | None] = {}
    for mark in marks:
        own = names[mark]
        named = [c for c, n in stems.items() if n and n in (own[: len(n)], own[-len(n) :])]
        alike = [int(other) for other in marks if unnumbered[other] == unnumbered[mark]]
        if named:
            found[mark] = max(named, key=lambda column: len(stems[column]))
        elif len(alike) > 1 or not own:  # they are all left, or all right, of their values
            before = [c for c in others if int(c) < min(alike) and _has_numbers(table, c)]
            step = -1 if any(not is_counter(table, column) for column in before) else 1
            side = [c for c in others[::step] if (int(c) - int(mark)) * step > 0]
            found[mark] = next(iter(side), mark)
        else:
            found[mark] = None
    return found


def quantities(table: Table, taken: Collection[Column]) -> list[Column]:
    """The other columns that may hold measured numbers: no text, times or row counters."""

    def is_text(column: Column) -> bool:
        cells = table.sample[column].drop_nulls()
        cells = cells.filter(~cells.str.contains(NO_VALUE))
        return len(cells) > 2 and not any(map(starts_with_number, cells))

    named = (column for column, name in table.headings.items() if name and column not in taken)
    return [c for c in named if not (is_text(c) or holds_times(table, c) or is_counter(table, c))]


def value_column(table: Table, taken: Collection[Column]) -> Column | None:
    """The one column of values, in a table whose headings name no tag."""
    if headed := table.column("value", taken):
        return headed
    marks = [column for role in _QUALIFYING for column in qualifiers(table, role, taken)]
    left = {
        column: words(table.headings[column])
        for column in quantities(table, [*taken, *marks])
        if _has_numbers(table, column)
    }
    found = [column for column, name in left.items() if set(name[-1:]) & set(ROLES["value"])]
    found = found or [c for c, name in left.items() if not _COUNTING.search(" ".join(name))]
    return found[0] if len(found) == 1 else None


def is_counter(table: Table, column: Column) -> bool:
    """Whether it counts rows or time, which a model would take for a slow trend."""
    heading = table.headings[column]
    steps = numbers(table.sample[column], "point").drop_nans().drop_nulls().diff().drop_nulls()
    if _COUNTING.search(" ".join(words(heading)) or split_unit(heading)[0]):
        return (
            len(steps) > 1 and bool((steps >= 0).all() or (steps <= 0).all()) and steps.sum() != 0
        )
    counts_rows = len(steps) > 9 and (steps == 1).all() and not has_digit(heading)  # unlike TI101
    return counts_rows or word(heading).removesuffix("s") in _CALENDAR


def _with_any(
    table: Table, columns: list[Column], test: Callable[[pl.Expr], pl.Expr]
) -> list[Column]:
    """Those of the columns in which any cell of the whole table passes the test."""
    shown = test(pl.col(columns)).any()
    seen = [chunk.select(shown) for chunk in table.chunks()] if columns else []
    return [column for column in columns if any(each[column][0] for each in seen)]


def _texts(table: Table, taken: Collection[Column]) -> list[Column]:
    return [c for c in table.headings if c not in taken and not _has_numbers(table, c)]


def _has_numbers(table: Table, column: Column) -> bool:
    return table.sample[column].str.contains(r"^\W*\d").any()
