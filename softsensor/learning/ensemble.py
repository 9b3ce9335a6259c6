"""A trained model: the members, and what prepares their inputs and combines their answers."""

from dataclasses import dataclass

import numpy as np

from softsensor.learning.blend import MEMBERS, Blend, write_memo
from softsensor.learning.breaks import Breaks, likeliest_break
from softsensor.learning.covariance import Points
from softsensor.learning.gains import Gains
from softsensor.learning.inputs import Inputs
from softsensor.learning.kernel import KernelModel
from softsensor.learning.process import Uncertainty
from softsensor.learning.regional import Regional, trust_in
from softsensor.learning.response import Response
from softsensor.learning.timescale import Timescale, narrow
from softsensor.learning.types import Array, Example, Forecast, Summary

WATCHED = 10  # the newest labs, among which a break is looked for as they come
LOST = 20.0  # a variance of the warped target at which extrapolation is trusted by half


@dataclass
class Frame:
    """Places raw rows in the members' space and time."""

    timescale: Timescale
    ages: Array
    interval: float  # seconds between labs
    inputs: Inputs
    breaks: Breaks

    def locate(self, time: Array, x: Array, batch_start: Array, shares: Array) -> Points:
        z, doubt = self.inputs.complete(time, x, shares)
        batch = np.where(np.isfinite(batch_start), batch_start + 0.5, 0.0)  # 0 is no batch
        return Points(z, time / self.interval, batch, self.breaks.eras(time), doubt)


@dataclass
class Ensemble:
    frame: Frame
    gains: Gains
    kernels: list[KernelModel]  # one for each style
    uncertainty: Uncertainty  # the guide's
    regional: Regional
    blend: Blend
    response: Response
    familiar: float  # the distance from the nearest lab at which novelty is 1

    @property
    def ages(self) -> Array:
        return self.frame.ages

    @property
    def guide(self) -> KernelModel:
        return self.kernels[0]

    def predict(self, time: Array, x: Array, batch_start: Array) -> Forecast:
        points = self.frame.locate(time, x, batch_start, self.response.shares)
        guide, seen = self.guide, [kernel.see(points) for kernel in self.kernels]
        covariance = guide.process.covariance
        variance = self.uncertainty.variance(covariance, seen[0])
        trust = 1 / (1 + (variance / LOST) ** 2)

        means = [kernel.process.mean(view) for kernel, view in zip(self.kernels, seen, strict=True)]
        answers = [
            kernel.unwarp(mean.value, mean.offset, trust, points.doubt)
            for kernel, mean in zip(self.kernels, means, strict=True)
        ]
        answers.append(guide.unwarp(*self.regional.predict(points.z, seen[0]), trust, points.doubt))
        members, offsets = (np.vstack(part) for part in zip(*answers, strict=True))
        weights = self.blend.weights
        value = weights @ members

        variance += covariance.noise(seen[0], guide.warp.stretch(value))
        # Errors grow with the target, but more slowly than the warp has it: so go halfway.
        variance /= guide.warp.slope(value) * guide.warp.usual_slope
        sd = np.sqrt(variance + 2 * weights @ (members - value) ** 2)
        effect, reach = self.gains.effect(x), self.blend.reach * sd
        value += effect
        return Forecast(
            value,
            value - reach,
            value + reach,
            offset=weights @ offsets,
            novelty=means[1].distance / self.familiar,
            memo=write_memo(value, sd, members + effect),
        )

    def learn(self, example: Example) -> None:
        self.blend.learn(example.value, example.memo, example.noise)
        if example.step:
            self.frame.breaks.add(example.time)
        time, batch_start, noise = np.array(
            [[example.time], [example.batch_start], [example.noise]]
        )
        x = narrow(example.bands, self.ages)[None]
        points = self.frame.locate(time, x, batch_start, self.response.shares)
        y = example.value - self.gains.effect(x)
        for kernel in self.kernels:
            kernel.learn(kernel.see(points), y, noise)
        process = self.guide.process
        self.uncertainty = self.uncertainty.after(process)
        weight = trust_in(process)[-1]
        self.regional.learn(points.z, process.labs[-1:], process.y[-1], weight, example.step)

    def suspects_break(self) -> bool:
        return likeliest_break(self.guide.process, WATCHED, self.blend.ratios) is not None

    def summary(self) -> Summary:
        return Summary(
            self.response.importance,
            self.response.gain,
            self.response.delay,
            self.response.correlation,
            dict(zip(MEMBERS, self.blend.weights.tolist(), strict=True)),
            fields=len(self.regional.network.centres),
            experts=len(self.regional.experts),
        )
