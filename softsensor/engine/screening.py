"""Tells a wild lab from a real step in the plant.

A lab far from the model is held. If the next is far off in the same direction the plant has
stepped, and both are learnt; otherwise the held one is rejected. Two slipped decimal points do not
confirm each other, though three in a row do.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from softsensor.engine.joining import Joined
from softsensor.engine.trainer import Trainer
from softsensor.events import LabRecord

WILD = 8.0  # standard deviations of the model's prediction
WILD_IF_SLIPPED = 4.0
CONFIRMS = 2.0
SLIP = 0.28  # of a decade: how near to a power of ten times the estimate a slipped lab is
FIRST_LABS = 8  # are too few for the model to judge, and are screened against each other


@dataclass(frozen=True)
class Judged:
    record: LabRecord
    joined: Joined
    surprise: float = 0.0
    slipped: bool = False  # it would fit with its decimal point moved
    rounded: bool = False  # it is off by no more than a few of the labs' last digit
    revision: int | None = None  # of the model whose surprise that is

    @property
    def wild(self) -> bool:
        return not self.rounded and abs(self.surprise) > (WILD_IF_SLIPPED if self.slipped else WILD)

    def confirms(self, held: Sequence["Judged"]) -> bool:
        same_way = all(self.surprise * other.surprise > 0 for other in held)
        if self.slipped or any(other.slipped for other in held):
            return same_way and len(held) >= 2 and abs(self.surprise) > CONFIRMS
        return same_way and abs(self.surprise) > CONFIRMS


def judge(record: LabRecord, joined: Joined, trainer: Trainer, resolution: float) -> Judged:
    value, estimate = joined.example.value, record.estimate
    surprise = trainer.model.surprise(joined.example)
    rounded = estimate is not None and abs(value - estimate) < 3 * resolution
    return Judged(record, joined, surprise, _slipped(value, estimate), rounded, trainer.revision)


def _slipped(value: float, expected: float | None) -> bool:
    ratio = value / expected if expected else 0
    places = math.log10(ratio) if 0 < ratio < math.inf else 0
    return round(places) != 0 and abs(places - round(places)) < SLIP


def outliers(values: Sequence[float]) -> list[int]:
    """Places of values far from the median, alone or with a slipped point; never the last."""
    median = float(np.median(values))
    deviation = np.abs(np.subtract(values, median))
    spread = max(1.48 * float(np.median(deviation)), float(np.quantile(deviation, 0.7)))
    far = [False, *((deviation > 8 * spread) & (spread > 0))]
    return [
        place
        for place, value in enumerate(values[:-1])
        if far[place + 1] and (_slipped(value, median) or not (far[place] or far[place + 2]))
    ]
