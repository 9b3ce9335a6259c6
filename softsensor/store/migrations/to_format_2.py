"""Format 1 kept a lab, its verdict and its inputs together, and each sensor's orders in one blob.

Format 2 parts the record from what is derived, and keeps each order as a row.
"""

import math
from collections import defaultdict
from sqlite3 import Connection, Row
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple, replace

from softsensor.events import Command, Event
from softsensor.learning.types import LADDER
from softsensor.store.packing import pack, unpack_bands
from softsensor.store.schema import FORMAT_2
from softsensor.verdicts import Cause

_TABLES = "labs layouts examples snapshots checkpoints standings events unreadable".split()  # noqa: SIM905
_RETIRED = -1  # as a snapshot's `through`

# Format 1 had only a sentence for the cause: by verdict, the start of each one.
_CAUSES = {
    "waiting": {"": Cause.NOT_DUE},
    "held": {"": Cause.FAR_OFF},
    "learned": {
        "confirmed by an operator": Cause.CONFIRMED_BY_OPERATOR,
        "confirmed by the next": Cause.CONFIRMED_BY_NEXT,
        "": Cause.ORDINARY,
    },
    "rejected": {"far from": Cause.EARLY_OUTLIER, "": Cause.UNCONFIRMED},
    "set_aside": {
        "unknown sensor": Cause.UNKNOWN_SENSOR,
        "its value": Cause.NOT_A_NUMBER,
        "future stamp": Cause.FUTURE_STAMP,
        "sampled_from": Cause.REVERSED_PERIOD,
        "no history": Cause.NO_HISTORY,
        "plant down": Cause.PLANT_DOWN,
        "excluded": Cause.EXCLUDED,
        "": Cause.NO_FLOW,
    },
    "superseded": {"a withdrawal": Cause.WITHDRAWAL, "": Cause.CORRECTED},
    "withdrawn": {"": Cause.TAKEN_BACK},
}


class _Approval(msgspec.Struct):
    """An approved model, as format 1 kept it."""

    version: int
    turns: list[int]
    through: int
    time: float
    spread: float


class _Recalibration(msgspec.Struct):
    """A declared recalibration, as format 1 kept it."""

    tag: str
    at: float
    gain: float
    offset: float


class _Standing(msgspec.Struct, forbid_unknown_fields=True):
    """A sensor's orders and declarations, which format 1 kept as one document."""

    versions: int = 0
    drifts: int = 0
    retrains: int = 0
    retrain_failures: int = 0
    frozen_at: int | None = None
    approvals: list[_Approval] = []
    calibrations: list[_Recalibration] = []
    renames: list[tuple[str, str]] = []
    exclusions: list[tuple[float, float]] = []
    turnaround: float | None = None


def migrate(connection: Connection) -> None:
    _Upgrade(connection).run()


