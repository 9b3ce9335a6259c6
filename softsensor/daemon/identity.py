"""The daemon's MQTT client id, under which the broker keeps labs while the daemon is away."""

import contextlib
import os
import secrets
from pathlib import Path

import msgspec

from softsensor.events import FatalError

_FILE = "mqtt.json"


class Identity(msgspec.Struct):
    """The client id and lab subscriptions, as saved in the state directory."""

    client_id: str  # random, so it differs between states and outlasts any edit of the config
    folder: str
    lab_topics: list[str] = []  # those that the broker's session may hold

    @classmethod
    def load(cls, state_dir: Path) -> "Identity":
        """A state that was moved keeps its id. A copy, whose original is still there, does not."""
        folder = state_dir.resolve()
        try:
            found = _read(folder)
        except FileNotFoundError:
            found = None
        except (OSError, msgspec.DecodeError) as error:
            raise FatalError(
                f"cannot read {folder / _FILE} ({error}); restore it, or delete it and give up "
                "the labs that wait on the broker"
            ) from None
        if found and found.folder != str(folder):
            with contextlib.suppress(OSError, msgspec.DecodeError):
                found = None if _read(Path(found.folder)) == found else found
        identity = cls(f"softsensor-{secrets.token_hex(5)}", str(folder))
        if found:
            identity.client_id, identity.lab_topics = found.client_id, found.lab_topics
        if identity != found:
            identity.save()
        return identity

    def save(self) -> None:
        path = Path(self.folder, _FILE)
        draft = path.with_suffix(".new")
        try:
            with draft.open("wb") as file:
                file.write(msgspec.json.encode(self))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        except OSError as error:
            raise FatalError(f"cannot write {path}: {error.strerror}") from None


def _read(folder: Path) -> Identity:
    return msgspec.json.decode((folder / _FILE).read_bytes(), type=Identity)
