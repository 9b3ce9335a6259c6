"""The daemon's side of the operator's socket."""

import asyncio
import logging
import os
import pwd
import secrets
import socket
import struct
from pathlib import Path

import msgspec
from msgspec.structs import replace

from softsensor.config.hints import nearest
from softsensor.daemon import control
from softsensor.daemon.pipeline import Pipeline
from softsensor.events import FatalError, Lab, LabRecord, UsageError, iso
from softsensor.store import Store
from softsensor.views.detail import current
from softsensor.views.process import ProcessStats

log = logging.getLogger(__name__)

_MOST_UNREADABLE = 1000
_BACKUP = ".backup-*.tmp"  # a copy on its way to the operator


class Operations:
    def __init__(self, pipeline: Pipeline, store: Store, stats: ProcessStats) -> None:
        self._pipeline, self._store, self._stats = pipeline, store, stats

    async def listen(self, state_dir: Path) -> asyncio.Server:
        """The caller holds the store's lock, so a socket that is already there is a dead one."""
        path, link = state_dir / control.SOCKET, socket.socket(socket.AF_UNIX)
        try:
            for leftover in (path, *state_dir.glob(_BACKUP)):
                leftover.unlink(missing_ok=True)
            with control.address(state_dir) as address:
                link.bind(address)
            path.chmod(0o600)  # nobody can connect before it listens
        except OSError as error:
            raise FatalError(f"cannot create {path}: {error.strerror}") from None
        return await asyncio.start_unix_server(self._serve, sock=link)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            request = msgspec.json.decode(await reader.readline(), type=control.Request)
        except (OSError, ValueError, msgspec.DecodeError) as error:
            answer = control.Answer(refusal=f"the daemon cannot read the request: {error}")
        else:
            user = _user(writer.get_extra_info("socket"))
            if user == "root" and request.sudo_user:
                user = f"{request.sudo_user} (as root)"
            answer = self._answer(request, user)
        writer.write(msgspec.json.encode(answer))
        writer.close()

    def _answer(self, request: control.Request, user: str) -> control.Answer:
        try:
            return control.Answer(self._perform(request, user))
        except UsageError as error:
            log.info("refused a command of %s: %s", user, error)
            return control.Answer(refusal=str(error))
        except Exception as error:
            expected = isinstance(error, FatalError)
            log.error("a command of %s failed: %s", user, error, exc_info=not expected)
            return control.Answer(failure=str(error) or repr(error))

    def _perform(self, request: control.Request, user: str) -> object:
        pipeline = self._pipeline
        match request:
            case control.AskStatus(sensor):
                names = [self._known(sensor)] if sensor else pipeline.config.sensors
                return control.Status(
                    pipeline.config.mqtt.address,
                    self._stats.offline,
                    pipeline.link.presence,
                    self._stats.reload_failed,
                    [current(pipeline.engine.view(name)) for name in names],
                )
            case control.AskLabs(sensor, since, limit):
                labs = self._store.labs(sensor, since, limit)
                if sensor and not labs:  # a removed sensor keeps its labs
                    self._known(sensor)
                unreadable = [
                    control.Unreadable(at, topic, payload.decode(errors="replace"), reason)
                    for at, topic, payload, reason in self._store.unreadable(
                        min(limit or _MOST_UNREADABLE, _MOST_UNREADABLE)
                    )
                    if since is None or at >= since
                ]
                return control.Labs(labs, unreadable)
            case control.EnterLab(action, lab):
                return self._enter(action, lab, user)
            case control.Order(command):
                done = pipeline.order(replace(command, by=user))
                log.info("%s ordered %s for %s", user, command.action, command.sensor or "all")
                return done
            case control.Backup():
                return self._back_up(user)

    def _enter(self, action: str, lab: Lab, user: str) -> LabRecord:
        present = control.standing(self._versions(lab))
        if action == "add":
            self._known(lab.sensor)
            if present:
                raise UsageError(
                    f"{lab.sensor} already has {_name(lab)}; use `lab correct` to change it"
                )
        elif not present:
            raise UsageError(f"{lab.sensor} does not have {_name(lab)}; see `lab list`")
        else:
            old = present[0].lab
            lab = replace(
                lab,
                id=old.id,
                sampled_at=lab.sampled_at or old.sampled_at,
                sampled_from=lab.sampled_from or old.sampled_from,
            )
        self._pipeline.enter(lab, user)
        log.info("%s ordered lab %s for %s: %s", user, action, lab.sensor, _name(lab))
        return [record for record in self._versions(lab) if not record.lab.withdrawn][-1]

    def _versions(self, lab: Lab) -> list[LabRecord]:
        """The records with this lab's id, or else with its sample time, oldest first."""
        records = self._store.versions_of(lab)
        if len({record.lab.id for record in records}) > 1:
            raise UsageError(f"{lab.sensor} has several labs sampled then; name one with --id")
        return records

    def _back_up(self, user: str) -> str:
        path = self._pipeline.config.state_dir / _BACKUP.replace("*", secrets.token_hex(4))
        try:
            self._store.backup(path)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        log.info("%s ordered a backup", user)
        return path.name

    def _known(self, sensor: str) -> str:
        sensors = self._pipeline.config.sensors
        if sensor in sensors:
            return sensor
        near = nearest(sensor, sensors)
        hint = f"did you mean {near}?" if near else "see `softsensor status`"
        raise UsageError(f"the daemon has no sensor named {sensor}; {hint}")


def _name(lab: Lab) -> str:
    return (
        f"a lab with the id {lab.id}" if lab.id else f"a lab sampled at {iso(lab.sampled_at or 0)}"
    )


def _user(link: socket.socket) -> str:
    """Who is at the other end, as the kernel tells it."""
    uid = os.getuid()
    if hasattr(socket, "SO_PEERCRED"):
        _, uid, _ = struct.unpack("iII", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"user {uid}"
