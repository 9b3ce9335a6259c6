"""Carries out the operator's requests, in the daemon or, while that is stopped, in the client."""

import asyncio
import logging
import secrets
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from softsensor.config.hints import nearest
from softsensor.daemon import control
from softsensor.daemon.amending import enter_files
from softsensor.daemon.lab_files import LabFile
from softsensor.daemon.merging import Host, merge
from softsensor.events import Command, Lab, LabRecord, UsageError, iso
from softsensor.readouts import SensorView
from softsensor.store import Store
from softsensor.store.logbook import in_force
from softsensor.views.detail import current

log = logging.getLogger(__name__)

_MOST_UNREADABLE = 1000
_PATIENCE = 50.0  # seconds for which an answer waits for a rebuild


class Operations:
    """Answers the operator's requests. A change is on disk before it is answered."""

    def __init__(
        self, host: Host, store: Store, status: Callable[[list[SensorView]], control.Status]
    ) -> None:
        self._host, self._store, self._status = host, store, status

    async def perform(self, request: control.Request, uid: int) -> object:
        host, store, user = self._host, self._store, request.user(uid)
        match request:
            case control.AskStatus(sensor):
                return self._status([current(host.engine.view(n)) for n in self._named(sensor)])
            case control.AskLabs(sensor, since, limit):
                unreadable = [
                    control.Unreadable(at, topic, payload.decode(errors="replace"), reason)
                    for at, topic, payload, reason in store.unreadable(
                        min(limit or _MOST_UNREADABLE, _MOST_UNREADABLE)
                    )
                    if since is None or at >= since
                ]
                return control.LabListing(
                    store.labs(self._on_record(sensor), since, limit), unreadable
                )
            case control.AskDeclarations(sensor):
                return in_force(store.commands(self._on_record(sensor)))
            case control.AskEvents(sensor, since):
                return store.events(self._on_record(sensor), limit=None, since=since)
            case control.EnterLab(action, lab):
                return await self._enter(action, lab, user)
            case control.Order(command):
                return await self._order(replace(command, by=user))
            case control.Backfill(file, sources):
                with Store(host.config.state_dir / Path(file).name) as backfill:
                    return await merge(host, store, backfill, f"{user}, from {sources}")
            case control.ImportLabs(file):
                return await self._import(host.config.state_dir / Path(file).name, user)
            case control.Backup():
                return self._back_up(user)

    async def _settle(self, sensor: str | None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                await self._host.settle(self._named(sensor))

    async def _order(self, command: Command) -> str:
        if command.action == "undo":
            if not (
                found := [c for c in in_force(self._store.commands()) if c.id == command.undoes]
            ):
                raise UsageError(f"no declaration {command.undoes} is in force; see `declare list`")
            if not any(each.sensor in self._host.config.sensors for each in found):
                raise UsageError(f"it is for {found[0].sensor}; put that back in the config first")
        self._named(command.sensor)
        if command.action in ("freeze", "approve"):  # a model that is being rebuilt is not pinned
            await self._settle(command.sensor)
        done = self._host.change(lambda engine, now: engine.command(command, now))
        log.info("%s ordered %s for %s", command.by, command.action, command.sensor or "all")
        if command.action not in ("freeze", "resume", "retrain", "rollback", "approve"):
            await self._settle(command.sensor)
        return done

    async def _enter(self, action: str, lab: Lab, user: str) -> LabRecord:
        self._named(lab.sensor)
        present = control.current_versions(self._store.versions_of(lab, strict=True))
        name = (
            f"a lab with the id {lab.id}"
            if lab.id
            else f"a lab sampled at {iso(lab.sampled_at or 0)}"
        )
        if action == "add" and present:
            raise UsageError(f"{lab.sensor} already has {name}; use `lab correct` to change it")
        if action != "add":
            if not present:
                raise UsageError(f"{lab.sensor} does not have {name}; see `lab list`")
            old = present[0].lab
            lab = replace(
                lab,
                id=old.id,
                sampled_at=lab.sampled_at or old.sampled_at,
                sampled_from=lab.sampled_from or old.sampled_from,
            )
        self._host.change(lambda engine, now: engine.enter(lab, user, now))
        log.info("%s ordered lab %s for %s: %s", user, action, lab.sensor, name)
        await self._settle(lab.sensor)
        return [record for record in self._store.versions_of(lab) if not record.lab.withdrawn][-1]

    async def _import(self, path: Path, user: str) -> list[int]:
        files = msgspec.json.decode(path.read_bytes(), type=list[LabFile])
        for sensor in {lab.sensor for file in files for lab in file.labs}:
            self._named(sensor)
        added = await enter_files(self._host, self._store, files, user)
        await self._settle(None)
        return added

    def _back_up(self, user: str) -> str:
        path = self._host.config.state_dir / control.PASSING.replace("*", secrets.token_hex(4))
        try:
            self._store.backup(path)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        log.info("%s ordered a backup", user)
        return path.name

    def _named(self, sensor: str | None) -> Collection[str]:
        """This sensor, if the config has it, or else all."""
        sensors = self._host.config.sensors
        if sensor is None or sensor in sensors:
            return [sensor] if sensor else sensors
        near = nearest(sensor, sensors)
        hint = f"did you mean {near}?" if near else "see `softsensor status`"
        raise UsageError(f"there is no sensor named {sensor}; {hint}")

    def _on_record(self, sensor: str | None) -> str | None:
        """A sensor that has left the config keeps its record."""
        if not (sensor and self._store.labs(sensor, limit=1)):
            self._named(sensor)
        return sensor
