"""Decides what becomes of each lab when it takes effect: joined, screened, learnt and scored."""

from collections.abc import Iterable
from dataclasses import replace

from softsensor.config.sensors import Sensor
from softsensor.engine import scorecard, screening
from softsensor.engine.joining import UnjoinableError, join
from softsensor.engine.ledger import VOUCHED, Ledger
from softsensor.engine.recorder import Recorder
from softsensor.engine.scorecard import Scorecard
from softsensor.engine.screening import FIRST_LABS, Judged
from softsensor.engine.standing import Logbook
from softsensor.engine.trainer import Trainer
from softsensor.events import LabRecord, Verdict, iso


class LabBench:
    def __init__(self, config: Sensor, book: Logbook, recorder: Recorder, trainer: Trainer) -> None:
        self._config = config
        self._book = book
        self._recorder = recorder
        self._trainer = trainer
        self.ledger = Ledger(book)
        self.held: list[Judged] = []
        self.scorecard = self._score_afresh()

    def _score_afresh(self) -> Scorecard:
        book, learnt = self._book, list[Verdict](["learned"])
        return Scorecard(book.journal.labs(book.sensor, limit=scorecard.WINDOW, verdicts=learnt))

    def apply(self, record: LabRecord) -> None:
        replaced = self.ledger.replaced_by(record)
        if replaced is None:
            self.ledger.file(record, "superseded", "a later version is already known")
            return
        if record.lab.withdrawn:
            self.take_back(replaced, "withdrawn", "")
            self.ledger.file(record, "superseded", "a withdrawal, which has been carried out")
            return
        self.take_back(replaced, "superseded", f"corrected to {record.lab.value:.6g}")
        try:
            self._check_exclusions(record)
            joined = join(record, self._config, self._recorder)
        except UnjoinableError as error:
            self.ledger.file(record, "set_aside", str(error))
            return
        after_turnaround = self._is_first_after_turnaround(record)
        if record.reason == VOUCHED or after_turnaround or self._trainer.labs < FIRST_LABS // 2:
            self._learn(Judged(record, joined), record.reason, step=after_turnaround)
        else:
            self._screen(screening.judge(record, joined, self._trainer.model))

    def _check_exclusions(self, record: LabRecord) -> None:
        for start, end in self._book.standing.exclusions:
            if record.overlaps(start, end):
                raise UnjoinableError(f"excluded: in the period {iso(start)} to {iso(end)}")

    def _is_first_after_turnaround(self, record: LabRecord) -> bool:
        at, newest = self._book.standing.turnaround, self.scorecard.newest
        return at is not None and newest is not None and newest.sampled_at < at <= record.sampled_at

    def _screen(self, lab: Judged) -> None:
        held = self.held
        if held and lab.record.sampled_at < held[-1].record.sampled_at and not lab.wild:
            self._learn(lab)  # an older sample says nothing about a step since
            return
        self.held = []
        if held and lab.confirms(held):
            for place, earlier in enumerate(held):
                self._learn(earlier, "confirmed by the next lab", step=place == 0)
            self._learn(lab)
            return
        if lab.wild and held and lab.surprise * held[-1].surprise > 0:
            self.held = held
        else:
            for earlier in held:
                self.ledger.file(earlier.record, "rejected", "the next lab did not confirm it")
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
        trainer.learn(example)
        if record.turn == FIRST_LABS:
            first = [r for r in self.scorecard.records if r.reason != VOUCHED]
            outliers = screening.lone_outliers([r.lab.value or 0.0 for r in first])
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
            self.ledger.file(record, verdict, reason)
            if verdict == "waiting":
                self.ledger.queue(record)
        if turns:
            self._trainer.forget_from(min(turns))
            self.scorecard = self._score_afresh()
