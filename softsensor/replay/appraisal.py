"""How a replayed sensor did against the simpler things that it has to beat."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from softsensor.events import LabRecord
from softsensor.learning.types import Array, Mask
from softsensor.replay.rivals import Examples, LearntLabs, linear_model, mean_of_past_labs

SENSOR = "soft sensor"
LAST_LAB = "last lab"
CONSTANT = "mean of past labs"
LINEAR = "linear model"

WARM_UP = 30  # labs that only teach; a quarter of them all, if that is fewer
RESAMPLES = 1000
ROUNDING = 1e-12  # an error below this share of the largest lab is no error


@dataclass(frozen=True)
class Appraisal:
    """The labs for which every method had an estimate, as columns by sample time.

    The first `warm_up` of them are not scored, since no method has learnt much by then.
    """

    time: Array
    value: Array
    estimates: dict[str, Array]
    covered: Array  # 1 where the lab fell inside the interval, else 0
    batch_start: Array  # NaN without a batch tag
    most_warm_up: int = WARM_UP

    def only(self, chosen: Mask) -> "Appraisal | None":
        """These of the labs, all of which count. None if there are none."""
        if not chosen.any():
            return None
        estimates = {method: each[chosen] for method, each in self.estimates.items()}
        rest = self.covered[chosen], self.batch_start[chosen]
        return Appraisal(self.time[chosen], self.value[chosen], estimates, *rest, most_warm_up=0)

    @property
    def warm_up(self) -> int:
        return min(self.most_warm_up, len(self.time) // 4)

    @property
    def labs(self) -> int:
        return len(self.time) - self.warm_up

    def errors(self, method: str) -> Array:
        return (self.estimates[method] - self.value)[self.warm_up :]

    @property
    def rmse(self) -> dict[str, float]:
        return {method: rms(self.errors(method)) for method in self.estimates}

    @property
    def coverage(self) -> float:
        return float(self.covered[self.warm_up :].mean())

    def errors_at(self, times: Collection[float]) -> Array:
        """The sensor's errors at those of the scored labs that were sampled at these times."""
        return self.errors(SENSOR)[np.isin(self.time[self.warm_up :], list(times))]

    def ratio_bounds(self, rival: str) -> tuple[float, float]:
        """A 90% interval of the sensor's RMSE over the rival's, which must not be zero.

        Neighbouring labs err alike, so they are resampled in runs (a circular block bootstrap).
        """
        squares = np.array([self.errors(SENSOR), self.errors(rival)]) ** 2
        length = round(self.labs ** (1 / 3))
        runs = np.sum([np.roll(squares, -shift, axis=1) for shift in range(length)], axis=0)
        drawn = self.labs // length
        picks = np.random.default_rng(0).integers(self.labs, size=(RESAMPLES, drawn))
        ours, theirs = runs[:, picks].sum(axis=2)
        # A resample in which the rival never errs must not divide by zero.
        ratios = np.sqrt(ours / (theirs + 1e-12 * squares[1].sum()))
        # Plain percentiles of m runs are too narrow: tail = Φ(√(m / (m − 1)) · t_(m − 1)(0.05))
        tail = ndtr(np.sqrt(drawn / (drawn - 1)) * stdtrit(drawn - 1, 0.05))
        low, high = np.quantile(ratios, [tail, 1 - tail])
        return float(low), float(high)


def appraise(stored: Sequence[LabRecord], examples: Examples | None = None) -> Appraisal | None:
    """None if no lab can be scored. The linear model takes part only if `examples` are given."""
    labs = LearntLabs.learnt(stored)
    estimates = {
        SENSOR: labs.column("estimate"),
        LAST_LAB: labs.column("last_lab"),
        CONSTANT: mean_of_past_labs(labs),
    }
    scored = np.isfinite(list(estimates.values())).all(axis=0)
    if not scored.any():
        return None
    if examples:
        estimates[LINEAR] = linear_model(labs, examples)
    covered = (labs.column("low") <= labs.value) & (labs.value <= labs.column("high"))
    return Appraisal(
        time=labs.sampled[scored],
        value=labs.value[scored],
        estimates={method: estimate[scored] for method, estimate in estimates.items()},
        covered=covered[scored].astype(float),
        batch_start=labs.column("batch_start")[scored],
    )


def rms(errors: Array) -> float:
    return float(np.sqrt(np.mean(errors**2)))
