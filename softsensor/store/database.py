"""Opens the SQLite file: its lock, its schema and format version, and its failures."""

import fcntl
import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Self

from softsensor.events import FatalError

FILE = "softsensor.db"
FORMAT = 1

SCHEMA = f"""
BEGIN;
CREATE TABLE labs (
    serial INTEGER PRIMARY KEY, sensor TEXT NOT NULL, sampled_at REAL NOT NULL, value REAL,
    reported_at REAL NOT NULL, id TEXT, sampled_from REAL, censored TEXT,
    withdrawn INTEGER NOT NULL, verdict TEXT NOT NULL, reason TEXT NOT NULL, turn INTEGER,
    estimate REAL, low REAL, high REAL, last_lab REAL, candidate REAL, batch_start REAL
);
CREATE INDEX labs_by_time ON labs (sensor, sampled_at);
CREATE INDEX labs_by_id ON labs (sensor, id) WHERE id IS NOT NULL;
CREATE INDEX labs_by_verdict ON labs (sensor, verdict, turn);
CREATE TABLE layouts (layout INTEGER PRIMARY KEY, inputs TEXT NOT NULL UNIQUE);
CREATE TABLE examples (
    sensor TEXT NOT NULL, turn INTEGER NOT NULL, time REAL NOT NULL, value REAL NOT NULL,
    period REAL NOT NULL, noise REAL NOT NULL, step INTEGER NOT NULL, batch_start REAL NOT NULL,
    layout INTEGER NOT NULL, memo BLOB NOT NULL, bands BLOB NOT NULL, UNIQUE (sensor, turn)
);
CREATE TABLE snapshots (
    sensor TEXT NOT NULL, number INTEGER NOT NULL, through INTEGER NOT NULL,
    made_for TEXT NOT NULL, arrays BLOB NOT NULL, UNIQUE (sensor, number)
);
CREATE TABLE checkpoints (sensor TEXT NOT NULL, arrays BLOB NOT NULL);
CREATE INDEX checkpoints_by_sensor ON checkpoints (sensor);
CREATE TABLE standings (sensor TEXT PRIMARY KEY, document BLOB NOT NULL);
CREATE TABLE events (sensor TEXT NOT NULL, kind TEXT NOT NULL, document BLOB NOT NULL);
CREATE INDEX events_by_sensor ON events (sensor);
CREATE TABLE unreadable (time REAL, topic TEXT, payload BLOB, reason TEXT);
PRAGMA user_version = {FORMAT};
COMMIT;
"""

_ADVICE = {
    "SQLITE_FULL": "the disk is full; free some space and start again",
    "SQLITE_IOERR": "the disk may be full or failing; see to it and start again",
    "SQLITE_CORRUPT": "the file is damaged; restore it from a backup",
    "SQLITE_NOTADB": "the file is damaged; restore it from a backup",
}


class Database:
    """Writes become durable at `commit`. Closing without one discards them."""

    def __init__(self, path: Path | None) -> None:
        self._name = path or "the temporary state"
        with ExitStack() as stack:
            try:
                if path:
                    path.parent.mkdir(mode=0o750, parents=True, exist_ok=True)
                    lock = stack.enter_context(path.with_suffix(".lock").open("a"))
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._connection = stack.enter_context(closing(sqlite3.connect(path or "")))
                self._prepare(durable=path is not None)
            except BlockingIOError:
                raise FatalError(
                    f"{path} is in use by another softsensor; stop it, or set another state_dir"
                ) from None
            except (OSError, sqlite3.Error) as error:
                raise self._failure(error) from error
            self._open = stack.pop_all()

    def _prepare(self, *, durable: bool) -> None:
        (found,) = self._connection.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise FatalError(
                f"{self._name} is from a newer softsensor (format {found}; this one reads up to "
                f"{FORMAT}); upgrade, or restore a backup. Nothing was changed"
            )
        self._connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF"
            if durable
            else "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA secure_delete = OFF"
        )
        if found == 0:
            self._connection.executescript(SCHEMA)

    def _failure(self, error: Exception) -> FatalError:
        name = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        advice = f": {_ADVICE[name]}" if name in _ADVICE else ""
        return FatalError(f"cannot use {self._name} ({error}){advice}")

    def _run(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _insert(self, table: str, values: Sequence[object]) -> None:
        self._run(f"INSERT OR REPLACE INTO {table} VALUES ({','.join('?' * len(values))})", *values)

    def commit(self) -> None:
        if self._connection.in_transaction:
            self._run("COMMIT")

    def _copy_to(self, target: sqlite3.Connection) -> None:
        self.commit()
        try:
            self._connection.backup(target)
        except sqlite3.Error as error:
            raise FatalError(f"cannot copy {self._name}: {error}") from error

    def backup(self, path: Path) -> None:
        """Write a consistent copy."""
        try:
            with closing(sqlite3.connect(path)) as target:
                self._copy_to(target)
        except sqlite3.Error as error:
            raise FatalError(f"cannot write {path}: {error}") from error

    def close(self) -> None:
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
