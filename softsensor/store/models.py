"""Snapshots, pinned models, copies of the candidates, and checkpoints of the input history."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import msgspec
import numpy as np

from softsensor.learning.types import Arrays, Example, Snapshot
from softsensor.store.database import Database, as_json
from softsensor.store.packing import pack, unpack

log = logging.getLogger(__name__)


class Version(NamedTuple):
    """A stored snapshot's label."""

    number: int
    through: int  # the index of its last lab
    due: float  # when that lab was due
    made_for: str  # the learner's format and the inputs that it was fitted for
    last_command: int  # the id of the last one on record when it was fitted
    retired: bool = False  # its labs have been revised, so no new model may build on it


class Pin(NamedTuple):
    """A frozen or approved model: a snapshot, and its own copy of the labs learnt after that."""

    version: int  # 0 before the first retrain
    time: float
    spread: float  # of the labs then
    made_for: str
    last_command: int
    labs: list[int]  # the serials of all its labs, for a learner that cannot run the snapshot
    later: list[Example] | None  # None if they are damaged


class ModelTables(Database):
    """The tables `snapshots`, `pins`, `candidates` and `checkpoints`."""

    def add_snapshot(
        self, sensor: str, version: Version, snapshot: Snapshot, labs: list[int]
    ) -> None:
        indices = np.array([snapshot.through, *snapshot.retained])
        self._insert(
            "snapshots",
            (sensor, *version, False, as_json(labs), pack({**snapshot.arrays, "": indices})),
        )

    def snapshots(self, sensor: str) -> list[Version]:
        """Oldest first."""
        sql = "SELECT number, through, due, made_for, last_command, retired FROM snapshots"
        return [
            Version(*row) for row in self._run(f"{sql} WHERE sensor = ? ORDER BY number", sensor)
        ]

    def snapshot(self, sensor: str, number: int) -> Snapshot | None:
        """None if it is gone or damaged."""
        sql = "SELECT arrays FROM snapshots WHERE sensor = ? AND number = ?"
        for arrays in _undamaged(
            self._run(sql, sensor, number), f"{sensor}: model version {number}"
        ):
            through, *retained = arrays.pop("").tolist()
            return Snapshot(through, tuple(retained), arrays)
        return None

    def snapshot_labs(self, sensor: str, number: int) -> list[int]:
        """The serials of the labs that it had learnt."""
        sql = "SELECT labs FROM snapshots WHERE sensor = ? AND number = ?"
        with self._decoding(f"the labs of model version {number} of {sensor}"):
            return msgspec.json.decode(self._run(sql, sensor, number)[0][0], type=list[int])

    def retire_snapshots(self, sensor: str, after: int) -> None:
        sql = "UPDATE snapshots SET retired = 1 WHERE sensor = ? AND number > ? AND NOT retired"
        self._run(sql, sensor, after)

    def pin_snapshots(self, sensor: str, numbers: Collection[int]) -> None:
        """Exactly these become part of the record."""
        wanted = f"(number IN ({','.join(map(str, map(int, numbers)))}))"
        sql = f"UPDATE snapshots SET pinned = {wanted} WHERE sensor = ? AND pinned != {wanted}"
        self._run(sql, sensor)

    def drop_snapshot(self, sensor: str, number: int) -> None:
        """Unless it is pinned."""
        sql = "DELETE FROM snapshots WHERE sensor = ? AND number = ? AND NOT pinned"
        self._run(sql, sensor, number)

    def add_pin(self, sensor: str, command: int, pin: Pin) -> None:
        later = pack_examples(pin.later or [])
        self._insert("pins", (sensor, command, *pin[:5], as_json(pin.labs), later))

    def pin(self, sensor: str, command: int) -> Pin:
        rows = self._run("SELECT * FROM pins WHERE sensor = ? AND command = ?", sensor, command)
        with self._decoding(f"a frozen or approved model of {sensor}"):
            *columns, labs, blob = rows[0][2:]
            facts = msgspec.convert(columns, tuple[int, float, float, str, int])
            later = [
                _examples(arrays) for arrays in _undamaged([(blob,)], f"{sensor}: a pinned model")
            ]
            serials = msgspec.json.decode(labs, type=list[int])
            return Pin(*facts, serials, later[0] if later else None)

    def set_candidate(self, sensor: str, through: int, fingerprint: bytes, state: Arrays) -> None:
        self._insert("candidates", (sensor, through, fingerprint, pack(state)), "REPLACE")

    def candidate_label(self, sensor: str) -> tuple[int, bytes] | None:
        """The index of the stored candidate's last lab, and its fingerprint."""
        rows = self._run("SELECT through, fingerprint FROM candidates WHERE sensor = ?", sensor)
        return rows[0] if rows else None

    def candidate(self, sensor: str) -> Arrays | None:
        """None if it is gone or damaged."""
        rows = self._run("SELECT arrays FROM candidates WHERE sensor = ?", sensor)
        return next(iter(_undamaged(rows, f"{sensor}: the copy of the learning model")), None)

    def add_checkpoint(self, sensor: str, arrays: Arrays, *, replace: bool) -> None:
        if replace:
            self._run("DELETE FROM checkpoints WHERE sensor = ?", sensor)
        self._insert("checkpoints", (sensor, pack(arrays)))

    def checkpoints(self, sensor: str) -> list[Arrays]:
        """Oldest first, without damaged ones."""
        rows = self._run("SELECT arrays FROM checkpoints WHERE sensor = ? ORDER BY rowid", sensor)
        return _undamaged(rows, f"{sensor}: a checkpoint of the input history")


def pack_examples(examples: Sequence[Example]) -> bytes:
    names = [field.name for field in fields(Example)]
    return pack({name: np.array([getattr(each, name) for each in examples]) for name in names})


def _examples(arrays: Arrays) -> list[Example]:
    columns = (column if column.ndim > 1 else column.tolist() for column in arrays.values())
    return [Example(*row) for row in zip(*columns, strict=True)]


def _undamaged(rows: list[Any], what: str) -> list[Arrays]:
    unpacked = [unpack(blob) if isinstance(blob, bytes) else None for (blob,) in rows]
    if any(arrays is None for arrays in unpacked):
        log.warning("%s is damaged; going on without it, as the labs are kept apart", what)
    return [arrays for arrays in unpacked if arrays is not None]
