"""The OPC UA output. The server has its own process, so that no client can hold up the daemon.

This module is the daemon's side, and does not load asyncua.
"""

import asyncio
import contextlib
import importlib.util
import logging
import math
import time
from asyncio.subprocess import Process
from collections import Counter
from collections.abc import Sequence

import msgspec

from softsensor.config import Config
from softsensor.config.opcua import OpcUaOutput
from softsensor.daemon.outputs.opcua.feed import FIELDS, READY, Setup, Update
from softsensor.daemon.workers import child_command, child_options
from softsensor.events import FatalError, Predictions, UsageError

log = logging.getLogger(__name__)

_LONGEST_START = 100.0  # seconds, which is within the unit's watchdog
_LONGEST_STOP = 3.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0  # before a restart
_encode = msgspec.json.Encoder().encode_lines


class OpcUaServer:
    """Keeps the server's process running, and feeds it each sensor's newest prediction."""

    def __init__(self, settings: OpcUaOutput, config: Config) -> None:
        units = {name: sensor.unit for name, sensor in config.sensors.items()}
        with_spec = [name for name, sensor in config.sensors.items() if sensor.spec]
        self._setup = Setup(settings, str(config.state_dir / "opcua"), units, with_spec)
        self._live = config.clock == "wall"
        self._counts: Counter[str] = Counter()
        self._newest: dict[str, Update] = {}
        self._unsent: dict[str, Update] = {}
        self._news = asyncio.Event()
        self._process: Process | None = None
        self._keeper: asyncio.Task[None] | None = None

    async def start(self) -> None:
        if not importlib.util.find_spec("asyncua"):
            raise UsageError(
                "the OPC UA output needs asyncua; install softsensor with its `opcua` extra, "
                "as in pip install '.[opcua]'"
            )
        self._keeper = asyncio.create_task(self._keep_running(await self._launch()))

    def publish(self, predictions: Sequence[Predictions]) -> None:
        wall, now = time.time(), time.monotonic()
        for each in predictions:
            name, stamp = each.sensor, float(each.time[-1])
            life = float(each.valid_until[-1]) - (wall if self._live else stamp)
            expires = now + life if math.isfinite(life) else now
            self._counts[name] += 1
            values = [field.newest(each, self._counts[name]) for field in FIELDS]
            update = Update(name, stamp, int(each.status[-1]), expires, values)
            self._newest[name] = self._unsent[name] = update
        self._news.set()

    async def stop(self) -> None:
        if self._keeper:
            self._keeper.cancel()
            await asyncio.wait([self._keeper])
        await self._end()

    async def _launch(self) -> Process:
        try:
            self._process = process = await asyncio.create_subprocess_exec(
                *child_command(f"{__name__}.serving"), **child_options()
            )
            assert process.stdin
            assert process.stdout
            process.stdin.write(_encode([self._setup]))
            answer = await asyncio.wait_for(process.stdout.readline(), _LONGEST_START)
            if answer == READY:
                return process
            cause = answer.decode().strip() or "its process ended; the log says why"
        except OSError as error:  # which includes a timeout
            cause = error.strerror or "its process did not start in time"
        await self._end()
        raise FatalError(f"cannot serve OPC UA at {self._setup.settings.listen}: {cause}")

    async def _keep_running(self, process: Process) -> None:
        while True:
            async with asyncio.TaskGroup() as group:
                feeding = group.create_task(self._feed(process))
                status = await process.wait()
                feeding.cancel()
            log.error("the OPC UA server ended with status %s, and is started again", status)
            process = await self._relaunch()

    async def _relaunch(self) -> Process:
        pause = _FIRST_PAUSE
        while True:
            await asyncio.sleep(pause)
            try:
                return await self._launch()
            except FatalError as error:
                log.error("%s", error)
                pause = min(2 * pause, _LONGEST_PAUSE)

    async def _feed(self, process: Process) -> None:
        """While the pipe is full, newer predictions replace those that wait."""
        assert process.stdin
        self._unsent = dict(self._newest)
        with contextlib.suppress(ConnectionError):
            while True:
                self._news.clear()
                process.stdin.write(_encode(self._unsent.values()))
                self._unsent.clear()
                await process.stdin.drain()
                await self._news.wait()

    async def _end(self) -> None:
        if process := self._process:
            assert process.stdin
            process.stdin.close()  # at which it makes every value bad, and leaves
            try:
                await asyncio.wait_for(process.wait(), _LONGEST_STOP)
            except TimeoutError:
                with contextlib.suppress(ProcessLookupError):
                    process.kill()
                await process.wait()
