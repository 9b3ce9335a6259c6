"""The daemon's life: starting its parts, reloading the config, and stopping."""

import asyncio
import contextlib
import logging
import os
import signal
from pathlib import Path

from softsensor.config import Config, load
from softsensor.daemon import control, http, listening, outputs, systemd
from softsensor.daemon.credentials import Credentials
from softsensor.daemon.inbox import Inbox
from softsensor.daemon.link import Link, bad_status
from softsensor.daemon.operations import Operations
from softsensor.daemon.outputs.topics import Topics
from softsensor.daemon.pipeline import Pipeline
from softsensor.engine import Engine
from softsensor.events import FatalError, UsageError
from softsensor.readouts import SensorView
from softsensor.store import Store
from softsensor.views.process import ProcessStats

log = logging.getLogger(__name__)

_NEED_RESTART = ("state_dir", "http", "clock", "outputs")


def run(source: Path | Config) -> None:
    path, config = (source, load(source)) if isinstance(source, Path) else (None, source)
    systemd.check_state_dir(config.state_dir)
    Credentials.read(config.mqtt)
    with Store.open(config.state_dir) as store:
        asyncio.run(Service(path, config, store).run())


class Service:
    """Starts the daemon's parts, and acts on signals, reloads and failures, one at a time."""

    def __init__(self, path: Path | None, config: Config, store: Store) -> None:
        self.store, self.stats = store, ProcessStats()
        self._path = path
        self._inbox = Inbox(self.stats, live=config.clock == "wall")
        self._link = Link(config, self._inbox, self.stats)
        self._pipeline = Pipeline(config, store, self._inbox, self._link, self.stats)
        self._tasks: dict[Link | Pipeline, asyncio.Task[None]] = {}
        self._outputs: list[outputs.Output] = []  # beside the topics
        self._operations = Operations(self._pipeline, store, self._status)
        # A future asks for a reload, and is given the refusal, if any.
        self._news: asyncio.Queue[signal.Signals | Exception | asyncio.Future[str | None]]
        self._news = asyncio.Queue()

    @property
    def config(self) -> Config:
        return self._pipeline.config

    @property
    def engine(self) -> Engine:
        return self._pipeline.engine

    async def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._news.put_nowait, number)
        async with contextlib.AsyncExitStack() as stack:
            await stack.enter_async_context(http.serving(self, self.config.http))
            stack.push_async_callback(self._shut_down)
            await self._start_outputs()
            self._start_work()
            await self._serve_operator(stack)
            self._announce("running")
            while True:
                news = await self._news.get()
                if isinstance(news, asyncio.Future):
                    news.set_result(await self._reload())
                elif news is signal.SIGHUP:
                    await self._reload()
                else:
                    break
            systemd.notify("STOPPING=1")
            if isinstance(news, Exception):
                raise news
            await self._finish_and_save()
        log.info("stopped, with the state saved")

    async def _serve_operator(self, stack: contextlib.AsyncExitStack) -> None:
        server = await listening.listen(self.config.state_dir, self._perform)
        stack.callback((self.config.state_dir / control.SOCKET).unlink, missing_ok=True)
        stack.callback(server.close)

    async def _perform(self, request: control.Request | control.Reload, uid: int) -> object:
        if not isinstance(request, control.Reload):
            return await self._operations.perform(request, uid)
        if self._path and self._path.resolve() != Path(os.fsdecode(request.path)).resolve():
            raise UsageError(f"the daemon on this state runs another config, {self._path}")
        outcome: asyncio.Future[str | None] = asyncio.Future()
        self._news.put_nowait(outcome)
        if refusal := await outcome:
            raise UsageError(refusal)
        return None

    def _status(self, views: list[SensorView]) -> control.Status:
        broker, stats = self.config.mqtt.address, self.stats
        return control.Status(
            broker,
            stats.offline,
            self._link.presence,
            stats.reload_failed,
            views,
            lab_file_faults=stats.lab_file_faults,
        )

    async def _reload(self) -> str | None:
        """Returns why it failed, if it did."""
        systemd.notify("RELOADING=1")
        self.stats.reloads += 1
        try:
            config = self._read_again()
        except (UsageError, FatalError) as error:
            return self._fail_reload(f"the new config is refused, and the old one stays: {error}")
        old = self.config
        if not Link.outlasts(old, config):
            await self._end(self._link)
            self._link = Link(config, self._inbox, self.stats)
        await self._finish_and_save()
        self._pipeline.reconfigure(config, self._link)
        if not outputs.outlast(old, config):
            await self._stop_outputs()
        self._start_work()
        self._link.publish(bad_status(old, name) for name in old.sensors.keys() - config.sensors)
        try:
            await self._start_outputs()  # which can take seconds, so predictions go on meanwhile
        except (UsageError, FatalError) as error:
            return self._fail_reload(f"an output is down until the next reload: {error}")
        self.stats.reload_failed = False
        self._announce("reloaded")
        return None

    def _fail_reload(self, why: str) -> str:
        self.stats.reload_failed = True
        log.error("%s", why)
        systemd.notify(f"READY=1\nSTATUS=The last reload failed: {why.partition(':')[0]}")
        return why

    def _read_again(self) -> Config:
        config = load(self._path) if self._path else self.config
        for key in _NEED_RESTART:
            if getattr(config, key) != getattr(self.config, key):
                raise UsageError(f"a change of `{key}` needs a restart")
        Credentials.read(config.mqtt)
        return config

    async def _finish_and_save(self) -> None:
        await self._end(self._pipeline)
        self._pipeline.turn()
        self._pipeline.save()

    async def _start_outputs(self) -> None:
        """Those that are not running yet."""
        for settings in self.config.outputs[len(self._outputs) :]:
            output = outputs.create(settings, self.config)
            await output.start()
            self._outputs.append(output)
            self._pipeline.outputs.append(output)

    async def _stop_outputs(self) -> None:
        while self._outputs:
            await self._outputs.pop().stop()

    def _start_work(self) -> None:
        self._pipeline.outputs = [Topics(self.config, self._link, self.stats), *self._outputs]
        self._start(self._link)
        self._start(self._pipeline)

    async def _shut_down(self) -> None:
        await self._end(self._pipeline)
        await Topics(self.config, self._link, self.stats).stop()
        await self._stop_outputs()
        await self._end(self._link)

    def _announce(self, state: str) -> None:
        text = f"{state}, with {len(self.config.sensors)} sensor(s)"
        log.info("%s; state in %s", text, self.config.state_dir)
        systemd.notify(f"READY=1\nSTATUS={text.capitalize()}")

    def _start(self, part: Link | Pipeline) -> None:
        async def watch() -> None:
            try:
                await part.run()
            except ExceptionGroup as group:
                self._news.put_nowait(group.exceptions[0])

        if part not in self._tasks:
            self._tasks[part] = asyncio.create_task(watch())

    async def _end(self, part: Link | Pipeline) -> None:
        if task := self._tasks.pop(part, None):
            task.cancel()
            await asyncio.wait([task])
