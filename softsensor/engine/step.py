"""What the engine hands to its driver, and the answer to a retrain."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from softsensor.events import Event, Predictions


@dataclass(frozen=True)
class Retrain:
    """Work for the worker: a retrain, a rebuild or a refit. Give the engine a Fitted for it."""

    sensor: str
    prepare: Callable[[], Callable[[], Any]]  # reads the record, so a queue of these stays small
    finish: Callable[["Fitted"], None]  # for the engine to call

    def run(self) -> "Fitted":
        """Do it in this process."""
        work = self.prepare()
        try:
            return Fitted(self, work())
        except Exception as error:  # as when the worker fails, the running model stays
            return Fitted(self, None, f"{type(error).__name__}: {error}")


@dataclass(frozen=True)
class Fitted:
    """What the work returned, or why it failed."""

    retrain: Retrain
    result: Any
    error: str = ""


@dataclass
class Step:
    """What one call of `Engine.advance` has brought about."""

    predictions: list[Predictions] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    retrains: list[Retrain] = field(default_factory=list)
    budget: float = math.inf  # of work on labs that is left, in about milliseconds
    unfinished: bool = False  # the budget ran out, so advance again soon
