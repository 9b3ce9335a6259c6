"""Keeps every lab, and knows a new one from a duplicate, a correction or a withdrawal.

A lab takes effect once it is both sampled and reported. Only then does it replace its earlier
versions, so a replay sees a correction no sooner than the plant did.
"""

import heapq
import math
from collections import Counter

from msgspec.structs import replace

from softsensor.config.values import spoken
from softsensor.engine.standing import Logbook
from softsensor.events import Lab, LabRecord, UsageError, Verdict, iso

FUTURE = 300.0  # seconds by which a stamp may be ahead of the wall clock
CARRIED_OUT = "a withdrawal, which has been carried out"
VOUCHED = "confirmed by an operator"
_PASSING = ("future stamp", "unknown sensor")  # reasons to set a lab aside that may cease to hold
JUDGED: tuple[Verdict, ...] = ("held", "learned", "rejected")


class Ledger:
    def __init__(self, book: Logbook) -> None:
        self._book = book
        self._journal = book.journal
        self.counts = Counter(book.journal.count_labs(book.sensor))
        self._queue: list[tuple[float, int, LabRecord]] = []
        # A held lab is judged again, which is simpler than storing the suspicion.
        for record in book.journal.labs(book.sensor, verdicts=("waiting", "held")):
            self.queue(record)

    @property
    def next_due(self) -> float:
        return self._queue[0][0] if self._queue else math.inf

    def receive(
        self, lab: Lab, now: float | None, *, by_operator: bool = False
    ) -> LabRecord | None:
        """Store the lab, unless it is a duplicate. `now` is the wall clock, if there is one."""
        versions = self._versions(lab, by_operator)
        if versions:
            lab = replace(lab, id=versions[-1].lab.id)
        if lab.withdrawn and versions:
            lab = replace(lab, sampled_at=versions[-1].sampled_at)
        twins = [record for record in versions if _content(record.lab) == _content(lab)]
        if twins and not by_operator and not _newer(lab, twins, versions[-1]):
            current = versions[-1]
            if (
                current is twins[-1]
                and current.reason.startswith(_PASSING)
                and not _fault(current, now)
            ):
                self.file(current, "waiting", "sent again")
                self.queue(current)
                return current
            self._book.announce(
                "lab", f"{_name(lab)}: duplicate", **_detail(lab), verdict="duplicate"
            )
            return None
        vouched = twins and twins[-1].verdict in ("held", "rejected") and by_operator
        sampled_at = (self._book.now or 0.0) if lab.sampled_at is None else lab.sampled_at
        reported_at = (self._book.now or sampled_at) if lab.reported_at is None else lab.reported_at
        if lab.reported_at is None:  # it is the newest word, whatever the others' stamps say
            reported_at = self._overrule(versions, reported_at)
        record = LabRecord(replace(lab, sampled_at=sampled_at, reported_at=reported_at))
        record.reason = VOUCHED if vouched else f"counts from {iso(max(sampled_at, reported_at))}"
        self._journal.add_lab(record)
        self.counts["waiting"] += 1
        overtaken = versions and all(version.lab.withdrawn for version in versions)
        if overtaken and not by_operator and not _newer(lab, versions, versions[-1]):
            self.file(record, "withdrawn", "its withdrawal arrived first")
        elif fault := _fault(record, now):
            self.file(record, "set_aside", fault)
        else:
            self.queue(record)
        return record

    def _overrule(self, versions: list[LabRecord], time: float) -> float:
        """Drop the versions that would take effect after `time`. Returns when a new one may."""
        later = {r.serial: r for r in versions if r.verdict == "waiting" and r.reported_at > time}
        if later:
            self._queue = sorted(entry for entry in self._queue if entry[1] not in later)
            for record in later.values():
                self.file(record, "superseded", "replaced before it took effect")
        return max([time, *(r.reported_at for r in versions if r.verdict in JUDGED)])

    def _versions(self, lab: Lab, by_operator: bool) -> list[LabRecord]:
        versions = self._journal.versions_of(lab)
        if not versions and lab.id is not None:  # first from a file, say, and now with its id
            nameless = self._journal.versions_of(replace(lab, id=None))
            versions = [
                r for r in nameless if r.lab.id is None and _content(r.lab) == _content(lab)
            ]
        ids = {record.lab.id for record in versions}
        if len(ids) > 1:  # several samples at one time, which only their ids tell apart
            versions = [record for record in versions if record.lab.id is None]
            if by_operator and not versions:
                raise UsageError("several labs have this sample time; give the id of one")
        if by_operator and lab.withdrawn and not versions:
            raise UsageError(f"{lab.sensor} has no such lab; `softsensor lab list` shows them")
        return versions

    def queue(self, record: LabRecord) -> None:
        heapq.heappush(
            self._queue, (max(record.sampled_at, record.reported_at), record.serial, record)
        )

    def pop(self, sampled_by: float, reported_by: float) -> LabRecord | None:
        """The next lab that takes effect by these times."""
        passed, found = [], None
        while found is None and self.next_due <= max(sampled_by, reported_by):
            entry = heapq.heappop(self._queue)
            if entry[2].sampled_at <= sampled_by:
                found = entry[2]
            else:
                passed.append(entry)
        for entry in passed:
            heapq.heappush(self._queue, entry)
        return found

    def replaced_by(self, record: LabRecord) -> list[LabRecord] | None:
        """The versions that this one replaces, or None if it is out of date itself."""
        others = [
            other
            for other in self._journal.versions_of(record.lab)
            if other.serial != record.serial and other.lab.id == record.lab.id
        ]
        settled = [other for other in others if other.verdict != "waiting"]
        newer = [other for other in settled if other.reported_at > record.reported_at]
        if any(other.verdict in JUDGED or other.reason == CARRIED_OUT for other in newer):
            return None
        return [other for other in settled if other.verdict in (*JUDGED, "set_aside")]

    def file(self, record: LabRecord, verdict: Verdict, reason: str = "") -> None:
        self.counts[record.verdict] -= 1
        self.counts[verdict] += 1
        record.verdict, record.reason = verdict, reason
        self._journal.update_lab(record)
        if reason == CARRIED_OUT:
            return  # the lab that it took back has had its event
        self._book.announce(
            "lab",
            f"{_name(record.lab)}: {verdict.replace('_', ' ')}"
            + (f" ({reason})" if reason else ""),
            **_detail(record.lab),
            verdict=verdict,
            reason=reason,
            estimate=record.estimate,
            low=record.low,
            high=record.high,
        )


