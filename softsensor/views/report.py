"""The report: what it holds, and the one HTML file that it becomes."""

from string import Template
from typing import Literal

import msgspec
from msgspec import Struct

from softsensor.events import Quality
from softsensor.views.detail import Detail
from softsensor.views.page import files

Outcome = Literal["better", "unclear", "worse"]
Finding = Literal["useful", "useless", "unproven", "unknown"]

SCRIPTS = ("plotly.min.js", "elements.js", "charts.js", "sensor.js", "evidence.js", "chapters.js")


class Contest(Struct):
    """The sensor against one rival. Ratios are of RMSE, and None if the rival never erred."""

    rival: str
    rmse: float
    ratio: float | None
    bounds: tuple[float, float] | None  # a 90% interval of the ratio; None from too few labs
    outcome: Outcome


class Conclusion(Struct):
    """The conclusion on one sensor, or on all of a report's."""

    finding: Finding
    tone: Quality
    headline: str
    cautions: list[str]
    contests: list[Contest]


class BatchErrors(Struct):
    """The errors at the scored labs of one production batch."""

    start: float
    labs: int
    rmse: dict[str, float]  # by method
    bias: float
    final_error: float  # at its last lab


class ScoredLabs(Struct):
    """The labs and estimates that a conclusion rests on. The first `warm_up` are not scored."""

    warm_up: int
    time: list[float]
    value: list[float]
    estimates: dict[str, list[float]]  # by method
    rmse: float
    bias: float
    coverage: float
    batches: list[BatchErrors]
    good_labs: int | None  # those that count and had a `good` estimate; None if that is not known
    good_rmse: float | None


class Excursions(Struct):
    """Runs of labs outside the spec, and what the sensor made of them."""

    caught: int
    missed: int
    false_calls: int
    unlearnt: int  # labs outside the spec that are in none of these counts
    warning_hours: float | None  # the mean, over those caught
    margin: float | None  # the labs' mean distance inside the nearer limit


class Driven(Struct):
    """An input that an operator or a loop seems to move in answer to lab results."""

    name: str
    correlation: float
    declared: bool  # the sign of its gain is given in control.manipulated


class Chapter(Struct):
    """One sensor's part of the report."""

    detail: Detail
    verdict: Conclusion
    evidence: ScoredLabs | None
    excursions: Excursions | None
    driven: list[Driven]
    qualities: dict[Quality, int]  # predictions by quality
    reasons: list[tuple[str, int]]  # the commonest reasons, with their predictions


class Document(Struct):
    """All that a replay's report shows. It is embedded in the HTML file as JSON."""

    version: str
    timezone: str
    sources: list[str]  # the names of the config and the history files
    problems: list[str]
    joined_by_lines: bool
    verdict: Conclusion
    chapters: list[Chapter]


def html(document: Struct, title: str, script: str) -> str:
    """One file, in which the script of this name draws the document."""
    text = {name: path.read_text(encoding="utf-8") for name, path in files().items()}
    return Template(text["report.html"]).substitute(
        title=title,
        style=text["style.css"],
        # With no "<" in it, nothing in a user's text can end the element that holds the data.
        data=msgspec.json.encode(document).decode().replace("<", "\\u003c"),
        scripts="\n".join(f"<script>\n{text[name]}</script>" for name in (*SCRIPTS, script)),
    )
