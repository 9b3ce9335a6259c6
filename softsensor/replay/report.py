"""Collects a replay as it runs, and writes its report."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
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
from softsensor.replay.excursions import count_excursions
from softsensor.replay.feedback import driven_inputs
from softsensor.replay.qualities import Qualities
from softsensor.replay.rivals import LearntLabs
from softsensor.replay.verdict import judge, overall
from softsensor.store import Store
from softsensor.views.detail import Detail
from softsensor.views.outline import Outline, points_each
from softsensor.views.report import BatchErrors, Chapter, Document, Driven, ScoredLabs, html

PROGRESS = re.compile(r": \d[^:]*$")  # "warming up: 3 of 16 labs" is one reason, not sixteen
REASONS_SHOWN = 10


class _Tally:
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
    """Keeps an outline of what each sensor publishes, from which the page is written at the end."""

    def __init__(self) -> None:
        self._published: defaultdict[str, _Tally] = defaultdict(_Tally)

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
        qualities: Qualities | None = None,
    ) -> None:
        points = points_each(len(config.sensors))
        chapters = {
            name: self._chapter(name, sensor, engine, store, points, qualities)
            for name, sensor in config.sensors.items()
        }
        document = Document(
            version=version("softsensor-daemon"),
            timezone=config.timezone or "UTC",
            sources=list(dict.fromkeys(source.name for source in sources)),
            problems=list(problems),
            joined_by_lines=joined_by_lines,
            verdict=overall({name: each.verdict for name, each in chapters.items()}),
            chapters=list(chapters.values()),
        )
        path.write_text(
            html(document, "Report of a replay: a backtest", "report.js"), encoding="utf-8"
        )

    def _chapter(
        self,
        name: str,
        sensor: Sensor,
        engine: Engine,
        store: Store,
        points: int,
        qualities: Qualities | None,
    ) -> Chapter:
        published = self._published[name]
        labs, inputs = store.labs(name), InputColumns(sensor).names
        examples = partial(engine.examples, name)
        appraisal = appraise(labs, examples)
        found = driven_inputs(LearntLabs.learnt(labs), examples, inputs, sensor.inputs)
        driven = [_driven(sensor, *each) for each in found.items()]
        events = store.events(name, limit=None, kinds=("drift", "retrain_failed"))
        good_share = published.qualities[0] / max(published.outline.count, 1)
        good_times = qualities.good_times(name) if qualities else None
        excursions = None
        if sensor.spec and appraisal and good_times is not None:
            scored = [r for r in labs if r.sampled_at >= appraisal.time[appraisal.warm_up]]
            excursions = count_excursions(scored, good_times, sensor.spec)
        return Chapter(
            detail=Detail(engine.view(name), published.outline.trend(points), labs, events, None),
            verdict=judge(appraisal, good_share, driven),
            evidence=evidence_of(appraisal, good_times),
            excursions=excursions,
            driven=driven,
            qualities=dict(zip(QUALITIES, published.qualities.tolist(), strict=True)),
            reasons=published.reasons.most_common(REASONS_SHOWN),
        )


def _driven(sensor: Sensor, name: str, correlation: float) -> Driven:
    direction = -1 if sensor.settings[name].transform == "inverse" else 1
    gain = sensor.control.manipulated.get(name) if sensor.control else None
    return Driven(name, direction * correlation, gain is not None and not gain.min < 0 < gain.max)


def evidence_of(
    appraisal: Appraisal | None, good_times: Collection[float] | None
) -> ScoredLabs | None:
    """`good_times` are the sample times with a `good` estimate, if those are known."""
    if appraisal is None:
        return None
    good = appraisal.errors_at(good_times or ())
    return ScoredLabs(
        warm_up=appraisal.warm_up,
        time=appraisal.time.tolist(),
        value=appraisal.value.tolist(),
        estimates={method: column.tolist() for method, column in appraisal.estimates.items()},
        rmse=appraisal.rmse[SENSOR],
        bias=float(appraisal.errors(SENSOR).mean()),
        coverage=appraisal.coverage,
        batches=_batches(appraisal),
        good_labs=None if good_times is None else len(good),
        good_rmse=rms(good) if len(good) else None,
    )


def _batches(appraisal: Appraisal) -> list[BatchErrors]:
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
        batches.append(
            BatchErrors(float(start), len(ours), rmse, float(ours.mean()), float(ours[-1]))
        )
    return batches
