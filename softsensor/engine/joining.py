"""Joins a lab to the inputs as they were at its sample time, and to what was published then."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx

from softsensor.config.sensors import Sensor
from softsensor.config.values import spoken
from softsensor.engine.history import Notes
from softsensor.engine.recorder import Recorder
from softsensor.events import LabRecord, iso
from softsensor.learning.blend import NORMAL_90
from softsensor.learning.types import LADDER, Array, Example

PARTS = 48  # instants that stand for a composite's window, or for a doubtful sample time
BLIND = "no input was healthy at the time, so it corrects the level only"


class UnjoinableError(Exception):
    """The lab cannot be learnt, for the reason given."""


class Joined(NamedTuple):
    example: Example  # its turn is still to be given
    remarks: list[str]


def join(record: LabRecord, config: Sensor, recorder: Recorder) -> Joined:
    """Also fills in what the record says of the estimate at the time."""
    lab, history = record.lab, recorder.history
    assert lab.value is not None
    end = record.sampled_at
    start = end if lab.sampled_from is None else lab.sampled_from
    if start < history.time[0]:
        raise UnjoinableError(f"no history: the readings begin at {iso(history.time[0])}")
    time, weight = _instants(start, end, config, recorder)
    notes = history.notes[history.row_at(time)]

    def published(name: str) -> float | None:
        return None if math.isnan(mean := float(_mean(notes[name], weight))) else mean

    record.estimate, record.low, record.high = (
        published("value"),
        published("low"),
        published("high"),
    )
    record.last_lab, record.candidate = published("last_lab"), published("candidate")
    batch_start = float(notes["batch_start"][-1])
    record.batch_start = batch_start if config.batch_tag else None

    remarks = []
    bands = recorder.bands(time, LADDER)
    bands[notes["blind"] == 1] = np.nan
    if np.isnan(bands[:, 0]).all():
        remarks.append(BLIND)
    value, noise, memo = lab.value, 0.0, _mean(notes["memo"], weight)
    if lab.censored:
        value, noise = _uncensored(record)
        memo = np.full_like(memo, np.nan)  # a value drawn from the estimate cannot judge it
        remarks.append(f"a limit, taken as {value:.4g}")
    # In merged history the inputs are known only to within the row's span.
    merged = float(notes["merged"][-1])
    noise += _timing_variance(record, merged if start == end else 0, recorder)
    if doubt := _timing_variance(record, config.sample_time_tolerance, recorder):
        noise += doubt
        if record.high is not None and record.low is not None:
            usual = ((record.high - record.low) / (2 * NORMAL_90)) ** 2
            if doubt > 0.25 * usual:
                remarks.append(
                    f"drawn during a transient with its time known to "
                    f"{spoken(config.sample_time_tolerance)}, so it counts for "
                    f"{usual / (usual + doubt):.0%} of a lab"
                )
    example = Example(
        turn=0,
        time=float(weight @ (time - end) + end),
        value=value,
        bands=_mean(bands, weight),
        period=max(recorder.period, merged),
        memo=memo,
        noise=noise,
        batch_start=batch_start,
    )
    return Joined(example, remarks)


def _instants(start: float, end: float, config: Sensor, recorder: Recorder) -> tuple[Array, Array]:
    """The times that the sample stands for, and the share of each."""
    history = recorder.history
    parts = PARTS if start < end else 1
    edges = np.linspace(start, end, parts + 1)
    time = (edges[:-1] + edges[1:]) / 2
    notes: Notes = history.notes[history.row_at(time)]
    weight = (notes["running"] == 1).astype(float)
    if weight.mean() < 0.5:
        raise UnjoinableError("plant down: the running condition did not hold at the sample time")
    if config.composite_flow and start < end:
        flows = history.bands(np.array([end]), end - edges[::-1], history.time[:1])[0, :0:-1]
        flow = flows[:, recorder.inputs.tags.index(config.composite_flow)]
        flow = np.maximum(np.where(np.isnan(flow), _mean(flow, weight), flow), 0)
        if not (weight * flow).sum() > 0:
            raise UnjoinableError(f"{config.composite_flow} shows no flow while it was collected")
        weight *= flow
    return time, weight / weight.sum()


def _mean(values: Array, weight: Array) -> Array:
    """Over the first axis, of the known values; NaN where they hold under half of the weight."""
    if len(weight) == 1:
        return values[0]  # type: ignore[no-any-return]
    known = np.tensordot(weight, ~np.isnan(values), 1)
    total = np.tensordot(weight, np.nan_to_num(values), 1)
    return np.where(known >= weight.sum() / 2, total / known, np.nan)


def _uncensored(record: LabRecord) -> tuple[float, float]:
    """Mean and variance of the true value, given the estimate and that it lies beyond a limit."""
    limit, below = record.lab.value, record.lab.censored == "<"
    assert limit is not None
    side = -1 if below else 1
    furthest = record.lab.bounds[0 if below else 1]
    if record.estimate is None or record.low is None or record.high in (None, record.low):
        gap = abs(limit - furthest) if math.isfinite(furthest) else 0.0
        return limit + side * gap / 2, gap**2 / 12
    assert record.high is not None
    sd = (record.high - record.low) / (2 * NORMAL_90)
    a = side * (limit - record.estimate) / sd
    mills = math.sqrt(2 / math.pi) / float(erfcx(a / math.sqrt(2)))  # λ = φ(a) / (1 − Φ(a))
    mean = record.estimate + side * sd * mills  # of the truncated normal
    variance = sd**2 * (1 + a * mills - mills**2 if a < 100 else a**-2)
    return (max(mean, min(furthest, record.estimate)) if below else mean), variance


def _timing_variance(record: LabRecord, tolerance: float, recorder: Recorder) -> float:
    """How much the estimate varied over the times at which the sample may have been drawn."""
    if not tolerance:
        return 0.0
    history = recorder.history
    around = record.sampled_at + tolerance * np.linspace(-1, 1, PARTS + 1)
    around = np.minimum(around, max(record.reported_at - 1e-3, record.sampled_at))
    values = history.notes["value"][np.maximum(history.row_at(around), 0)]
    deviations = values - values[PARTS // 2]
    known = deviations[~np.isnan(deviations)]
    return float(np.mean(known**2)) if len(known) else 0.0
