"""Keeps a sensor's model, and decides when to retrain it.

A model is a snapshot plus the labs after it, in turn order. A restart, a finished retrain, a
correction, a rollback and a resume all come down to choosing the snapshot and building it again.
"""

import itertools
import math
from collections.abc import Sequence
from functools import partial

from river.drift import PageHinkley

from softsensor.engine.journal import RETIRED, Version
from softsensor.engine.standing import Logbook
from softsensor.engine.step import Fitted, Retrain, Ticket
from softsensor.events import UsageError
from softsensor.learning import FORMAT, Model, retrain_due
from softsensor.learning.types import Example, Job, Snapshot, Spec

SNAPSHOTS_KEPT = 5
MOST_LABS_FITTED = 3000  # that a retrain is given beyond its parent's
MOST_LABS_APPLIED = 400  # on top of a snapshot, while the retrain that takes them in is under way

_numbers = itertools.count()  # shared, so that a ticket from before a reload matches nothing


class Trainer:
    def __init__(self, spec: Spec, book: Logbook, *, retrain_on_drift: bool) -> None:
        self._spec = spec
        self._book = book
        self._journal = book.journal
        self._retrain_on_drift = retrain_on_drift
        self._made_for = repr((FORMAT, spec))
        self._turn = book.journal.last_turn(book.sensor)
        self._wanted = ""  # why a retrain is wanted
        self._drifted = False
        self.ticket: Ticket | None = None  # of the retrain under way
        self.revision = 0  # rises whenever the model changes
        self._build()

    @property
    def frozen(self) -> bool:
        return self._book.standing.frozen_at is not None

    @property
    def through(self) -> int:
        """The last turn that the model may apply."""
        frozen_at = self._book.standing.frozen_at
        return self._turn if frozen_at is None else frozen_at

    def next_turn(self) -> int:
        self._turn += 1
        return self._turn

    def examples(self, turns: Sequence[int]) -> list[Example]:
        book = self._book
        return self._journal.examples(book.sensor, self._spec.inputs, turns, book.renamed)

    def turns(self, after: int = 0) -> list[int]:
        return self._journal.turns(self._book.sensor, after, self.through)

    def _versions(self) -> list[Version]:
        versions = self._journal.snapshots(self._book.sensor)
        return [v for v in versions if self._book.renamed(v.made_for) == self._made_for]

    def snapshot(self, number: int) -> Snapshot | None:
        """None unless it is stored, whole and made for the present config."""
        if any(version.number == number for version in self._versions()):
            return self._journal.snapshot(self._book.sensor, number)
        return None

    def _newest(self) -> tuple[int, Snapshot | None]:
        for version in reversed(self._versions()):
            if version.through != RETIRED and (snapshot := self.snapshot(version.number)):
                return version.number, snapshot
        return 0, None

    def _build(self, given: tuple[int, Snapshot] | None = None) -> None:
        self.version, base = given or self._newest()
        turns = self.turns()
        later = [turn for turn in turns if base is None or turn > base.through]
        self.applied = later[-MOST_LABS_APPLIED:]
        self.labs, self._since = len(turns), len(later)
        self._parent = self.version
        self.model = Model(self._spec, base, [])
        self._detector = _detector()
        for example in self.examples(self.applied):
            self._apply(example)
        self.summary = self.model.summary()
        self.revision += 1
        self._want_if_due()

    def _apply(self, example: Example, surprise: float | None = None) -> bool:
        """Whether the detector sees drift."""
        innovation = self.model.learn(example, surprise)
        if math.isnan(innovation) or not self.version:
            return False
        self._detector.update(min(max(innovation, -3.0), 3.0))
        if drifted := self._detector.drift_detected or self.model.changed or example.step:
            self._detector = _detector()
        return drifted

    def learn(self, example: Example, surprise: float | None) -> None:
        if self.frozen:
            return
        self.labs += 1
        self._since += 1
        self.applied.append(example.turn)
        self.revision += 1
        if self._apply(example, surprise):
            self._book.standing.drifts += 1
            self._book.save()
            cause = "the plant has stepped" if example.step else "the errors run one way"
            self._book.announce("drift", f"drift: {cause}")
            if self._retrain_on_drift:
                self._wanted, self._drifted = "drift", True
        self._want_if_due()

    def _want_if_due(self) -> None:
        if retrain_due(self.labs, self._since) and not (self.frozen and self._parent):
            self._wanted = self._wanted or "new labs"

    def order_retrain(self) -> None:
        if self.frozen:
            raise UsageError(f"{self._book.sensor} is frozen; resume it first")
        if not retrain_due(self.labs, self.labs):
            raise UsageError(f"{self._book.sensor} has too few labs to train on: {self.labs}")
        self._wanted = "an operator's command"

    def request(self) -> Retrain | None:
        """The retrain to start now, if one is wanted and none is under way."""
        if self.ticket or not self._wanted:
            return None
        self.ticket = Ticket(self._book.sensor, next(_numbers))
        self._cause, self._wanted = self._wanted, ""
        drifted, self._drifted = self._drifted, False
        return Retrain(self.ticket, partial(self._job, self._parent, self.through, drifted))

    def _job(self, number: int, through: int, drifted: bool) -> Job:
        parent = self.snapshot(number)
        retained, after = (parent.retained, parent.through) if parent else ((), 0)
        later = self._journal.turns(self._book.sensor, after, through)[-MOST_LABS_FITTED:]
        return Job(self._spec, parent, self.examples([*retained, *later]), drifted)

    def finish(self, fitted: Fitted) -> None:
        if fitted.ticket != self.ticket:
            return  # the labs or the snapshot that it started from have been taken back
        self.ticket = None
        book, standing = self._book, self._book.standing
        if fitted.snapshot is None:
            standing.retrain_failures += 1
            book.announce("retrain_failed", f"retrain failed, so the model stays: {fitted.error}")
        else:
            standing.retrains += 1
            standing.versions += 1
            version = Version(standing.versions, fitted.snapshot.through, self._made_for)
            self._journal.add_snapshot(book.sensor, version, fitted.snapshot)
            self._prune()
            if self._wanted == "new labs":
                self._wanted = ""
            self._build((version.number, fitted.snapshot))
            message = f"retrained as version {self.version} on account of {self._cause}"
            book.announce("retrain", message, version=self.version, labs=self.labs)
        book.save()

    def _prune(self) -> None:
        approved = {approval.version for approval in self._book.standing.approvals}
        for version in self._journal.snapshots(self._book.sensor)[:-SNAPSHOTS_KEPT]:
            if version.number not in approved:
                self._journal.drop_snapshot(self._book.sensor, version.number)

    def _retire(self, versions: Sequence[Version]) -> None:
        """Never build on these snapshots again."""
        for version in versions:
            self._journal.retire_snapshot(self._book.sensor, version.number)
        self._abandon_retrain()

    def _abandon_retrain(self) -> None:
        self.ticket, self._wanted, self._drifted = None, "", False

    def forget_from(self, turn: int) -> None:
        """Rebuild, since labs from this turn on have been taken back."""
        versions = self._journal.snapshots(self._book.sensor)
        self._retire([version for version in versions if version.through >= turn])
        labs = len(self.turns())
        if self.version and not self._newest()[0] and retrain_due(labs, labs):
            # The running model is a far better stand-in than none until the fresh fit is done.
            self.labs = self._since = labs
            self._parent, self._wanted = 0, "a lab taken back"
        else:
            self._build()

    def freeze(self) -> None:
        self._book.standing.frozen_at = self.through
        if self._parent:
            self._abandon_retrain()

    def resume(self) -> None:
        self._book.standing.frozen_at = None
        self._build()

    def roll_back(self, number: int | None) -> None:
        versions = [version for version in self._versions() if version.through != RETIRED]
        older = {v.number: v for v in versions if v.number < self.version}
        if (target := older.get(max(older, default=0) if number is None else number)) is None:
            kept = ", ".join(map(str, older)) or "none"
            raise UsageError(f"{self._book.sensor} has no such earlier version (kept: {kept})")
        self._retire([version for version in versions if version.number > target.number])
        self._book.standing.frozen_at = target.through
        self._build()


def _detector() -> PageHinkley:
    detector = PageHinkley(min_instances=5, delta=0.75, threshold=6)
    # It measures against the mean so far, which for a sound model's innovations is zero.
    for _ in range(50):
        detector.update(0.0)
    return detector
