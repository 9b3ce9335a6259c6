"""Merges a backfill into the record, a little at a time, so that predictions go on.

A merge only adds. It can be cut short and run again, with the same result.
"""

import asyncio
import math
import time
from collections.abc import Callable, Collection, Iterable
from functools import partial
from itertools import chain, islice
from typing import Protocol, TypeVar

from softsensor.config import Config
from softsensor.engine import Engine, Source
from softsensor.engine.training import REPLAYED
from softsensor.events import Event, UsageError
from softsensor.learning.types import Arrays
from softsensor.store import Store
from softsensor.store.samples import Sample
from softsensor.verdicts import Verdict

T = TypeVar("T")
_AT_ONCE = 100  # samples or labs between two turns


class Host(Protocol):
    """The owner of the engine. Read its parts each time, since a reload replaces them."""

    @property
    def config(self) -> Config: ...
    @property
    def engine(self) -> Engine: ...
    def change(self, action: Callable[[Engine, float], T]) -> T: ...
    async def settle(self, sensors: Collection[str]) -> None: ...


async def merge(host: Host, store: Store, backfill: Store, by: str) -> str:
    """Returns what it did, in a line for each sensor."""
    config = backfill.newest_config() or {}
    if unknown := [name for name in config["sensors"] if name not in host.config.sensors]:
        raise UsageError(f"the running daemon has no sensor named {unknown[0]}; reload it first")
    running = (store.newest_config() or {}).get("sensors", {})
    lines = []
    for name, settings in config["sensors"].items():
        done = await _merge_sensor(host, store, backfill, name)
        event = Event(time.time(), name, "backfill", f"backfill by {by}: {done}")
        host.change(lambda *_: store.add_event(event))  # noqa: B023 (it is called at once)
        later = "" if settings == running.get(name) else " Reload the daemon to use the new config."
        lines.append(f"{name}: {done}{later}")
    return "\n".join(lines)


async def _merge_sensor(host: Host, store: Store, backfill: Store, name: str) -> str:
    await host.settle([name])
    before = _errors(store, name)
    for drawn, published in backfill.published(name):
        store.add_published(name, drawn, published, backtest=True)
    parts: Iterable[Sample | Arrays] = chain(backfill.samples(name), backfill.checkpoints(name))
    joined = await in_turns(host, parts, lambda engine, part, now: engine.fill(name, part, now))
    labs = (record.lab for record in sorted(backfill.labs(name), key=lambda r: r.serial))
    added = await in_turns(host, labs, lambda e, lab, now: e.enter(lab, "", now, Source.BACKFILL))
    await host.settle([name])
    after = _errors(store, name)
    done = f"{joined} labs were given inputs, and {added} added"
    if both := before.keys() & after.keys():
        errors = f"RMSE {_rms(before, both):.4g} before and {_rms(after, both):.4g} after"
        return f"{done}; {errors}, forecasting the newest {len(both)} labs."
    return f"{done}."


async def in_turns(host: Host, items: Iterable[T], take: Callable[[Engine, T, float], int]) -> int:
    def take_some(some: list[T], engine: Engine, now: float) -> int:
        return sum(take(engine, item, now) for item in some)

    total, rest = 0, iter(items)
    while some := list(islice(rest, _AT_ONCE)):
        total += host.change(partial(take_some, some))
        await asyncio.sleep(0)
    return total


def _errors(store: Store, name: str) -> dict[int, float]:
    """By serial, of the model's forecast for each lab before it learnt that lab."""
    errors = {
        record.serial: float(store.lesson(record.serial).member_forecasts[0]) - record.lab.value
        for record in store.labs(name, limit=REPLAYED, verdicts=[Verdict.LEARNED])
        if record.lab.value is not None and not record.lab.censored
    }
    return {serial: error for serial, error in errors.items() if not math.isnan(error)}


def _rms(errors: dict[int, float], serials: Iterable[int]) -> float:
    squares = [errors[serial] ** 2 for serial in serials]
    return math.sqrt(sum(squares) / len(squares))
