"""Keeps every lab, and knows a new one from a duplicate, a correction or a withdrawal.

A lab is known by its id, or else by its sample time. That is worked out once, on receipt, and kept
as its `identity`. Each version also gets a rank then, which is the time that it was reported.

A version is due once it is both sampled and reported, so a replay sees a correction no sooner than
the plant did. Of the versions that are due, the one with the highest rank stands. A corrected lab
keeps its first place in the order of learning, as if it had been right from the start.
"""

import math
from bisect import insort
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from itertools import zip_longest

from msgspec.structs import replace

from softsensor.engine.labs.scorecard import WINDOW, Scorecard
from softsensor.events import FUTURE, Lab, LabRecord, UsageError, iso
from softsensor.store import Store
from softsensor.store.labs import Lesson, Position
from softsensor.store.logbook import Logbook
from softsensor.verdicts import FINAL, SUSPECT, TRANSITIONS, Cause, Verdict

LARGEST = 1e18  # no lab value is larger


class Source(Enum):
    """Where a lab comes from, which decides what it may replace."""

    FEED = auto()  # a message; may restore an old value if it is reported anew
    FILE = auto()  # a live file; never restores an old value
    AMENDED_FILE = auto()  # a live file that now says otherwise of this lab; may restore one
    OPERATOR = auto()  # may restore an old value, or confirm a wild one
    BACKFILL = auto()  # never brings back a value that the record has replaced


class Ledger:
    """One sensor's labs: their versions, their verdicts, and the queue of those to be placed."""

    def __init__(self, book: Logbook, store: Store, scorecard: Scorecard) -> None:
        self._book, self._store, self._scorecard = book, store, scorecard
        self._counts: Counter[tuple[Verdict, bool]] = Counter()
        for verdict, without_inputs, count in store.count_labs(book.sensor):
            self._counts[verdict, without_inputs] += count
        self._queue = sorted(map(_entry, store.queued_labs(book.sensor)))
        self._scores_outdated = True
        self.update_scores()

    def count(self, verdict: Verdict, *, without_inputs: bool = False) -> int:
        return self._counts[verdict, True] + (0 if without_inputs else self._counts[verdict, False])

    def refused(self) -> int:
        """How many of the newest ten labs are held, rejected or set aside for a fault of theirs."""
        verdicts = [Verdict.LEARNED, Verdict.HELD, Verdict.REJECTED, Verdict.SET_ASIDE]
        newest = self._store.labs(self._book.sensor, None, 10, verdicts)
        meant = Cause.PLANT_DOWN, Cause.EXCLUDED
        return sum(r.verdict is not Verdict.LEARNED and r.cause not in meant for r in newest)

    def receive(self, lab: Lab, now: float | None, source: Source) -> bool:
        """Store the lab, or return False for a duplicate. `now` is the wall clock, if any."""
        if record := store_lab(self._store, lab, self._book.now, now, source):
            self._counts[Verdict.WAITING, False] += 1
            self.file(record, _fault(record) or Cause.NOT_DUE, iso(_entry(record).due))
            insort(self._queue, _entry(record))
        elif source is Source.FEED:
            self._book.mention(
                "lab", f"{_name(lab)}: duplicate", **_detail(lab), verdict="duplicate"
            )
        return record is not None

    def requeue(self, start: float, end: float) -> int:
        """Have the labs sampled in this period placed again. Returns how many that adds."""
        records = self._store.queue_labs(self._book.sensor, start, end)
        for record in records:
            insort(self._queue, _entry(record))
        return len(records)

    def due_at(self, place: int = 0) -> float:
        """When the lab at this place in the queue is due."""
        return self._queue[place].due if place < len(self._queue) else math.inf

    def next_due(self, sampled_by: float, reported_by: float) -> Position | None:
        for entry in self._queue:
            if entry.due > max(sampled_by, reported_by):
                break
            if entry.sampled_at <= sampled_by:
                return entry
        return None

    def settle(self, entry: Position, now: float) -> tuple[LabRecord | None, list[LabRecord]]:
        """Take a lab off the queue. Returns it if it stands, and the versions that are retired.

        The record that stands has its new `due`, and the retired ones are as they were before.
        """
        self._queue.remove(entry)
        self._store.set_queued(entry.serial, queued=False)
        record = self._store.lab(entry.serial)
        versions = self._store.versions(record.identity)
        sound = [each for each in versions if not _fault(each)]
        top = next((each for each in sound[::-1] if _entry(each).due <= now), None)
        outranked = versions[: versions.index(top) + 1] if top else []
        retired = []
        for version, following in zip_longest(outranked, outranked[1:]):
            if version.verdict not in FINAL and (following or version.lab.withdrawn):
                retired.append(replace(version))
                self._retire(version, following)
        if top is None or top.serial != record.serial:
            if record.verdict not in FINAL and (fault := _fault(record)) and record not in retired:
                self.file(record, fault)
            # An earlier version may move the one that stands up in the order.
            if top and top.verdict not in FINAL and _entry(top) not in self._queue:
                self._store.set_queued(top.serial, queued=True)
                insort(self._queue, _entry(top))
            return None, retired
        same_sample = (v for v in sound if v.period == top.period and not v.lab.withdrawn)
        due = min((_entry(version).due for version in same_sample), default=0.0)
        return (None if top.lab.withdrawn else replace(top, due=due)), retired

    def _retire(self, version: LabRecord, following: LabRecord | None) -> None:
        if version.lab.withdrawn or following is None:
            self.file(version, Cause.WITHDRAWAL)
        elif following.lab.withdrawn:
            self.file(version, Cause.TAKEN_BACK)
        else:
            self.file(version, Cause.CORRECTED, f"{following.lab.value:.6g}")

    def file(
        self,
        record: LabRecord,
        cause: Cause,
        detail: str = "",
        *,
        remarks: Sequence[str] = (),
        lab_index: int | None = None,
        lesson: Lesson | None = None,
        without_inputs: bool = False,
    ) -> None:
        """Give a lab its verdict, and announce it if that is news."""
        before = record.cause, record.without_inputs
        assert cause.verdict in TRANSITIONS[record.verdict], (record, cause)
        self._scores_outdated |= record.verdict is Verdict.LEARNED
        self._counts[record.verdict, record.without_inputs] -= 1
        self._counts[cause.verdict, without_inputs] += 1
        record.verdict, record.cause, record.without_inputs = cause.verdict, cause, without_inputs
        record.reason = "; ".join(filter(None, [cause.sentence(detail), *remarks]))
        record.lab_index = lab_index
        if record.verdict is Verdict.LEARNED and not self._scores_outdated:
            self._scorecard.add(record)
        self._store.set_verdict(record, lesson, stale=cause is Cause.REBUILDING)
        # A withdrawal gets no event of its own, since the lab that it takes back gets one.
        unremarkable = record.verdict is Verdict.WAITING or cause is Cause.WITHDRAWAL
        if not unremarkable and before != (cause, without_inputs):
            reason = f" ({record.reason})" if record.reason else ""
            self._book.announce(
                "lab",
                f"{_name(record.lab)}: {record.verdict.replace('_', ' ')}{reason}",
                **_detail(record.lab),
                verdict=record.verdict.value,
                reason=record.reason,
                estimate=record.estimate,
                low=record.low,
                high=record.high,
            )

    def update_scores(self, *, afresh: bool = False) -> None:
        """The scorecard takes new labs as they come, and starts over once one has been revised."""
        if afresh or self._scores_outdated:
            learnt = self._store.labs(self._book.sensor, None, WINDOW, [Verdict.LEARNED])
            self._scorecard.start_over(learnt)
            self._scores_outdated = False


