"""What a sensor shows of itself to metrics, `status`, the page and the report.

Plain data that encodes as JSON. A value that is not known is None.
"""

from typing import Literal

from msgspec import Struct

from softsensor.events import Quality

Health = Literal[
    "ok",
    "missing",
    "stale",
    "bad_quality",
    "out_of_range",
    "frozen",
    "spike",
    "disagrees",
    "maintenance",
]


class Latest(Struct):
    """The newest published prediction."""

    time: float
    value: float | None
    low: float | None
    high: float | None
    quality: Quality
    reasons: tuple[str, ...]
    valid_until: float
    # Only for a sensor with a `spec`:
    off_spec: float | None = None  # the probability, for a sample drawn now
    heading: float | None = None  # the value to come if the inputs stay as they are
    heading_off_spec: float | None = None
    heading_by: float | None = None  # when it will have mostly arrived


class Score(Struct):
    """Errors (estimate − lab) over the newest labs, of estimates made before each was known."""

    labs: int = 0
    rmse: float | None = None
    bias: float | None = None
    coverage: float | None = None


class TagView(Struct):
    """One measured tag: its newest reading, and whether that can be trusted."""

    name: str
    value: float | None  # its newest reading
    health: Health


class InputView(Struct):
    """What the model has learnt about one of its inputs."""

    name: str
    importance: float  # shares that sum to 1 once the sensor is trained
    gain: float | None  # target units per input unit, at steady state
    delay: float | None  # seconds
    dead_time: float | None = None  # the part of it that is configured, or has been found
    value: float | None = None  # of one that is computed, such as a formula; a tag has its own


class ControlView(Struct):
    """What a sensor with a `control` block adds: its offset, and the model that awaits approval."""

    offset: float | None
    approval: bool  # whether a new model needs `approve`
    approved_version: int | None
    candidate_version: int
    candidate_value: float | None
    candidate_score: Score


class SensorView(Struct):
    """The present state of one sensor: its estimate, its labs, its scores and its model."""

    name: str
    unit: str
    now: float | None  # by the sensor's clock
    prediction: Latest | None
    last_reading_at: float | None
    running: bool
    labs_learned: int
    labs_held: int
    labs_refused: int  # of the newest ten: held, rejected, or set aside for a fault of theirs
    labs_without_inputs: int  # learnt labs that correct the level only
    verdicts: dict[str, int]  # stored labs by their present verdict
    last_lab: float | None
    last_lab_at: float | None  # its sample time
    lab_interval: float | None  # the usual seconds between labs
    labs_overdue: bool
    worse_than_last_lab: bool
    score: Score
    last_lab_score: Score  # of "use the last lab", on the same labs
    version: int  # of the published model; 0 before the first retrain
    frozen: bool
    fields: int
    experts: int
    weights: dict[str, float]
    drifts: int
    retrains: int
    retrain_failures: int
    retraining: bool
    tags: list[TagView]
    inputs: list[InputView]
    control: ControlView | None
    spec_min: float | None = None
    spec_max: float | None = None
    last_lab_censored: Literal["<", ">"] | None = None  # `last_lab` is a limit, as in "<12"


class Trend(Struct):
    """Past predictions as columns: every recent one, and fewer with age. An outage is bad."""

    time: list[float]
    value: list[float | None]
    low: list[float | None]
    high: list[float | None]
    status: list[int]


class Movement(Struct):
    """Why the estimate moved between two times."""

    since: float
    total: float
    inputs: dict[str, float]  # each input's part
    learning: float  # the rest: what labs and retrains have changed
    until: float | None = None  # None is now
