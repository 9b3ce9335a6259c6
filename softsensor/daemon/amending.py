"""Enters what has changed in a laboratory's file since it was last read.

Only the change is carried over to the record. So a file that is saved again does not undo an
operator's correction, unless that very result has changed in it. A row that has vanished withdraws
nothing, since many exports show only the last few days. A result is taken back only if the file now
marks it as void, or if new settings read the same file in another way.
"""

import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from softsensor.daemon.lab_files import LabFile, by_row
from softsensor.daemon.merging import Host, in_turns
from softsensor.engine import Engine, Source
from softsensor.events import Event, Lab
from softsensor.store import Store

NEAR = 12 * 3600.0  # seconds; an equal result with the same id is a new sample beyond this


class Change(NamedTuple):
    """One row, as it was and as it is. Without `new`, the old result is taken back."""

    old: Lab | None
    new: Lab | None


async def enter_files(
    host: Host, store: Store, files: Sequence[LabFile], by: str = ""
) -> list[int]:
    """Returns how many labs, corrections and withdrawals each file has added to the record."""
    added, paths = [0] * len(files), [Path(os.fsdecode(file.path)) for file in files]

    def all_changes() -> Iterator[tuple[int, Change, bool]]:
        for number, file in enumerate(files):
            stamp, before = store.lab_file(paths[number])
            read_anew = stamp.partition("/")[0] == file.stamp.partition("/")[0]
            for change in _changes(before, file, read_anew):
                yield number, change, read_anew or change.old is not None

    def enter(engine: Engine, item: tuple[int, Change, bool], now: float) -> int:
        number, change, amended = item
        for lab in _carried_over(store, change):
            source = Source.AMENDED_FILE if amended or lab.withdrawn else Source.FILE
            added[number] += engine.enter(lab, by, now, source)
        return 0

    def note_files(*_: object) -> None:
        for path, file, count in zip(paths, files, added, strict=True):
            store.set_lab_file(path, file.stamp, file.labs)
            if count:
                message = f"{count} lab(s) from {file.name}" + (f", by {by}" if by else "")
                store.add_event(Event(time.time(), "", "import", message))

    if files:
        await in_turns(host, all_changes(), enter)
        host.change(note_files)
    return added


def _changes(before: list[Lab], file: LabFile, read_anew: bool) -> list[Change]:
    """A row is the same one while it keeps its sample time, or else its id and its result."""
    was, now = by_row(before), by_row(file.labs)
    gone = {row: lab for row, lab in was.items() if row not in now}
    by_time = {(lab.sensor, lab.sampled_at): row for row, lab in gone.items()}
    by_id = {(lab.sensor, lab.id): row for row, lab in gone.items() if lab.id}
    changes = []
    for row, lab in now.items():
        named = by_id.get((lab.sensor, lab.id or ""))
        moved = named if named and _same_sample(was[named], lab) else by_time.get(row[:2])
        if (old := was.get(row) or (gone.pop(moved, None) if moved else None)) != lab:
            changes.append(Change(old, lab))
    # A void row may not show its value any more. A valid row for the same sample outranks it.
    sensors = {lab.sensor for lab in file.labs} if read_anew else set()
    void = {row: was.get(row, lab) for row, lab in by_row(file.void).items() if row not in now}
    void |= {row: lab for row, lab in gone.items() if lab.sensor in sensors}
    return [*(Change(lab, None) for lab in void.values()), *changes]


def _carried_over(store: Store, change: Change) -> list[Lab]:
    """What must be entered for the record to follow this change."""
    old, new = change
    present = _current_version(store, old) if old else None
    if new is None:
        stands = old and present and not present.withdrawn and present.value == old.value
        return [_withdrawal(present)] if present and stands else []
    if not (old and present):
        return [replace(new, id=None) if _reuses_id(store, new) else new]
    lab = replace(present, reported_at=new.reported_at, id=present.id or new.id)
    for fields in ("value", "censored", "withdrawn"), ("sampled_at", "sampled_from"):
        if any(getattr(old, name) != getattr(new, name) for name in fields):
            lab = replace(lab, **{name: getattr(new, name) for name in fields})
    if present.id is None:  # then its sample time is all that names it
        named = replace(lab, id=None)
        return [_withdrawal(present), named] if lab.sampled_at != present.sampled_at else [named]
    return [lab]


def _current_version(store: Store, lab: Lab) -> Lab | None:
    """The present version of the lab that this row was entered as."""
    for name in lab.id, None:
        versions = store.versions_of(replace(lab, id=name))
        if any(lab.sampled_at in (None, each.sampled_at) for each in versions):
            return versions[-1].lab
    return None


def _reuses_id(store: Store, lab: Lab) -> bool:
    """Whether its id belongs to another sample, as where numbering starts again each day."""
    if not lab.id or lab.withdrawn:
        return False
    results = [each.lab for each in store.versions_of(lab) if not each.lab.withdrawn]
    return bool(results) and not any(_same_sample(each, lab) for each in results)


def _same_sample(one: Lab, other: Lab) -> bool:
    """For two results with one id. A correction changes either the time or the value."""
    apart = abs((one.sampled_at or 0) - (other.sampled_at or 0))
    return apart == 0 or (apart < NEAR and one.value == other.value)


def _withdrawal(lab: Lab) -> Lab:
    return Lab(lab.sensor, lab.sampled_at, None, id=lab.id, withdrawn=True)
