"""Watches a folder that a laboratory saves its files into.

It polls, because a network share tells of no changes. A share can also hang, so only a worker ever
touches the folder. A file is read once it has stopped changing, and is never moved or written.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from softsensor.daemon.amending import enter_files
from softsensor.daemon.lab_files import LabFile, fingerprint, read_if_finished, stamps_in
from softsensor.daemon.merging import Host
from softsensor.daemon.workers import Worker
from softsensor.store import Store

log = logging.getLogger(__name__)

POLL = 1.0  # seconds between two looks, and as much again for each FILES_PER_POLL
FILES_PER_POLL = 2000
RETRY = 60.0  # seconds after which a file that could not be read is tried again
LOOKING, READING = 60.0, 300.0  # seconds after which the worker is taken to have hung
AT_ONCE = 100  # files that are entered together
NICENESS = 5


@dataclass
class _Unread:
    """A file that is new or has changed."""

    stamp: str
    since: float  # when it was first seen with this stamp, by the monotonic clock
    not_before: float
    fault: str = ""


class FolderWatch:
    """Enters the labs of one folder. `faults` says, for each folder, what cannot be read."""

    def __init__(self, folder: Path, host: Host, store: Store, faults: dict[Path, list[str]]):
        self._folder, self._host, self._store, self._faults = folder, host, store, faults
        self._worker = Worker(NICENESS)
        self._entered = store.lab_file_stamps()
        self._unread: dict[Path, _Unread] = {}

    async def run(self) -> None:
        settings = fingerprint(self._host.config)
        try:
            while True:
                look = partial(stamps_in, self._folder, settings)
                stamps, fault = await self._ask(look, LOOKING)
                if not fault:
                    await self._take(stamps)
                faults = [f"cannot read the folder {self._folder}: {fault}"] if fault else []
                self._show(faults or [each.fault for each in self._unread.values() if each.fault])
                await asyncio.sleep(POLL * (1 + len(stamps or ()) // FILES_PER_POLL))
        finally:
            self._worker.dismiss()

    async def _ask(self, job: Callable[[], object], patience: float) -> tuple[Any, str]:
        """A job returns text to say why it failed."""
        result, failure = await self._worker.run(lambda: job, patience)
        return (None, result) if isinstance(result, str) else (result, failure)

    async def _take(self, stamps: dict[Path, str]) -> None:
        now, before = time.monotonic(), self._unread
        self._unread = {
            path: old
            if (old := before.get(path)) and old.stamp == stamp
            else _Unread(stamp, now, now + POLL)
            for path, stamp in stamps.items()
            if self._entered.get(path) != stamp
        }
        due = [path for path, each in self._unread.items() if each.not_before <= now]
        for start in range(0, len(due), AT_ONCE):
            files = {p: file for p in due[start : start + AT_ONCE] if (file := await self._read(p))}
            added = await enter_files(self._host, self._store, list(files.values()))
            for (path, file), count in zip(files.items(), added, strict=True):
                self._entered[path] = self._unread.pop(path).stamp
                log.info("%s: %d new lab(s). %s", file.name, count, " ".join(file.remarks))
        if any(path not in self._unread or self._unread[path].fault for path in due):
            self._worker.dismiss()  # which gives back the memory that reading took

    async def _read(self, path: Path) -> LabFile | None:
        unread, now = self._unread[path], time.monotonic()
        given = path, self._host.config, unread.stamp, now - unread.since
        file, unread.fault = await self._ask(partial(read_if_finished, *given), READING)
        if unread.fault:
            unread.not_before = now + RETRY
            if path.name not in unread.fault:
                unread.fault = f"{path}: {unread.fault}"
        return file  # type: ignore[no-any-return]

    def _show(self, faults: list[str]) -> None:
        faults = [each.encode(errors="replace").decode() for each in faults]
        for fault in set(faults).difference(self._faults.get(self._folder, ())):
            log.warning("labs are not being taken: %s", fault)
        self._faults[self._folder] = faults