class _Upgrade:
    """Moves the old tables aside, fills the new ones from them, and drops them."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._orders: dict[tuple[str, object], list[Event]] = defaultdict(list)
        self._recalibrations: dict[str, list[int]] = defaultdict(list)
        self._last_id = 0

    def run(self) -> None:
        for table in _TABLES:
            self._rows(f"ALTER TABLE {table} RENAME TO old_{table}")
        for statement in FORMAT_2.split(";"):
            self._rows(statement)
        for table in ("layouts", "checkpoints", "unreadable"):
            self._rows(f"INSERT INTO {table} SELECT * FROM old_{table} ORDER BY rowid")
        self._events()
        self._labs()
        self._rows(
            "INSERT INTO snapshots SELECT sensor, number, through, coalesce((SELECT max(due) FROM "
            "verdicts v WHERE v.sensor = s.sensor AND lab_index <= through), 0), made_for, "
            f"0, through = {_RETIRED}, 0, (SELECT json_group_array(serial) FROM verdicts v WHERE "
            "v.sensor = s.sensor AND lab_index <= through), arrays FROM old_snapshots s"
        )
        for sensor, document in self._rows("SELECT * FROM old_standings"):
            self._standing(sensor, msgspec.json.decode(document, type=_Standing))
        self._rows("UPDATE snapshots SET last_command = ?", self._last_id)
        self._samples()
        for table in _TABLES:
            self._rows(f"DROP TABLE old_{table}")

    def _rows(self, sql: str, *values: object) -> list[Any]:
        cursor = self._connection.cursor()
        cursor.row_factory = Row
        return cursor.execute(sql, values).fetchall()

    def _insert(self, table: str, *values: object) -> None:
        self._rows(
            f"INSERT OR REPLACE INTO {table} VALUES ({','.join('?' * len(values))})", *values
        )

    def _events(self) -> None:
        for (document,) in self._rows("SELECT document FROM old_events ORDER BY rowid"):
            event = msgspec.json.decode(document, type=Event)
            self._insert("events", *astuple(event)[:-1], msgspec.json.encode(event.detail).decode())
            if event.kind == "command":
                self._orders[event.sensor, event.detail.get("action")].append(event)

    def _labs(self) -> None:
        labs: dict[object, list[Row]] = defaultdict(list)
        for row in self._rows("SELECT * FROM old_labs ORDER BY serial"):
            labs[row["sensor"], row["sampled_at"] if row["id"] is None else row["id"]].append(row)
        for versions in labs.values():
            for row in versions:
                self._lab(row, versions)

    def _lab(self, row: Row, versions: list[Row]) -> None:
        serial, sensor, sampled_at, reason = (
            row[name] for name in ("serial", "sensor", "sampled_at", "reason")
        )
        starts = _CAUSES[row["verdict"]]
        cause = next(cause for start, cause in starts.items() if reason.startswith(start))
        # A version that lost to another must go on losing, whatever their stamps say.
        lost = cause in (Cause.CORRECTED, Cause.TAKEN_BACK)
        rank = 0.0 if lost else row["reported_at"]
        received_at = 0.0 if cause is Cause.FUTURE_STAMP else None
        confirmed = reason.startswith("confirmed by an operator")
        self._insert("labs", serial, versions[0]["serial"], rank, received_at, confirmed, *row[1:9])
        same_sample = [each for each in versions if each["sampled_at"] == sampled_at]
        due = max(sampled_at, min(each["reported_at"] for each in same_sample))
        index = row["turn"] if row["verdict"] == "learned" else None
        sql = "SELECT value, noise, step, memo FROM old_examples WHERE sensor = ? AND turn = ?"
        ((value, noise, step, forecasts),) = self._rows(sql, sensor, index) or [(None,) * 4]
        self._insert(
            "verdicts",
            *(serial, sensor, row["verdict"], cause, reason, due, index, "level only" in reason),
            *(cause in (Cause.NOT_DUE, Cause.UNKNOWN_SENSOR), False),
            *((value, noise) if row["censored"] else (None, None)),
            *(step, forecasts),
        )
        if row["estimate"] is not None:
            start = sampled_at if row["sampled_from"] is None else row["sampled_from"]
            self._insert("published", sensor, start, sampled_at, *row[12:17], False)

    def _samples(self) -> None:
        sql = (
            "SELECT e.*, inputs, censored, sampled_at, coalesce(sampled_from, sampled_at) AS start "
            "FROM old_examples e JOIN old_labs USING (sensor, turn) "
            "JOIN old_layouts USING (layout) WHERE e.rowid = ?"
        )
        for (rowid,) in self._rows("SELECT rowid FROM old_examples ORDER BY turn"):
            for row in self._rows(sql, rowid):
                batch_start = row["batch_start"] if math.isfinite(row["batch_start"]) else None
                self._insert(
                    "samples",
                    *(row["sensor"], row["start"], row["sampled_at"], row["time"], row["period"]),
                    *(0.0, 0.0 if row["censored"] else row["noise"], batch_start, None),
                    msgspec.json.encode(self._recalibrations[row["sensor"]]).decode(),
                    *(row["layout"], row["bands"]),
                    (100 * ~np.isnan(_bands(row))).astype(np.uint8).tobytes(),
                )

    def _standing(self, sensor: str, standing: _Standing) -> None:
        changes = [
            Command("recalibration", **msgspec.to_builtins(c)) for c in standing.calibrations
        ]
        self._recalibrations[sensor] = self._add(sensor, changes)
        self._add(
            sensor, [Command("rename", tag=old, new_tag=new) for old, new in standing.renames]
        )
        self._add(sensor, [Command("exclude", at=at, until=end) for at, end in standing.exclusions])
        if standing.turnaround is not None:
            self._add(sensor, [Command("turnaround", at=standing.turnaround)])
        approvals = [Command("approve", version=each.version) for each in standing.approvals]
        for command, each in zip(self._add(sensor, approvals), standing.approvals, strict=True):
            self._pin(sensor, command, each)
        if (through := standing.frozen_at) is not None:
            sql = "SELECT max(number), through FROM snapshots WHERE sensor = ? AND NOT retired"
            ((version, last),) = self._rows(sql, sensor)
            sql = "SELECT turn FROM old_labs WHERE sensor = ? AND verdict = 'learned' AND turn > ?"
            turns = [turn for (turn,) in self._rows(sql, sensor, last or 0) if turn <= through]
            (command,) = self._add(sensor, [Command("freeze", version=version or 0)])
            self._pin(sensor, command, _Approval(version or 0, turns, through, 0.0, 0.0))

    def _add(self, sensor: str, commands: list[Command]) -> list[int]:
        """Who gave each, when and why is only in the events: the newest go with the newest."""
        events = self._orders[sensor, commands[0].action][-len(commands) :] if commands else []
        ids = []
        for command, event in zip(
            commands, [None] * (len(commands) - len(events)) + [*events], strict=True
        ):
            self._last_id += 1
            command = replace(command, sensor=sensor, id=self._last_id)
            if event:
                by, note = (str(event.detail.get(key) or "") for key in ("by", "note"))
                command = replace(command, by=by, note=note, time=event.time)
            self._insert("commands", *astuple(command))
            ids.append(command.id)
        return ids

    def _pin(self, sensor: str, command: int, model: _Approval) -> None:
        sql = "SELECT made_for FROM snapshots WHERE sensor = ? AND number = ?"
        ((made_for,),) = self._rows(sql, sensor, model.version) or [("",)]
        sql = "SELECT serial FROM old_labs WHERE sensor = ? AND verdict = 'learned' AND turn <= ?"
        labs = [serial for (serial,) in self._rows(f"{sql} ORDER BY turn", sensor, model.through)]
        rows = self._rows(
            "SELECT e.*, inputs FROM old_examples e JOIN old_layouts USING (layout) WHERE "
            f"sensor = ? AND turn IN ({','.join(map(str, model.turns))}) ORDER BY turn",
            sensor,
        )
        if len({row["layout"] for row in rows}) > 1:  # the inputs changed, so it needs a refit
            rows, made_for = [], ""
        columns: dict[str, Any] = {
            "bands": [_bands(row) for row in rows],
            "memo": [np.frombuffer(row["memo"], "<f8") for row in rows],
        }
        names = "turn", "time", "value", "bands", "period", "memo", "noise", "step", "batch_start"
        later = pack({n: np.array(columns.get(n) or [row[n] for row in rows]) for n in names})
        facts = model.version, model.time, model.spread, made_for, command
        self._insert("pins", sensor, command, *facts, msgspec.json.encode(labs).decode(), later)


def _bands(row: Row) -> Any:
    width = len(msgspec.json.decode(row["inputs"]))
    bands = unpack_bands(row["bands"], width)
    return np.full((len(LADDER), width), np.nan) if bands is None else bands
