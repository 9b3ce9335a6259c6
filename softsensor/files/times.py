"""Dates and times as people, spreadsheets and historians write them.

A column is first tried with the one format that its first cell suggests, which is quick. If any
cell fails, each is split by a regular expression into three date parts (a, b and c), a time of day
and a zone. A bare number is a spreadsheet's count of days, or a count since 1970.
"""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl

from softsensor.config.files import DateOrder

ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
SECOND = 1_000_000  # times are whole microseconds here
DAY = 86_400 * SECOND
CLOCK_ONLY = re.compile(r"(?i)^\s*\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?\s*$")

_MONTH_NAMES = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTHS = {name: month for month, name in enumerate(_MONTH_NAMES.split(), 1)}
_MONTHS |= {"mär": 3, "mrz": 3, "mai": 5, "okt": 10, "dez": 12}
_SPELLING = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
    r"(?P<a>\d{1,4}|[a-zä]{3,9})(?P<mark>[-/. 年])\s*"
    r"(?P<b>\d{1,2}|[a-zä]{3,9})[-/., 月]+(?P<c>\d{4}|\d{1,2})日?"
    r"(?:[t\s,_:-]+(?:klo?\.? )?(?P<hour>\d{1,2})[:.h](?P<minute>[0-5]\d)"
    r"(?:[:.](?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?)?\s*(?:(?P<half>[ap])\.?m\.?)?"
    r"\s*(?P<utc>z|utc|gmt)?\s*(?:(?P<sign>[+-])(?P<zone_hour>[01]?\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_SPELT = re.compile(_SPELLING)
_USUAL = re.compile(
    r"(?P<a>\d{4}|\d\d?)(?P<mark>[-/.])\d\d?[-/.]\d+(?P<gap>[ T])\d\d?:\d\d"
    r"((?P<seconds>:\d\d)(\.\d+)?(?P<zone>Z|[+-]\d\d:?\d\d)?)?"
)
_STAMP = re.compile(r"\d{8}(t?\d{6}z?)?|1\d{9}(\d{3}){0,3}(\.\d+)?")
_EXCEL_EPOCH = 25_569  # the serial number of 1970-01-01
_EARLIEST, _LATEST = -70 * 365 * DAY, 230 * 365 * DAY


def looks_like_time(cell: str) -> bool:
    text = cell.strip().lower()
    spelt = _SPELT.match(text)
    return bool((spelt and not (spelt["a"] + spelt["b"]).isalpha()) or _STAMP.fullmatch(text))


def parse(cells: pl.Series, order: Callable[[], DateOrder]) -> pl.DataFrame:
    """The columns `time` (null where unreadable), `local` (no zone given) and `date_only`.

    A local time is counted as if it were UTC. `order` is asked if a date does not show its own.
    """
    if len(runs := cells.rle_id()) > 2 * (runs[-1] + 1 if len(runs) else 0):  # many repeats
        return parse(cells.filter(runs.is_first_distinct()), order)[runs]
    for spelling in _usual_spellings(cells, order):
        if not (quick := _microseconds(cells, spelling)).has_nulls():
            local = "z" not in spelling.lower()
            return quick.to_frame("time").with_columns(local=local, date_only=False)
    distinct = cells.unique().rename("cell")
    read = pl.concat([distinct.to_frame(), _parse_any(distinct, order)], how="horizontal")
    return cells.to_frame("cell").join(read, "cell", "left", maintain_order="left").drop("cell")


def possible_orders(cells: pl.Series) -> tuple[set[DateOrder], str | None]:
    """The orders that fit all dates like 03/04/2026 here, and a date on which they disagree."""
    parts = _parts(cells.unique(maintain_order=True)).unique(["a", "b", "c"], maintain_order=True)
    parts = parts.filter(_hides_order())
    days = parts.select("cell", "mark", **{order: _day(pl.lit(order)) for order in ORDERS})
    days = days.filter(pl.any_horizontal(pl.col(ORDERS).is_not_null()))
    orders = {order for order in ORDERS if not days[order].has_nulls()}
    if "dmy" in orders and not days.is_empty() and (days["mark"] == ".").all():
        return {"dmy"}, None  # dots are written only where the day comes first
    differing = days.filter(pl.min_horizontal(ORDERS) != pl.max_horizontal(ORDERS))
    return orders, differing["cell"][0] if len(differing) else None


def is_half_converted(cells: pl.Series) -> bool:
    """Whether a spreadsheet took 03/04 for a date in its own order, and left 13/04 as text."""
    days = cells.str.extract(r"^\d{4}-\d\d-(\d\d)").drop_nulls().cast(pl.Int64)
    return (
        len(days) > 1
        and (days <= 12).all()
        and cells.str.contains(r"^(1[3-9]|[23]\d)/\d\d?/|^\d\d?/(1[3-9]|[23]\d)/").any()
    )


def zone_offsets(zone: str) -> dict[str, str]:
    """What the zone's abbreviations stand for, as in {" EST": " -0500", " EDT": " -0400"}."""
    seasons = (datetime.now(ZoneInfo(zone)).replace(month=month, day=1) for month in (1, 7))
    return {f" {each:%Z}": f" {each:%z}" for each in seasons}


