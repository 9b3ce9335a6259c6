"""The engine's journal, and what the drivers read from it."""

import logging
import math
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from msgspec.structs import astuple

from softsensor.engine.columns import align
from softsensor.engine.journal import RETIRED, Version
from softsensor.events import Event, EventKind, Lab, LabRecord, UsageError, Verdict, iso
from softsensor.learning.types import LADDER, MEMO, Arrays, Example, Snapshot
from softsensor.store.database import FILE, Database
from softsensor.store.packing import pack, pack_bands, unpack, unpack_bands

UNREADABLE_KEPT = 10_000  # messages, each cut to the next limit
UNREADABLE_BYTES = 4096

log = logging.getLogger(__name__)


class Store(Database):
    @classmethod
    def open(cls, state_dir: Path) -> Self:
        return cls(state_dir / FILE)

    @classmethod
    def temporary(cls) -> Self:
        return cls(None)

    def save_as(self, state_dir: Path) -> None:
        """Become the state in `state_dir`, unless that holds labs which this store lacks."""
        with self.open(state_dir) as target:
            ours = {_result(record) for record in self.labs()}
            if lost := [record for record in target.labs() if _result(record) not in ours]:
                raise UsageError(
                    f"{state_dir} holds {len(lost)} labs that this replay lacks, such as "
                    f"{lost[0].lab.sensor} at {iso(lost[0].sampled_at)}; add them with `softsensor "
                    "lab export` and --labs, or move the folder away"
                )
            self._copy_to(target._connection)

    # Labs

    def add_lab(self, record: LabRecord) -> None:
        self._insert("labs", (None, *_row(record)))
        ((record.serial,),) = self._run("SELECT last_insert_rowid()")

    def update_lab(self, record: LabRecord) -> None:
        self._insert("labs", (record.serial, *_row(record)))

    def versions_of(self, lab: Lab) -> list[LabRecord]:
        column, key = ("sampled_at", lab.sampled_at) if lab.id is None else ("id", lab.id)
        rows = self._run(f"SELECT * FROM labs WHERE sensor = ? AND {column} = ?", lab.sensor, key)
        return [_record(row) for row in sorted(rows)]

    def labs(
        self,
        sensor: str | None = None,
        since: float | None = None,
        limit: int | None = None,
        verdicts: Collection[Verdict] = (),
    ) -> list[LabRecord]:
        rows = self._run(
            f"SELECT * FROM labs WHERE {_of_sensor(sensor)} AND sampled_at >= ? "
            f"AND {_among('verdict', verdicts)} ORDER BY sampled_at DESC, serial DESC LIMIT ?",
            *(sensor, -math.inf if since is None else since, *verdicts, _most(limit)),
        )
        return [_record(row) for row in reversed(rows)]

    def count_labs(self, sensor: str) -> dict[str, int]:
        return dict(
            self._run("SELECT verdict, count(*) FROM labs WHERE sensor = ? GROUP BY 1", sensor)
        )

    def last_turn(self, sensor: str) -> int:
        return self._run("SELECT max(turn) FROM examples WHERE sensor = ?", sensor)[0][0] or 0

    def turns(self, sensor: str, after: int = 0, through: float = math.inf) -> list[int]:
        rows = self._run(
            "SELECT turn FROM labs WHERE sensor = ? AND verdict = 'learned' "
            "AND turn > ? AND turn <= ? ORDER BY turn",
            *(sensor, after, through),
        )
        return [turn for (turn,) in rows]

    def add_example(self, sensor: str, inputs: Sequence[str], example: Example) -> None:
        names = msgspec.json.encode(inputs).decode()
        self._run("INSERT OR IGNORE INTO layouts (inputs) VALUES (?)", names)
        ((layout,),) = self._run("SELECT layout FROM layouts WHERE inputs = ?", names)
        e = example
        numbers = (e.turn, e.time, e.value, e.period, e.noise, e.step, e.batch_start)
        memo = e.memo.astype("<f8").tobytes()
        self._insert("examples", (sensor, *numbers, layout, memo, pack_bands(e.bands)))

    def examples(
        self,
        sensor: str,
        inputs: Sequence[str],
        turns: Sequence[int] | None = None,
        rename: Callable[[str], str] = str,
    ) -> list[Example]:
        rows = self._run(
            "SELECT * FROM examples WHERE sensor = ? AND turn IN (SELECT value FROM json_each(?)) "
            "ORDER BY turn",
            sensor,
            msgspec.json.encode(
                self.turns(sensor) if turns is None else [*map(int, turns)]
            ).decode(),
        )
        layouts = {}
        for layout in {row[-3] for row in rows}:
            ((names,),) = self._run("SELECT inputs FROM layouts WHERE layout = ?", layout)
            layouts[layout] = tuple(map(rename, msgspec.json.decode(names)))
        return [_example(row, layouts[row[-3]], tuple(inputs)) for row in rows]

    def keep_unreadable(self, time: float, topic: str, payload: bytes, reason: str) -> None:
        """Keep a message on a lab topic that could not be decoded."""
        self._insert("unreadable", (time, topic, payload[:UNREADABLE_BYTES], reason))
        self._run("DELETE FROM unreadable WHERE rowid <= last_insert_rowid() - ?", UNREADABLE_KEPT)

    def unreadable(self, limit: int | None = 100) -> list[tuple[float, str, bytes, str]]:
        return self._run("SELECT * FROM unreadable ORDER BY rowid DESC LIMIT ?", _most(limit))[::-1]

    # Snapshots and checkpoints, which can both be done without

    def add_snapshot(self, sensor: str, version: Version, snapshot: Snapshot) -> None:
        turns = np.array([snapshot.through, *snapshot.retained])
        self._insert("snapshots", (sensor, *version, pack({**snapshot.arrays, "": turns})))

    def snapshots(self, sensor: str) -> list[Version]:
        sql = "SELECT number, through, made_for FROM snapshots WHERE sensor = ? ORDER BY number"
        return [Version(*row) for row in self._run(sql, sensor)]

    def snapshot(self, sensor: str, number: int) -> Snapshot | None:
        sql = "SELECT arrays FROM snapshots WHERE sensor = ? AND number = ?"
        for arrays in _whole(self._run(sql, sensor, number), f"{sensor}: model version {number}"):
            through, *retained = arrays.pop("").tolist()
            return Snapshot(through, tuple(retained), arrays)
        return None

    def retire_snapshot(self, sensor: str, number: int) -> None:
        sql = "UPDATE snapshots SET through = ? WHERE sensor = ? AND number = ?"
        self._run(sql, RETIRED, sensor, number)

    def drop_snapshot(self, sensor: str, number: int) -> None:
        self._run("DELETE FROM snapshots WHERE sensor = ? AND number = ?", sensor, number)

    def add_checkpoint(self, sensor: str, arrays: Arrays, *, replace: bool) -> None:
        if replace:
            self._run("DELETE FROM checkpoints WHERE sensor = ?", sensor)
        self._insert("checkpoints", (sensor, pack(arrays)))

    def checkpoints(self, sensor: str) -> list[Arrays]:
        rows = self._run("SELECT arrays FROM checkpoints WHERE sensor = ? ORDER BY rowid", sensor)
        return _whole(rows, f"{sensor}: a checkpoint of the input history")

    # The record of what happened

    def set_standing(self, sensor: str, document: bytes) -> None:
        self._insert("standings", (sensor, document))

    def standing(self, sensor: str) -> bytes | None:
        rows = self._run("SELECT document FROM standings WHERE sensor = ?", sensor)
        return rows[0][0] if rows else None

    def add_event(self, event: Event) -> None:
        self._insert(
            "events", (event.sensor, event.kind, msgspec.json.encode(event, enc_hook=float))
        )

    def events(
        self, sensor: str | None = None, limit: int | None = 100, kinds: Collection[EventKind] = ()
    ) -> list[Event]:
        rows = self._run(
            f"SELECT document FROM events WHERE {_of_sensor(sensor)} AND {_among('kind', kinds)} "
            "ORDER BY rowid DESC LIMIT ?",
            *(sensor, *kinds, _most(limit)),
        )
        return [msgspec.json.decode(document, type=Event) for (document,) in reversed(rows)]