def store_lab(
    store: Store, lab: Lab, time: float | None, now: float | None, source: Source
) -> LabRecord | None:
    """Add a lab to the record, unless it is a duplicate. `time` is by its sensor's clock."""
    versions = store.versions_of(lab, strict=source is Source.OPERATOR)
    top = versions[-1] if versions else None
    if top and top.lab.id is None and lab.id is not None:
        store.name_lab(top.identity, lab.id)
    if top:
        sampled_at = top.sampled_at if lab.withdrawn else lab.sampled_at
        lab = replace(lab, id=lab.id or top.lab.id, sampled_at=sampled_at)
    elif source is Source.OPERATOR and lab.withdrawn:
        raise UsageError(f"{lab.sensor} has no such lab; `softsensor lab list` shows them")
    sampled_at = (time or 0.0) if lab.sampled_at is None else lab.sampled_at
    reported_at = (time or sampled_at) if lab.reported_at is None else lab.reported_at
    record = LabRecord(
        replace(lab, sampled_at=sampled_at, reported_at=reported_at), rank=reported_at
    )
    record.received_at = None if source is Source.BACKFILL else now
    if top:
        twins = [version for version in versions if _repeats(record, version, lab.reported_at)]
        reported_anew = lab.reported_at is not None and reported_at > max(
            v.reported_at for v in versions
        )
        amended = source is Source.AMENDED_FILE
        revives = (amended or (source is Source.FEED and reported_anew)) and top not in twins
        if twins and source is not Source.OPERATOR and not revives:
            return None
        record.identity = top.identity
        overtaken = all(v.lab.withdrawn for v in versions) and not reported_anew
        if overtaken and source is not Source.OPERATOR and not amended:
            record.rank = 0.0  # its withdrawal arrived first
        elif lab.reported_at is None or amended:  # the last to arrive wins, whatever its stamp
            record.rank = max(record.rank, top.rank)
        doubted = (Verdict.HELD, Verdict.REJECTED)
        record.confirmed = source is Source.OPERATOR and any(
            twin.confirmed or twin.verdict in doubted or twin.cause in SUSPECT for twin in twins
        )
    store.add_lab(record)
    return record


def _entry(record: LabRecord) -> Position:
    """Its place in the queue. A withdrawal need not wait for the readings of its sample time."""
    if record.lab.withdrawn:
        return Position(record.reported_at, -math.inf, record.serial)
    return Position(max(record.sampled_at, record.reported_at), record.sampled_at, record.serial)


def _repeats(new: LabRecord, old: LabRecord, reported_at: float | None) -> bool:
    """Whether a new version is a duplicate of an old one.

    It is not if the old one was stamped in the future, and this one has a better stamp or comes
    later.
    """
    sooner = old.cause is Cause.NOT_DUE and (reported_at or math.inf) < old.reported_at
    return new.lab.result == old.lab.result and _fault(new) == _fault(old) and not sooner


def _fault(record: LabRecord) -> Cause | None:
    """What keeps a version from ever counting."""
    if record.lab.withdrawn:
        return None
    if record.lab.value is None or not abs(record.lab.value) < LARGEST:
        return Cause.NOT_A_NUMBER
    if record.received_at is not None and record.sampled_at > record.received_at + FUTURE:
        return Cause.FUTURE_STAMP
    return Cause.REVERSED_PERIOD if record.period[0] > record.sampled_at else None


def _name(lab: Lab) -> str:
    result = "withdrawal" if lab.value is None else f"lab {lab.censored or ''}{lab.value:.6g}"
    return result if lab.sampled_at is None else f"{result} sampled at {iso(lab.sampled_at)}"


def _detail(lab: Lab) -> dict[str, str | float | None]:
    sampled_at = None if lab.sampled_at is None else iso(lab.sampled_at)
    return {"id": lab.id, "sampled_at": sampled_at, "value": lab.value}
