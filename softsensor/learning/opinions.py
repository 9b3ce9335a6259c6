"""The opinions that the gate weighs, and the part of them that a forecast leaves for its lab."""

from typing import NamedTuple

import numpy as np

from softsensor.learning.types import MEMO, Array

MEMBERS = (
    "flexible",
    "cautious",
    "instant",
    "step",  # the consensus, if the newest lab's surprise is all real
    "blunder",  # the same, if that lab is wrong
    "local network",
    "experts",
    "last lab",
    "recent labs",
)


class Opinions(NamedTuple):
    """What each member says of some rows, and the circumstances in which it says so."""

    members: Array  # [row, member]
    sd: Array  # by the flexible model
    novelty: Array
    doubt: Array  # the share of the target's variance that missing inputs hide
    age: Array  # of the newest lab, in lab intervals


def consensus(members: Array) -> Array:
    """The mean of the flexible and the cautious model. The others are measured against it."""
    mean: Array = (members[..., 0] + members[..., 1]) / 2
    return mean


def write_memo(value: Array, sd: Array, opinions: Opinions | None = None) -> Array:
    """[row, MEMO]: the estimate, its uncalibrated sd, the flexible model's sd, and the members."""
    memo = np.full((len(value), MEMO), np.nan)
    memo[:, 0], memo[:, 1] = value, sd
    if opinions is not None:
        memo[:, 2], memo[:, 3:] = opinions.sd, opinions.members
    return memo


def members_of(memo: Array) -> Array:
    """[..., member]; NaN before the first retrain."""
    return memo[..., 3:]