def _of_sensor(sensor: str | None) -> str:
    return "? IS NULL" if sensor is None else "sensor = ?"


def _among(column: str, values: Collection[str]) -> str:
    return f"{column} IN ({','.join('?' * len(values))})" if values else "TRUE"


def _most(limit: int | None) -> int:
    return -1 if limit is None else limit


def _row(record: LabRecord) -> tuple[object, ...]:
    lab, verdict, reason, _, *rest = astuple(record)
    return (*astuple(lab), verdict, reason, *rest)


def _record(row: Any) -> LabRecord:
    serial, lab, withdrawn, (verdict, reason, *rest) = row[0], row[1:8], row[8], row[9:]
    return LabRecord(Lab(*lab, withdrawn=bool(withdrawn)), verdict, reason, serial, *rest)  # type: ignore[misc]


def _result(record: LabRecord) -> object:
    return record.lab.sensor, record.sampled_at, record.lab.withdrawn or record.lab.value


def _example(row: Any, stored: tuple[str, ...], inputs: tuple[str, ...]) -> Example:
    sensor, turn, time, value, period, noise, step, batch_start, _, memo, blob = row
    bands = unpack_bands(blob, len(stored))
    if bands is None:
        log.warning("%s: the inputs stored with the lab at %s are damaged", sensor, iso(time))
        bands = np.full((len(LADDER), len(inputs)), np.nan)
    elif stored != inputs:
        bands = align(bands, stored, inputs, np.nan)
    memo = np.frombuffer(memo, "<f8") if len(memo) == 8 * MEMO else np.full(MEMO, np.nan)
    return Example(turn, time, value, bands, period, memo, noise, bool(step), batch_start)


def _whole(rows: list[Any], what: str) -> list[Arrays]:
    unpacked = [unpack(blob) if isinstance(blob, bytes) else None for (blob,) in rows]
    if any(arrays is None for arrays in unpacked):
        log.warning("%s is damaged; going on without it, as the labs are kept apart", what)
    return [arrays for arrays in unpacked if arrays is not None]
