"""The report: what it holds, and the one HTML file that it becomes."""

from string import Template
from typing import Literal

import msgspec
from msgspec import Struct

from softsensor.events import Quality
from softsensor.views.detail import Detail
from softsensor.views.page import files

Outcome = Literal["better", "unclear", "worse"]

SCRIPTS = ("plotly.min.js", "elements.js", "charts.js", "sensor.js", "evidence.js", "report.js")


class Contest(Struct):
    """The sensor against one rival. Ratios are of RMSE, and None if the rival never erred."""

    rival: str
    rmse: float
    ratio: float | None
    bounds: tuple[float, float] | None  # a 90% interval of the ratio; None from too few labs
    outcome: Outcome


class Verdict(Struct):
    tone: Quality
    headline: str
    cautions: list[str]
    contests: list[Contest]


class Batch(Struct):
    start: float
    labs: int
    rmse: dict[str, float]  # by method
    bias: float
    final_error: float  # at its last lab


class Evidence(Struct):
    """The scored labs as columns, of which the first `warm_up` do not count."""

    warm_up: int
    time: list[float]
    value: list[float]
    estimates: dict[str, list[float]]  # by method
    rmse: float
    bias: float
    coverage: float
    batches: list[Batch]


class Driven(Struct):
    """An input that looks driven by earlier labs."""

    name: str
    correlation: float
    declared: bool  # the sign of its gain is given in control.manipulated


class Chapter(Struct):
    """One sensor's part of the report."""

    detail: Detail
    verdict: Verdict
    evidence: Evidence | None
    driven: list[Driven]
    qualities: dict[Quality, int]  # predictions by quality
    reasons: list[tuple[str, int]]  # the commonest reasons, with their predictions


class Document(Struct):
    version: str
    timezone: str
    sources: list[str]  # the names of the config and the history files
    problems: list[str]
    joined_by_lines: bool
    chapters: list[Chapter]


def html(document: Document) -> str:
    text = {name: path.read_text(encoding="utf-8") for name, path in files().items()}
    return Template(text["report.html"]).substitute(
        style=text["style.css"],
        # With no "<" in it, nothing in a user's text can end the element that holds the data.
        data=msgspec.json.encode(document).decode().replace("<", "\\u003c"),
        scripts="\n".join(f"<script>\n{text[name]}</script>" for name in SCRIPTS),
    )
