"""Carries out operators' orders and declarations on a sensor. Each returns what it did."""

import math
from dataclasses import replace

import numpy as np

from softsensor.engine import amending
from softsensor.engine.approval import APPROVALS_KEPT
from softsensor.engine.lab_bench import excluded
from softsensor.engine.sensor import SoftSensor
from softsensor.engine.standing import Approval, Calibration
from softsensor.events import Command, UsageError, iso
from softsensor.learning.types import Example


def concerns(sensor: SoftSensor, command: Command) -> bool:
    """Whether a command that names no sensor is meant for this one."""
    if command.action in ("recalibration", "rename"):
        return not {command.tag, command.new_tag}.isdisjoint(sensor.config.tags)
    return command.action != "approve" or _needs_approval(sensor)


def carry_out(sensor: SoftSensor, command: Command) -> str:
    done = _ACTIONS[command.action](sensor, command)
    sensor.book.save()
    by = f" by {command.by}" if command.by else ""
    message = f"{command.action}{by}: {done}" + (f" ({command.note})" if command.note else "")
    sensor.book.announce(
        "command", message, action=command.action, by=command.by, note=command.note
    )
    return done


def _needs_approval(sensor: SoftSensor) -> bool:
    return sensor.config.control is not None and sensor.config.control.approval


def _freeze(sensor: SoftSensor, _: Command) -> str:
    sensor.trainer.freeze()
    return f"frozen at version {sensor.publisher.version}; labs are kept for resume"


def _resume(sensor: SoftSensor, _: Command) -> str:
    if not sensor.trainer.frozen:
        return "was not frozen"
    before = sensor.trainer.labs
    sensor.trainer.resume()
    return f"learning again, with {sensor.trainer.labs - before} labs caught up"


def _retrain(sensor: SoftSensor, _: Command) -> str:
    sensor.trainer.order_retrain()
    return f"retraining on {sensor.trainer.labs} labs"


def _rollback(sensor: SoftSensor, command: Command) -> str:
    if sensor.publisher.approved is None:
        sensor.trainer.roll_back(command.version)
        return f"back at version {sensor.trainer.version}, and frozen until resume"
    approvals = sensor.book.standing.approvals
    earlier = [approval.version for approval in approvals[:-1]]
    places = [i for i, version in enumerate(earlier) if command.version in (None, version)]
    if not places:
        kept = ", ".join(map(str, earlier)) or "none"
        raise UsageError(
            f"{sensor.book.sensor} has no such earlier approved version (kept: {kept})"
        )
    del approvals[places[-1] + 1 :]
    sensor.publisher.load_approved()
    return f"back at approved version {approvals[-1].version}"


def _approve(sensor: SoftSensor, _: Command) -> str:
    trainer, name = sensor.trainer, sensor.book.sensor
    if not _needs_approval(sensor):
        raise UsageError(
            f"{name} learns without approval; set `control.approval: true` to require it"
        )
    if not trainer.version or trainer.ticket:
        raise UsageError(f"{name} has no trained candidate just now; try again after the retrain")
    spread = float(np.std([record.lab.value or 0.0 for record in sensor.bench.scorecard.records]))
    approval = Approval(
        trainer.version, tuple(trainer.applied), trainer.through, sensor.recorder.end, spread
    )
    approvals = sensor.book.standing.approvals
    approvals[:] = [*approvals, approval][-APPROVALS_KEPT:]
    sensor.publisher.load_approved()
    return f"version {trainer.version}, with {trainer.labs} labs, is live"


def _when(sensor: SoftSensor, command: Command) -> float:
    if command.at is not None:
        return command.at
    # The newest row has been read on the old terms.
    return max(sensor.book.now or 0.0, sensor.recorder.end + 1e-6)


