"""What was ordered, configured, announced and published, in order."""

import math
import sqlite3
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from softsensor.config import Config
from softsensor.config.plain import differences, plain
from softsensor.events import QUALITIES, Command, Event, EventKind, Predictions
from softsensor.store.database import FILE, Database, among, as_json

HOUR = 3600.0
_NEWEST_CONFIG = "SELECT document FROM configs ORDER BY rowid DESC LIMIT 1"


class TrailTables(Database):
    """The tables `commands`, `configs`, `events` and `hours`."""

    def next_command_id(self) -> int:
        return int(self._run("SELECT coalesce(max(id), 0) + 1 FROM commands")[0][0])

    def add_command(self, command: Command) -> None:
        self._insert("commands", astuple(command))

    def commands(self, sensor: str | None = None) -> list[Command]:
        names = Command.__struct_fields__
        whose = "? IS NULL" if sensor is None else "sensor = ?"  # an OR would not use the index
        sql = f"SELECT * FROM commands WHERE {whose} ORDER BY id, rowid"
        rows = [dict(zip(names, row, strict=True)) for row in self._run(sql, sensor)]
        with self._decoding("the operators' commands"):
            return msgspec.convert(rows, list[Command])

    def add_config(self, time: float, config: Config) -> None:
        """If it differs from the one before, keep it, with an event for each difference."""
        old, new = self.newest_config(), msgspec.json.decode(as_json(plain(config)))
        if old != new:
            self._insert("configs", (time, as_json(new)))
        if old is None:
            self.add_event(Event(time, "", "config", f"first config: {', '.join(config.sensors)}"))
        for path, change in differences(old, new) if old else ():
            sensor, key = path[1] if path[0] == "sensors" else "", ".".join(path)
            detail: dict[str, str | float | None] = {"key": key, "change": change}
            self.add_event(Event(time, sensor, "config", f"config: {key}: {change}", detail))

    def newest_config(self) -> dict[str, Any] | None:
        rows = self._run(_NEWEST_CONFIG)
        with self._decoding("the config that ran last"):
            return msgspec.json.decode(rows[0][0], type=dict[str, Any]) if rows else None

    def add_event(self, event: Event) -> None:
        self._insert("events", (*astuple(event)[:-1], as_json(event.detail)))

    def events(
        self,
        sensor: str | None = None,
        limit: int | None = 100,
        kinds: Collection[EventKind] = (),
        since: float | None = None,
    ) -> list[Event]:
        """Oldest first. A sensor's include those that concern all. `limit` keeps the newest."""
        whose = "? IS NULL" if sensor is None else "sensor IN (?, '')"
        rows = self._run(
            f"SELECT * FROM events WHERE {whose} AND {among('kind', kinds)} AND time >= ? "
            "ORDER BY rowid DESC LIMIT ?",
            *(sensor, -math.inf if since is None else since, -1 if limit is None else limit),
        )
        return self._events(rows)

    def _events(self, rows: list[Any]) -> list[Event]:
        """Oldest first, from rows that are newest first."""
        with self._decoding("the audit trail"):
            return [Event(*row[:-1], detail=msgspec.json.decode(row[-1])) for row in rows[::-1]]  # type: ignore[misc]

    def count_events(self, sensor: str) -> dict[str, int]:
        sql = "SELECT kind, count(*) FROM events WHERE sensor = ? GROUP BY 1"
        return dict(self._run(sql, sensor))

    def add_to_hours(self, published: list[Predictions]) -> None:
        """Counts one sensor's predictions into the summary of each hour, by quality and reasons."""
        time, value, status = (
            np.concatenate([getattr(each, column) for each in published])
            for column in ("time", "value", "status")
        )
        kinds: dict[tuple[str, ...], int] = {}
        reasons = [kinds.setdefault(r, len(kinds)) for each in published for r in each.reasons]
        keys = np.column_stack([time // HOUR * HOUR, status, reasons])
        starts = np.flatnonzero(np.append(True, (keys[1:] != keys[:-1]).any(axis=1)))
        counts = np.diff(starts, append=len(time))
        summaries = (each.reduceat(value, starts) for each in (np.add, np.fmin, np.fmax))
        texts = [as_json(kind) for kind in kinds]
        table = np.column_stack([keys[starts], counts, *summaries]).tolist()
        for hour, code, kind, *numbers in table:
            self._run(
                "INSERT INTO hours VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
                "predictions = predictions + excluded.predictions, total = total + excluded.total, "
                "lowest = min(lowest, excluded.lowest), highest = max(highest, excluded.highest)",
                *(published[0].sensor, hour, QUALITIES[int(code)], texts[int(kind)], *numbers),
            )


def last_config(state_dir: Path) -> dict[str, Any] | None:
    """The config that ran last, if that can be read. A daemon may be running on the state."""
    address = f"{(state_dir / FILE).absolute().as_uri()}?mode=rw"
    with suppress(sqlite3.Error, ValueError), closing(sqlite3.connect(address, uri=True)) as file:
        ((document,),) = file.execute(_NEWEST_CONFIG).fetchall()
        return msgspec.json.decode(document, type=dict[str, Any])
    return None
