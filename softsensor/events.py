"""What flows through the product: readings, labs and commands in; predictions and events out.

Every time is in seconds since 1970, UTC, rounded to the microsecond.
"""

from __future__ import annotations

import math
import unicodedata
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from softsensor.verdicts import Cause, Verdict

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

FUTURE = 300.0  # seconds by which any stamp may be ahead of the wall clock

SILENT = math.nan  # the tag did not report, so it holds its value
BAD = math.inf  # the tag reported, without a value to trust

Quality = Literal["good", "uncertain", "bad"]
QUALITIES: tuple[Quality, ...] = ("good", "uncertain", "bad")  # indexed by the status code
OUTLOOK = ("off_spec", "heading", "heading_off_spec", "heading_by")  # what a `spec` adds


class UsageError(Exception):
    """The user's command, config or file is wrong. The message names the cause and the fix."""


class FatalError(Exception):
    """The program cannot go on, for a reason outside its input. The message says what to do."""


class InUseError(FatalError):
    """Another process has the state."""


class RejectedError(Exception):
    """One message is refused. `reason` is a short word from a fixed set, fit for a metric label."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class Readings(Struct, gc=False):
    """Some tags' values at one time, as a message brings them. No tags means an empty row."""

    time: float
    tags: tuple[str, ...]
    values: Sequence[float]
    on_change: bool = False  # the source vouches that silence means unchanged
    historical: bool = False  # stored and forwarded: it repairs history, and is never live


@dataclass(frozen=True)
class Block:
    """Whole rows at strictly rising times, as a file brings them."""

    time: NDArray[np.float64]
    tags: tuple[str, ...]
    values: NDArray[np.float64]  # [row, tag]


class Lab(Struct, frozen=True):
    """A lab result. It is known by its `id`, or else by its sample time."""

    sensor: str
    sampled_at: float | None  # None only where a lab is withdrawn by its id
    value: float | None  # None only where a lab is withdrawn
    reported_at: float | None = None  # None is now
    id: str | None = None
    sampled_from: float | None = None  # the start of a composite sample
    censored: Literal["<", ">"] | None = None  # the value is a limit, as in "<0.5"
    withdrawn: bool = False

    @property
    def result(self) -> object:
        """All that it says of the sample. Versions that agree in this are duplicates."""
        return self.withdrawn or (self.sampled_at, self.sampled_from, self.value, self.censored)

    @property
    def bounds(self) -> tuple[float, float]:
        """What the result says of the value. Below a detection limit no amount is negative."""
        assert self.value is not None
        if self.censored == "<":
            return (0.0 if self.value > 0 else -math.inf), self.value
        return self.value, (math.inf if self.censored else self.value)


class LabRecord(Struct):
    """One version of a lab, and what became of it."""

    lab: Lab  # with `sampled_at` and `reported_at` filled in
    verdict: Verdict = Verdict.WAITING
    reason: str = ""  # the cause, as a sentence
    serial: int = 0  # the order of arrival
    identity: int = 0  # the serial of the lab's first version
    rank: float = 0.0  # of a lab's versions, the one with the highest rank and serial stands
    received_at: float | None = None  # by the wall clock; None if it came from a file
    confirmed: bool = False  # an operator has overruled the screening
    cause: Cause = Cause.NOT_DUE
    due: float = 0.0  # labs are learnt in the order of this time
    lab_index: int | None = None  # its place among the sensor's learnt labs, from 1
    without_inputs: bool = False
    # What was published at the sample time, before this lab was known:
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    last_lab: float | None = None
    candidate: float | None = None  # the estimate of a model that awaits approval
    backtest: bool | None = None  # a replay made these estimates, and nobody saw them live
    batch_start: float | None = None

    @property
    def sampled_at(self) -> float:
        assert self.lab.sampled_at is not None
        return self.lab.sampled_at

    @property
    def reported_at(self) -> float:
        assert self.lab.reported_at is not None
        return self.lab.reported_at

    @property
    def period(self) -> tuple[float, float]:
        """When the sample was drawn. Only a composite has a start before its end."""
        start = self.lab.sampled_from
        return self.sampled_at if start is None else start, self.sampled_at


Declaration = Literal["recalibration", "rename", "turnaround", "exclude", "maintenance"]
Action = Literal["freeze", "resume", "retrain", "rollback", "approve", "undo", Declaration]


class Command(Struct, frozen=True, omit_defaults=True):
    """An operator's order, or a declaration of something that happened in the plant."""

    action: Action
    sensor: str | None = None  # None is every sensor that it can apply to
    by: str = ""  # who gave it
    note: str = ""
    version: int | None = None  # rollback: None is the one before the present
    at: float | None = None  # recalibration, turnaround, exclude (its start): None is now
    until: float | None = None  # exclude; maintenance, where it is seconds if `at` is None
    tag: str | None = None  # recalibration, rename, maintenance
    new_tag: str | None = None  # rename
    gain: float = 1.0  # recalibration: new reading = gain · old reading + offset
    offset: float | None = None  # None is measured from the jump at `at`; freeze: the offset kept
    undoes: int | None = None  # the id of a declaration; rollback: of the first approval dropped
    # Given when it goes on the record. An order to several sensors has one id.
    id: int = 0
    time: float = 0.0


EventKind = Literal[
    "lab",
    "drift",
    "retrain",
    "retrain_failed",
    "unapproved",
    "command",
    "config",
    "backfill",
    "import",
]


class Event(Struct, frozen=True):
    """An entry in the audit trail. One that concerns no single sensor has an empty `sensor`."""

    time: float
    sensor: str
    kind: EventKind
    message: str
    detail: dict[str, str | float | None] = {}


@dataclass(frozen=True)
class Predictions:
    """One sensor's published estimates, as columns. NaN stands for no value."""

    sensor: str
    time: NDArray[np.float64]
    value: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    status: NDArray[np.int8]  # an index into QUALITIES
    reasons: list[tuple[str, ...]]
    valid_until: NDArray[np.float64]
    # Only for a sensor with a `control` block:
    version: int | None = None
    offset: NDArray[np.float64] | None = None
    # Only for a sensor with a `spec`:
    off_spec: NDArray[np.float64] | None = None  # the probability, for a sample drawn now
    heading: NDArray[np.float64] | None = None  # the value to come if the inputs stay as they are
    heading_off_spec: NDArray[np.float64] | None = None
    heading_by: NDArray[np.float64] | None = None  # when it will have mostly arrived

    def since(self, time: float) -> Predictions:
        if self.time[0] >= time:
            return self
        rows = slice(int(self.time.searchsorted(time)), None)
        columns = {name: part for name, part in vars(self).items() if name != "sensor"}
        return replace(self, **{n: c[rows] for n, c in columns.items() if hasattr(c, "__len__")})


def label_code(label: str | float) -> float:
    """The number that stands for a batch or grade name. 12, 12.0 and "12" are the same name."""
    try:
        number = float(label)
    except ValueError:
        number = math.nan
    text = repr(number) if math.isfinite(number) else str(label)
    text = unicodedata.normalize("NFKC", text).strip().casefold()
    return float(zlib.crc32(text.encode()))


def iso(time: float) -> str:
    """A time as ISO 8601 in UTC."""
    return datetime.fromtimestamp(time, UTC).isoformat().replace("+00:00", "Z")
