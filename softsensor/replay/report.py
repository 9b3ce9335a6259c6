"""Collects a replay as it runs, and writes its report."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from softsensor.config import Config
from softsensor.config.sensors import Sensor
from softsensor.engine import Engine
from softsensor.engine.columns import InputColumns
from softsensor.events import QUALITIES, Predictions
from softsensor.replay.appraisal import SENSOR, Appraisal, appraise, rms
from softsensor.replay.feedback import driven_inputs
from softsensor.replay.rivals import Labs
from softsensor.replay.verdict import judge
from softsensor.store import Store
from softsensor.views.detail import Detail
from softsensor.views.outline import POINTS, Outline
from softsensor.views.report import Batch, Chapter, Document, Driven, Evidence, html

PROGRESS = re.compile(r": \d[^:]*$")  # "warming up: 3 of 16 labs" is one reason, not sixteen
REASONS_SHOWN = 10


class _Published:
    """What one sensor has published, in bounded memory."""

    def __init__(self) -> None:
        self.outline = Outline()
        self.qualities = np.zeros(len(QUALITIES), int)
        self.reasons: Counter[str] = Counter()

    def add(self, predictions: Predictions) -> None:
        self.outline.add(predictions)
        self.qualities += np.bincount(predictions.status, minlength=len(QUALITIES))
        for reasons, count in Counter(predictions.reasons).items():
            self.reasons.update({PROGRESS.sub("", reason): count for reason in reasons})


class Report:
    def __init__(self) -> None:
        self._published: defaultdict[str, _Published] = defaultdict(_Published)

    def add(self, predictions: Predictions) -> None:
        self._published[predictions.sensor].add(predictions)

    def write(
        self,
        path: Path,
        config: Config,
        engine: Engine,
        store: Store,
        problems: Sequence[str] = (),
        sources: Sequence[Path] = (),
        joined_by_lines: bool = False,
    ) -> None:
        # Past ten sensors, they share the points, so that the file stays fit to send.
        points = max(POINTS * 10 // max(len(config.sensors), 10), 1000)
        document = Document(
            version=version("softsensor-daemon"),
            timezone=config.timezone or "UTC",
            sources=list(dict.fromkeys(source.name for source in sources)),
            problems=list(problems),
            joined_by_lines=joined_by_lines,
            chapters=[
                self._chapter(name, sensor, engine, store, points)
                for name, sensor in config.sensors.items()
            ],
        )
        path.write_text(html(document), encoding="utf-8")

    def _chapter(
        self, name: str, sensor: Sensor, engine: Engine, store: Store, points: int
    ) -> Chapter:
        published = self._published[name]
        labs, inputs = store.labs(name), InputColumns(sensor).spec.inputs
        examples = partial(engine.examples, name)
        appraisal = appraise(labs, examples)
        found = driven_inputs(Labs.learnt(labs), examples, inputs, sensor.inputs)
        driven = [_driven(sensor, *each) for each in found.items()]
        events = store.events(name, limit=None, kinds=("drift", "retrain_failed"))
        good_share = published.qualities[0] / max(published.outline.count, 1)
        return Chapter(
            detail=Detail(engine.view(name), published.outline.trend(points), labs, events, None),
            verdict=judge(appraisal, good_share, driven),
            evidence=_evidence(appraisal) if appraisal else None,
            driven=driven,
            qualities=dict(zip(QUALITIES, published.qualities.tolist(), strict=True)),
            reasons=published.reasons.most_common(REASONS_SHOWN),
        )


def _driven(sensor: Sensor, name: str, correlation: float) -> Driven:
    direction = -1 if sensor.settings[name].transform == "inverse" else 1
    gain = sensor.control.manipulated.get(name) if sensor.control else None
    return Driven(name, direction * correlation, gain is not None and not gain.min < 0 < gain.max)


def _evidence(appraisal: Appraisal) -> Evidence:
    return Evidence(
        warm_up=appraisal.warm_up,
        time=appraisal.time.tolist(),
        value=appraisal.value.tolist(),
        estimates={method: column.tolist() for method, column in appraisal.estimates.items()},
        rmse=appraisal.rmse[SENSOR],
        bias=float(appraisal.errors(SENSOR).mean()),
        coverage=appraisal.coverage,
        batches=_batches(appraisal),
    )


def _batches(appraisal: Appraisal) -> list[Batch]:
    starts = appraisal.batch_start
    batches = []
    for start in np.unique(starts[np.isfinite(starts)]):
        inside = starts == start
        errors = {
            method: column[inside] - appraisal.value[inside]
            for method, column in appraisal.estimates.items()
        }
        ours = errors[SENSOR]
        rmse = {method: rms(each) for method, each in errors.items()}
        batches.append(Batch(float(start), len(ours), rmse, float(ours.mean()), float(ours[-1])))
    return batches
