"""A retrain: from the parent snapshot and the labs, to a new snapshot."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from softsensor.learning import dead_time
from softsensor.learning.breaks import Breaks, likeliest_break
from softsensor.learning.dead_time import DeadTimes
from softsensor.learning.ensemble import Ensemble, Frame, NewestLabs
from softsensor.learning.gains import Gains
from softsensor.learning.inputs import Inputs, prior_weight
from softsensor.learning.judgement import Judgement
from softsensor.learning.kernel import CAUTIOUS, STYLES, KernelModel
from softsensor.learning.labs import TrainingSet
from softsensor.learning.packing import pack, unpack
from softsensor.learning.process import Process, Uncertainty, whiten
from softsensor.learning.regional import ChangeNetwork, LevelExperts, Means
from softsensor.learning.response import Response
from softsensor.learning.retention import retain
from softsensor.learning.timescale import Timescale, lab_interval
from softsensor.learning.types import Array, Example, Job, Snapshot, Spec

FORMAT = 3  # of a snapshot's arrays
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
    judgement = parent.judgement if parent else Judgement()
    breaks = parent.frame.breaks if parent else Breaks()
    for example in examples:
        if not job.parent or example.lab_index > job.parent.through:
            judgement.learn(example)
            if example.step:
                breaks.add(example.time)

    if parent is None and len(examples) > 100:
        # A first model warms the search, and gives the coordinates by which labs are retained.
        sample = examples[: -200 : len(examples) // 100] + examples[-200:]
        parent = _train(spec, sample, None, deepcopy(judgement), breaks)
    if parent:
        table = ExampleTable.of(examples, parent.ages, DeadTimes.of(parent.delays, examples))
        labs = table.labs(parent.frame, parent.gains, parent.response.shares)
        if job.drifted:
            _look_for_break(parent, labs, table.time)
        points = parent.flexible.features(labs.points.z).astype(float) * parent.flexible.shares**0.5
        examples = [examples[index] for index in retain(points)]
    ensemble = _train(spec, examples, parent, judgement, breaks)
    return Snapshot(
        examples[-1].lab_index, tuple(example.lab_index for example in examples), pack(ensemble)
    )


@dataclass(frozen=True)
class ExampleTable:
    """Examples, column by column."""

    x: Array
    time: Array
    value: Array
    noise: Array
    batch_start: Array

    @classmethod
    def of(cls, examples: list[Example], ages: Array, dead_times: DeadTimes) -> Self:
        chunks = (examples[start : start + 32] for start in range(0, len(examples), 32))
        x = np.concatenate(
            [
                dead_times.read(np.array([e.time for e in c]), np.array([e.bands for e in c]), ages)
                for c in chunks
            ]
        )
        return cls(x, *np.array([(e.time, e.value, e.noise, e.batch_start) for e in examples]).T)

    def labs(self, frame: Frame, gains: Gains, shares: Array) -> TrainingSet:
        points = frame.locate(self.time, self.x, self.batch_start, shares)
        return TrainingSet(
            points, self.value - gains.effect(self.x), self.noise, prior_weight(points.z)
        )


def _look_for_break(parent: Ensemble, labs: TrainingSet, time: Array) -> None:
    flexible, recent = parent.flexible, labs.sample(300)
    seen, covariance, warp = flexible.see(recent.points), flexible.process.covariance, flexible.warp
    noise = (
        covariance.noise(seen, warp.stretch(recent.y)) + recent.noise * warp.slope(recent.y) ** 2
    )
    process = Process.fit(covariance, seen, warp(recent.y), noise)
    if found := likeliest_break(process, SEARCHED, parent.judgement.interval.ratios):
        parent.frame.breaks.add(time[-found.labs_ago], gains=found.gains)


def _train(
    spec: Spec,
    examples: list[Example],
    parent: Ensemble | None,
    judgement: Judgement,
    breaks: Breaks,
) -> Ensemble:
    time = np.array([example.time for example in examples[-200:]])
    interval = lab_interval(time) if np.ptp(time) else 3600.0
    period = np.nan_to_num(np.median([example.period for example in examples[-200:]]), posinf=0)
    timescale = Timescale.choose(float(period), interval)
    if parent and parent.frame.timescale.suits(timescale):
        timescale = parent.frame.timescale
    else:
        parent = None
    known = parent.delays if parent else np.zeros(len(spec.inputs))
    delays = dead_time.search(examples, interval, known)
    if ((delays > 0) != (known > 0)).any():
        parent = None
    dead_times = DeadTimes.of(delays, examples)
    table = ExampleTable.of(examples, timescale.ages, dead_times)
    breaks.review(table.time, table.x[:, 0])
    inputs = Inputs.fit(table.time, table.x, ignored=list(spec.gain_bounds))
    frame = Frame(timescale, timescale.ages, interval, inputs, breaks, dead_times)
    shares = parent.response.shares if parent else np.full(table.x.shape[1:], 1 / table.x[0].size)

    gains = _fit_gains(spec, table, frame, shares, parent)
    labs = table.labs(frame, gains, shares)
    starts = [kernel.theta for kernel in parent.kernels] if parent else [None] * len(STYLES)
    kernels = [
        KernelModel.fit(style, timescale, labs, start)
        for style, start in zip(STYLES, starts, strict=True)
    ]
    flexible, z = kernels[0], labs.points.z
    # A lab counts for less where it is noisier than most, or far from what the others predict.
    trust = np.minimum(np.median(flexible.process.noise) / flexible.process.noise, 1)
    means, inherited = Means.fit(timescale, z, labs.prior_weight), None
    if parent:
        inherited = (
            parent.experts,
            parent.means(parent.frame.inputs.complete(table.time, table.x)[0]),
        )
    rng = np.random.default_rng(examples[-1].lab_index)
    experts = LevelExperts.fit(means(z), labs.y, trust, inherited, rng)
    network = ChangeNetwork.fit(spec, z, means(z), flexible.warp(labs.y), trust)
    newest = NewestLabs()
    for lab, example in zip(
        zip(labs.points.time, labs.points.batch, labs.y, strict=True), examples, strict=True
    ):
        newest.add(*lab, step=example.step)

    slopes = np.mean([kernel.slopes(labs.points[-48:]) for kernel in kernels[:2]], axis=0)
    response = Response.measure(slopes, z, labs.y, inputs.scale, gains, table.x, frame.ages)
    cautious = kernels[1].process
    familiar = NOVEL * np.sqrt(cautious.labs.z.var(axis=0) @ cautious.covariance.metric) + 1e-30
    uncertainty = Uncertainty.fit(flexible.process)
    members = kernels, uncertainty, means, network, experts, newest
    return Ensemble(frame, gains, *members, judgement, response, float(familiar))


def _fit_gains(
    spec: Spec, table: ExampleTable, frame: Frame, shares: Array, parent: Ensemble | None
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
