"""A trained model: the members, and what prepares their inputs and combines their answers."""

from dataclasses import dataclass

import numpy as np

from softsensor.learning.blend import MEMBERS, NORMAL_90, Blend, write_memo
from softsensor.learning.covariance import Points
from softsensor.learning.gains import Gains
from softsensor.learning.inputs import Inputs
from softsensor.learning.kernel import KernelModel
from softsensor.learning.regional import Regional
from softsensor.learning.response import Response
from softsensor.learning.timescale import Timescale, narrow
from softsensor.learning.types import Array, Example, Forecast, Summary


def locate(z: Array, time: Array, batch_start: Array, interval: float, breaks: Array) -> Points:
    batch = np.where(np.isfinite(batch_start), batch_start + 0.5, 0.0)
    return Points(z, time / interval, batch, np.searchsorted(breaks, time, "right").astype(float))


@dataclass
class Ensemble:
    timescale: Timescale
    ages: Array
    interval: float  # seconds between labs
    spread: float  # of the labs
    breaks: Array  # times from which the plant was different
    inputs: Inputs
    gains: Gains
    kernels: list[KernelModel]  # the cautious one first, the flexible one second
    regional: Regional
    blend: Blend
    response: Response
    familiar: float  # the squared distance from the nearest lab at which novelty is 1

    def predict(self, time: Array, x: Array, batch_start: Array) -> Forecast:
        z, doubt = self.inputs.complete(time, x, self.response.shares)
        points = locate(z, time, batch_start, self.interval, self.breaks)
        seen = [kernel.see(points) for kernel in self.kernels]
        beliefs = [kernel.predict(view) for kernel, view in zip(self.kernels, seen, strict=True)]
        warp = self.kernels[1].warp
        warped, shifts = self.regional.predict(z, seen[1])
        variance = np.minimum(beliefs[1].variance * warp.slope(beliefs[1].mean) ** 2, 1)
        regional = warp.mean(warped, variance)
        members = np.vstack([*(belief.mean for belief in beliefs), regional])
        members += self.gains.effect(x)
        offsets = [*(b.offset for b in beliefs), *(regional - warp.mean(warped - shifts, variance))]

        value = self.blend.weights @ members
        sd = np.sqrt((beliefs[0].variance + beliefs[1].variance) / 2)
        hidden = doubt * self.spread**2
        reach = np.sqrt((self.blend.reach * sd) ** 2 + NORMAL_90**2 * hidden)
        return Forecast(
            value,
            value - reach,
            value + reach,
            offset=self.blend.weights @ np.array(offsets),
            novelty=np.sqrt(beliefs[0].nearest / self.familiar),
            memo=write_memo(value, reach / self.blend.reach, members),
        )

    def learn(self, example: Example) -> None:
        self.blend.learn(example.value, example.memo, example.noise)
        if example.step:
            self.breaks = np.sort(np.append(self.breaks, example.time))
        time, x = np.array([example.time]), narrow(example.bands, self.ages)[None]
        z, doubt = self.inputs.complete(time, x, self.response.shares)
        points = locate(z, time, np.array([example.batch_start]), self.interval, self.breaks)
        y = example.value - self.gains.effect(x)
        seen = [kernel.see(points) for kernel in self.kernels]
        for kernel, view in zip(self.kernels, seen, strict=True):
            kernel.learn(view, y, example.noise, doubt[0])
        guide = self.kernels[1].process
        weight = 1 / (1 + guide.noise[-1] / guide.covariance.sizes.noise)
        self.regional.learn(z, seen[1], guide.y[-1], weight, example.step)

    def summary(self) -> Summary:
        return Summary(
            self.response.importance,
            self.response.gain,
            self.response.delay,
            dict(zip(MEMBERS, self.blend.weights.tolist(), strict=True)),
            fields=len(self.regional.network.centres),
            experts=len(self.regional.experts),
        )
