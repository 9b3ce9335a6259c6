"""The demo: a broker, the real daemon as a process of its own, and the plant in fast time."""

import asyncio
import contextlib
import logging
import signal
import socket
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path

import msgspec
import yaml

from softsensor.config import Config, load
from softsensor.daemon import control
from softsensor.daemon.mqtt import Connection
from softsensor.daemon.stream import Message
from softsensor.demo.display import LAB_DELAY, LIMIT, Display, Point
from softsensor.demo.plant import DAY, HOUR, PERIOD, SENSOR, TAGS, Column, PlantRow
from softsensor.events import FatalError, iso

SPEED = 7200.0  # seconds of the plant in each of ours
_HEAD_START = 365 * DAY  # the plant starts this far in the past, and slows down if it catches up
_MOST_AHEAD = 240  # rows that may be sent but not yet estimated
_TICK = 0.1


async def show(duration: float | None, listen: str | None) -> None:
    """Runs until `duration` seconds of plant have been shown, or a signal comes."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    with tempfile.TemporaryDirectory(prefix="softsensor-demo-") as folder:
        path = Path(folder, "demo.yaml")
        async with _broker() as url:
            config = _configure(path, url, listen or f"127.0.0.1:{_free_port(9464)}")
            async with _daemon(path) as daemon:
                ends = [asyncio.create_task(each) for each in (stop.wait(), daemon.wait())]
                playing = asyncio.create_task(_play(path, config, duration))
                await asyncio.wait([playing, *ends], return_when=asyncio.FIRST_COMPLETED)
                playing.cancel()
                with contextlib.suppress(asyncio.CancelledError):
                    await playing
                if daemon.returncode and not stop.is_set():
                    log = path.with_suffix(".log").read_text().splitlines()
                    raise FatalError(f"the daemon stopped: {log[-1] if log else 'it was killed'}")


async def _play(path: Path, config: Config, duration: float | None) -> None:
    async def status() -> control.Status | None:
        with contextlib.suppress(FatalError):
            return await asyncio.to_thread(
                control.ask, config.state_dir, control.AskStatus(), control.Status
            )
        return None

    while not (found := await status()) or found.offline:
        await asyncio.sleep(_TICK)
    feed = _PlantClient(config)
    with Display(path, config) as display:
        feeding = asyncio.create_task(feed.run())
        end = time.monotonic() + (duration or float("inf"))
        try:
            while time.monotonic() < end and not feeding.done():
                await asyncio.sleep(min(0.25, end - time.monotonic()))
                if found := await status():
                    display.update(found.sensors[0], feed.take_points())
        finally:
            feeding.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await feeding


class _ReceivedEstimate(msgspec.Struct):
    """The part of a prediction message that the chart needs."""

    time: str
    value: float | None


class _PlantClient:
    """Publishes the plant's rows and labs, and pairs each estimate with the truth."""

    def __init__(self, config: Config) -> None:
        topic = f"{config.mqtt.prefix}/{SENSOR}/prediction"
        self._connection = Connection(config.mqtt, "plant", "demo-plant", [topic], self._hear)
        self._column = Column(start=(time.time() - _HEAD_START) // HOUR * HOUR, lab_delay=LAB_DELAY)
        self._awaited: dict[str, tuple[float, float | None]] = {}  # time: truth and last lab
        self._points: list[Point] = []
        self._last_lab: float | None = None

    def take_points(self) -> list[Point]:
        points, self._points = self._points, []
        return points

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._connection.run())
            row = self._column.step()
            while True:
                await asyncio.sleep(_TICK)
                session = self._connection.session
                if session and self._connection.stats.subscribed:
                    for _ in range(round(SPEED * _TICK / PERIOD)):
                        if row.time <= time.time() and len(self._awaited) < _MOST_AHEAD:
                            session.publish(self._messages(row))
                            row = self._column.step()

    def _messages(self, row: PlantRow) -> list[tuple[str, bytes]]:
        messages: list[tuple[str, object]] = []
        for lab in row.labs:
            result = {"sensor": lab.sensor, "sampled_at": lab.sampled_at, "value": lab.value}
            messages.append(("plant/labs/column", result | {"reported_at": lab.reported_at}))
            self._last_lab = lab.value
        messages.append(("plant/measurements/column", {"time": row.time, "values": row.readings}))
        self._awaited[iso(row.time)] = row.truth, self._last_lab
        return [(topic, msgspec.json.encode(payload)) for topic, payload in messages]

    def _hear(self, messages: list[Message]) -> None:
        for message in messages:
            prediction = msgspec.json.decode(message.payload, type=_ReceivedEstimate)
            if known := self._awaited.get(prediction.time):
                self._points.append(Point(prediction.value, *known))
            self._awaited = {t: each for t, each in self._awaited.items() if t > prediction.time}


def _configure(path: Path, url: str, listen: str) -> Config:
    document = {
        "mqtt": {"url": url, "protocol": "3.1.1"},
        "http": {"listen": listen},
        "state_dir": "state",
        "clock": "data",
        "sensors": {SENSOR: {"inputs": list(TAGS), "unit": "%", "spec": {"max": LIMIT}}},
    }
    path.write_text(yaml.safe_dump(document))
    return load(path)


@contextlib.asynccontextmanager
async def _broker() -> AsyncIterator[str]:
    """It takes a port of its own, so that no real daemon can mistake it for the plant's."""
    try:
        from amqtt.broker import Broker
    except ImportError:
        raise FatalError(
            "the demo needs its broker; in the checkout, run: pip install '.[demo]'"
        ) from None
    logging.disable(logging.CRITICAL)  # the broker's chatter would tear the display
    address = f"127.0.0.1:{_free_port()}"
    broker = Broker(
        {
            "listeners": {"default": {"type": "tcp", "bind": address}},
            "plugins": {
                "amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}
            },
        }
    )
    await broker.start()
    try:
        yield f"mqtt://{address}"
    finally:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(broker.shutdown(), 5)


@contextlib.asynccontextmanager
async def _daemon(path: Path) -> AsyncIterator[asyncio.subprocess.Process]:
    command = sys.executable, "-m", "softsensor.demo.child_daemon", path
    with path.with_suffix(".log").open("w") as log:
        daemon = await asyncio.create_subprocess_exec(
            *command, stdin=asyncio.subprocess.PIPE, stdout=log, stderr=log
        )
    try:
        yield daemon
    finally:
        with contextlib.suppress(ProcessLookupError):
            daemon.terminate()
        await daemon.wait()


def _free_port(preferred: int = 0) -> int:
    try:
        probe = socket.create_server(("127.0.0.1", preferred))
    except OSError:
        probe = socket.create_server(("127.0.0.1", 0))
    with probe:
        port: int = probe.getsockname()[1]
    return port
