"""What the engine and the learner pass to each other.

An input's recent past is an array [band, input]. Band 0 is the current value, and band b is the
time-weighted mean between ages[b − 1] and ages[b] seconds ago. NaN is a missing value.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Single = NDArray[np.float32]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]
Arrays = dict[str, NDArray[np.generic]]  # stored as they are: never objects, never pickled

# The ages at which a joined lab keeps its bands: 0, then half-octaves from 1/16 s to two years.
# A model's own ages are a subset that starts at 0.
LADDER: Array = np.concatenate([[0.0], 2.0 ** np.arange(-4, 26.5, 0.5)])

MEMO = 12  # numbers that a forecast leaves for the lab that will judge it


@dataclass(frozen=True)
class Spec:
    """What the engineer has said about the inputs. Indices are into `inputs`."""

    inputs: tuple[str, ...]
    operating_point: tuple[int, ...] = ()  # these alone select receptive fields; none is learnt
    grade: tuple[int, ...] = ()  # coordinates of the grade: always part of the operating point
    gain_bounds: dict[int, tuple[float, float]] = field(default_factory=dict)  # may be infinite


@dataclass(frozen=True)
class Example:
    """A lab joined to the inputs as they were at its sample time."""

    lab_index: int  # its place among the sensor's learnt labs, from 1
    time: float
    value: float
    bands: Array  # [band, input] on the LADDER
    period: float  # seconds between the rows of history that it was joined from
    memo: Array  # Forecast.memo as it was at `time`, before the lab was known; NaN without one
    noise: float = 0.0  # variance beyond a normal lab's, in the target's units squared
    step: bool = False  # the plant's level is known to have jumped just before this lab
    batch_start: float = -np.inf  # the fast offset links only labs that share this


@dataclass(frozen=True)
class Snapshot:
    """The result of a retrain."""

    through: int  # the index of the last lab that it has seen
    retained: tuple[int, ...]  # indices of the labs that the next retrain wants again
    arrays: Arrays


@dataclass(frozen=True)
class Job:
    """A retrain: the parent's retained labs and all later ones, in the order learnt."""

    spec: Spec
    parent: Snapshot | None  # None fits afresh, on up to several thousand labs
    examples: list[Example]
    drifted: bool = False  # the drift detector asked for it


@dataclass(frozen=True)
class Forecast:
    """One entry per row, in the target's units. All NaN until the first lab."""

    value: Array
    low: Array  # low and high bound 90% of lab results, and widen where inputs are missing
    high: Array
    offset: Array  # the part of `value` that corrects for recent labs
    novelty: Array  # about 0 among the labs learnt, and above 1 far from all of them
    memo: Array  # [row, MEMO]: the members' values and whatever else judges them later

    @classmethod
    def unknown(cls, rows: int) -> "Forecast":
        value, low, high, offset, novelty = np.full((5, rows), np.nan)
        return cls(value, low, high, offset, novelty, np.full((rows, MEMO), np.nan))


@dataclass(frozen=True)
class Summary:
    """The model as an engineer reads it. Arrays have one entry per input."""

    importance: Array  # shares that sum to 1, or all 0 before the first retrain
    gain: Array  # steady-state change of the target per unit of the input, at recent labs
    delay: Array  # seconds until half of that change has arrived
    dead_time: Array  # the part of that which the search for long dead times has found
    correlation: Array  # of its present value with the labs
    weights: dict[str, float]  # of each member in the blend
    fields: int
    experts: int
