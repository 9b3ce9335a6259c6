"""Stands in for a daemon that is stopped, so that the operator's commands work on its state."""

import asyncio
import os
import time
from collections.abc import Callable, Collection
from functools import cached_property
from typing import TypeVar

from softsensor.config import Config
from softsensor.daemon import control
from softsensor.daemon.operations import Operations
from softsensor.engine import Engine, Retrain
from softsensor.readouts import SensorView
from softsensor.store import Store
from softsensor.store.database import FILE

T = TypeVar("T")


def perform(config: Config, request: control.Request) -> object:
    """A request that only reads commits nothing, so it leaves even an older format as it is."""
    creates = isinstance(
        request, control.EnterLab | control.Order | control.Backfill | control.ImportLabs
    )
    if not (creates or (config.state_dir / FILE).exists()):
        raise control.NoDaemonError(
            f"no daemon is running, and there is no state in {config.state_dir}; "
            "start it with `softsensor run`"
        )

    def status(views: list[SensorView]) -> control.Status:
        return control.Status(config.mqtt.address, [], "", False, views, running=False)

    with Store.open(config.state_dir, brief=True) as store:
        host = _Stopped(config, store)
        if creates:
            store.add_config(time.time(), config)
        answer = asyncio.run(Operations(host, store, status).perform(request, os.getuid()))
        if creates:
            store.commit()
        return answer


class _Stopped:
    """Has an engine that is given no readings, and whose clock stands still."""

    def __init__(self, config: Config, store: Store) -> None:
        self.config, self._store, self._now = config, store, time.time()
        self._retrains: list[Retrain] = []

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.config, self._store, self._now)

    def change(self, action: Callable[[Engine, float], T]) -> T:
        result = action(self.engine, self._now)
        self._retrains += self.engine.advance(self._now).retrains
        self._store.commit()
        return result

    async def settle(self, sensors: Collection[str]) -> None:
        while self._retrains or not self.engine.settled(sensors):
            if self._retrains:
                self.engine.accept(self._retrains.pop(0).run(), self._now)
            self.change(lambda *_: None)
