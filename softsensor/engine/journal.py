"""What the engine asks of storage. The driver decides when it becomes durable."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from softsensor.events import Event, Lab, LabRecord, Verdict
from softsensor.learning.types import Arrays, Example, Snapshot

RETIRED = -1  # as `Version.through`: no new model may build on this snapshot


class Version(NamedTuple):
    """A stored snapshot's label."""

    number: int
    through: int
    made_for: str  # the inputs, knowledge and format that it was fitted for


class Journal(Protocol):
    def add_lab(self, record: LabRecord) -> None:
        """Keep a new record, and give it its serial."""

    def update_lab(self, record: LabRecord) -> None: ...

    def versions_of(self, lab: Lab) -> list[LabRecord]:
        """Records with the lab's id or, if it has none, its sample time, in order of arrival."""

    def labs(
        self,
        sensor: str | None = None,
        since: float | None = None,
        limit: int | None = None,
        verdicts: Sequence[Verdict] = (),
    ) -> list[LabRecord]:
        """By sample time. `limit` keeps the newest."""

    def count_labs(self, sensor: str) -> dict[str, int]:
        """By verdict."""

    def last_turn(self, sensor: str) -> int: ...

    def turns(self, sensor: str, after: int = 0, through: float = math.inf) -> list[int]:
        """The turns of the labs that are still learnt, in order."""

    def add_example(self, sensor: str, inputs: Sequence[str], example: Example) -> None:
        """It replaces any example of the same turn."""

    def examples(
        self,
        sensor: str,
        inputs: Sequence[str],
        turns: Sequence[int] | None = None,
        rename: Callable[[str], str] = str,
    ) -> list[Example]:
        """With a column per name in `inputs`, NaN where a lab was joined without that input."""

    def add_snapshot(self, sensor: str, version: Version, snapshot: Snapshot) -> None: ...

    def snapshots(self, sensor: str) -> list[Version]:
        """Oldest first."""

    def snapshot(self, sensor: str, number: int) -> Snapshot | None:
        """None if it is gone or damaged."""

    def retire_snapshot(self, sensor: str, number: int) -> None:
        """Label it as RETIRED. An approved model may still need it."""

    def drop_snapshot(self, sensor: str, number: int) -> None: ...

    def add_checkpoint(self, sensor: str, arrays: Arrays, *, replace: bool) -> None: ...

    def checkpoints(self, sensor: str) -> list[Arrays]:
        """Oldest first, without damaged ones."""

    def set_standing(self, sensor: str, document: bytes) -> None: ...

    def standing(self, sensor: str) -> bytes | None: ...

    def add_event(self, event: Event) -> None: ...
