"""Keeps a copy of the candidate, so that a start need not learn the labs after its snapshot again.

The copy is only a short cut. It is stored with a fingerprint of all that it was made from: the
learner's format, the inputs, the snapshot, the declarations and the labs. If any of those has
changed, the copy is ignored, and the candidate is built from the record.
"""

import hashlib

from softsensor.learning.candidate import Candidate
from softsensor.learning.types import Arrays
from softsensor.store import Store
from softsensor.store.logbook import Logbook

SAVE_AFTER = 10  # labs; after a crash, fewer than these are learnt again


class SavedCandidate:
    """One sensor's stored copy of its candidate. `version` is the snapshot that it builds on."""

    def __init__(self, made_for: str, book: Logbook, store: Store) -> None:
        self._made_for, self._book, self._store = made_for, book, store
        self._saved = 0, b""  # the index of the copy's last lab, and its fingerprint

    def load(self, version: int, after: int) -> tuple[int, Arrays] | None:
        """The index of the copy's last lab, and its state. `after` is the snapshot's last index."""
        label = self._store.candidate_label(self._book.sensor)
        if label is None or label[1] != self._fingerprint(version, after, label[0]):
            return None
        if (state := self._store.candidate(self._book.sensor)) is None:
            return None
        self._saved = label
        return label[0], state

    def save(self, version: int, candidate: Candidate, *, at_once: bool) -> None:
        """The candidate must be in step with the record."""
        after, through = candidate.through, candidate.last_index
        due = at_once or through >= max(self._saved[0], after) + SAVE_AFTER
        if due and candidate.trained and through > after:
            label = through, self._fingerprint(version, after, through)
            if label != self._saved:
                self._store.set_candidate(self._book.sensor, *label, candidate.state())
                self._saved = label

    def _fingerprint(self, version: int, after: int, through: int) -> bytes:
        declarations = [command.id for command in self._book.declared()]
        setting = repr((self._made_for, version, after, declarations)).encode()
        labs = self._store.learnt_facts(self._book.sensor, after, through)
        return hashlib.sha256(setting + labs).digest()
