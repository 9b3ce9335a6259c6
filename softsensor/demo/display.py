"""What the demo shows: a live chart on a terminal, and otherwise a line now and then."""

import time
from collections import deque
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from softsensor.config import Config
from softsensor.demo.plant import HOUR, PERIOD
from softsensor.readouts import SensorView

LIMIT = 7.0  # the most impurity that the spec allows
LAB_DELAY = HOUR
_ROWS_SHOWN = 36 * 60
_LINE_EVERY = 3.0
_LABS_TO_JUDGE = 5
_DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))  # of a braille cell: [row][column]


class Point(NamedTuple):
    """What the chart shows at one minute of the plant."""

    estimate: float | None
    truth: float
    last_lab: float | None
    limit: float = LIMIT


class ExcursionCounter:
    """Counts the times that the labs went over the limit, and how early the estimate was there."""

    def __init__(self) -> None:
        self._count = self._caught = 0
        self._lab_over = False
        self._lead = 0.0
        # Seconds that the estimate had been over the limit, at each row back to a lab's sample.
        self._over_for = deque([0.0], maxlen=round(LAB_DELAY / PERIOD) + 1)

    def add(self, point: Point) -> None:
        over, lab_over = ((value or 0) > point.limit for value in (point.estimate, point.last_lab))
        self._over_for.append(self._over_for[-1] + PERIOD if over else 0)
        if lab_over and not self._lab_over:
            self._count += 1
            if at_sample := self._over_for[0]:
                self._caught += 1
                self._lead = at_sample - PERIOD + LAB_DELAY
        self._lab_over = lab_over

    def __str__(self) -> str:
        if not self._count:
            return "No lab has been off spec yet."
        text = f"Excursions caught ahead of the lab: {self._caught} of {self._count}"
        return text + (f", the latest by {self._lead / HOUR:.1f} h." if self._caught else ".")


# Drawn in this order, so that the estimate lies on top.
_STYLES = {"limit": "red", "last_lab": "yellow", "truth": "bright_black", "estimate": "bold cyan"}
_LEGEND = Text.assemble(
    "36 hours:  ",
    ("━ estimate  ", _STYLES["estimate"]),
    ("━ the last lab  ", _STYLES["last_lab"]),
    ("━ spec  ", _STYLES["limit"]),
    ("━ the truth, unseen by the daemon", _STYLES["truth"]),
)


class Display:
    """Shows the demo while its `with` block lasts: as a chart if it can, and else as lines."""

    def __init__(self, path: Path, config: Config) -> None:
        self._console = console = Console(highlight=False, markup=False)
        can_draw = console.is_interactive and not console.options.ascii_only
        self._live = Live(console=console, auto_refresh=False) if can_draw else None
        self._points: deque[Point] = deque(maxlen=_ROWS_SHOWN)
        self._view: SensorView | None = None
        self._excursions = ExcursionCounter()
        self._said_at = time.monotonic()
        self._say(
            "A simulated distillation column runs in fast time. A lab measures its impurity\n"
            "every two hours and reports an hour late. The daemon is told only the tags' names.\n"
            f"The spec allows {LIMIT:g} %, which the column first exceeds after about 40 seconds.\n"
            f"\nStatus page: http://{config.http.listen}/\n"
            f"Broker:      {config.mqtt.address}\n"
            f"Also try:    softsensor status {path}\n"
            "Ctrl-C stops it.\n"
        )

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()
        elif self._view:
            self._say(f"{_score(self._view)} {self._excursions}")

    def update(self, view: SensorView, points: list[Point]) -> None:
        self._view = view
        self._points += points
        for point in points:
            self._excursions.add(point)
        lines = _now(view), _risk(view), _score(view), str(self._excursions)
        if self._live:
            width, height = self._console.size
            chart = _chart(list(self._points), max(width - 9, 10), min(max(height - 17, 4), 16))
            self._live.update(Group(_LEGEND, *chart, "", *lines), refresh=True)
        elif time.monotonic() - self._said_at >= _LINE_EVERY:
            self._said_at = time.monotonic()
            self._say(" ".join(lines))

    def _say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)


def _now(view: SensorView) -> str:
    latest = view.prediction
    if latest is None or latest.value is None:
        return "No estimate yet."
    return (
        f"Estimate {latest.value:.2f} {view.unit} ({latest.low:.2f} to {latest.high:.2f}), "
        f"{latest.quality}; {view.labs_learned} labs learned."
    )


def _risk(view: SensorView) -> str:
    latest = view.prediction
    if latest is None or latest.off_spec is None or latest.heading is None:
        return "The risk is not known yet."
    return f"Risk of being off spec {latest.off_spec:.0%}; heading for {latest.heading:.2f}."


def _score(view: SensorView) -> str:
    ours, theirs = view.score.rmse, view.last_lab_score.rmse
    if view.score.labs < _LABS_TO_JUDGE or ours is None or not theirs:
        return "Too few labs to judge it by yet."
    verdict = f"{1 - ours / theirs:.0%} better" if ours < theirs else "not better yet"
    return f"RMSE: soft sensor {ours:.3f}, last lab {theirs:.3f} ({verdict})."


def _chart(points: list[Point], width: int, height: int) -> list[Text]:
    """Lines of braille, each of whose cells has two dots across and four down."""
    shown = [
        points[i] for x in range(2 * width) if (i := x * _ROWS_SHOWN // 2 // width) < len(points)
    ]
    values = [value for point in shown for value in point if value is not None] or [0.0]
    top, span = max(values), max(values) - min(values) or 1.0
    cells: dict[tuple[int, int], tuple[int, str]] = {}
    for name, style in _STYLES.items():
        levels = [
            (x, round((top - value) / span * (4 * height - 1)))
            for x, point in enumerate(shown)
            if (value := getattr(point, name)) is not None
        ]
        for (_, before), (x, level) in pairwise(levels):
            for y in range(min(before, level), max(before, level) + 1):
                dots, owner = cells.get((y // 4, x // 2), (0, style))
                cells[y // 4, x // 2] = (dots if owner == style else 0) | _DOTS[y % 4][x % 2], style
    lines = []
    for row in range(height):
        line = Text(f"{top - span * (row + 0.5) / height:6.2f} │", no_wrap=True)
        for column in range(width):
            dots, style = cells.get((row, column), (0, ""))
            line.append(chr(0x2800 + dots) if dots else " ", style)
        lines.append(line)
    return lines
