"""Opens the SQLite file: its lock, its format, and its failures."""

import fcntl
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, Self

import msgspec

from softsensor.events import FatalError, InUseError
from softsensor.store.migrations import MIGRATIONS
from softsensor.store.schema import SCHEMA

FILE = "softsensor.db"
FORMAT = 1 + len(MIGRATIONS)

_RESTORE = "the file is damaged; restore it from a backup with `softsensor restore`"
_ADVICE = {
    "SQLITE_FULL": "the disk is full; free some space and start again",
    "SQLITE_IOERR": "the disk may be full or failing; see to it and start again",
    "SQLITE_CORRUPT": _RESTORE,
    "SQLITE_NOTADB": _RESTORE,
    "SQLITE_ERROR": _RESTORE,  # a table or column is missing
}


class Database:
    """One connection. Closing it discards what was not committed, a migration included."""

    def __init__(self, path: Path | None, *, brief: bool = False) -> None:
        """Others wait for a `brief` user, such as a command. While a daemon runs they fail."""
        self._name = path or "the temporary state"
        with ExitStack() as stack:
            try:
                if path and path.name == FILE:  # any other is a copy in passing
                    stack.enter_context(locked(path, brief))
                if path and not path.exists():
                    if Path(f"{path}-wal").exists():  # SQLite would apply it to the new file
                        raise self._damage("it is missing, and only its -wal file is left")
                    _create(path)
                if path and not path.stat().st_size:  # SQLite would take it for a new database
                    raise self._damage("it is empty")
                self._connection = stack.enter_context(closing(sqlite3.connect(path or "")))
                self._prepare(durable=path is not None)
            except BlockingIOError:
                raise InUseError(
                    f"{path} is in use by another softsensor; stop it, or set another state_dir"
                ) from None
            except (OSError, sqlite3.Error) as error:
                raise self._failure(error) from error
            self._open = stack.pop_all()

    @classmethod
    def open(cls, state_dir: Path, *, brief: bool = False) -> Self:
        return cls(state_dir / FILE, brief=brief)

    @classmethod
    def temporary(cls) -> Self:
        return cls(None)

    def _prepare(self, *, durable: bool) -> None:
        connection = self._connection
        if not durable:
            connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            _write_schema(connection)
        (self._format_on_disk,) = connection.execute("PRAGMA user_version").fetchone()
        if self._format_on_disk > FORMAT:
            raise FatalError(
                f"{self._name} is from a newer softsensor (format {self._format_on_disk}; this one "
                f"reads up to {FORMAT}); upgrade, or restore a backup. Nothing was changed"
            )
        if self._format_on_disk < 1:
            raise self._damage("it holds no state")
        connection.execute("PRAGMA secure_delete = OFF")
        if durable:
            connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        if self._format_on_disk < FORMAT:
            connection.execute("BEGIN")
            with self._decoding("what an earlier release stored"):
                for migrate in MIGRATIONS[self._format_on_disk - 1 :]:
                    migrate(connection)
            connection.execute(f"PRAGMA user_version = {FORMAT}")

    def _failure(self, error: Exception) -> FatalError:
        name = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        advice = f": {_ADVICE[name]}" if name in _ADVICE else ""
        return FatalError(f"cannot use {self._name} ({error}){advice}")

    def _damage(self, problem: str) -> FatalError:
        return FatalError(f"cannot use {self._name} ({problem}): {_RESTORE}")

    @contextmanager
    def _decoding(self, what: str) -> Iterator[None]:
        """Treat a failure to decode as fatal damage, for what cannot be rebuilt."""
        try:
            yield
        except (msgspec.MsgspecError, ValueError, TypeError, LookupError) as error:
            raise self._damage(f"{what} cannot be read: {error}") from None

    def _run(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _insert(self, table: str, values: Sequence[object], conflict: str = "ABORT") -> None:
        marks = ",".join("?" * len(values))
        self._run(f"INSERT OR {conflict} INTO {table} VALUES ({marks})", *values)

    def commit(self) -> None:
        if self._connection.in_transaction:
            self._run("COMMIT")
        self._format_on_disk = FORMAT

    def backup(self, path: Path) -> None:
        """Write a consistent copy. A state that is yet to be upgraded is copied as it is."""
        if self._format_on_disk < FORMAT:
            self._connection.rollback()
        else:
            self.commit()
        try:
            with closing(sqlite3.connect(path)) as target:
                self._connection.backup(target)
        except sqlite3.Error as error:
            raise FatalError(f"cannot write {path}: {error}") from error

    def close(self) -> None:
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def as_json(value: object) -> str:
    return msgspec.json.encode(value, enc_hook=float).decode()


def among(column: str, values: Iterable[str]) -> str:
    """A condition on a column of the program's own words. No values means any."""
    words = ", ".join(f"'{value}'" for value in values)
    return f"{column} IN ({words})" if words else "TRUE"


@contextmanager
def locked(path: Path, brief: bool) -> Iterator[None]:
    """The lock file says who has the state. The folder's own lock is the queue to ask for it."""
    path.parent.mkdir(mode=0o750, parents=True, exist_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        with path.with_suffix(".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not brief:
                fcntl.flock(folder, fcntl.LOCK_UN)
            yield
    finally:
        os.close(folder)


def _create(path: Path) -> None:
    """The file appears whole, so one without tables is known to be damaged."""
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    with closing(sqlite3.connect(draft)) as connection:
        _write_schema(connection)
    draft.rename(path)


def _write_schema(connection: sqlite3.Connection) -> None:
    connection.executescript(f"BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT")
