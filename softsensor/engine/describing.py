"""Builds the views of a sensor from the present state of its parts."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from softsensor.config.sensors import Sensor
from softsensor.engine.columns import InputColumns
from softsensor.engine.estimating import Estimator
from softsensor.engine.inputs import Recorder
from softsensor.engine.labs import Ledger, Scorecard
from softsensor.engine.models import Pins
from softsensor.engine.output import Publisher
from softsensor.engine.rows import HEALTH
from softsensor.engine.training import Training
from softsensor.events import OUTLOOK, QUALITIES
from softsensor.readouts import ControlView, InputView, Latest, Movement, SensorView, TagView, Trend
from softsensor.store.logbook import Logbook
from softsensor.verdicts import FINAL, Verdict

_UNDO: dict[str | None, Any] = {"log": np.exp, "sqrt": np.square, "inverse": np.reciprocal}


@dataclass(frozen=True)
class Describer:
    """Reads a sensor's parts for `status`, the metrics and the page. It changes nothing."""

    _config: Sensor
    _book: Logbook
    _recorder: Recorder
    _scorecard: Scorecard
    _training: Training
    _pins: Pins
    _estimator: Estimator
    _publisher: Publisher
    _columns: InputColumns
    _ledger: Ledger

    def view(self) -> SensorView:
        book, scores, newest = self._book, self._scorecard, self._scorecard.newest
        counts = {verdict: count for verdict in Verdict if (count := self._ledger.count(verdict))}
        learnt, frozen_labs = counts.get(Verdict.LEARNED, 0), self._pins.frozen_labs
        applied = learnt if frozen_labs is None else frozen_labs
        current = sum(count for verdict, count in counts.items() if verdict not in FINAL)
        summary, spec = self._estimator.summary(), self._config.spec
        (last,) = self._recorder.notes(np.array([math.inf]))
        return SensorView(
            name=book.sensor,
            unit=self._config.unit,
            now=book.now,
            prediction=self._latest(),
            last_reading_at=_known(self._recorder.heard_at),
            running=bool(last["running"] != 0),
            labs_learned=applied,
            labs_held=current - min(applied, learnt),
            labs_refused=self._ledger.refused(),
            labs_without_inputs=self._ledger.count(Verdict.LEARNED, without_inputs=True),
            verdicts={verdict.value: count for verdict, count in counts.items()},
            last_lab=newest.lab.value if newest else None,
            last_lab_at=newest.sampled_at if newest else None,
            lab_interval=scores.interval,
            labs_overdue=(book.now or 0) > self._estimator.lab_facts().overdue_at,
            worse_than_last_lab=scores.worse_than_last_lab,
            score=scores.score(),
            last_lab_score=scores.score("last_lab"),
            version=self._estimator.version,
            frozen=self._pins.frozen,
            fields=summary.fields,
            experts=summary.experts,
            weights=summary.weights,
            drifts=book.counts["drift"],
            retrains=book.counts["retrain"],
            retrain_failures=book.counts["retrain_failed"],
            retraining=self._training.working,
            tags=self._tags(),
            inputs=self._inputs(),
            control=self._control(last["candidate"]),
            spec_min=_known(spec.min) if spec else None,
            spec_max=_known(spec.max) if spec else None,
            last_lab_censored=newest.lab.censored if newest else None,
        )

    def _latest(self) -> Latest | None:
        if (p := self._publisher.latest) is None:
            return None
        value, low, high = (_known(column[-1]) for column in (p.value, p.low, p.high))
        quality, until = QUALITIES[int(p.status[-1])], float(p.valid_until[-1])
        outlook = (None if (c := getattr(p, name)) is None else _known(c[-1]) for name in OUTLOOK)
        return Latest(float(p.time[-1]), value, low, high, quality, p.reasons[-1], until, *outlook)

    def _tags(self) -> list[TagView]:
        tags, labels = self._columns.tags, self._config.text_tags
        rows = zip(tags, self._recorder.readings().tolist(), self._publisher.health, strict=True)
        return [TagView(tag, None if tag in labels else _known(x), HEALTH[c]) for tag, x, c in rows]

    def _inputs(self) -> list[InputView]:
        summary, columns = self._estimator.model.summary, self._columns
        gains, delays = summary.gain * self._recorder.slopes(), summary.delay + columns.delays
        values = self._recorder.past(np.array([math.inf])).values[0, columns.picks]
        views: dict[str, InputView] = {}
        for index, name in enumerate(columns.names):
            view = views.setdefault(name, InputView(name, 0.0, None, None))
            view.importance += float(summary.importance[index])
            if name not in columns.tags:
                setting = self._config.settings.get(name)
                undo = _UNDO.get(setting.transform if setting else None, float)
                view.value = _known(undo(values[index]))
            if self._estimator.version and name != self._config.grade:
                view.gain, view.delay = _known(gains[index]), _known(delays[index])
                view.dead_time = float(summary.dead_time[index] + columns.delays[index]) or None
        return list(views.values())

    def _control(self, candidate: float) -> ControlView | None:
        if (control := self._config.control) is None:
            return None
        latest, approved = self._publisher.latest, self._pins.approved and not self._pins.objection
        return ControlView(
            offset=_known(latest.offset[-1]) if latest and latest.offset is not None else None,
            approval=control.approval,
            approved_version=self._estimator.version if approved else None,
            candidate_version=self._training.version,
            candidate_value=_known(candidate),
            candidate_score=self._scorecard.score("candidate"),
        )

    def trend(self) -> Trend:
        time, _, _, notes = self._recorder.past()
        # Between two predictions, a row for which none was made is an outage.
        made = ~np.isnan(notes["status"])
        between = np.logical_or.accumulate(made) & np.logical_or.accumulate(made[::-1])[::-1]
        time, notes = time[between], notes[between]
        status = np.nan_to_num(notes["status"], nan=QUALITIES.index("bad")).astype(int)
        value, low, high = ([*map(_known, notes[n].tolist())] for n in ("value", "low", "high"))
        return Trend(time.tolist(), value, low, high, status.tolist())

    def movement(self, since: float | None = None, until: float | None = None) -> Movement | None:
        """By default from the last lab's sample time until now. None without both estimates."""
        recorder, model, newest = self._recorder, self._estimator.model, self._scorecard.newest
        if since is None:
            since = newest.sampled_at if newest else -math.inf
        if not since >= recorder.start:
            return None
        times = np.minimum([since, math.inf if until is None else until], recorder.end)
        if math.isnan(total := float(np.diff(recorder.notes(times)["value"])[0])):
            return None
        (then, now), names = recorder.bands(times, model.ages, model.delays), self._columns.names
        # Move the inputs from then to now one by one, in both orders: the steps add up exactly.
        moved = np.tri(len(names) + 1, len(names), -1, dtype=bool)[:, None, :]
        paths = np.concatenate([np.where(moved, now, then), np.where(moved, then, now)])
        forth, back = model.predict(np.full(len(paths), times[1]), paths).value.reshape(2, -1)
        parts = dict.fromkeys(names, 0.0)
        for name, part in zip(names, (np.diff(forth - back) / 2).tolist(), strict=True):
            parts[name] += part
        return Movement(float(times[0]), total, parts, total - sum(parts.values()), until)


def _known(number: Any) -> float | None:
    return float(number) if math.isfinite(number) else None