def _usual_spellings(cells: pl.Series, order: Callable[[], DateOrder]) -> Iterator[str]:
    """Common formats that fit the first cell, quickest first: most files are read with one."""
    if not len(cells) or not (shape := _USUAL.fullmatch(cells[0] or "")):
        return
    letters = "Ymd" if len(shape["a"]) == 4 else order().replace("y", "Y")
    start = shape["mark"].join(f"%{letter}" for letter in letters) + shape["gap"] + "%H:%M"
    if not shape["seconds"]:
        yield start
        return
    if shape.string[shape.end("seconds") :] in ("", "Z"):
        yield f"{start}:%S{shape['zone'] or ''}"
    yield f"{start}:%S%.f{'%#z' if shape['zone'] else ''}"


def _microseconds(cells: pl.Series, spelling: str) -> pl.Series:
    times = cells.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
    return pl.select(_plausible(pl.lit(times.dt.epoch("us")))).to_series()


def _plausible(time: pl.Expr) -> pl.Expr:
    return pl.when(time.is_between(_EARLIEST, _LATEST)).then(time)


def _parts(cells: pl.Series) -> pl.DataFrame:
    text = (
        cells.str.strip_chars()
        .str.to_lowercase()
        .str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", "$1-$2-$3")
        .str.replace(
            r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _]?(\d\d):?(\d\d):?(\d\d)($|[z+.-])",
            "$1-$2-$3 $4:$5:$6$7",
        )
    )
    return text.str.extract_groups(_SPELLING).struct.unnest().with_columns(cell=cells)


def _parse_any(cells: pl.Series, order: Callable[[], DateOrder]) -> pl.DataFrame:
    parts = _parts(cells)
    assumed = order() if parts.select(_hides_order().any()).item() else "ymd"

    def part(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)

    hour = (
        pl.when(pl.col("half").is_null())
        .then(part("hour"))
        .when(part("hour") <= 12)
        .then(part("hour") % 12 + 12 * (pl.col("half") == "p").cast(pl.Int64))
    )
    fraction = pl.col("fraction").str.pad_end(7, "0").str.head(7).cast(pl.Int64, strict=False)
    clock = ((hour * 60 + part("minute")) * 60 + part("second")) * SECOND
    clock += (fraction.fill_null(0) + 5) // 10
    offset = (part("zone_hour") * 60 + part("zone_minute")) * 60 * SECOND
    offset = pl.when(pl.col("sign") == "-").then(-offset).otherwise(offset)
    spelt = _day(_shown_order().fill_null(assumed)) + pl.when(clock <= DAY).then(clock) - offset

    # A bare number is a spreadsheet's count of days, or since 1970 in s, ms, µs or ns.
    count = pl.col("cell").str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)
    # A spreadsheet saves a long count as it shows it: 1.77328E+12 has lost its hours.
    count = pl.when(~pl.col("cell").str.contains(r"^\s*\d([.,]\d{0,5})?E\+")).then(count)
    is_serial = count.is_between(25_000, 80_000)
    serial = ((count - _EXCEL_EPOCH) * 864_000).round() * (SECOND / 10)
    epochs = [
        pl.when((count / per_second).is_between(5e8, 5e9)).then(count * (SECOND / per_second))
        for per_second in (1, 1e3, 1e6, 1e9)
    ]
    counted = pl.coalesce(pl.when(is_serial).then(serial), *epochs).round().cast(pl.Int64)

    # 08:00-12:00 is more likely a composite sample's window than a time west of Greenwich.
    is_window = pl.col("cell").str.contains(r"\s\d\d?:\d\d\s*-\s*\d\d?:\d\d\s*$")
    is_spelt = pl.col("a").is_not_null() & ~is_window
    zoneless = pl.col("utc").is_null() & pl.col("sign").is_null()
    return parts.select(
        time=_plausible(pl.when(is_spelt).then(spelt).otherwise(counted)),
        local=pl.when(is_spelt).then(zoneless).otherwise(is_serial.fill_null(False)),
        date_only=is_spelt & pl.col("hour").is_null(),
    )


def _shown_order() -> pl.Expr:
    """The order of a date that starts with a full year or names its month, and else null."""
    return (
        pl.when(pl.col("a").str.contains(r"^\d{4}"))
        .then(pl.lit("ymd"))
        .when(pl.col("a").str.contains(r"^\D"))
        .then(pl.lit("mdy"))
        .when(pl.col("b").str.contains(r"^\D"))
        .then(pl.lit("dmy"))
    )


def _hides_order() -> pl.Expr:
    return pl.col("a").is_not_null() & _shown_order().is_null()


def _day(order: pl.Expr) -> pl.Expr:
    """The start of the date a-b-c when read in this order, or null if there is no such date."""

    def pick(letter: str) -> pl.Expr:
        return pl.coalesce(
            pl.when(order == name).then(pl.col("abc"[name.index(letter)])) for name in ORDERS
        )

    year, month = pick("y"), pick("m")
    century = pl.when(year >= "70").then(pl.lit("19")).otherwise(pl.lit("20"))
    year = pl.when(year.str.len_chars() == 2).then(century + year).otherwise(year)
    month = month.str.head(3).replace({name: str(number) for name, number in _MONTHS.items()})
    date = pl.concat_str(year, month, pick("d"), separator="-")
    return _plausible(date.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int64) * DAY)
