"""Hand-built views, and a daemon's HTTP side that serves them."""

import asyncio
import math
import threading
from contextlib import contextmanager
from types import SimpleNamespace

from aiohttp import web
from msgspec.structs import replace

from softsensor import readouts
from softsensor.daemon.http import application
from softsensor.events import Event, Lab, LabRecord
from softsensor.views.detail import Detail
from softsensor.views.process import ConnectionStats, ProcessStats
from tests.support import free_port

HOUR = 3600.0
NOW = 1_767_268_800.0  # 2026-01-01 12:00 UTC
HOSTILE = (
    "</script><img src=x onerror=window.hacked=1><a href='//127.0.0.1:1/'>x</a>"
    '<!-- "&amp;" \\ %{y} $x$ ${data} #?'
)


def latest(**changes):
    return replace(readouts.Latest(NOW - 1, 0.412, 0.38, 0.45, "good", (), NOW + 30), **changes)


def trained(**changes):
    view = readouts.SensorView(
        name="butane",
        unit="mol %",
        now=NOW,
        prediction=latest(),
        last_reading_at=NOW - 2,
        running=True,
        labs_learned=120,
        labs_held=1,
        labs_refused=1,
        labs_without_inputs=0,
        verdicts={"learned": 120, "held": 1},
        last_lab=0.37,
        last_lab_at=NOW - 3 * HOUR,
        lab_interval=2 * HOUR,
        labs_overdue=False,
        worse_than_last_lab=False,
        score=readouts.Score(50, 0.02, -0.001, 0.92),
        last_lab_score=readouts.Score(50, 0.08, 0.004),
        version=7,
        frozen=False,
        fields=4,
        experts=30,
        weights={"kernel": 0.75, "local_network": 0.25},
        drifts=1,
        retrains=7,
        retrain_failures=0,
        retraining=False,
        tags=[readouts.TagView("TI101", 81.4, "ok"), readouts.TagView("FI102", 12.0, "frozen")],
        inputs=[
            readouts.InputView("TI101", 0.7, 0.031, 600.0),
            readouts.InputView("FI102", 0.3, -1.3, 2700.0),
        ],
        control=None,
    )
    return replace(view, **changes)


def newborn(**changes):
    """A sensor that has seen neither a measurement nor a lab."""
    unknown = dict.fromkeys(["now", "prediction", "last_reading_at", "last_lab", "last_lab_at"])
    zero = ["labs_learned", "labs_held", "version", "fields", "experts", "drifts", "retrains"]
    view = trained(
        name="sulfur",
        lab_interval=None,
        score=readouts.Score(),
        last_lab_score=readouts.Score(),
        verdicts={},
        weights={},
        tags=[readouts.TagView("AI7", None, "missing")],
        inputs=[readouts.InputView("AI7", 0.0, None, None)],
        **unknown,
        **dict.fromkeys(zero, 0),
    )
    return replace(view, **changes)


def under_approval(**changes):
    control = readouts.ControlView(0.012, True, 5, 7, 0.431, readouts.Score(50, 0.015, 0.002))
    return trained(name="propane", version=5, control=control, **changes)


def wave(time):
    return 0.4 + 0.1 * math.sin((time - NOW) / (3 * HOUR))


def record(time, value, verdict="learned", reason="", **more):
    lab = Lab("butane", time, value, time + HOUR, **more)
    return LabRecord(lab, verdict, reason, estimate=wave(time))


def detail(view, **changes):
    """Three days of trend and labs around the view, or nothing if it has no prediction."""
    if view.prediction is None:
        return Detail(view, readouts.Trend([], [], [], [], []), [], [], None)
    time = [NOW - 600 * age for age in range(432, -1, -1)]
    columns = ([wave(at) + shift for at in time] for shift in (0, -0.03, 0.03))
    whole = Detail(
        view,
        readouts.Trend(time, *columns, [0] * len(time)),
        [record(at, wave(at) + 0.01) for at in time[6:-12:12]],
        [Event(NOW - 5 * HOUR, view.name, "drift", "The errors have grown.")],
        readouts.Movement(NOW - 3 * HOUR, 0.05, {"TI101": 0.07, "FI102": -0.03}, 0.01),
    )
    return replace(whole, **changes)


def connected():
    return ProcessStats(ConnectionStats(True, True), ConnectionStats(True, True))


class Source:
    """Stands for the daemon, its engine and its store."""

    def __init__(self):
        self.engine = self.store = self
        self.stats = connected()
        self.messages = []
        self.show()

    def show(self, *details, timezone="UTC"):
        self.details = {each.view.name: each for each in details}
        self.config = SimpleNamespace(sensors=self.details, clock="wall", timezone=timezone)

    def view(self, name):
        return self.details[name].view

    def trend(self, name):
        return self.details[name].trend

    def movement(self, name, since, until):
        if since is None:
            return self.details[name].movement
        move = wave(until or NOW) - wave(since)
        return readouts.Movement(since, move, {"TI101": move}, 0.0, until)

    def unreadable(self, limit):
        return self.messages[-limit:]

    def labs_to_show(self, name, limit):
        return self.details[name].labs[-limit:]

    def events(self, name, limit, kinds):
        return [event for event in self.details[name].events if event.kind in kinds][-limit:]


@contextmanager
def serving(source, port=None):
    """Yields the address at which a thread serves the source."""
    port = port or free_port()
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    runner = web.AppRunner(application(source), shutdown_timeout=0.1)

    async def start():
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()

    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(start(), loop).result()
        yield f"http://127.0.0.1:{port}"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
