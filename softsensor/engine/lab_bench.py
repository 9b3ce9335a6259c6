"""Decides what becomes of each lab when it takes effect: joined, screened, learnt and scored."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from softsensor.config.sensors import Sensor
from softsensor.engine import scorecard, screening
from softsensor.engine.joining import BLIND, Joined, UnjoinableError, join
from softsensor.engine.ledger import CARRIED_OUT, VOUCHED, Ledger
from softsensor.engine.recorder import Recorder
from softsensor.engine.scorecard import Scorecard
from softsensor.engine.screening import FIRST_LABS, Judged
from softsensor.engine.standing import Logbook
from softsensor.engine.trainer import Trainer
from softsensor.events import LabRecord, Verdict, iso
from softsensor.learning.types import LADDER

UNCONFIRMED = "the next lab did not confirm it"


def excluded(start: float, end: float) -> str:
    return f"excluded: in the period {iso(start)} to {iso(end)}"


class LabBench:
    def __init__(self, config: Sensor, book: Logbook, recorder: Recorder, trainer: Trainer) -> None:
        self._config = config
        self._book = book
        self._recorder = recorder
        self._trainer = trainer
        self.ledger = Ledger(book)
        self.held: list[Judged] = []
        self._blind: deque[LabRecord] = deque(maxlen=100)  # learnt without any input
        self.refuted: deque[bool] = deque(maxlen=8)  # of the newest labs that were screened
        self.scorecard = self._score_afresh()

    @property
    def in_doubt(self) -> bool:
        """Whether the held labs may show a real step."""
        return len(self.held) > 1 or any(not lab.slipped for lab in self.held)

    def _score_afresh(self) -> Scorecard:
        book = self._book
        return Scorecard(book.journal.labs(book.sensor, None, scorecard.WINDOW, ["learned"]))

    def apply(self, record: LabRecord) -> None:
        replaced = self.ledger.replaced_by(record)
        if replaced is None:
            self.ledger.file(record, "superseded", "a later version is already known")
            return
        if record.lab.withdrawn:
            self.take_back(replaced, "withdrawn", "")
            self.ledger.file(record, "superseded", CARRIED_OUT)
            return
        self.take_back(replaced, "superseded", f"corrected to {record.lab.value:.6g}")
        try:
            self._check_exclusions(record)
            joined = join(record, self._config, self._recorder)
        except UnjoinableError as error:
            self.ledger.file(record, "set_aside", str(error))
            return
        joined = self._with_earlier_bands(joined, record, replaced)
        if record.reason == VOUCHED or self._trainer.labs < FIRST_LABS // 2:
            self._learn(Judged(record, joined), VOUCHED if record.reason == VOUCHED else "")
            return
        lab = screening.judge(record, joined, self._trainer, self.scorecard.resolution)
        if self._is_first_after_turnaround(record) and not (lab.wild and lab.slipped):
            self.take_back([earlier.record for earlier in self.held], "rejected", UNCONFIRMED)
            self._learn(lab, step=True)
        else:
            self._screen(lab)

    def _with_earlier_bands(
        self, joined: Joined, record: LabRecord, replaced: list[LabRecord]
    ) -> Joined:
        """A corrected lab keeps its first join, since history has coarsened in the meantime."""
        for earlier in replaced:
            same_sample = (earlier.sampled_at, earlier.lab.sampled_from) == (
                record.sampled_at,
                record.lab.sampled_from,
            )
            if same_sample and earlier.turn and not (earlier.lab.censored or record.lab.censored):
                (example,) = self._trainer.examples([earlier.turn])
                return Joined(replace(example, value=joined.example.value), joined.remarks)
        return joined

    def rejoin_blind(self, after: float) -> None:
        """Join again the labs sampled after this time whose readings have come since."""
        history, mended = self._recorder.history, []
        if not (self._blind and len(history)):
            return
        for record in self._blind:
            covered = max(after, history.time[0]) <= record.sampled_at <= self._recorder.end
            if covered and not history.notes["blind"][history.row_at(record.sampled_at)]:
                current = self._recorder.bands(np.array([record.sampled_at]), LADDER[:1])
                if not np.isnan(current).all():
                    mended.append(record)
        self.take_back(mended, "waiting", "its readings have arrived")

    def _check_exclusions(self, record: LabRecord) -> None:
        for start, end in self._book.standing.exclusions:
            if record.overlaps(start, end):
                raise UnjoinableError(excluded(start, end))

    def _is_first_after_turnaround(self, record: LabRecord) -> bool:
        at, newest = self._book.standing.turnaround, self.scorecard.newest
        return at is not None and newest is not None and newest.sampled_at < at <= record.sampled_at

    def _screen(self, lab: Judged) -> None:
        held = self.held
        if held and lab.record.sampled_at < held[-1].record.sampled_at and not lab.wild:
            self._learn(lab)  # an older sample says nothing about a step since
            return
        self.held = []
        confirmed = bool(held) and lab.confirms(held)
        self.refuted.append(bool(held) and not confirmed)
        if confirmed:
            for place, earlier in enumerate(held):
                self._learn(earlier, "confirmed by the next lab", step=place == 0)
            self._learn(lab)
            return
        if lab.wild and held and lab.surprise * held[-1].surprise > 0:
            self.held = held
        else:
            for earlier in held:
                self.ledger.file(earlier.record, "rejected", UNCONFIRMED)
        if lab.wild:
            self.held.append(lab)
            hint = "; its decimal point may have slipped" if lab.slipped else ""
            reason = f"{abs(lab.surprise):.0f} sd from the estimate{hint}; waiting for the next lab"
            self.ledger.file(lab.record, "held", reason)
        else:
            self._learn(lab)

    def _learn(self, lab: Judged, remark: str = "", *, step: bool = False) -> None:
        record, trainer = lab.record, self._trainer
        record.turn = trainer.next_turn()
        example = replace(lab.joined.example, turn=record.turn, step=step and not trainer.frozen)
        self._book.journal.add_example(
            self._book.sensor, self._recorder.inputs.spec.inputs, example
        )
        frozen = "the model is frozen, and applies it on resume" if trainer.frozen else ""
        self.ledger.file(
            record, "learned", "; ".join(filter(None, [remark, *lab.joined.remarks, frozen]))
        )
        self.scorecard.add(record)
        if BLIND in lab.joined.remarks and record.lab.sampled_from is None:
            self._blind.append(record)
        trainer.learn(example, lab.surprise if lab.revision == trainer.revision else None)
        if record.turn == FIRST_LABS:
            first = [r for r in self.scorecard.records if r.reason != VOUCHED]
            outliers = screening.outliers([r.lab.value or 0.0 for r in first])
            self.take_back(
                [first[i] for i in outliers], "rejected", "far from the other first labs"
            )

    def take_back(self, records: Iterable[LabRecord], verdict: Verdict, reason: str) -> None:
        """Give labs a new verdict, and rebuild the model without those that it has learnt."""
        turns = []
        for record in records:
            if record.verdict == "learned" and record.turn:
                turns.append(record.turn)
            self.held = [lab for lab in self.held if lab.record.serial != record.serial]
            self._blind = deque((r for r in self._blind if r.serial != record.serial), 100)
            self.ledger.file(record, verdict, reason)
            if verdict == "waiting":
                self.ledger.queue(record)
        if turns:
            self._trainer.forget_from(min(turns))
            self.scorecard = self._score_afresh()
