"""A trained model: the members, and what prepares their inputs and combines their answers."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softsensor.learning.breaks import Breaks, likeliest_break
from softsensor.learning.covariance import Points
from softsensor.learning.dead_time import DeadTimes
from softsensor.learning.gains import Gains
from softsensor.learning.inputs import Inputs
from softsensor.learning.judgement import Judgement
from softsensor.learning.kernel import KernelModel, Unwarping
from softsensor.learning.opinions import MEMBERS, Opinions, consensus, write_memo
from softsensor.learning.process import Uncertainty
from softsensor.learning.regional import ChangeNetwork, LevelExperts, Means
from softsensor.learning.response import Response
from softsensor.learning.timescale import Timescale
from softsensor.learning.types import Array, Example, Forecast, Summary

WATCHED = 10  # the newest labs, among which a break is looked for as they come
LOST = 20.0  # a variance of the warped target at which extrapolation is trusted by half
RECENT = 0.3  # the gain of the fading mean of the labs


@dataclass
class Frame:
    """Places raw rows in the members' space and time."""

    timescale: Timescale
    ages: Array
    interval: float  # seconds between labs
    inputs: Inputs
    breaks: Breaks
    dead_times: DeadTimes

    def locate(self, time: Array, x: Array, batch_start: Array, shares: Array) -> Points:
        z, doubt = self.inputs.complete(time, x, shares)
        batch = np.where(np.isfinite(batch_start), batch_start + 0.5, 0.0)  # 0 is no batch
        return Points(z, time / self.interval, batch, self.breaks.eras(time), doubt)


@dataclass
class NewestLabs:
    """The last lab, a fading mean of the labs, and any lab that awaits confirmation."""

    time: float = -np.inf  # in lab intervals
    batch: float = 0.0
    value: float = 0.0
    mean: float = 0.0  # a fading one
    held: float = np.nan  # by how much a lab that awaits confirmation exceeds the consensus
    held_value: float = np.nan

    def add(self, time: float, batch: float, value: float, *, step: bool = False) -> None:
        if time >= self.time:
            fresh = step or batch != self.batch or self.time == -np.inf
            self.mean = value if fresh else self.mean + RECENT * (value - self.mean)
            self.time, self.batch, self.value = time, batch, value


