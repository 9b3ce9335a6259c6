"""What every format is read into, and the limits that all of them keep."""

from enum import Enum
from typing import Any, Literal

from msgspec import Struct

from softsensor.events import RejectedError

MAX_PAYLOAD = 8 << 20  # bytes
MAX_DEPTH = 32
MAX_NAME = 1000  # characters, with all that qualifies the name

IGNITION_GOOD = (192, 200, 201, 202, 203)  # good, provisional, initial, overload and backfill

# What a configured tag may be, of a source's name:
#   whole:  its whole key, with or without the scope
#   levels: its last levels
#   topic:  its last levels, or those of its scope alone
Naming = Literal["whole", "levels", "topic"]


class Mark(Enum):
    """Stands in for a value that cannot be used. Its name is the reason, its text the message."""

    quality = "its source marks it as bad"
    offline = "its Sparkplug node or device is offline, or no longer has it"
    unknown_type = "without a Sparkplug birth, its sign is unknown"
    time = "its Sparkplug timestamp is far off; check the device's clock"
    unsure = "a change may have been missed"


class Row(Struct, gc=False):
    """Values that share a scope and a stamp, all as the payload has them."""

    scope: str  # what qualifies the keys: a topic, a device, a group
    stamp: Any  # None is undated
    fields: dict[str, Any]  # the key "" is the scope's own value
    numeric: bool = False  # every value is known to be a finite float
    on_change: bool = False
    historical: bool = False
    restated: bool = False  # an old value said again: the stamp does not tell when it arose


class Reader:
    """Reads the payloads of one feed."""

    naming: Naming = "levels"

    def read(self, topic: str, payload: bytes, now: float, retained: bool) -> list[Row]:
        raise NotImplementedError

    def disconnected(self, now: float) -> list[Row]:
        """What follows from losing the connection."""
        return []


class WrongFormatError(Exception):
    """The payload is not in the feed's format."""


def qualify(scope: str, name: str) -> str:
    full = f"{scope}/{name}" if scope and name else scope or name
    if len(full) > MAX_NAME:
        raise RejectedError("too_large", f"a name is over {MAX_NAME} characters: {full[:60]!r}…")
    return full


def too_deep() -> RejectedError:
    return RejectedError("too_deep", f"the payload is nested more than {MAX_DEPTH} levels deep")


def undated_retained() -> RejectedError:
    return RejectedError("retained", "a retained value without a time may be of any age")


def too_large() -> RejectedError:
    return RejectedError("too_large", f"the payload is over the limit of {MAX_PAYLOAD >> 20} MiB")
