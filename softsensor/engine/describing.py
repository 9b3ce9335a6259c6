"""Builds the views of a sensor from its present state."""

import math
from typing import Any

import numpy as np

from softsensor.engine.health import HEALTH
from softsensor.engine.sensor import SoftSensor
from softsensor.events import QUALITIES
from softsensor.readouts import (
    ControlView,
    InputView,
    Latest,
    Movement,
    SensorView,
    TagView,
    Trend,
)


def view(sensor: SoftSensor) -> SensorView:
    book, trainer, scorecard = sensor.book, sensor.trainer, sensor.bench.scorecard
    counts, newest, standing = sensor.bench.ledger.counts, scorecard.newest, book.standing
    summary = sensor.publisher.model.summary()
    not_learnt = sum(counts[verdict] for verdict in ("waiting", "held", "rejected", "set_aside"))
    return SensorView(
        name=book.sensor,
        unit=sensor.config.unit,
        now=book.now,
        prediction=_latest(sensor),
        last_reading_at=_known(sensor.recorder.monitor.heard_at),
        running=not (sensor.recorder.history.notes["running"][-1:] == 0).any(),
        labs_learned=trainer.labs,
        labs_held=not_learnt + counts["learned"] - trainer.labs,
        verdicts=dict(+counts),
        last_lab=newest.lab.value if newest else None,
        last_lab_at=newest.sampled_at if newest else None,
        lab_interval=scorecard.interval,
        labs_overdue=(book.now or 0) > sensor.publisher.overdue_at,
        worse_than_last_lab=scorecard.worse_than_last_lab,
        score=scorecard.score(),
        last_lab_score=scorecard.score("last_lab"),
        version=sensor.publisher.version,
        frozen=trainer.frozen,
        fields=summary.fields,
        experts=summary.experts,
        weights=summary.weights,
        drifts=standing.drifts,
        retrains=standing.retrains,
        retrain_failures=standing.retrain_failures,
        retraining=trainer.ticket is not None,
        tags=_tags(sensor),
        inputs=_inputs(sensor),
        control=_control(sensor),
    )


def _known(number: Any) -> float | None:
    return float(number) if math.isfinite(number) else None


def _latest(sensor: SoftSensor) -> Latest | None:
    if (p := sensor.latest) is None:
        return None
    value, low, high = (_known(column[-1]) for column in (p.value, p.low, p.high))
    quality = QUALITIES[int(p.status[-1])]
    return Latest(
        float(p.time[-1]), value, low, high, quality, p.reasons[-1], float(p.valid_until[-1])
    )


def _tags(sensor: SoftSensor) -> list[TagView]:
    recorder, labels = sensor.recorder, sensor.config.text_tags
    readings, codes = recorder.monitor.newest.tolist(), sensor.publisher.codes.tolist()
    views = []
    for tag, reading, code in zip(recorder.inputs.tags, readings, codes, strict=True):
        gain, offset = recorder.scale(tag)
        value = None if tag in labels else _known(gain * reading + offset)
        views.append(TagView(tag, value, HEALTH[code]))
    return views


def _inputs(sensor: SoftSensor) -> list[InputView]:
    summary, recorder = sensor.publisher.summary, sensor.recorder
    settings, trained = sensor.config.settings, sensor.publisher.version > 0
    views: dict[str, InputView] = {}
    columns = summary.importance.tolist(), summary.gain.tolist(), summary.delay.tolist()
    for name, importance, gain, delay in zip(recorder.inputs.names, *columns, strict=True):
        view = views.setdefault(name, InputView(name, 0.0, None, None))
        view.importance += importance
        if trained and name != sensor.config.grade:
            setting = settings.get(name)
            view.gain = _known(gain * recorder.slope(name))
            view.delay = _known(delay + (setting.delay if setting else 0))
    return list(views.values())


def _control(sensor: SoftSensor) -> ControlView | None:
    if (control := sensor.config.control) is None:
        return None
    latest, approved, notes = (
        sensor.latest,
        sensor.publisher.approved,
        sensor.recorder.history.notes,
    )
    return ControlView(
        offset=_known(latest.offset[-1]) if latest and latest.offset is not None else None,
        approval=control.approval,
        approved_version=approved.approval.version if approved else None,
        candidate_version=sensor.trainer.version,
        candidate_value=_known(notes["candidate"][-1]) if len(notes) else None,
        candidate_score=sensor.bench.scorecard.score("candidate"),
    )


def trend(sensor: SoftSensor) -> Trend:
    history = sensor.recorder.history
    published = ~np.isnan(history.notes["status"])
    notes = history.notes[published]
    value, low, high = (
        [_known(v) for v in notes[name].tolist()] for name in ("value", "low", "high")
    )
    return Trend(
        history.time[published].tolist(), value, low, high, notes["status"].astype(int).tolist()
    )


def movement(sensor: SoftSensor) -> Movement | None:
    recorder, publisher, newest = sensor.recorder, sensor.publisher, sensor.bench.scorecard.newest
    history = recorder.history
    if newest is None or not len(history) or newest.sampled_at < history.time[0]:
        return None
    since = min(newest.sampled_at, recorder.end)
    total = history.notes["value"][-1] - history.notes["value"][history.row_at(since)]
    if math.isnan(total):
        return None
    then, now = recorder.bands(np.array([since, recorder.end]), publisher.model.ages)
    # Move the inputs from then to now one by one, in both orders: the steps add up exactly.
    count = len(recorder.inputs.names)
    moved = np.tri(count + 1, count, -1, dtype=bool)[:, None, :]
    paths = np.concatenate([np.where(moved, now, then), np.where(moved, then, now)])
    forth, back = publisher.predict(np.full(len(paths), recorder.end), paths).value.reshape(2, -1)
    parts = dict.fromkeys(recorder.inputs.names, 0.0)
    for name, part in zip(recorder.inputs.names, (np.diff(forth - back) / 2).tolist(), strict=True):
        parts[name] += part
    return Movement(since, float(total), parts, float(total) - sum(parts.values()))
