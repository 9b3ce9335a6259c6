"""Management of change: the approved model stays as it is; only a clamped offset follows labs."""

import math
from dataclasses import replace

import numpy as np

from softsensor.config.sensors import Control
from softsensor.engine.standing import Approval, Logbook
from softsensor.engine.trainer import Trainer
from softsensor.learning import Model
from softsensor.learning.blend import NORMAL_90
from softsensor.learning.types import Array, Example, Forecast, Snapshot, Spec

APPROVALS_KEPT = 3
GAIN = 0.4  # the share of each lab's error that the offset takes up
MEMORY = 30  # labs after which the offset has forgotten an error: (1 − GAIN)³⁰ ≈ 2e-7


class ApprovedModel:
    def __init__(self, approval: Approval, model: Model, control: Control) -> None:
        self.approval = approval
        self.model = model
        self.summary = model.summary()
        self.offset = 0.0
        self.at_limit = False
        self._limit = approval.spread if control.max_offset is None else control.max_offset
        self._error = 0.0  # root mean square, of the newest labs

    def predict(self, x: Array) -> Forecast:
        # The model's gains and offsets age with time, so its clock stays at the approval.
        forecast = self.model.predict(np.full(len(x), self.approval.time), x)
        value, reach = forecast.value + self.offset, NORMAL_90 * self._error
        return replace(
            forecast,
            value=value,
            low=np.minimum(forecast.low + self.offset, value - reach),
            high=np.maximum(forecast.high + self.offset, value + reach),
            offset=np.full(len(x), self.offset),
        )

    def follow(self, examples: list[Example]) -> None:
        """Work the offset out afresh from the newest labs, so a withdrawn one leaves no trace."""
        self.offset, self._error, self.at_limit = 0.0, 0.0, False
        if not examples:
            return
        x = np.array([self.model.narrow(example.bands) for example in examples])
        residuals = np.array([example.value for example in examples]) - self.predict(x).value
        squares = []
        for residual in residuals.tolist():
            squares.append((residual - self.offset) ** 2)
            wanted = self.offset + GAIN * (residual - self.offset)
            self.offset = min(max(wanted, -self._limit), self._limit)
            self.at_limit = self.offset != wanted and self._limit > 0
        self._error = math.sqrt(sum(squares) / max(len(squares), 5))


def approved_model(
    spec: Spec, control: Control, book: Logbook, trainer: Trainer
) -> ApprovedModel | None:
    """The model last approved, unless the inputs have changed since."""
    if not (control.approval and book.standing.approvals):
        return None
    approval = book.standing.approvals[-1]
    base: Snapshot | None = trainer.snapshot(approval.version)
    if base is None:
        return None
    return ApprovedModel(approval, Model(spec, base, trainer.examples(approval.turns)), control)
