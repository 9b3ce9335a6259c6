"""What the engine hands to its driver, and the answer to a retrain."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from softsensor.events import Event, Predictions
from softsensor.learning.types import Job, Snapshot


@dataclass(frozen=True)
class Ticket:
    sensor: str
    number: int


@dataclass
class Retrain:
    """Run `learning.fit` on the job, and give the engine a Fitted with this ticket."""

    ticket: Ticket
    prepare: Callable[[], Job]

    @cached_property
    def job(self) -> Job:
        """Read from the journal on first use, so that a queue of retrains stays small."""
        return self.prepare()


@dataclass(frozen=True)
class Fitted:
    ticket: Ticket
    snapshot: Snapshot | None
    error: str = ""


@dataclass
class Step:
    predictions: list[Predictions] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    retrains: list[Retrain] = field(default_factory=list)
