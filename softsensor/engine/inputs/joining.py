"""Reads the model's inputs out of history: for predictions, and for the sample of a lab."""

from collections.abc import Callable

import numpy as np

from softsensor.config.sensors import Sensor
from softsensor.engine.columns import InputColumns
from softsensor.engine.inputs.history import History
from softsensor.learning.types import LADDER, Array
from softsensor.store.samples import Period, Published, Sample
from softsensor.verdicts import Cause

PARTS = 48  # instants that stand for a composite's window, or for a doubtful sample time
Reading = Callable[[Array, Array, Array], Array]  # History.bands or History.measured


class Joiner:
    """Looks each input up at its own delay, and no further back than the start of its batch."""

    def __init__(self, config: Sensor, columns: InputColumns, history: History) -> None:
        self._config, self._columns, self._history = config, columns, history

    def read(self, reading: Reading, time: Array, ages: Array, late: Array | None = None) -> Array:
        """[time, band, input]. Each input is taken `late` seconds beyond its configured delay."""
        columns, history, origin = self._columns, self._history, np.array([-np.inf])
        if self._config.batch_tag:
            origin = history.notes["batch_start"][history.row_at(time)]
        if columns.plain and (late is None or not late.any()):
            return reading(time, ages, origin)
        bands = np.empty((len(time), len(ages), len(columns.names)))
        delays = columns.delays if late is None else columns.delays + late
        for delay in set(delays.tolist()):
            group = delays == delay
            bands[:, :, group] = reading(time - delay, ages, origin)[:, :, columns.picks[group]]
        return bands

    def join(
        self,
        drawn: Period,
        known_at: float,
        period: float,
        bands_at: Callable[[Array, Array], Array],
    ) -> tuple[Sample, Published, Array]:
        """The sample, what was published for it, and what the members forecast."""
        (start, end), history = drawn, self._history
        edges = np.linspace(start, end, PARTS + 1 if start < end else 2)
        time = (edges[:-1] + edges[1:]) / 2
        notes = history.notes[history.row_at(time)]
        weight, obstacle = self._weights(edges, notes["running"] == 1)
        bands = bands_at(time, LADDER)
        bands[(notes["blind"] == 1) | bool(obstacle)] = np.nan
        measured = np.tensordot(weight, self.read(history.measured, time, LADDER), 1)
        # In merged history the inputs are known only to within the row's span.
        blur, tolerance = float(notes["merged"][-1]), self._config.sample_time_tolerance
        doubts = (blur if start == end else 0.0), tolerance
        sample = Sample(
            drawn,
            float(weight @ (time - end) + end),
            self._columns.spec.inputs,
            bands := _mean(bands, weight),
            np.where(np.isnan(bands), 0, np.rint(100 * measured).clip(0, 100)),
            period=max(period, blur),
            blur=blur,
            noise=sum(self._timing_variance(end, known_at, doubt) for doubt in doubts if doubt),
            batch_start=float(notes["batch_start"][-1]),
            obstacle=obstacle,
        )
        names = "value", "low", "high", "last_lab", "candidate"
        published = Published(*(float(_mean(notes[name], weight)) for name in names))
        return sample, published, _mean(notes["memo"], weight).copy()

    def _weights(self, edges: Array, running: Array) -> tuple[Array, Cause | None]:
        """The share of the sample that was drawn between each two edges."""
        history, weight = self._history, running.astype(float)
        even = np.full(len(weight), 1 / len(weight))
        if weight.mean() < 0.5:
            return even, Cause.PLANT_DOWN
        if self._config.composite_flow and len(weight) > 1:
            flows = history.bands(edges[-1:], edges[-1] - edges[::-1], history.time[:1])[0, :0:-1]
            flow = flows[:, self._columns.tags.index(self._config.composite_flow)]
            weight *= np.maximum(np.where(np.isnan(flow), _mean(flow, weight), flow), 0)
        return (weight / weight.sum(), None) if weight.sum() > 0 else (even, Cause.NO_FLOW)

    def _timing_variance(self, sampled_at: float, known_at: float, tolerance: float) -> float:
        """How much the estimate varied over the times at which the sample may have been drawn."""
        history, around = self._history, sampled_at + tolerance * np.linspace(-1, 1, PARTS + 1)
        around = np.minimum(around, max(known_at - 1e-3, sampled_at))
        values = history.notes["value"][np.maximum(history.row_at(around), 0)]
        deviations = values - values[PARTS // 2]
        known = deviations[~np.isnan(deviations)]
        return float(np.mean(known**2)) if len(known) else 0.0


def _mean(values: Array, weight: Array) -> Array:
    """Over the first axis, of the known values; NaN where they hold under half of the weight."""
    if len(weight) == 1:
        return values[0]  # type: ignore[no-any-return]
    known = np.tensordot(weight, ~np.isnan(values), 1)
    total = np.tensordot(weight, np.nan_to_num(values), 1)
    return np.where(known >= weight.sum() / 2, total / known, np.nan)
