"""Keeps a sensor's snapshots. A revision retires those that have seen the revised labs."""

import math

from softsensor.learning import FORMAT
from softsensor.learning.types import Snapshot, Spec
from softsensor.store import Store
from softsensor.store.logbook import Logbook
from softsensor.store.models import Version

KEPT = 5  # of the newest, to roll back to; and as many that are not retired, to rebuild from
UNTRAINED = Version(0, 0, -math.inf, "", 0)


class Snapshots:
    """The stored snapshots that this learner can run on these inputs."""

    def __init__(self, spec: Spec, book: Logbook, store: Store) -> None:
        self.made_for = repr((FORMAT, spec))
        self._book, self._store = book, store

    def fits(self, made_for: str) -> bool:
        return self._book.renamed(made_for) == self.made_for

    def versions(self) -> list[Version]:
        """Oldest first, the retired ones included."""
        return [v for v in self._store.snapshots(self._book.sensor) if self.fits(v.made_for)]

    def get(self, number: int) -> Snapshot | None:
        return self._store.snapshot(self._book.sensor, number)

    def newest(self, before: float = math.inf) -> tuple[Version, Snapshot | None]:
        """The one to build on, of those whose labs were all due before this time."""
        for version in reversed(self.versions()):
            if not version.retired and version.due < before and (found := self.get(version.number)):
                return version, found
        return UNTRAINED, None

    def retire_from(self, time: float) -> Version:
        """Returns the newest one that is left."""
        version, _ = self.newest(time)
        self._store.retire_snapshots(self._book.sensor, after=version.number)
        return version

    def add(self, snapshot: Snapshot, due: float) -> int:
        """Returns its number. Each one has a retrain event, so no number is used twice."""
        sensor, versions = self._book.sensor, self._store.snapshots(self._book.sensor)
        number = 1 + max([self._book.counts["retrain"], *(each.number for each in versions)])
        versions.append(
            Version(number, snapshot.through, due, self.made_for, self._book.last_command)
        )
        self._store.add_snapshot(
            sensor, versions[-1], snapshot, self._store.learnt_serials(sensor, snapshot.through)
        )
        sound = [each for each in versions if not each.retired]
        for version in set(versions[:-KEPT]) - set(sound[-KEPT:]):
            self._store.drop_snapshot(sensor, version.number)
        return number
