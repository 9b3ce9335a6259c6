"""Living under systemd: telling it how the service is doing, its sandbox and its credentials."""

import contextlib
import math
import os
import socket
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

from softsensor.config.network import Mqtt, Secret
from softsensor.events import UsageError

CREDENTIAL_STORE = Path("/etc/credstore")


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
            link.setblocking(False)
            link.sendto(state.encode(), "\0" + address[1:] if address[0] == "@" else address)


class Watchdog:
    """Tells systemd that the daemon is alive, at most four times in each watchdog period."""

    def __init__(self) -> None:
        self._every = float(os.environ.get("WATCHDOG_USEC") or math.inf) / 1e6 / 4
        self._fed = time.monotonic()

    def feed(self) -> None:
        if time.monotonic() - self._fed >= self._every:
            self._fed = time.monotonic()
            notify("WATCHDOG=1")


def check_state_dir(state_dir: Path) -> None:
    """Refuses a place where a sandboxed service cannot write, or would later find nothing."""
    granted = os.environ.get("STATE_DIRECTORY")
    if not granted or state_dir == Path(granted):
        return
    for folder in ("/tmp", "/var/tmp", "/dev/shm"):
        if state_dir.resolve().is_relative_to(folder) and not Path(granted).is_relative_to(folder):
            raise UsageError(
                f"state_dir: a service's {folder} does not last, and every lab would go with it; "
                f"remove `state_dir` to use {granted}"
            )
    try:
        state_dir.mkdir(mode=0o750, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=state_dir).close()
    except OSError as error:
        raise UsageError(
            f"state_dir: the service cannot write in {state_dir} ({error.strerror}); "
            f"remove `state_dir` to use {granted}"
        ) from None


def with_stored_credentials(mqtt: Mqtt, service: str) -> Mqtt:
    """Outside the service, each credential is read from where the unit would load it."""

    def stored(name: str) -> Path:
        return CREDENTIAL_STORE / f"softsensor.{service}.{name}"

    def found(secret: str | Secret | None) -> str | Secret | None:
        if isinstance(secret, Secret) and secret.credential:
            return Secret(file=stored(secret.credential))
        return secret

    if "CREDENTIALS_DIRECTORY" in os.environ:
        return mqtt
    tls = mqtt.tls
    if tls.key_credential:
        tls = replace(tls, key_file=stored(tls.key_credential), key_credential=None)
    return replace(mqtt, username=found(mqtt.username), password=found(mqtt.password), tls=tls)
