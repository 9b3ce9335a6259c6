"""What each member of the blend is worth.

The members learn without regard to the blend. So one run records all their forecasts, and any
subset can then be blended again by the product's own combiner.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

import numpy as np

from benchmarks.plants import Plant
from softsensor.learning import MEMBERS, Forecast, Model, members_of
from softsensor.learning.blend import PRIOR, Blend
from softsensor.learning.types import Array
from tests.driving import Driver

PAPERS = ("local network", "experts")
SUBSETS = {
    "All members": MEMBERS,
    **{f"Without {name}": tuple(m for m in MEMBERS if m != name) for name in MEMBERS},
    "Without local network and experts": tuple(m for m in MEMBERS if m not in PAPERS),
    **{f"Only {name}": (name,) for name in MEMBERS},
    "Only local network and experts": PAPERS,
}


@contextmanager
def recording() -> Iterator[dict[float, Array]]:
    """Collects the memo of the first forecast for each time, which is the one published."""
    memos: dict[float, Array] = {}
    predict = Model.predict

    def recorded(model: Model, time: Array, *rest: Array) -> Forecast:
        forecast = predict(model, time, *rest)
        for at, memo in zip(time.tolist(), forecast.memo, strict=True):
            memos.setdefault(at, memo)
        return forecast

    with mock.patch.object(Model, "predict", recorded):
        yield memos


def errors(plant: Plant, driver: Driver, memos: dict[float, Array]) -> dict[str, float]:
    examples = driver.examples
    reported = {record.lab_index: record.lab.reported_at for record in driver.labs}
    # A lab counts from the next one's report, since it may have been held until then.
    counts_from = np.maximum.accumulate([reported[example.lab_index] for example in examples[1:]])
    known = np.searchsorted(counts_from, plant.time, "right")
    rows = np.array([memos[time] for time in plant.time.tolist()])

    found = {}
    for title, subset in SUBSETS.items():
        blend = Blend()
        weights = [blend.weights]
        for example in examples:
            blend.learn(example.value, _only(subset, example.memo), example.noise)
            weights.append(blend.weights)
        estimate = np.sum(np.array(weights)[known] * members_of(_only(subset, rows)), axis=1)
        found[title] = plant.error(estimate)
    return found


def _only(subset: tuple[str, ...], memo: Array) -> Array:
    """The memo with each other member's forecast replaced by the subset's prior mean."""
    memo, kept = memo.copy(), np.isin(MEMBERS, subset)
    members = members_of(memo)
    members[..., ~kept] = np.average(members[..., kept], -1, PRIOR[kept], keepdims=True)
    return memo
