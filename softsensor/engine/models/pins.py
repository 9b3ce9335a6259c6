"""Frozen and approved models.

Both are pins: a snapshot with its own copy of the later labs, kept in the record. While a pin
stands it is published, and the candidate goes on learning behind it. So whatever becomes of the
labs, the pinned model stays as it is. An approved one follows the labs by a clamped offset.

Which pin stands follows from the operators' commands, read in order. It cannot run once the
learner, the inputs or the scale of the readings that it learnt from have changed. It is then fitted
anew on its own labs, and is published as bad.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from softsensor.config.sensors import Control
from softsensor.engine.models.snapshots import KEPT, Snapshots
from softsensor.engine.step import Fitted, Retrain
from softsensor.events import Command, LabRecord, UsageError
from softsensor.learning import Model, fit, retrain_due
from softsensor.learning.interval import NORMAL_90
from softsensor.learning.types import Array, Example, Forecast, Job, Snapshot, Spec, Summary
from softsensor.store import Store
from softsensor.store.labs import MOST_FITTED
from softsensor.store.logbook import Logbook
from softsensor.store.models import Pin

APPROVALS_KEPT = 3
GAIN = 0.4  # the share of each lab's error that the offset takes up
MEMORY = 30  # labs after which the offset has forgotten an error: (1 − GAIN)³⁰ ≈ 2e-7

Examples = Callable[[Sequence[LabRecord]], list[Example]]


class PinnedModel:
    """A model that learns nothing. If it is approved, `limit` clamps its offset."""

    def __init__(self, pin: Pin, model: Model, limit: float | None) -> None:
        self.version, self.labs, self.ages = pin.version, len(pin.labs), model.ages
        self.delays = model.delays
        self.summary = model.summary()
        self.revision, self.offset, self.at_limit = 0, 0.0, False
        self._model, self._time, self._limit = model, pin.time, limit
        self._error = 0.0  # root mean square, of the newest labs

    def present_summary(self) -> Summary:
        return self.summary

    def predict(self, time: Array, x: Array, batch_start: Array | None = None) -> Forecast:
        if self._limit is None:
            return self._model.predict(time, x, batch_start)
        # The model's gains and offsets age with time, so its clock stays at the approval.
        forecast = self._model.predict(np.full(len(x), self._time), x)
        value, half_width = forecast.value + self.offset, NORMAL_90 * self._error
        return replace(
            forecast,
            value=value,
            low=np.minimum(forecast.low + self.offset, value - half_width),
            high=np.maximum(forecast.high + self.offset, value + half_width),
            offset=np.full(len(x), self.offset),
        )

    def follow(self, examples: list[Example], start: float = 0.0) -> None:
        """Work the offset out afresh from the newest labs, so a withdrawn one leaves no trace."""
        limit, squares = self._limit or 0.0, []
        self.revision, self.offset, self.at_limit = self.revision + 1, start, False
        for example in examples:
            estimate = self._model.predict(np.array([self._time]), self._model.read(example))
            error = example.value - float(estimate.value[0]) - self.offset
            wanted = self.offset + GAIN * error
            self.offset = min(max(wanted, -limit), limit)
            self.at_limit = self.offset != wanted and limit > 0
            squares.append(error**2)
        self._error = math.sqrt(sum(squares) / max(len(squares), 5))


class Pins:
    """Says which pinned model is published, if any, and why none may be trusted."""

    def __init__(
        self, control: Control, spec: Spec, book: Logbook, store: Store, snapshots: Snapshots
    ) -> None:
        self.needs_approval = control.approval
        self._max_offset, self._spec = control.max_offset, spec
        self._book, self._store, self._snapshots = book, store, snapshots
        self._loaded: object = None
        self._followed: object = None
        self.rolled_back_at = -math.inf
        self.model: PinnedModel | None = None
        self.objection = ""  # why what is published is bad
        self.load()

    @property
    def frozen(self) -> bool:
        return self._freeze is not None

    @property
    def version(self) -> int | None:
        """Of the pin that stands, even while it is being fitted anew."""
        return self._pin.version if self._pin else None

    @property
    def approved(self) -> bool:
        """Whether an approved model is published. A frozen one stays, whatever the config."""
        frozen_approved = self._freeze is not None and self._freeze.offset is not None
        return (self.needs_approval or frozen_approved) and bool(self._approvals)

    def load(self) -> None:
        """Take up the commands on record."""
        freeze: Command | None = None
        approvals: list[Command] = []
        for command in self._book.commands:
            if command.action == "rollback":
                self.rolled_back_at = command.time
            if command.action == "approve":
                approvals = [*approvals, command][-APPROVALS_KEPT:]
            elif command.action == "rollback" and command.undoes:
                approvals = [each for each in approvals if each.id < command.undoes]
            elif command.action == "rollback" or (command.action == "freeze" and not freeze):
                freeze = command
            elif command.action == "resume":
                freeze = None
        self._freeze, self._approvals = freeze, approvals
        self.frozen_labs = (
            len(self._store.pin(self._book.sensor, freeze.id).labs) if freeze else None
        )
        kept = [each.version or 0 for each in approvals]
        if freeze:  # with the versions that it can be rolled back to
            stored = (each.number for each in self._store.snapshots(self._book.sensor))
            kept += [number for number in stored if number <= (freeze.version or 0)][-KEPT:]
        self._store.pin_snapshots(self._book.sensor, kept)
        self._activate(approvals[-1] if self.approved else freeze)

    def _activate(self, command: Command | None) -> None:
        pin = self._store.pin(self._book.sensor, command.id) if command else None
        fits = pin is not None and self._fits(pin)
        if self._loaded == (command, fits, self.approved):
            return
        self._loaded, self._pin, self.model, objection = (
            (command, fits, self.approved),
            pin,
            None,
            "",
        )
        base = self._snapshots.get(pin.version) if pin and fits else None
        if pin and fits and pin.later is not None and (base or not pin.version):
            self._run(pin, Model(self._spec, base, pin.later))
        elif pin:
            which, remedy = ("approved", "approve") if self.approved else ("frozen", "resume")
            objection = f"the {which} model can no longer run; it takes `softsensor {remedy}`"
        self._refit_wanted = bool(objection)
        if self.needs_approval and not self.approved:
            objection = "no model is approved"
        if objection and objection != self.objection:
            self._book.announce("unapproved", f"estimates are bad: {objection}")
        self.objection = objection

    def _fits(self, pin: Pin) -> bool:
        last_lab = self._store.lab(pin.labs[-1]).sampled_at if pin.labs else -math.inf
        rescaled = self._book.rescaled_since(pin.last_command, last_lab)
        return self._snapshots.fits(pin.made_for) and not rescaled

    def _run(self, pin: Pin, model: Model) -> None:
        limit = pin.spread if self._max_offset is None else self._max_offset
        self.model = PinnedModel(pin, model, limit if self.approved else None)

    def request_refit(self, examples: Examples) -> Retrain | None:
        wanted, self._refit_wanted, pin = self._refit_wanted, False, self._pin
        if not (wanted and pin and retrain_due(len(pin.labs), len(pin.labs))):
            return None

        def prepare() -> Callable[[], Snapshot]:
            labs = examples([self._store.lab(serial) for serial in pin.labs[-MOST_FITTED:]])
            labs = [replace(e, lab_index=n) for n, e in enumerate(labs, 1)]
            return partial(fit, Job(self._spec, None, labs))

        def finish(fitted: Fitted) -> None:
            if fitted.result and self._pin is pin:
                self._run(pin, Model(self._spec, fitted.result))

        return Retrain(self._book.sensor, prepare, finish)

    def follow(self, revision: int, examples: Examples) -> float | None:
        """An approved model's offset, brought up to date with this revision of the labs."""
        if not (self.approved and self.model and self._pin):
            return None
        if self._followed != (state := (self.model, revision, self._freeze)):
            self._followed, freeze, sensor = state, self._freeze, self._book.sensor
            if freeze is None:
                labs = self._store.learnt(sensor, 0, MEMORY)
            elif freeze.offset is None:  # format 1 kept only the labs that gave the offset
                labs = [*map(self._store.lab, self._store.pin(sensor, freeze.id).labs[-MEMORY:])]
            else:
                labs = []
            own, time = set(self._pin.labs), self._pin.time
            start = freeze.offset if freeze and freeze.id > self._approvals[-1].id else None
            self.model.follow(
                examples([r for r in labs if r.serial not in own and r.due >= time]), start or 0.0
            )
        return self.model.offset

    def earlier_approval(self, version: int | None) -> tuple[int | None, int]:
        """The version to go back to, and the id of the first approval that is dropped."""
        earlier = [each.version for each in self._approvals[:-1]]
        if not (places := [i for i, number in enumerate(earlier) if version in (None, number)]):
            kept = ", ".join(map(str, earlier)) or "none"
            raise UsageError(
                f"{self._book.sensor} has no such earlier approved version (kept: {kept})"
            )
        return earlier[places[-1]], self._approvals[places[-1] + 1].id
