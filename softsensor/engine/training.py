"""Keeps the candidate model in step with the record.

A lab that comes in its turn is learnt at once. Anything else is a revision: a correction, a lab out
of order, inputs that arrive late, a declaration or its undoing. `revise` marks the labs after the
last unaffected snapshot as stale, and the worker rebuilds from there, a chunk of labs at a time.
Meanwhile the present model goes on publishing. A flood of labs is learnt in the same way.

The marks are stored with the change that caused them, so a restart takes the rebuild up again.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec.structs import replace

from softsensor.config.sensors import Sensor
from softsensor.engine.cases import WITHOUT_INPUTS, Cases
from softsensor.engine.columns import InputColumns
from softsensor.engine.inputs import Recorder
from softsensor.engine.labs import Case, Ledger, Ruling, Screen
from softsensor.engine.labs.plausibility import REMEMBERED
from softsensor.engine.models import SavedCandidate, Snapshots
from softsensor.engine.rebuild import Rebuild, teach
from softsensor.engine.step import Fitted, Retrain
from softsensor.events import LabRecord, UsageError
from softsensor.learning import fit, retrain_due
from softsensor.learning.candidate import MOST_APPLIED, Candidate, Trigger
from softsensor.learning.types import LADDER, MEMO, Job, Snapshot, Spec
from softsensor.store import Store
from softsensor.store.labs import Lesson, Position
from softsensor.store.logbook import Logbook
from softsensor.store.samples import Period, Sample
from softsensor.verdicts import SCREENED, Cause, Verdict

FLOOD = 50  # labs due at once, beyond which the worker learns them
CHUNK = 500  # labs that the worker goes through in one job
REPLAYED = 400  # the newest labs are screened again; older ones keep their verdicts, and are fitted
FEW_LEFT = 10  # labs that need no further job when a rebuild ends
LEAST_IMPORTANCE = 0.01  # a share of the importance, below which a gain is not worth recording
LEARNING_COST, PLACING_COST = 10, 1  # of one lab, in about milliseconds of a step's budget


class Training:
    """Owns the candidate and its screen, and has at most one job with the worker."""

    def __init__(
        self,
        config: Sensor,
        spec: Spec,
        book: Logbook,
        store: Store,
        recorder: Recorder,
        ledger: Ledger,
        cases: Cases,
        snapshots: Snapshots,
    ) -> None:
        self._spec, self._book, self._store, self._name = spec, book, store, book.sensor
        self._recorder, self._ledger, self._snapshots = recorder, ledger, snapshots
        self._cases, self._retrain_on_drift = cases, config.retrain_on_drift
        self._limits, self._config = config.limits, config
        self._last = store.last_position(self._name)
        self._rejoin: Period = (-math.inf, math.inf)  # whatever was queued before a restart
        self._stale_from: float | None = None
        self._trigger: Trigger | None = None
        self._obsolete = self._stalled = False
        self.busy = self.rebuilding = self.flooded = False
        self.revision = 0  # rises whenever the learnt labs change
        self._saved = SavedCandidate(snapshots.made_for, book, store)
        version, base = snapshots.newest()
        self._screen = self._restored_screen()
        self._build(version.number, base)
        # A stand-in is a model that lacks labs, or was fitted for other inputs.
        self.standing_in = bool(store.count_stale(self._name) or (self.candidate.labs and not base))
        if self.standing_in:
            self.revise(math.inf)
        for record in store.held_labs(self._name):
            self._teach(self._cases.case(record))

    @property
    def doubt(self) -> str:
        return self._screen.doubt

    @property
    def labs_look(self) -> tuple[tuple[float, float], float]:
        """The range of the labs that are trusted, and the step to which they are rounded."""
        return self._screen.range, self._screen.resolution

    @property
    def working(self) -> bool:
        return self.busy or (self.rebuilding and not self._stalled)

    def _build(self, number: int, base: Snapshot | None) -> None:
        after = base.through if base else 0
        after, state = self._saved.load(number, after) or (after, None)
        later = self._store.learnt(self._name, after, MOST_APPLIED)
        labs, _ = self._store.progress(self._name)
        self.version = number
        self.candidate = Candidate(self._spec, base, self._cases.examples(later), labs, state)
        self.candidate.consider(self._screen.possible_step)
        self._trigger_if_due()

    def save(self, *, at_once: bool) -> None:
        """Keep a copy of the candidate: at once, or when it has learnt several more labs."""
        if not self.rebuilding:
            self._saved.save(self.version, self.candidate, at_once=at_once)

    def _restored_screen(self) -> Screen:
        store, name = self._store, self._name
        return Screen(
            self._limits,
            store.learnt(name, 0, REMEMBERED, bare=True),
            store.last_ruled(name),
            *store.progress(name),
        )

    # Labs

    def take(self, entry: Position, now: float) -> int:
        """Place a lab that is due. Returns what that took of the budget."""
        self.flooded |= self._ledger.due_at(FLOOD) <= now
        record, retired = self._ledger.settle(entry, now)
        for version in filter(_seen_by_model, retired):
            self.revise(version.period[0])
        cost = self._place(record) if record else PLACING_COST
        self._ledger.update_scores()
        return cost

    def _place(self, current: LabRecord) -> int:
        before = sample = self._recorder.sample_on_record(current.period)
        forecasts = np.full(MEMO, np.nan)
        if joined := self._recorder.join(current.period, current.reported_at):
            fresh, published, forecasts = joined
            self._store.add_published(self._name, current.period, published)
            if not sample or self._rejoin[0] <= current.sampled_at <= self._rejoin[1]:
                before, sample = self._recorder.store_sample(fresh, live=True)
        stored = self._store.lab(current.serial)
        record, start = replace(stored, due=current.due), stored.period[0]
        position = Position(record.due, record.sampled_at, record.serial)
        if obstacle := self._cases.obstacle(record, sample):
            new = obstacle[0] is Cause.PLANT_DOWN and stored.cause is Cause.NOT_DUE
            if new and self._screen.denies_shutdown(record.lab.value or 0.0):
                self._recorder.take_as_running()
            self._ledger.file(record, *obstacle)
            if _seen_by_model(stored):
                self.revise(start)
            return PLACING_COST
        assert sample
        found_inputs = stored.without_inputs and not sample.without_inputs
        if _seen_by_model(stored) and stored.due == record.due and not found_inputs:
            if self._differs(before, sample):
                self.revise(start)
            return PLACING_COST
        if _seen_by_model(stored) or position < self._last:
            self.revise(start)
        self._last, self._stalled = max(self._last, position), False
        if self.rebuilding or self.flooded:
            self.rebuilding, lesson = True, Lesson(None, None, False, forecasts)
            self._ledger.file(record, Cause.REBUILDING, lesson=lesson)
            return PLACING_COST
        self._teach(self._cases.case(record, sample, forecasts))
        return LEARNING_COST

    def _differs(self, before: Sample | None, after: Sample) -> bool:
        """Whether the sample has changed in any way that a model could see."""
        visible = slice(LADDER.searchsorted(self.look_back) + 1)
        same = before and np.array_equal(
            before.bands[visible], after.bands[visible], equal_nan=True
        )
        return not (same and before and before.obstacle == after.obstacle)

    @property
    def look_back(self) -> float:
        """Seconds before a sample in which readings may matter, allowing for a new dead time."""
        return 8 * float(self.candidate.ages[-1]) or 1000 * self._recorder.period

    def rejoin(self, start: float, end: float) -> int:
        """The readings of this period have changed. Returns how many labs that queues."""
        if not self._ledger.next_due(self._recorder.end, self._recorder.end):
            self._rejoin = (start, end)
        self._rejoin = min(self._rejoin[0], start), max(self._rejoin[1], end + self.look_back)
        return self._ledger.requeue(start, end + self.look_back)

    def fill(self, sample: Sample) -> int:
        """Take a sample from a backfill. Returns how many labs on record it joins anew."""
        if not self._differs(*self._recorder.store_sample(sample, live=False)):
            return 0
        if self._store.count_screened(self._name, *sample.drawn):
            self.revise(sample.drawn[0])
        self._ledger.requeue(*sample.drawn)
        return self._store.count_of_sample(self._name, sample.drawn)

    def _teach(self, case: Case) -> None:
        for ruling, drifted in teach(case, self._screen, self.candidate):
            self._file(ruling)
            if drifted:
                step = ruling.case.example.step
                cause = "the plant has stepped" if step else "the errors run one way"
                self._book.announce("drift", f"drift: {cause}")
                self._trigger = Trigger.DRIFT if self._retrain_on_drift else self._trigger
            self.revision += 1
        self._trigger_if_due()

    def _file(self, ruling: Ruling) -> None:
        (case, cause, detail), example = ruling, ruling.case.example
        learnt, remarks = cause.verdict is Verdict.LEARNED, list(case.remarks)
        value = noise = None
        if case.record.lab.censored:
            value, noise = example.value, example.noise
            remarks.append(f"a limit, taken as {value:.4g}")
        self._ledger.file(
            *(case.record, cause, detail),
            remarks=remarks if learnt else (),
            lab_index=example.lab_index if learnt else None,
            lesson=Lesson(value, noise, example.step, example.memo),
            without_inputs=WITHOUT_INPUTS in remarks,
        )

    def revise(self, time: float) -> None:
        """Rebuild the model from the last snapshot before this time."""
        self.rebuilding, self._obsolete, self._stalled = True, True, False
        if self._stale_from is None or time < self._stale_from:
            self._stale_from, version = time, self._snapshots.retire_from(time)
            self._store.mark_stale(self._name, version.through, version.due)

    # The worker

    def _trigger_if_due(self) -> None:
        if self.candidate.wants_retrain:
            self._trigger = self._trigger or Trigger.NEW_LABS

    def order_retrain(self) -> None:
        if not retrain_due(labs := self._ledger.count(Verdict.LEARNED), labs):
            raise UsageError(f"{self._name} has too few labs to train on: {labs}")
        self._trigger, self._stalled = Trigger.OPERATOR, False

    def request(self) -> Retrain | None:
        """The job to start now, if one is wanted and none is under way."""
        if self.busy or self._stalled or not (self.rebuilding or self._trigger):
            return None
        self.busy, self._obsolete = True, False
        if self.rebuilding:
            self._store.keep_verdicts(self._name, self._store.count_stale(self._name) - REPLAYED)
            return Retrain(self._name, self._prepare_rebuild, partial(self._finish, self._rebuilt))
        trigger, self._trigger = self._trigger or Trigger.NEW_LABS, None
        prepare = partial(self._prepare_retrain, self._store.progress(self._name)[1], trigger)
        return Retrain(
            self._name, prepare, partial(self._finish, partial(self._retrained, trigger))
        )

    def _training_set(self) -> tuple[Snapshot | None, list[LabRecord]]:
        version, base = self._snapshots.newest()
        retained = self._store.indexed(self._name, base.retained if base else ())
        return base, [*retained, *self._store.learnt(self._name, version.through)]

    def _prepare_retrain(self, through: int, trigger: Trigger) -> Callable[[], object]:
        base, records = self._training_set()
        examples = self._cases.examples([r for r in records if (r.lab_index or 0) <= through])
        job = Job(self._spec, base, examples, trigger is Trigger.DRIFT)
        return _nothing if self._obsolete else partial(fit, job)

    def _prepare_rebuild(self) -> Callable[[], Rebuild]:
        (base, records), store = self._training_set(), self._store
        cases = [*store.held_labs(self._name), *store.stale_labs(self._name, CHUNK)]
        return Rebuild(
            *(self._spec, self._retrain_on_drift, base, self._cases.examples(records)),
            labs=store.progress(self._name)[0],
            since=max((record.due for record in records), default=-math.inf),
            screen=self._restored_screen(),
            cases=[self._cases.case(record) for record in cases],
        ).run

    def _finish(self, take_up: Callable[..., None], fitted: Fitted) -> None:
        self.busy = False
        if self._obsolete:  # the labs that it started from have been revised since
            return
        if fitted.error:
            self._failed(fitted.error)
            self._stalled = self.rebuilding  # until the next lab, or it would fail without end
            self.standing_in |= self.rebuilding
        else:
            take_up(fitted.result)

    def _failed(self, error: str) -> None:
        self._book.announce("retrain_failed", f"retrain failed, so the model stays: {error}")

    def _retrained(self, trigger: Trigger, snapshot: Snapshot) -> None:
        if self._trigger is Trigger.NEW_LABS:
            self._trigger = None
        self._build(self._save_snapshot(snapshot), snapshot)
        self._announce(self.version, self.candidate, trigger)

    def _save_snapshot(self, snapshot: Snapshot) -> int:
        (last,) = self._store.indexed(self._name, [snapshot.through])
        return self._snapshots.add(snapshot, last.due)

    def _announce(self, number: int, model: Candidate, cause: str) -> None:
        """The event keeps the model's gains, as its snapshot will be pruned."""
        columns, summary, gains = InputColumns(self._config), model.summary, {}
        slopes = summary.gain * self._recorder.slopes()
        for name, gain, share in zip(columns.names, slopes, summary.importance, strict=True):
            if share >= LEAST_IMPORTANCE and math.isfinite(gain) and name != self._config.grade:
                gains[f"gain {name}"] = float(f"{gain:.4g}")
                gains[f"importance {name}"] = round(float(share), 2)
        message = f"retrained as version {number} on account of {cause}"
        labs = self._store.progress(self._name)[0]
        self._book.announce("retrain", message, version=number, labs=labs, **gains)

    def _rebuilt(self, outcome: Rebuild) -> None:
        self._stale_from = None
        for ruling in outcome.rulings.values():
            self._file(ruling)
        if outcome.error:
            self._failed(outcome.error)
        if outcome.retrained and outcome.base:
            number = self._save_snapshot(outcome.base)
            self._announce(number, outcome.candidate, "a rebuild from the record")
        if len(left := self._store.stale_labs(self._name, FEW_LEFT + 1)) <= FEW_LEFT:
            self.version = self._snapshots.newest()[0].number
            self.candidate, self._screen = outcome.candidate, outcome.screen
            self.rebuilding = self.flooded = self.standing_in = False
            self._trigger = self._trigger if self._trigger is Trigger.OPERATOR else None
            for record in left:
                self._teach(self._cases.case(record))
            self.revision += 1
        self._ledger.update_scores(afresh=True)


def _nothing() -> None:
    """Stands in for a retrain whose labs were revised before it could start."""


def _seen_by_model(record: LabRecord) -> bool:
    """Whether the model has seen this lab, or a rebuild is about to."""
    return record.verdict in SCREENED or record.cause in (Cause.REBUILDING, Cause.OUT_OF_LIMITS)
