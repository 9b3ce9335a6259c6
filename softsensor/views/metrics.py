"""The Prometheus page. It is built afresh at each scrape, so an unknown value leaves no series."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import get_args

from prometheus_client import PROCESS_COLLECTOR, generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily as Histogram
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from softsensor.events import QUALITIES
from softsensor.readouts import Health, Latest, SensorView
from softsensor.verdicts import Verdict
from softsensor.views.process import LATENCY_BOUNDS, ProcessStats

HEALTH_CODES: dict[str, int] = {health: code for code, health in enumerate(get_args(Health))}


def _usable(view: SensorView) -> Latest | None:
    return view.prediction if view.prediction and view.prediction.quality != "bad" else None


def _age(view: SensorView, time: float | None) -> float | None:
    return None if view.now is None or time is None else max(view.now - time, 0.0)


# Name: (help, value). A name that ends in _total is a counter.
PER_SENSOR: dict[str, tuple[str, Callable[[SensorView], float | None]]] = {
    "prediction": (
        "The estimate. Absent while its quality is bad.",
        lambda view: p.value if (p := _usable(view)) else None,
    ),
    "prediction_low": (
        "Lower end of the interval that bounds 90% of lab results.",
        lambda view: p.low if (p := _usable(view)) else None,
    ),
    "prediction_high": (
        "Upper end of the interval that bounds 90% of lab results.",
        lambda view: p.high if (p := _usable(view)) else None,
    ),
    "off_spec_ratio": (
        "Probability that a sample drawn now is outside the spec.",
        lambda view: p.off_spec if (p := _usable(view)) else None,
    ),
    "heading": (
        "Where the estimate is heading if the inputs stay as they are.",
        lambda view: p.heading if (p := _usable(view)) else None,
    ),
    "heading_off_spec_ratio": (
        "Probability of being outside the spec there.",
        lambda view: p.heading_off_spec if (p := _usable(view)) else None,
    ),
    "spec_min": ("Lower limit of the spec.", lambda view: view.spec_min),
    "spec_max": ("Upper limit of the spec.", lambda view: view.spec_max),
    "prediction_age_seconds": (
        "Age of the newest prediction, by the sensor's clock.",
        lambda view: _age(view, view.prediction.time if view.prediction else None),
    ),
    "reading_age_seconds": (
        "Age of the newest reading of any of the sensor's tags, by its clock.",
        lambda view: _age(view, view.last_reading_at),
    ),
    "running": ("0 while the plant is shut down.", lambda view: view.running),
    "quality": (
        "0 good, 1 uncertain, 2 bad. Bad includes an expired prediction, and none yet.",
        lambda view: QUALITIES.index(view.prediction.quality if view.prediction else "bad"),
    ),
    "rmse": ("Root mean square error over recent labs.", lambda view: view.score.rmse),
    "bias": ("Mean of estimate minus lab over recent labs.", lambda view: view.score.bias),
    "coverage_ratio": (
        "Share of recent labs inside the 90% interval.",
        lambda view: view.score.coverage,
    ),
    "scored_labs": ("Recent labs that the errors are taken over.", lambda view: view.score.labs),
    "last_lab_rmse": (
        "Root mean square error of using the last lab, on the same labs.",
        lambda view: view.last_lab_score.rmse,
    ),
    "last_lab_bias": (
        "Mean error of using the last lab, on the same labs.",
        lambda view: view.last_lab_score.bias,
    ),
    "worse_than_last_lab": (
        "1 while the estimate does worse than using the last lab.",
        lambda view: view.worse_than_last_lab,
    ),
    "last_lab_value": ("The newest lab result.", lambda view: view.last_lab),
    "last_lab_age_seconds": (
        "Time since the newest lab's sample was drawn, by the sensor's clock.",
        lambda view: _age(view, view.last_lab_at),
    ),
    "labs_overdue": ("1 while labs are long overdue.", lambda view: view.labs_overdue),
    "labs_refused": ("Of the newest ten labs, those not learnt.", lambda view: view.labs_refused),
    "labs_learned": ("Distinct labs learned.", lambda view: view.labs_learned),
    "labs_held": ("Labs stored, but waiting or set aside.", lambda view: view.labs_held),
    "model_version": ("Version of the published model.", lambda view: view.version),
    "frozen": ("1 while an operator has frozen learning.", lambda view: view.frozen),
    "fields": ("Receptive fields of the local model network.", lambda view: view.fields),
    "experts": ("Experts in the gated pool.", lambda view: view.experts),
    "retraining": ("1 while a retrain runs.", lambda view: view.retraining),
    "drifts_total": ("Times that the drift detector fired.", lambda view: view.drifts),
    "retrains_total": ("Retrains completed.", lambda view: view.retrains),
    "retrain_failures_total": ("Retrains that failed.", lambda view: view.retrain_failures),
    "control_offset": (
        "The part of a control sensor's estimate that corrects for recent labs.",
        lambda view: view.control.offset if view.control and _usable(view) else None,
    ),
    "candidate_prediction": (
        "The estimate of the model that awaits approval.",
        lambda view: view.control.candidate_value if view.control and _usable(view) else None,
    ),
    "candidate_rmse": (
        "Root mean square error of the model that awaits approval.",
        lambda view: view.control.candidate_score.rmse if view.control else None,
    ),
}

# Name: (help, label, values by label).
PER_PART: dict[str, tuple[str, str, Callable[[SensorView], Mapping[str, float]]]] = {
    "labs": (
        "Stored labs by their present verdict.",
        "verdict",
        lambda view: dict.fromkeys(map(str, Verdict), 0) | view.verdicts,
    ),
    "member_weight_ratio": ("Each member's weight in the blend.", "member", lambda v: v.weights),
    "input_health": (
        ", ".join(f"{code} {health}" for health, code in HEALTH_CODES.items()) + ".",
        "tag",
        lambda view: {tag.name: HEALTH_CODES[tag.health] for tag in view.tags},
    ),
}


def render(views: Sequence[SensorView], stats: ProcessStats) -> bytes:
    return generate_latest(_Scrape(views, stats))


@dataclass
class _Scrape(Collector):
    """The metrics of one request, in the form in which prometheus_client asks for them."""

    views: Sequence[SensorView]
    stats: ProcessStats

    def collect(self) -> Iterator[Metric]:
        yield from _sensors(self.views)
        yield from _daemon(self.stats)
        yield from PROCESS_COLLECTOR.collect()


def _sensors(views: Sequence[SensorView]) -> Iterator[Metric]:
    for name, (text, read) in PER_SENSOR.items():
        yield _family(name, text, (({"sensor": view.name}, read(view)) for view in views))
    for name, (text, label, parts) in PER_PART.items():
        series = (
            ({"sensor": view.name, label: part}, value)
            for view in views
            for part, value in parts(view).items()
        )
        yield _family(name, text, series)


def _daemon(stats: ProcessStats) -> Iterator[Metric]:
    for name, text, field in (
        ("mqtt_connected", "1 while connected to the broker.", "connected"),
        ("mqtt_subscribed", "1 while every subscription is in place.", "subscribed"),
        ("mqtt_reconnects_total", "Times that the connection was made again.", "reconnects"),
        ("messages_total", "Messages received.", "messages"),
    ):
        links = stats.connections.items()
        yield _family(name, text, (({"connection": c}, getattr(link, field)) for c, link in links))
    for name, text, counts in (
        ("messages_rejected_total", "Messages refused whole.", stats.rejected),
        ("values_rejected_total", "Values dropped or marked bad in a message.", stats.bad_values),
    ):
        yield _family(name, text, (({"reason": reason}, n) for reason, n in sorted(counts.items())))
    for name, text, value in (
        ("messages_dropped_total", "Measurement messages lost to a full queue.", stats.dropped),
        ("backlog", "Messages and rows that wait to be worked on.", stats.backlog),
        ("predictions_published_total", "Predictions handed to the broker.", stats.published),
        ("predictions_unpublished_total", "Predictions that were not sent.", stats.unpublished),
        (
            "lab_files_unreadable",
            "Lab files or folders that cannot be read.",
            len(stats.lab_file_faults),
        ),
        ("config_reloads_total", "Reloads of the config.", stats.reloads),
        ("config_reload_failed", "1 if the newest reload was refused.", stats.reload_failed),
    ):
        yield _family(name, text, [({}, value)])
    bounds = [*map(str, LATENCY_BOUNDS), "+Inf"]
    yield Histogram(
        "softsensor_prediction_latency_seconds",
        "Time from a message's arrival to its prediction.",
        buckets=list(zip(bounds, accumulate(stats.latency.counts), strict=True)),
        sum_value=stats.latency.total,
    )


def _family(name: str, text: str, series: Iterable[tuple[dict[str, str], float | None]]) -> Metric:
    name = f"softsensor_{name}"
    family = (Counter if name.endswith("_total") else Gauge)(name, text)
    for labels, value in series:
        if value is not None:
            family.add_sample(name, labels, value)
    return family
