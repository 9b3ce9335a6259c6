"""The `sensors` section: what to estimate, from what, and what the engineer knows about it."""

import math
from typing import Annotated, Literal

from msgspec import Meta

from softsensor.config.formula import Formula
from softsensor.config.values import Duration, Section

MAX_INPUTS = 500


class Range(Section, frozen=True):
    """A lower and an upper limit. Either may be left out."""

    min: float = -math.inf
    max: float = math.inf

    def __post_init__(self) -> None:
        if not self.min <= self.max:
            raise ValueError(f"min ({self.min:g}) must not be above max ({self.max:g})")


class Input(Range, frozen=True):
    """How one input is read. Readings outside `min` and `max` are bad."""

    formula: Formula | None = None
    transform: Literal["log", "sqrt", "inverse"] | None = None
    delay: Duration = Duration(0)
    stale_after: Duration | None = None
    frozen_after: Duration | None = None


class Control(Section, frozen=True):
    """Settings for a sensor whose estimate a controller reads."""

    manipulated: dict[str, Range] = {}  # noqa: RUF012 (msgspec copies it)
    ramp: Duration | None = None
    approval: bool = False
    max_offset: Annotated[float, Meta(ge=0)] | None = None


class BatchSettings(Section, frozen=True):
    """The tag that names the current batch, and the inputs that are totalled over each batch."""

    tag: str
    totals: tuple[str, ...] | None = None  # None is every input


class Sensor(Section, frozen=True):
    """One lab value to estimate, and the tags to estimate it from."""

    inputs: list[str] | dict[str, Input | None]
    publish_every: Duration = Duration(1)
    unit: str = ""
    limits: Range = Range()
    spec: Range | None = None
    running: Formula | None = None
    operating_point: tuple[str, ...] = ()
    grade: str | None = None
    batch: str | BatchSettings | None = None
    composite_flow: str | None = None
    sample_time_tolerance: Duration = Duration(0)
    labs_overdue_after: Duration | None = None
    retrain_on_drift: bool = True
    control: Control | None = None

    def __post_init__(self) -> None:
        if not 0 < len(self.inputs) <= MAX_INPUTS:
            raise ValueError(f"`inputs` must name between 1 and {MAX_INPUTS} tags")
        if twice := [name for name in self.settings if list(self.inputs).count(name) > 1]:
            raise ValueError(f"`inputs` names {twice[0]} twice; remove one")
        named = {
            "operating_point": self.operating_point,
            "control.manipulated": self.control.manipulated if self.control else (),
            "batch.totals": self.totals,
        }
        for key, names in named.items():
            if unknown := [name for name in names if name not in self.inputs]:
                raise ValueError(f"`{key}` names {unknown[0]}; add it to `inputs`")
        if self.spec and math.isinf(self.spec.min) and math.isinf(self.spec.max):
            raise ValueError("`spec` needs a min, a max or both, as in spec: {max: 0.5}")
        if both := self.text_tags.intersection(self.inputs):
            raise ValueError(f"{min(both)} is the batch or grade tag; remove it from `inputs`")

    @property
    def settings(self) -> dict[str, Input]:
        """Each input's settings, whichever way `inputs` was written."""
        given = self.inputs if isinstance(self.inputs, dict) else dict.fromkeys(self.inputs)
        return {name: setting or Input() for name, setting in given.items()}

    @property
    def batch_tag(self) -> str | None:
        return self.batch.tag if isinstance(self.batch, BatchSettings) else self.batch

    @property
    def totals(self) -> tuple[str, ...]:
        """The inputs whose total since the start of the batch is an input too."""
        if isinstance(self.batch, BatchSettings) and self.batch.totals is not None:
            return self.batch.totals
        return tuple(self.inputs) if self.batch else ()

    @property
    def text_tags(self) -> frozenset[str]:
        """Tags whose values are names, which readers pass through `events.label_code`."""
        return frozenset(tag for tag in (self.grade, self.batch_tag) if tag)

    @property
    def tags(self) -> tuple[str, ...]:
        """Every tag that this sensor reads."""
        tags: list[str | None] = []
        for name, setting in self.settings.items():
            tags += setting.formula.tags if setting.formula else [name]
        tags += self.running.tags if self.running else []
        tags += [self.composite_flow, self.grade, self.batch_tag]
        return tuple(dict.fromkeys(tag for tag in tags if tag))
