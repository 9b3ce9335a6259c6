"""Puts a backup in the place of the state.

Wherever this is interrupted, the state is the old one or the new one, and whole. The backup is
copied and checked in a folder of its own, the old state is copied aside, and one rename swaps them.
"""

import os
import secrets
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from softsensor.events import FatalError, InUseError, UsageError
from softsensor.store import Store
from softsensor.store.database import FILE, FORMAT, locked

# SQLite applies these to whichever file has the database's name. They may hold its newest changes.
_JOURNALS = ("-wal", "-journal")


def restore(backup: Path, state_dir: Path) -> Path | None:
    """Returns where the state that was replaced is kept, if there was one."""
    live, work = state_dir / FILE, state_dir / "restoring"
    try:
        with locked(live, brief=True):
            shutil.rmtree(work, ignore_errors=True)  # of a restore that was interrupted
            try:
                draft = _copy(backup, work / "new" / "backup.db")
                if fault := _fault(draft):
                    raise UsageError(f"{backup} cannot be restored: {fault}. Nothing was changed")
                kept = _keep(live, work / "old")
                _drop_journals(live)
                _hand_over(draft, state_dir)
                draft.replace(live)
                _sync(state_dir)
                return kept
            finally:
                shutil.rmtree(work, ignore_errors=True)
                _hand_over(live.with_suffix(".lock"), state_dir)
    except BlockingIOError:
        raise InUseError(f"a daemon is running on the state in {state_dir}") from None
    except OSError as error:
        advice = "; use sudo" if isinstance(error, PermissionError) else ""
        raise FatalError(f"cannot restore into {state_dir}: {error}{advice}") from None


def _copy(database: Path, target: Path) -> Path:
    target.parent.mkdir(mode=0o700, parents=True)
    for suffix in ("", *_JOURNALS):
        if (source := Path(f"{database}{suffix}")).exists():
            Path(f"{target}{suffix}").touch(0o600)
            shutil.copyfile(source, f"{target}{suffix}")
    return target


def _fault(draft: Path) -> str | None:
    """An older format is tried but left as it is, so that its own release can still open it."""
    try:
        with closing(sqlite3.connect(draft)) as connection:
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            (finding,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
        if found > FORMAT:
            return "it is from a newer softsensor"
        if finding != "ok":
            return f"it is damaged ({finding.splitlines()[-1]})"
        with Store(draft) as store:
            store.labs(None)
            store.commands()
    except sqlite3.Error as error:
        return str(error)
    except FatalError:
        return "it holds no softsensor state that can be read"
    _drop_journals(draft)
    return None


def _keep(live: Path, folder: Path) -> Path | None:
    """Copies bytes, since the state may be too damaged to open."""
    state_dir = live.parent
    _copy(live, folder / FILE)
    if not (files := list(folder.iterdir())):
        return None
    for path in (*files, folder):
        _hand_over(path, state_dir)
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    kept = folder.rename(state_dir / f"replaced-{stamp}-{secrets.token_hex(2)}")
    _sync(state_dir)
    return kept / FILE


def _drop_journals(database: Path) -> None:
    """A database that can be opened takes in their changes first, and so stays whole."""
    if database.exists():
        with suppress(sqlite3.Error), closing(sqlite3.connect(database)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    for suffix in (*_JOURNALS, "-shm"):
        Path(f"{database}{suffix}").unlink(missing_ok=True)
    _sync(database.parent)


def _hand_over(path: Path, state_dir: Path) -> None:
    """What root has made goes to the owner of the state, and to the disk."""
    if os.getuid() == 0:
        owner = state_dir.stat()
        os.lchown(path, owner.st_uid, owner.st_gid)
    _sync(path)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
