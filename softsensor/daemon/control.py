"""The operator's socket in the state directory: one JSON request a connection, and one answer.

Only the daemon's own user and root can open it. This is the client's side, and what both share.
"""

import os
import pwd
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from softsensor.events import Command, FatalError, Lab, LabRecord, UsageError
from softsensor.readouts import SensorView
from softsensor.verdicts import FINAL

T = TypeVar("T")

SOCKET = "control.sock"
_LONGEST_ADDRESS = 100  # bytes; the kernel takes about 108
_PATIENCE = 120.0
_LONGEST_REQUEST = 16_000  # bytes
PASSING = ".passing-*"  # files in the state directory on their way from or to a client


class _Request(Struct, tag=True, kw_only=True):
    """What every request carries: the person behind `sudo`, if any."""

    sudo_user: str = msgspec.field(default_factory=lambda: os.environ.get("SUDO_USER", ""))

    def user(self, uid: int) -> str:
        """Who asks, for the record."""
        if uid == 0 and self.sudo_user:
            return f"{self.sudo_user} (as root)"
        try:
            return pwd.getpwuid(uid).pw_name
        except KeyError:
            return f"user {uid}"


class AskStatus(_Request):
    """Asks for the Status of the daemon, with one sensor or all."""

    sensor: str | None = None


class AskLabs(_Request):
    """Asks for the labs on record, and the lab messages that could not be read."""

    sensor: str | None = None
    since: float | None = None
    limit: int | None = None


class EnterLab(_Request):
    """Adds, corrects or withdraws one lab."""

    action: Literal["add", "correct", "withdraw"]
    lab: Lab


class Order(_Request):
    """Gives the engine an operator's command, such as a retrain."""

    command: Command


class AskDeclarations(_Request):
    """Asks for the operator's declarations that are in force."""

    sensor: str | None = None


class AskEvents(_Request):
    """Asks for the events on record."""

    sensor: str | None = None
    since: float | None = None


class Backfill(_Request):
    """Merges a state file that the client has left in the state directory."""

    file: str
    sources: str  # the names of the files that it was made from


class ImportLabs(_Request):
    """Enters the lab files that the client has read, and left as JSON in the state directory."""

    file: str


class Backup(_Request):
    """Asks for a copy of the state. The answer is its file name in the state directory."""


class Reload(_Request):
    """Asks the daemon to read its config again. The answer comes once that works or is refused."""

    path: bytes


Request = (
    AskStatus
    | AskLabs
    | AskDeclarations
    | AskEvents
    | EnterLab
    | Order
    | Backfill
    | ImportLabs
    | Backup
)


class Status(Struct):
    """The answer to AskStatus."""

    broker: str
    offline: list[str]  # connections
    presence_topic: str
    reload_failed: bool
    sensors: list[SensorView]
    running: bool = True
    lab_file_faults: list[str] = []


class Unreadable(Struct):
    """A lab message that could not be read, kept so that it can be entered by hand."""

    time: float
    topic: str
    payload: str
    reason: str


class LabListing(Struct):
    """The answer to AskLabs."""

    labs: list[LabRecord]
    unreadable: list[Unreadable]


class Answer(Struct):
    """The reply to any request: a result, or why there is none."""

    result: Any = None
    refusal: str | None = None  # the request was wrong
    failure: str | None = None


class NoDaemonError(FatalError):
    """Nothing listens on the socket."""


def current_versions(records: list[LabRecord]) -> list[LabRecord]:
    """The present version of each lab that has not been withdrawn."""
    ranked = sorted(records, key=lambda record: (record.rank, record.serial))
    present = {record.identity: record for record in ranked}
    return [
        record
        for record in records
        if present[record.identity] is record
        and not (record.lab.withdrawn or record.verdict in FINAL)
    ]


def ask(state_dir: Path, request: Request | Reload, result: type[T]) -> T:
    try:
        line = msgspec.json.encode(request) + b"\n"
    except UnicodeError:
        raise UsageError("an argument is not valid text in this terminal's encoding") from None
    if len(line) > _LONGEST_REQUEST:
        raise UsageError(f"the command is too long; keep it under {_LONGEST_REQUEST:,} bytes")
    try:
        with address(state_dir) as path, socket.socket(socket.AF_UNIX) as link:
            link.settimeout(None if isinstance(request, Backfill | ImportLabs) else _PATIENCE)
            link.connect(path)
            link.sendall(line)
            with link.makefile("rb") as incoming:
                answer = msgspec.json.decode(incoming.read(), type=Answer)
    except (FileNotFoundError, ConnectionRefusedError):
        raise NoDaemonError(
            f"no daemon is running on the state in {state_dir}; start it with `softsensor run`"
        ) from None
    except PermissionError:
        raise FatalError(
            f"only the daemon's own user may operate it through {state_dir}; use sudo"
        ) from None
    except (OSError, msgspec.DecodeError):
        raise FatalError(
            "the daemon did not answer; see its log for whether the command took effect"
        ) from None
    if answer.refusal:
        raise UsageError(answer.refusal)
    if answer.failure:
        raise FatalError(answer.failure)
    return msgspec.convert(answer.result, result)


@contextmanager
def address(state_dir: Path) -> Iterator[str]:
    """A name for the socket that is short enough, however deep the folder lies."""
    if len(os.fsencode(state_dir / SOCKET)) <= _LONGEST_ADDRESS:
        yield str(state_dir / SOCKET)
        return
    folder = os.open(state_dir, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET}"
    finally:
        os.close(folder)
