"""The daemon's one hot path: inbox to engine to broker, in turns.

A turn never awaits, so everything else sees the engine and the store at rest. Within it,
predictions go out first; labs are acknowledged and events sent only once they are committed.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from softsensor.config import Config
from softsensor.daemon.courier import Courier
from softsensor.daemon.folders import FolderWatch
from softsensor.daemon.inbox import Inbox
from softsensor.daemon.link import Link
from softsensor.daemon.ordering import LabsFirst
from softsensor.daemon.outputs import Output
from softsensor.daemon.pacing import Allowance
from softsensor.daemon.retraining import Retrainer
from softsensor.daemon.systemd import Watchdog
from softsensor.engine import Engine, Fitted, Handover
from softsensor.events import Event, Predictions, UsageError
from softsensor.memory import tidy_up
from softsensor.store import Store
from softsensor.views.process import ProcessStats
from softsensor.wire import Decoder, encode_event

log = logging.getLogger(__name__)
T = TypeVar("T")

_TICK = 0.2  # the longest wait between turns
_LONGEST_INTAKE = 0.02  # of one turn, so that the sockets and HTTP get theirs
_MOST_ROWS = 2000  # inside an engine that waits for a retrain; further ones wait in the inbox
_MOST_UNSENT_EVENTS = 1000  # events kept for the broker while it is away; the store has them all
_SAVE_EVERY = 8  # seconds in which every sensor is saved, a share of them each second
_REST = 0.02  # seconds for which a busy daemon leaves the socket to fill


class Pipeline:
    """Owns the engine, and is the only one to change it."""

    def __init__(
        self, config: Config, store: Store, inbox: Inbox, link: Link, stats: ProcessStats
    ) -> None:
        self._store, self._inbox, self._stats = store, inbox, stats
        self._unsent_events: deque[Event] = deque(maxlen=_MOST_UNSENT_EVENTS)
        self._published = asyncio.Event()
        self._failure: Exception | None = None
        self.outputs: list[Output] = []
        self._build(config, link, handover=None, decoder=None)

    def reconfigure(self, config: Config, link: Link) -> None:
        """Call it between runs, once the state is saved. Unchanged sensors go on as they are."""
        handover, decoder = self.engine.hand_over(config), self._courier.decoder
        del self.engine, self._courier, self._retrainer  # there may be room for only one engine
        tidy_up()
        self._build(config, link, handover, decoder)

    def _build(
        self, config: Config, link: Link, handover: Handover | None, decoder: Decoder | None
    ) -> None:
        self.config, self.link = config, link
        self._store.add_config(time.time(), config)
        self.engine = Engine(config, self._store, time.time(), handover)
        self._courier = Courier(config, self.engine, self._store, self._stats, decoder)
        self._labs_first = LabsFirst(self._inbox, link.labs, enabled=config.clock == "data")
        # With `clock: data` predictions wait for the worker, so it must not starve.
        self._retrainer = Retrainer(
            self._fitted, self._after_prediction, 10 if config.clock == "wall" else 1
        )
        self._store.commit()
        tidy_up()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for job in (self._work, self._tick, self._save_in_parts, self._retrainer.run):
                tasks.create_task(job())
            faults = self._stats.folder_faults
            faults.clear()
            for folder in self.config.lab_folders:
                tasks.create_task(FolderWatch(folder, self, self._store, faults).run())

    def turn(self) -> None:
        with self._all_or_nothing():
            self._turn()

    def change(self, action: Callable[[Engine, float], T]) -> T:
        """What the action does to the engine has taken effect, and is durable, on return."""
        with self._all_or_nothing():
            result = action(self.engine, time.time())
            self._turn()
            self._store.commit()
        return result

    async def settle(self, sensors: Collection[str]) -> None:
        while not self.engine.settled(sensors):
            await asyncio.sleep(_REST)

    def save(self, share: float = 1.0) -> None:
        with self._all_or_nothing():
            self.engine.save(share, time.time())
            self._store.commit()

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """After a change that failed halfway, nothing more is committed or acknowledged."""
        if self._failure:
            raise self._failure
        try:
            yield
        except UsageError:
            raise
        except Exception as error:
            self._failure = error
            raise

    def _turn(self) -> None:
        inbox, labs = self._inbox, self.link.labs.session
        since = inbox.oldest
        self._take_measurements()
        took_labs = bool(inbox.labs)
        self._courier.labs(inbox.labs, until=time.monotonic() + _LONGEST_INTAKE)
        # While messages wait, time stands at the first of them: its stamp may still be open.
        step = self.engine.advance(inbox.oldest or time.time())
        self._publish(step.predictions, since)
        if took_labs or step.events or step.retrains or step.unfinished:
            self._store.commit()
        if labs and not inbox.labs:
            labs.acknowledge()
        if inbox.labs or step.unfinished:
            inbox.stirred.set()
        self._send_events(step.events)
        for retrain in step.retrains:
            self._retrainer.submit(retrain)
        self._stats.backlog = inbox.waiting + self.engine.backlog

    async def _work(self) -> None:
        inbox, received = self._inbox, self._stats.measurements
        watchdog, allowance, seen = Watchdog(), Allowance(), received.messages
        while True:
            await inbox.stirred.wait()
            inbox.stirred.clear()
            await self._labs_first.check()
            with allowance.spending():
                self.turn()
            watchdog.feed()
            session, crowded = self.link.measurements.session, received.messages > seen + 1
            if self._can_take() or inbox.stirred.is_set():
                inbox.stirred.set()
                await asyncio.sleep(0)
            elif session and crowded and allowance.overdrawn:
                session.rest(_REST)
            seen = received.messages

    async def _tick(self) -> None:
        while True:
            self._inbox.stirred.set()
            await asyncio.sleep(_TICK)

    async def _save_in_parts(self) -> None:
        due = time.monotonic()
        while True:
            due = max(due + 1, time.monotonic())
            await asyncio.sleep(due - time.monotonic())
            await self._after_prediction()
            self.save(1 / _SAVE_EVERY)

    async def _after_prediction(self) -> None:
        """Waits for the moment after a prediction, when a steady feed leaves most time."""
        if self.config.clock == "wall":
            self._published.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(_TICK):
                    await self._published.wait()

    def _can_take(self) -> bool:
        if not self._inbox or self._labs_first.holding or self.link.congested:
            return False
        return self.config.clock == "wall" or self.engine.backlog < _MOST_ROWS

    def _take_measurements(self) -> None:
        deadline = time.monotonic() + _LONGEST_INTAKE
        while self._can_take() and time.monotonic() < deadline:
            if messages := self._inbox.take():
                self._courier.measurements(messages)
            else:
                self._courier.gap(self._inbox.oldest or time.time())

    def _publish(self, predictions: list[Predictions], since: float | None) -> None:
        if not predictions:
            return
        for output in self.outputs:
            output.publish(predictions)
        self._published.set()
        if since is not None:
            self._stats.latency.observe(max(time.time() - since, 0))

    def _send_events(self, events: list[Event]) -> None:
        for event in events:
            level = (
                logging.WARNING if event.kind in ("retrain_failed", "unapproved") else logging.INFO
            )
            limit = {"kind": (event.kind, event.sensor), "burst": 30}
            log.log(level, "%s: %s", event.sensor, event.message, extra=limit)
        if self.link.measurements.session is None:
            self._unsent_events += events
            return
        messages = [
            encode_event(self.config.mqtt.prefix, each) for each in (*self._unsent_events, *events)
        ]
        self._unsent_events.clear()
        if messages := messages + self._courier.decoder.requests():
            self.link.publish(messages)

    def _fitted(self, fitted: Fitted) -> None:
        with self._all_or_nothing():
            self.engine.accept(fitted, time.time())
        self._inbox.stirred.set()
