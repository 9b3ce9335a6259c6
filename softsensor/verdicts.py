"""What can become of a lab, and why.

Each version of a lab has one verdict at a time, and a cause that explains it. Code tests the
cause; the sentence is only for people.

Verdicts are derived from the record, so a revision of the past can change them: a rejected lab may
be learnt once its readings arrive. Two verdicts are final. A version that has been superseded or
withdrawn never counts again, and to bring its value back takes a new version.
"""

from enum import StrEnum, auto


class Verdict(StrEnum):
    """What has become of one version of a lab. Only a learned one teaches the model."""

    WAITING = auto()
    HELD = auto()
    LEARNED = auto()
    REJECTED = auto()
    SET_ASIDE = auto()
    SUPERSEDED = auto()
    WITHDRAWN = auto()


SCREENED = (Verdict.HELD, Verdict.LEARNED, Verdict.REJECTED)  # the model has seen these
FINAL = (Verdict.SUPERSEDED, Verdict.WITHDRAWN)

TRANSITIONS: dict[Verdict, tuple[Verdict, ...]] = {
    Verdict.WAITING: tuple(Verdict),
    Verdict.HELD: tuple(Verdict),  # by the next lab
    Verdict.LEARNED: tuple(Verdict),  # by a revision
    Verdict.REJECTED: tuple(Verdict),  # by a revision
    Verdict.SET_ASIDE: tuple(Verdict),  # once its obstacle is gone
    Verdict.SUPERSEDED: (),
    Verdict.WITHDRAWN: (),
}


class Cause(StrEnum):
    """Why a lab has its verdict. The values are stored, so none may change."""

    NOT_DUE = auto()
    REBUILDING = auto()
    FAR_OFF = auto()
    CODE = auto()
    REPEATED = auto()
    ORDINARY = auto()
    AFTER_TURNAROUND = auto()
    NEW_LEVEL = auto()
    CONFIRMED_BY_NEXT = auto()
    CONFIRMED_BY_OPERATOR = auto()
    UNCONFIRMED = auto()
    EARLY_OUTLIER = auto()
    UNKNOWN_SENSOR = auto()
    NOT_A_NUMBER = auto()
    FUTURE_STAMP = auto()
    REVERSED_PERIOD = auto()
    OUT_OF_LIMITS = auto()
    NO_HISTORY = auto()
    PLANT_DOWN = auto()
    NO_FLOW = auto()
    EXCLUDED = auto()
    CORRECTED = auto()
    WITHDRAWAL = auto()
    TAKEN_BACK = auto()

    @property
    def verdict(self) -> Verdict:
        return _MEANINGS[self][0]

    def sentence(self, detail: str = "") -> str:
        return _MEANINGS[self][1].format(detail)


_CONFIRM = ". If it is right, enter it again with `lab correct`"
_MEANINGS = {
    Cause.NOT_DUE: (Verdict.WAITING, "counts from {}"),
    Cause.REBUILDING: (Verdict.WAITING, "the model is being rebuilt"),
    Cause.FAR_OFF: (Verdict.HELD, "{}; waiting for the next lab"),
    Cause.CODE: (Verdict.HELD, f"probably a code for no result{_CONFIRM}"),
    Cause.REPEATED: (Verdict.HELD, f"the same as the lab before, to the last digit{_CONFIRM}"),
    Cause.ORDINARY: (Verdict.LEARNED, ""),
    Cause.AFTER_TURNAROUND: (Verdict.LEARNED, "the first after a turnaround"),
    Cause.NEW_LEVEL: (Verdict.LEARNED, f"far outside the plant's range; check its unit{_CONFIRM}"),
    Cause.CONFIRMED_BY_NEXT: (Verdict.LEARNED, "confirmed by the next lab"),
    Cause.CONFIRMED_BY_OPERATOR: (Verdict.LEARNED, "confirmed by an operator"),
    Cause.UNCONFIRMED: (Verdict.REJECTED, "the next lab did not confirm it"),
    Cause.EARLY_OUTLIER: (Verdict.REJECTED, "far from the other first labs"),
    Cause.UNKNOWN_SENSOR: (Verdict.SET_ASIDE, "unknown sensor: it is not in the config"),
    Cause.NOT_A_NUMBER: (Verdict.SET_ASIDE, "its value is not a usable number"),
    Cause.FUTURE_STAMP: (Verdict.SET_ASIDE, "future stamp: it came before its sample time"),
    Cause.REVERSED_PERIOD: (Verdict.SET_ASIDE, "sampled_from is after sampled_at"),
    Cause.OUT_OF_LIMITS: (Verdict.SET_ASIDE, "outside the sensor's limits"),
    Cause.NO_HISTORY: (Verdict.SET_ASIDE, "no history: the readings begin at {}"),
    Cause.PLANT_DOWN: (Verdict.SET_ASIDE, "plant down: it was not running at the sample time"),
    Cause.NO_FLOW: (Verdict.SET_ASIDE, "there was no flow while it was collected"),
    Cause.EXCLUDED: (Verdict.SET_ASIDE, "excluded: in the period {}"),
    Cause.CORRECTED: (Verdict.SUPERSEDED, "corrected to {}"),
    Cause.WITHDRAWAL: (Verdict.SUPERSEDED, "a withdrawal, which has been carried out"),
    Cause.TAKEN_BACK: (Verdict.WITHDRAWN, ""),
}

# The causes that the screen gives to labs which say that something is wrong at the laboratory.
SUSPECT = (Cause.CODE, Cause.REPEATED, Cause.OUT_OF_LIMITS, Cause.NEW_LEVEL)
