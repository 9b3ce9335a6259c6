"""A retrain: from the parent snapshot and the labs, to a new snapshot."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from softsensor.learning.blend import Blend
from softsensor.learning.breaks import Breaks, likeliest_break
from softsensor.learning.ensemble import Ensemble, Frame
from softsensor.learning.gains import Gains
from softsensor.learning.inputs import Inputs, promise
from softsensor.learning.kernel import CAUTIOUS, STYLES, KernelModel
from softsensor.learning.labs import Labs
from softsensor.learning.packing import pack, unpack
from softsensor.learning.process import Process, Uncertainty, whiten
from softsensor.learning.regional import Regional
from softsensor.learning.response import Response
from softsensor.learning.retention import retain
from softsensor.learning.timescale import Timescale, narrow
from softsensor.learning.types import Array, Example, Job, Snapshot, Spec

FORMAT = 2  # of a snapshot's arrays
FIRST = 8  # labs before the first retrain
SEARCHED = 24  # the newest labs, among which a retrain for drift looks for a break
NOVEL = 1.5  # the distance from the nearest lab that is novel, over the labs' own spread


def retrain_due(labs: int, since: int) -> bool:
    """Given the labs learnt in all and since the last snapshot: at 15% growth, within limits."""
    return labs >= FIRST and since >= min(max(0.15 * (labs - since), 4), 100)


def fit(job: Job) -> Snapshot:
    """Pure: the same job always gives the same snapshot."""
    spec, examples = job.spec, job.examples
    parent = unpack(Ensemble, job.parent.arrays) if job.parent else None
    blend, breaks = (parent.blend, parent.frame.breaks) if parent else (Blend(), Breaks())
    for example in examples:
        if not job.parent or example.lab_index > job.parent.through:
            blend.learn(example.value, example.memo, example.noise)
            if example.step:
                breaks.add(example.time)

    if parent is None and len(examples) > 100:
        # A first model warms the search, and gives the coordinates by which labs are retained.
        sample = examples[: -200 : len(examples) // 100] + examples[-200:]
        parent = _train(spec, sample, None, Blend(), breaks)
    if parent:
        table = Table.of(examples, parent.ages)
        labs = table.labs(parent.frame, parent.gains, parent.response.shares)
        if job.drifted:
            _look_for_break(parent, labs, table.time)
        z = labs.points.z
        points, _ = parent.regional.coordinates(z, parent.guide.features(z))
        examples = [examples[index] for index in retain(points)]
    ensemble = _train(spec, examples, parent, blend, breaks)
    return Snapshot(
        examples[-1].lab_index, tuple(example.lab_index for example in examples), pack(ensemble)
    )


@dataclass(frozen=True)
class Table:
    """Examples, column by column."""

    x: Array
    time: Array
    value: Array
    noise: Array
    batch_start: Array

    @classmethod
    def of(cls, examples: list[Example], ages: Array) -> Self:
        chunks = (examples[start : start + 32] for start in range(0, len(examples), 32))
        x = np.concatenate([narrow(np.array([e.bands for e in chunk]), ages) for chunk in chunks])
        return cls(x, *np.array([(e.time, e.value, e.noise, e.batch_start) for e in examples]).T)

    def labs(self, frame: Frame, gains: Gains, shares: Array) -> Labs:
        points = frame.locate(self.time, self.x, self.batch_start, shares)
        return Labs(points, self.value - gains.effect(self.x), self.noise, promise(points.z))


def _look_for_break(parent: Ensemble, labs: Labs, time: Array) -> None:
    guide, recent = parent.guide, labs.sample(300)
    seen, covariance, warp = guide.see(recent.points), guide.process.covariance, guide.warp
    noise = (
        covariance.noise(seen, warp.stretch(recent.y)) + recent.noise * warp.slope(recent.y) ** 2
    )
    process = Process.fit(covariance, seen, warp(recent.y), noise)
    if found := likeliest_break(process, SEARCHED, parent.blend.ratios):
        parent.frame.breaks.add(time[-found.labs_ago], gains=found.gains)


def _train(
    spec: Spec, examples: list[Example], parent: Ensemble | None, blend: Blend, breaks: Breaks
) -> Ensemble:
    gaps = np.diff(np.unique([example.time for example in examples[-200:]]))
    interval = float(np.median(gaps)) if len(gaps) else 3600.0
    period = np.nan_to_num(np.median([example.period for example in examples[-200:]]), posinf=0)
    timescale = Timescale.choose(float(period), interval)
    if parent and parent.frame.timescale.suits(timescale):
        timescale = parent.frame.timescale
    else:
        parent = None
    table = Table.of(examples, timescale.ages)
    breaks.review(table.time, table.x[:, 0])
    inputs = Inputs.fit(table.time, table.x, ignored=list(spec.gain_bounds))
    frame = Frame(timescale, timescale.ages, interval, inputs, breaks)
    shares = parent.response.shares if parent else np.full(table.x.shape[1:], 1 / table.x[0].size)

    gains = _fit_gains(spec, table, frame, shares, parent)
    labs = table.labs(frame, gains, shares)
    starts = [kernel.theta for kernel in parent.kernels] if parent else [None] * len(STYLES)
    kernels = [
        KernelModel.fit(style, timescale, labs, start)
        for style, start in zip(STYLES, starts, strict=True)
    ]
    guide, z, inherited = kernels[0], labs.points.z, None
    if parent:
        old, _ = parent.frame.inputs.complete(table.time, table.x)
        _, before = parent.regional.coordinates(old, parent.guide.features(old))
        inherited = parent.regional.experts, before
    regional = Regional.fit(
        spec, z, guide, inherited, np.random.default_rng(examples[-1].lab_index)
    )

    if blend.judged < len(examples) // 2 - 10:  # most labs have no memo to calibrate on
        blend.calibrate(np.abs(guide.process.whitened(guide.process.y)))
    slopes = np.mean([kernel.slopes(labs.points[-48:]) for kernel in kernels[:2]], axis=0)
    response = Response.measure(slopes, z, labs.y, inputs.scale, gains, table.x, frame.ages)
    cautious = kernels[1].process
    familiar = NOVEL * np.sqrt(cautious.labs.z.var(axis=0) @ cautious.covariance.metric) + 1e-30
    uncertainty = Uncertainty.fit(guide.process)
    return Ensemble(frame, gains, kernels, uncertainty, regional, blend, response, float(familiar))


def _fit_gains(
    spec: Spec, table: Table, frame: Frame, shares: Array, parent: Ensemble | None
) -> Gains:
    """In turn: the covariance of what the manipulated inputs leave, and their gains under it."""
    gains, start = Gains.assume(spec, table.x), None
    if not spec.gain_bounds:
        return gains
    if parent:
        gains, start = replace(parent.gains, centre=gains.centre), parent.kernels[1].theta
    style = replace(CAUTIOUS, labs=len(table.time))
    filters = np.vstack([frame.timescale.lags(), frame.timescale.windows()])
    for _ in range(1 if parent else 2):
        labs = table.labs(frame, gains, shares)
        rest = KernelModel.fit(style, frame.timescale, labs, start)
        process, start = rest.process, rest.theta
        whitener = whiten(process.covariance.terms(process.labs, process.labs).k, process.noise)
        gains = gains.refit(spec, table.x, table.value, whitener * rest.warp.usual_slope, filters)
    return gains