def _recalibration(sensor: SoftSensor, command: Command) -> str:
    tag, at, book = command.tag, _when(sensor, command), sensor.book
    if tag is None or tag not in sensor.config.tags or tag in sensor.config.text_tags:
        raise UsageError(f"{book.sensor} reads no measurement called {tag}")
    if not (math.isfinite(command.gain + (command.offset or 0)) and command.gain):
        raise UsageError("the gain and offset must be numbers, and the gain not zero")
    if any(change.tag == tag and change.at >= at for change in book.standing.calibrations):
        raise UsageError(f"a recalibration of {tag} at or after {iso(at)} is already on record")
    offset = _jump(sensor, tag, at, command.gain) if command.offset is None else command.offset
    change, recorder = Calibration(tag, at, command.gain, offset), sensor.recorder
    convert = amending.conversion(recorder, change)
    book.standing.calibrations.append(change)
    amending.convert_history(recorder, change, convert)
    learnt = _learnt_since(sensor, at)
    _rewrite(
        sensor, [amending.convert_example(e, recorder.inputs, change, convert) for e in learnt]
    )
    doubted = book.journal.labs(book.sensor, at, verdicts=("held", "rejected"))
    sensor.bench.take_back(doubted, "waiting", f"to be judged again, as {tag} was recalibrated")
    return f"from {iso(at)}, {tag} reads {command.gain:g} times what it did, {offset:+.6g}"


def _learnt_since(sensor: SoftSensor, time: float) -> list[Example]:
    records = sensor.book.journal.labs(sensor.book.sensor, time, verdicts=["learned"])
    return sensor.trainer.examples([record.turn for record in records if record.turn])


def _rewrite(sensor: SoftSensor, examples: list[Example]) -> None:
    """Amend learnt labs in place. Joining them again would lose what history has merged since."""
    for example in examples:
        sensor.book.journal.add_example(
            sensor.book.sensor, sensor.recorder.inputs.spec.inputs, example
        )
    if examples:
        sensor.trainer.forget_from(examples[0].turn)


def _jump(sensor: SoftSensor, tag: str, at: float, gain: float) -> float:
    """The offset that makes the readings on either side of `at` meet."""
    history = sensor.recorder.history
    scale, shift = sensor.recorder.scale(tag)
    readings = scale * history.values[:, sensor.config.tags.index(tag)] + shift
    known = ~np.isnan(readings)
    before, after = readings[known & (history.time < at)], readings[known & (history.time >= at)]
    if not (len(before) and len(after)):
        raise UsageError(f"{tag} has no readings on both sides of {iso(at)}; give the offset")
    return float(after[0] - gain * before[-1])


def _rename(sensor: SoftSensor, command: Command) -> str:
    old, new, tags = command.tag, command.new_tag, sensor.config.tags
    if not old or not new or (old in tags) == (new in tags):
        raise UsageError(f"{sensor.book.sensor} must read exactly one of {old} and {new}")
    sensor.book.standing.renames.append((old, new))
    if old in tags:
        return f"{old} is now {new}; put the new name in the config and reload"
    sensor.trainer.forget_from(0)
    return f"what was learnt of {old} now belongs to {new}"


def _turnaround(sensor: SoftSensor, command: Command) -> str:
    at, book = _when(sensor, command), sensor.book
    book.standing.turnaround = at
    if learnt := _learnt_since(sensor, at):
        _rewrite(sensor, [replace(min(learnt, key=lambda example: example.time), step=True)])
    else:
        doubted = book.journal.labs(book.sensor, at, verdicts=("held", "rejected"))
        sensor.bench.take_back(doubted, "waiting", "to be judged again, after a turnaround")
    return f"the level is learnt anew from the first lab after {iso(at)}"


def _exclude(sensor: SoftSensor, command: Command) -> str:
    start, end, book = command.at, command.until, sensor.book
    if start is None or end is None or end <= start:
        raise UsageError("a period to exclude needs a start and a later end")
    book.standing.exclusions.append((start, end))
    since = book.journal.labs(book.sensor, start, verdicts=("held", "learned"))
    within = [record for record in since if record.overlaps(start, end)]
    sensor.bench.take_back(within, "set_aside", excluded(start, end))
    return f"{len(within)} labs from {iso(start)} to {iso(end)} are left out of learning"


_ACTIONS = {
    "freeze": _freeze,
    "resume": _resume,
    "retrain": _retrain,
    "rollback": _rollback,
    "approve": _approve,
    "recalibration": _recalibration,
    "rename": _rename,
    "turnaround": _turnaround,
    "exclude": _exclude,
}