@dataclass
class Ensemble:
    """The members, and the track record by which the gate weighs them."""

    frame: Frame
    gains: Gains
    kernels: list[KernelModel]  # flexible, cautious and instant
    uncertainty: Uncertainty  # the flexible one's
    means: Means
    network: ChangeNetwork
    experts: LevelExperts
    newest: NewestLabs
    judgement: Judgement
    response: Response
    familiar: float  # the distance from the nearest lab at which novelty is 1

    @property
    def ages(self) -> Array:
        return self.frame.ages

    @property
    def delays(self) -> Array:
        return self.frame.dead_times.delays

    @property
    def flexible(self) -> KernelModel:
        return self.kernels[0]

    @cached_property
    def _unwarping(self) -> Unwarping:
        return Unwarping(self.kernels)

    def read(self, example: Example) -> Array:
        """[1, band, input]: a lab's inputs as `predict` takes them."""
        return self.frame.dead_times.read(np.array([example.time]), example.bands[None], self.ages)

    def predict(self, time: Array, x: Array, batch_start: Array) -> Forecast:
        opinions, offset = self.opinions(
            self.frame.locate(time, x, batch_start, self.response.shares)
        )
        weights, sd = self.judgement.weigh(opinions)
        blend = np.vecdot(weights, opinions.members)
        effect, half_width = self.gains.effect(x), self.judgement.half_width * sd
        value = blend + effect
        return Forecast(
            value,
            value - half_width,
            value + half_width,
            offset=offset + blend - consensus(opinions.members),
            novelty=opinions.novelty,
            memo=write_memo(
                value, sd, opinions._replace(members=opinions.members + effect[:, None])
            ),
        )

    def opinions(self, points: Points) -> tuple[Opinions, Array]:
        """Each member's estimate, and the part of the consensus that corrects for recent labs.

        The manipulated inputs' effect is left out.
        """
        flexible, newest = self.flexible, self.newest
        seen = [kernel.see(points) for kernel in self.kernels]
        covariance, warp = flexible.process.covariance, flexible.warp
        variance = self.uncertainty.variance(covariance, seen[0])
        trust = 1 / (1 + (variance / LOST) ** 2)
        estimates = [k.process.mean(view) for k, view in zip(self.kernels, seen, strict=True)]
        unwarped = self._unwarping(estimates, trust, points.doubt)
        middle, plain, step, blunder = (unwarped[:, 0] + unwarped[:, 1]) / 2
        last = newest.value
        if not math.isnan(newest.held):
            step, blunder, last = middle + newest.held, middle, newest.held_value
        means = self.means(points.z)
        network = warp.mean(self.network.predict(points.z, means), 0.0)
        columns = *unwarped[0], step, blunder, network, self.experts.predict(means)
        members = np.empty((len(middle), len(MEMBERS)))
        members.T[:-2], members[:, -2:] = columns, (last, newest.mean)
        # The newest labs say nothing about another batch.
        if np.count_nonzero(elsewhere := points.batch != newest.batch):
            members[np.ix_(elsewhere, _BY_NEWEST)] = middle[elsewhere, None]

        variance += covariance.noise(seen[0], warp.stretch(middle))
        # Errors grow with the target, but more slowly than the warp has it: so go halfway.
        sd = np.sqrt(variance / (warp.slope(middle) * warp.usual_slope))
        novelty, age = estimates[1].distance / self.familiar, np.abs(points.time - newest.time)
        return Opinions(members, sd, novelty, points.doubt, age), middle - plain

    def _locate(self, example: Example) -> tuple[Points, Array]:
        """A lab's place, and its value without the manipulated inputs' effect."""
        x = self.read(example)
        time, batch_start = np.array([[example.time], [example.batch_start]])
        points = self.frame.locate(time, x, batch_start, self.response.shares)
        return points, example.value - self.gains.effect(x)

    def consider(self, example: Example | None) -> None:
        """A held lab may be a step, so two of the members believe it, for the gate to weigh.

        Where the inputs explain the plant well, it can wait for the next lab instead.
        """
        self.newest.held = np.nan
        newest = example is not None and example.time / self.frame.interval >= self.newest.time
        if example and newest and self.judgement.inputs_say_little:
            points, (y,) = self._locate(example)
            surprise = y - consensus(self.opinions(points)[0].members)[0]
            self.newest.held, self.newest.held_value = float(surprise), float(y)

    def learn(self, example: Example) -> None:
        self.judgement.learn(example)
        if example.step:
            self.frame.breaks.add(example.time)
        points, y = self._locate(example)
        if self.delays.any():
            self.frame.dead_times.add(example)
        for kernel in self.kernels:
            kernel.learn(kernel.see(points), y, np.array([example.noise]))
        vars(self).pop("_unwarping", None)
        self.uncertainty = self.uncertainty.after(self.flexible.process)
        means = self.means(points.z)
        self.network.learn(points.z, means, float(self.flexible.warp(y)[0]), step=example.step)
        self.experts.learn(means, y)
        self.newest.add(
            float(points.time[0]), float(points.batch[0]), float(y[0]), step=example.step
        )

    def suspects_break(self) -> bool:
        return (
            likeliest_break(self.flexible.process, WATCHED, self.judgement.interval.ratios)
            is not None
        )

    def summary(self) -> Summary:
        return Summary(
            self.response.importance,
            self.response.gain,
            self.response.delay + self.delays,
            self.delays,
            self.response.correlation,
            dict(zip(MEMBERS, self.judgement.usual_weights().tolist(), strict=True)),
            fields=len(self.network.network.centres),
            experts=len(self.experts.pool),
        )


_BY_NEWEST = [MEMBERS.index(name) for name in ("step", "blunder", "last lab", "recent labs")]
