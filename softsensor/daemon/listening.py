"""The daemon's side of the operator's socket."""

import asyncio
import logging
import os
import socket
import struct
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import msgspec

from softsensor.daemon import control
from softsensor.events import FatalError, UsageError

log = logging.getLogger(__name__)

# Carries out a request for the user with the given id.
Perform = Callable[[control.Request | control.Reload, int], Awaitable[object]]


async def listen(state_dir: Path, perform: Perform) -> asyncio.Server:
    """The caller holds the store's lock, so a socket that is already there is a dead one."""
    path, link = state_dir / control.SOCKET, socket.socket(socket.AF_UNIX)
    try:
        for leftover in (path, *state_dir.glob(control.PASSING)):
            leftover.unlink(missing_ok=True)
        with control.address(state_dir) as address:
            link.bind(address)
        path.chmod(0o600)  # nobody can connect before it listens
    except OSError as error:
        raise FatalError(f"cannot create {path}: {error.strerror}") from None
    return await asyncio.start_unix_server(partial(_serve, perform), sock=link)


async def _serve(
    perform: Perform, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    try:
        request = msgspec.json.decode(
            await reader.readline(), type=control.Request | control.Reload
        )
    except (OSError, ValueError, msgspec.DecodeError) as error:
        answer = control.Answer(refusal=f"the daemon cannot read the request: {error}")
    else:
        answer = await _answer(perform, request, _peer(writer.get_extra_info("socket")))
    writer.write(msgspec.json.encode(answer))
    writer.close()


async def _answer(
    perform: Perform, request: control.Request | control.Reload, uid: int
) -> control.Answer:
    try:
        return control.Answer(await perform(request, uid))
    except UsageError as error:
        log.info("refused a command of %s: %s", request.user(uid), error)
        return control.Answer(refusal=str(error))
    except Exception as error:
        expected = isinstance(error, FatalError)
        log.error("a command of %s failed: %s", request.user(uid), error, exc_info=not expected)
        return control.Answer(failure=str(error) or repr(error))


def _peer(link: socket.socket) -> int:
    """Who is at the other end, as the kernel tells it."""
    if not hasattr(socket, "SO_PEERCRED"):
        return os.getuid()
    _, uid, _ = struct.unpack("iII", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return int(uid)
