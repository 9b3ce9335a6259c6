"""The `files` section: what history files do not say about themselves."""

from typing import Literal

from softsensor.config.values import Duration, Section
from softsensor.config.zones import check_zone

DateOrder = Literal["dmy", "mdy", "ymd"]
Decimal = Literal["point", "comma"]
MeasurementRole = Literal["time", "tag", "value", "quality"]
LabRole = Literal[
    "sensor",
    "sampled_at",
    "reported_at",
    "value",
    "id",
    "sampled_from",
    "withdrawn",
    "quality",
    "replicate",
]
Headings = str | tuple[str, ...]  # two headings are a date and a time of day


class Spelling(Section, frozen=True):
    """The keys that measurement files and lab files share."""

    names: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)
    timezone: str | None = None
    date_order: DateOrder | None = None
    decimal: Decimal | None = None
    encoding: str | None = None
    sheet: str | None = None
    good_quality: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_zone(self.timezone)
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(
                f"`encoding` {self.encoding!r} is not known; use one such as cp1252 or utf-16"
            ) from None


class MeasurementFiles(Spelling, frozen=True):
    """How to read the measurement files."""

    columns: dict[MeasurementRole, Headings] = {}  # noqa: RUF012
    between_points: Literal["hold", "line"] = "hold"
    stepped: tuple[str, ...] = ()


class LabFiles(Spelling, frozen=True):
    """How to read the lab files."""

    columns: dict[LabRole, Headings] = {}  # noqa: RUF012
    where: dict[str, str] = {}  # noqa: RUF012
    delays: dict[str, Duration] = {}  # noqa: RUF012
    repeats: Literal["keep", "drop"] | None = None


class Files(Section, frozen=True):
    """How `replay` reads history files. An error names any key that a file needs."""

    measurements: MeasurementFiles = MeasurementFiles()
    labs: LabFiles = LabFiles()
