"""The status page: its files, and the data that it asks for."""

from bisect import bisect_left
from importlib.util import find_spec
from operator import add
from pathlib import Path

from msgspec import Struct
from msgspec.structs import astuple, replace

from softsensor.config import Config
from softsensor.events import QUALITIES
from softsensor.readouts import SensorView, Trend
from softsensor.views.process import ProcessStats
from softsensor.words import abridged

ASSETS = Path(__file__).with_name("assets")
LABS_SHOWN = 24  # the chart's span, unless the reader picks one


def chart_script() -> Path:
    """The script that the plotly package ships. Its Python side is never imported."""
    spec = find_spec("plotly")
    assert spec
    assert spec.origin
    return Path(spec.origin).with_name("package_data") / "plotly.min.js"


def files() -> dict[str, Path]:
    """Every file of the page, by the name that it is served under."""
    return {path.name: path for path in (*ASSETS.iterdir(), chart_script())}


class Daemon(Struct):
    """What the page says of the process, above any sensor."""

    clock: str
    timezone: str | None
    sensors: int
    offline: list[str]
    reload_failed: bool
    lab_file_faults: list[str]

    @classmethod
    def of(cls, config: Config, stats: ProcessStats) -> "Daemon":
        sensors = len(config.sensors)
        return cls(
            config.clock,
            config.timezone,
            sensors,
            stats.offline,
            stats.reload_failed,
            abridged(stats.lab_file_faults),
        )


def brief(view: SensorView) -> SensorView:
    """The view without its lists, which the table of all sensors does not show."""
    return replace(view, tags=[], inputs=[], weights={}, verdicts={})


def until_now(trend: Trend, view: SensorView) -> Trend:
    """History ends at the last reading, so an outage that still goes on is added."""
    bad = view.prediction and view.prediction.quality == "bad"
    if not (bad and trend.time and view.now and view.now > trend.time[-1]):
        return trend
    nothing, status = [None, None], [QUALITIES.index("bad")] * 2
    outage = [trend.time[-1], view.now], nothing, nothing, nothing, status
    return Trend(*map(add, astuple(trend), outage))


def recent(trend: Trend, view: SensorView, span: float | None) -> Trend:
    """The last `span` seconds of the trend."""
    if span is None and view.lab_interval:
        span = LABS_SHOWN * view.lab_interval
    if span is None or not trend.time:
        return trend
    first = bisect_left(trend.time, trend.time[-1] - span)
    return Trend(*(column[first:] for column in astuple(trend)))
