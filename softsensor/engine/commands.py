"""Carries out operators' orders and declarations on one sensor.

A command is checked, completed and put on the record first. The parts then take up what the record
now says, in the same way for a declaration and for its undoing.
"""

import math
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from softsensor.config.sensors import Sensor
from softsensor.engine.cases import Cases
from softsensor.engine.estimating import Estimator
from softsensor.engine.inputs import Recorder
from softsensor.engine.labs import Ledger, Scorecard
from softsensor.engine.models import Pins, Snapshots
from softsensor.engine.training import Training
from softsensor.events import Command, UsageError, iso
from softsensor.store import Store
from softsensor.store.logbook import Logbook
from softsensor.store.models import Pin
from softsensor.verdicts import Verdict


@dataclass(frozen=True)
class Commands:
    """Carries out commands on one sensor, through its parts. It has no state of its own.

    Each action has a method of its name, such as `_freeze`, which returns a sentence on what it
    did.
    """

    _config: Sensor
    _book: Logbook
    _recorder: Recorder
    _scorecard: Scorecard
    _training: Training
    _pins: Pins
    _estimator: Estimator
    _cases: Cases
    _store: Store
    _ledger: Ledger
    _snapshots: Snapshots

    def concerns(self, command: Command) -> bool:
        """Whether a command that names no sensor is meant for this one."""
        if command.action in ("recalibration", "rename", "maintenance"):
            return not {command.tag, command.new_tag}.isdisjoint(self._config.tags)
        if command.action == "undo":
            return any(each.id == command.undoes for each in self._book.declared())
        return command.action != "approve" or self._pins.needs_approval

    def carry_out(self, command: Command) -> str:
        command = replace(command, sensor=self._book.sensor, time=self._book.now or 0.0)
        done: str = getattr(self, f"_{command.action}")(command)
        by = f" by {command.by}" if command.by else ""
        message = f"{command.action}{by}: {done}" + (f" ({command.note})" if command.note else "")
        self._book.announce(
            "command", message, action=command.action, by=command.by, note=command.note
        )
        return done

    def _record(self, command: Command, pin: Pin | None = None) -> None:
        if pin:
            self._store.add_pin(self._book.sensor, command.id, pin)
        self._book.add(replace(command, version=pin.version) if pin else command)
        self._pins.load()

    def _pin_candidate(self) -> Pin:
        """A fixed copy of the model that is learning, to be published in its place."""
        name, training, store = self._book.sensor, self._training, self._store
        if training.rebuilding:
            raise UsageError(f"{name} is being rebuilt; try again when `status` says it is done")
        later = self._cases.examples(store.learnt(name, training.candidate.through))
        made = self._snapshots.made_for, self._book.last_command
        now, spread = max(self._recorder.end, 0.0), self._scorecard.spread()
        return Pin(training.version, now, spread, *made, store.learnt_serials(name), later)

    def _freeze(self, command: Command) -> str:
        offset = self._pins.follow(self._training.revision, self._cases.examples)
        pin = None if self._pins.frozen else self._pin_candidate()
        self._record(replace(command, offset=offset), pin)
        return f"frozen at version {self._estimator.version}; labs are kept for resume"

    def _resume(self, command: Command) -> str:
        frozen, labs = self._pins.frozen, self._pins.frozen_labs or 0
        self._record(command)
        caught_up = max(self._ledger.count(Verdict.LEARNED) - labs, 0)
        return f"learning again, with {caught_up} labs caught up" if frozen else "was not frozen"

    def _retrain(self, command: Command) -> str:
        if self._pins.frozen:
            raise UsageError(f"{self._book.sensor} is frozen; resume it first")
        self._training.order_retrain()
        self._record(command)
        return f"retraining on {self._ledger.count(Verdict.LEARNED)} labs"

    def _rollback(self, command: Command) -> str:
        if self._pins.approved:
            version, dropped = self._pins.earlier_approval(command.version)
            self._record(replace(command, version=version, undoes=dropped))
            return f"back at approved version {version}"
        name, present = self._book.sensor, self._estimator.version
        # A revision can leave the candidate on an older snapshot than the one published before.
        bound = present if self._pins.frozen else math.inf
        older = {v.number: v for v in self._snapshots.versions() if present != v.number < bound}
        target = older.get(max(older, default=0) if command.version is None else command.version)
        if target is None or not self._snapshots.get(target.number):
            kept = ", ".join(map(str, older)) or "none"
            raise UsageError(f"{name} has no such earlier version (kept: {kept})")
        labs = self._store.snapshot_labs(name, target.number)
        self._record(
            command, Pin(target.number, 0, 0, target.made_for, target.last_command, labs, [])
        )
        return f"back at version {target.number}, and frozen until resume"

    def _approve(self, command: Command) -> str:
        name = self._book.sensor
        if not self._pins.needs_approval:
            raise UsageError(
                f"{name} learns without approval; set `control.approval: true` to require it"
            )
        if not self._training.version:
            raise UsageError(
                f"{name} has no trained candidate just now; try again after the retrain"
            )
        self._record(command, pin := self._pin_candidate())
        return f"version {pin.version}, with {len(pin.labs)} labs, is live"

    def _when(self, command: Command) -> float:
        """By default just after the newest row, which was still read the old way."""
        return max(command.time, self._recorder.end + 1e-6) if command.at is None else command.at

    def _recalibration(self, command: Command) -> str:
        tag, at, gain, config = command.tag, self._when(command), command.gain, self._config
        if tag is None or tag not in config.tags or tag in config.text_tags:
            raise UsageError(f"{self._book.sensor} reads no measurement called {tag}")
        if not (math.isfinite(gain + (command.offset or 0)) and gain):
            raise UsageError("the gain and offset must be numbers, and the gain not zero")
        for each in self._book.declared("recalibration"):
            if self._book.renamed(each.tag or "") == tag and (each.at or 0) >= at:
                raise UsageError(
                    f"a recalibration of {tag} at or after {iso(at)} is on record as number "
                    f"{each.id}; undo that first"
                )
        offset = self._jump(tag, at, gain) if command.offset is None else command.offset
        done = f"from {iso(at)}, {tag} reads {gain:g} times what it did, {offset:+.6g}"
        return self._declare(replace(command, at=at, offset=offset), done)

    def _jump(self, tag: str, at: float, gain: float) -> float:
        """The offset that makes the readings on either side of `at` meet."""
        rows = self._recorder.past()
        readings = self._recorder.readings(rows)[:, self._config.tags.index(tag)]
        before, after = (
            readings[~np.isnan(readings) & side] for side in (rows.time < at, rows.time >= at)
        )
        if not (len(before) and len(after)):
            raise UsageError(f"{tag} has no readings on both sides of {iso(at)}; give the offset")
        return float(after[0] - gain * before[-1])

    def _rename(self, command: Command) -> str:
        old, new, tags = command.tag, command.new_tag, self._config.tags
        if not old or not new or (old in tags) == (new in tags):
            raise UsageError(f"{self._book.sensor} must read exactly one of {old} and {new}")
        if old in tags:
            return self._declare(
                command, f"{old} is now {new}; put the new name in the config and reload"
            )
        return self._declare(command, f"what was learnt of {old} now belongs to {new}")

    def _turnaround(self, command: Command) -> str:
        at = self._when(command)
        self._recorder.forget_relations()
        done = f"the level is learnt anew from the first lab after {iso(at)}"
        return self._declare(replace(command, at=at), done)

    def _maintenance(self, command: Command) -> str:
        if command.tag not in self._config.tags:
            raise UsageError(f"{self._book.sensor} reads no tag called {command.tag}")
        at = self._when(command)
        until = (command.until or 0.0) + (at if command.at is None else 0)
        done = f"{command.tag} is out of service from {iso(at)} to {iso(until)}"
        return self._declare(replace(command, at=at, until=until), done)

    def _exclude(self, command: Command) -> str:
        name, start, end = self._book.sensor, command.at, command.until
        if start is None or end is None or end <= start:
            raise UsageError("a period to exclude needs a start and a later end")
        taken, total = (
            self._store.count_screened(name, *p) for p in ((start, end), (-math.inf, math.inf))
        )
        done = f"{taken} labs, of {total}, from {iso(start)} to {iso(end)} are left out of learning"
        return self._declare(command, done)

    def _declare(self, command: Command, done: str) -> str:
        self._record(command)
        self._take_up(command)
        return f"{done}; `softsensor declare undo` with the id {command.id} takes it back"

    def _undo(self, command: Command) -> str:
        (declaration,) = (each for each in self._book.declared() if each.id == command.undoes)
        self._record(command)
        self._take_up(declaration)
        return f"declaration {declaration.id} ({declaration.action}) is undone"

    def _take_up(self, declaration: Command) -> None:
        """Brings the labs and the model into line with a declaration that was made or undone."""
        start = -math.inf if declaration.at is None else declaration.at
        if declaration.action == "exclude":
            self._ledger.requeue(start, declaration.until or start)
        elif declaration.action == "maintenance":
            pass  # it bears only on the readings still to come
        elif declaration.action != "rename" or declaration.tag not in self._config.tags:
            self._recorder.rescale()
            if self._store.count_screened(self._book.sensor, start, math.inf):
                self._training.revise(start)
