"""What operators have ordered and declared for a sensor, and its lifetime counts."""

import re
from collections.abc import Collection

import msgspec
from msgspec import Struct

from softsensor.engine.journal import Journal
from softsensor.engine.step import Step
from softsensor.events import Event, EventKind


class Approval(Struct, frozen=True):
    """The approved model is this snapshot and these labs, with its clock stopped at `time`."""

    version: int
    turns: tuple[int, ...]
    through: int
    time: float
    spread: float  # of the labs then: the default clamp on the offset


class Calibration(Struct, frozen=True):
    """From `at` on, reading = gain · what the transmitter read before + offset."""

    tag: str
    at: float
    gain: float
    offset: float


class Standing(Struct):
    versions: int = 0
    drifts: int = 0
    retrains: int = 0
    retrain_failures: int = 0
    frozen_at: int | None = None  # the last turn that the model has applied
    approvals: list[Approval] = []
    calibrations: list[Calibration] = []
    renames: list[tuple[str, str]] = []
    exclusions: list[tuple[float, float]] = []
    turnaround: float | None = None


class Logbook:
    """One sensor's way to the journal: it keeps the standing and announces events."""

    def __init__(self, sensor: str, tags: Collection[str], journal: Journal) -> None:
        self.sensor = sensor
        self.journal = journal
        self._tags = tags
        self.standing = msgspec.json.decode(journal.standing(sensor) or b"{}", type=Standing)
        self.now: float | None = None  # by the sensor's clock
        self._events: list[Event] = []

    def save(self) -> None:
        self.journal.set_standing(self.sensor, msgspec.json.encode(self.standing, enc_hook=float))

    def announce(self, kind: EventKind, message: str, /, **detail: str | float | None) -> None:
        event = Event(float(self.now or 0), self.sensor, kind, message, detail)
        self.journal.add_event(event)
        self._events.append(event)

    def report(self, step: Step) -> None:
        step.events += self._events
        self._events.clear()

    def renamed(self, stored: str) -> str:
        """A stored name, with each tag that the config has since renamed under its new name."""
        for old, new in self.standing.renames:
            if old not in self._tags:
                whole = rf"(?<![\w./-]){re.escape(old)}(?![\w./-])"
                stored = re.sub(whole, new.replace("\\", r"\\"), stored)
        return stored
