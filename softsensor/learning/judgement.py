"""Weighs the members, and says how far off their blend may be."""

from dataclasses import dataclass, field

import numpy as np

from softsensor.learning.gate import trained_gate
from softsensor.learning.interval import Interval
from softsensor.learning.opinions import Opinions, members_of
from softsensor.learning.track_record import TrackRecord
from softsensor.learning.types import MEMO, Array, Example

OWN = 0.3  # the share of the weights that this plant's record sets alone, whatever the gate says
# The gate's sd may be no less than this share of the flexible model's, which knows best what a
# missing input costs.
LEAST = 0.7
RIVAL = 2.5  # times the consensus's squared error, within which the last lab is a serious rival
SHOWN = 12  # labs over which the weights that people see are averaged


@dataclass
class Judgement:
    """What is learnt from the errors of past forecasts. It passes from one retrain to the next."""

    track_record: TrackRecord = field(default_factory=TrackRecord)
    interval: Interval = field(default_factory=Interval)
    memos: Array = field(default_factory=lambda: np.zeros((0, MEMO)))  # of the newest labs

    @property
    def half_width(self) -> float:
        """Of the 90% interval, in the sd that `weigh` gives."""
        return self.interval.half_width

    @property
    def inputs_say_little(self) -> bool:
        return self.track_record.loss("last lab") < RIVAL

    def weigh(self, opinions: Opinions) -> tuple[Array, Array]:
        """The weights [row, member], and each row's sd."""
        features, scale = self.track_record.features(opinions)
        weights, spread = trained_gate()(*features)
        least = LEAST * self.track_record.errors_per_sd() * opinions.sd
        weights = (1 - OWN) * weights + OWN * self.track_record.best_weights
        return weights, np.maximum(spread * scale, least)

    def learn(self, example: Example) -> None:
        memo = example.memo
        self.track_record.learn(example.value, memo)
        if np.isfinite(memo).all() and memo[1] > 0:
            self.interval.learn(
                np.abs(memo[:1] - example.value) / np.sqrt(memo[1] ** 2 + example.noise)
            )
            self.memos = np.vstack([self.memos, memo])[-SHOWN:]

    def usual_weights(self) -> Array:
        """For forecasts like those of the newest labs, in ordinary circumstances."""
        memos = self.memos if len(self.memos) else np.ones((1, MEMO))
        one = np.ones(len(memos))
        usual = Opinions(members_of(memos), memos[:, 2], novelty=one / 2, doubt=0 * one, age=one)
        weights: Array = self.weigh(usual)[0].mean(axis=0)
        return weights
