"""Reads the record beside a running daemon, without its lock and without changing anything."""

import math
import sqlite3
from collections.abc import Collection
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec

from softsensor.events import Event, EventKind, LabRecord, Quality, UsageError
from softsensor.store import Store
from softsensor.store.database import FILE, FORMAT, among
from softsensor.store.trail import HOUR


class Hour(NamedTuple):
    """The predictions published in one hour with the same quality and reasons."""

    start: float
    quality: Quality
    reasons: tuple[str, ...]
    predictions: int
    total: float | None  # of their values; None if any had no value
    lowest: float | None
    highest: float | None


class RecordReader(Store):
    """The record as it was when opened. SQLite's write-ahead log lets the daemon go on writing."""

    def __init__(self, state_dir: Path) -> None:
        self._name = path = state_dir / FILE
        with ExitStack() as stack:
            try:
                if not path.exists():
                    raise UsageError(
                        f"there is no record in {state_dir}; `softsensor run` keeps one"
                    )
                # Unlike mode=ro, this clears SQLite's side files away when no daemon needs them.
                address = f"{path.absolute().as_uri()}?mode=rw"
                self._connection = stack.enter_context(closing(sqlite3.connect(address, uri=True)))
                self._connection.executescript("PRAGMA query_only = ON; BEGIN")
                if self._run("PRAGMA user_version") != [(FORMAT,)]:  # upgrade a copy
                    folder = Path(stack.enter_context(TemporaryDirectory()))
                    copy = stack.enter_context(closing(sqlite3.connect(folder / FILE)))
                    self._connection.backup(copy)
                    self._connection = copy
                    self._prepare(durable=True)
            except (OSError, sqlite3.Error) as error:
                raise self._failure(error) from error
            self._open = stack.pop_all()

    def end(self, sensor: str) -> float:
        """Of the last hour with a prediction or an estimate for a lab; -inf if there is none."""
        (times,) = self._run(
            "SELECT (SELECT max(start) FROM hours WHERE sensor = ?1), "
            "(SELECT max(sampled_at) FROM published WHERE sensor = ?1 AND estimate IS NOT NULL)",
            sensor,
        )
        return max((t // HOUR * HOUR + HOUR for t in times if t is not None), default=-math.inf)

    def live_from(self, sensor: str) -> float:
        """The first hour in which a daemon published; inf if none has."""
        ((start,),) = self._run("SELECT min(start) FROM hours WHERE sensor = ?", sensor)
        return math.inf if start is None else float(start)

    def labs_between(self, sensor: str, start: float, end: float) -> list[LabRecord]:
        within = "l.sensor = ? AND l.sampled_at >= ? AND l.sampled_at < ?"
        return self._records(f"{within} ORDER BY l.sampled_at, serial", sensor, start, end)

    def hours(self, sensor: str, start: float, end: float) -> list[Hour]:
        """Those that overlap the period, oldest first."""
        sql = "SELECT * FROM hours WHERE sensor = ? AND start > ? AND start < ? ORDER BY start"
        rows = self._run(sql, sensor, start - HOUR, end)
        with self._decoding("the summary of an hour"):
            read = msgspec.json.Decoder(tuple[str, ...]).decode
            return [Hour(row[1], row[2], read(row[3]), *row[4:]) for row in rows]

    def events_between(
        self, sensor: str, kinds: Collection[EventKind], start: float, end: float, limit: int = -1
    ) -> list[Event]:
        """Oldest first, with those that concern all sensors. `limit` keeps the newest."""
        rows = self._run(
            f"SELECT * FROM events WHERE sensor IN (?, '') AND {among('kind', kinds)} "
            "AND time >= ? AND time < ? ORDER BY rowid DESC LIMIT ?",
            *(sensor, start, end, limit),
        )
        return self._events(rows)