def _content(lab: Lab) -> object:
    return lab.withdrawn or (lab.sampled_at, lab.sampled_from, lab.value, lab.censored)


def _newer(lab: Lab, twins: list[LabRecord], current: LabRecord) -> bool:
    """Whether a value that was replaced has been reported anew, and not just delivered again."""
    if lab.reported_at is None or _content(current.lab) == _content(lab):
        return False
    return lab.reported_at > max(record.reported_at for record in [*twins, current])


def _fault(record: LabRecord, now: float | None) -> str:
    lab = record.lab
    if lab.withdrawn:
        return ""
    if lab.value is None or not abs(lab.value) < 1e18:
        return "its value is not a usable number"
    if now is not None and record.sampled_at > now + FUTURE:
        return f"future stamp: sampled {spoken(record.sampled_at - now)} from now"
    if lab.sampled_from is not None and lab.sampled_from > record.sampled_at:
        return "sampled_from is after sampled_at"
    return ""


def _name(lab: Lab) -> str:
    result = "withdrawal" if lab.value is None else f"lab {lab.censored or ''}{lab.value:.6g}"
    return result if lab.sampled_at is None else f"{result} sampled at {iso(lab.sampled_at)}"


def _detail(lab: Lab) -> dict[str, str | float | None]:
    sampled_at = None if lab.sampled_at is None else iso(lab.sampled_at)
    return {"id": lab.id, "sampled_at": sampled_at, "value": lab.value}
