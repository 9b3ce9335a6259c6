"""A retrain: from the parent snapshot and the labs, to a new snapshot."""

from dataclasses import replace

import numpy as np

from softsensor.learning.blend import Blend
from softsensor.learning.ensemble import Ensemble, locate
from softsensor.learning.gains import Gains
from softsensor.learning.inputs import Inputs
from softsensor.learning.kernel import STYLES, KernelModel
from softsensor.learning.labs import Labs, spread_of
from softsensor.learning.packing import pack, unpack
from softsensor.learning.regional import Regional
from softsensor.learning.response import Response
from softsensor.learning.retention import retain
from softsensor.learning.timescale import Timescale, narrow
from softsensor.learning.types import Array, Example, Job, Snapshot, Spec

FORMAT = 1  # of a snapshot's arrays
FIRST = 8  # labs before the first retrain


def retrain_due(labs: int, since: int) -> bool:
    """Given the labs learnt in all and since the last snapshot: at 15% growth, within limits."""
    return labs >= FIRST and since >= min(max(0.15 * (labs - since), 4), 100)


def fit(job: Job) -> Snapshot:
    """Pure: the same job always gives the same snapshot."""
    parent = unpack(Ensemble, job.parent.arrays) if job.parent else None
    through = job.parent.through if job.parent else 0
    examples = job.examples
    news = [example for example in examples if example.turn > through]
    blend = parent.blend if parent else Blend()
    for example in news[-1000:]:
        blend.learn(example.value, example.memo, example.noise)
    steps = [example.time for example in news if example.step]
    breaks = np.unique([*(parent.breaks if parent else []), *steps])

    if parent is None and len(examples) > 100:
        # A first model finds the coordinates by which the labs are then chosen.
        sample = examples[: -200 : max(len(examples) // 100, 1)] + examples[-200:]
        parent = _train(job.spec, sample, None, blend, breaks)
    if parent:
        examples = [examples[index] for index in retain(_operating_points(parent, examples))]
    ensemble = _train(job.spec, examples, parent, blend, breaks)
    return Snapshot(examples[-1].turn, tuple(example.turn for example in examples), pack(ensemble))


def _operating_points(ensemble: Ensemble, examples: list[Example]) -> Array:
    time = np.array([example.time for example in examples])
    z, _ = ensemble.inputs.complete(time, _bands(examples, ensemble.ages))
    return ensemble.regional.coordinates(z, ensemble.kernels[1].features(z))[0]


def _bands(examples: list[Example], ages: Array) -> Array:
    chunks = (examples[start : start + 32] for start in range(0, len(examples), 32))
    return np.concatenate([narrow(np.array([e.bands for e in chunk]), ages) for chunk in chunks])


def _train(
    spec: Spec, examples: list[Example], parent: Ensemble | None, blend: Blend, breaks: Array
) -> Ensemble:
    time, values, noise, batch_start, period = np.array(
        [(e.time, e.value, e.noise, e.batch_start, e.period) for e in examples]
    ).T
    gaps = np.diff(np.unique(time[-200:]))
    interval = float(np.median(gaps)) if len(gaps) else 3600.0
    timescale = Timescale.choose(float(np.nan_to_num(np.median(period[-200:]), posinf=0)), interval)
    if parent and parent.timescale.suits(timescale):
        timescale = parent.timescale
    else:
        parent = None
    ages = timescale.ages
    x = _bands(examples, ages)

    inputs = Inputs.fit(time, x, ignored=list(spec.gain_bounds))
    promise = (inputs.scale > 0).astype(float)
    even = np.broadcast_to(promise / (len(ages) * max(promise.sum(), 1)), x.shape[1:])
    z, doubt = inputs.complete(time, x, parent.response.shares if parent else even)
    breaks = breaks[breaks > time.min()]
    points = locate(z, time, batch_start, interval, breaks)

    def left_by(gains: Gains) -> Labs:
        y = values - gains.effect(x)
        return Labs(points, y, noise, doubt, spread_of(y), promise)

    starts = [kernel.theta for kernel in parent.kernels] if parent else [None] * len(STYLES)
    gains = Gains.assume(spec, x)
    if spec.gain_bounds:
        gains = replace(parent.gains, centre=gains.centre) if parent else gains
        for _ in range(1 if parent else 2):
            rest = KernelModel.fit(STYLES["cautious"], timescale, left_by(gains), starts[0])
            whitener = rest.process.whitener / rest.warp.spread
            filters = np.vstack([timescale.lags(), timescale.windows()])
            gains, starts[0] = gains.refit(spec, x, values, whitener, filters), rest.theta
    labs = left_by(gains)
    kernels = [
        KernelModel.fit(style, timescale, labs, start)
        for style, start in zip(STYLES.values(), starts, strict=True)
    ]
    earlier = (parent.regional, parent.kernels[1].features) if parent else None
    rng = np.random.default_rng(examples[-1].turn)
    regional = Regional.fit(spec, labs, kernels[1], earlier, rng)

    if len(blend.ratios) < min(len(examples) - 30, 100):  # labs without memos
        process = kernels[0].process
        blend.calibrate(1.1 * np.abs(process.whitener @ process.y))
    slopes = np.mean([kernel.slopes(points[-48:]) for kernel in kernels], axis=0)
    response = Response.measure(slopes, z, inputs.scale, gains, x, ages)
    process = kernels[0].process
    familiar = 9 * float(process.labs.z.var(axis=0) @ process.covariance.metric) + 1e-30
    return Ensemble(
        timescale,
        ages,
        interval,
        labs.spread,
        breaks,
        inputs,
        gains,
        kernels,
        regional,
        blend,
        response,
        familiar,
    )
