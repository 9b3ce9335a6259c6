"""What the daemon tells the server's process, as lines of JSON: a setup, and then estimates."""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec import Struct

from softsensor.config.opcua import OpcUaOutput
from softsensor.events import Predictions

Value = int | float | str | None  # NaN arrives as None
READY = b"ready\n"  # the process answers with this line, or with why it cannot serve


@dataclass(frozen=True)
class NodeField:
    """A variable that every sensor has."""

    name: str
    data_type: str  # as OPC UA calls it
    description: str
    newest: Callable[[Predictions, int], Value]  # also given the count of updates
    graded: bool = False  # it takes the estimate's quality, and so has no value while that is bad
    in_unit: bool = False


def _number(name: str, description: str, *, in_unit: bool = True) -> NodeField:
    def newest(predictions: Predictions, _: int) -> float | None:
        column = getattr(predictions, name)
        return None if column is None else float(column[-1])

    return NodeField(name, "Double", description, newest, graded=True, in_unit=in_unit)


FIELDS = (
    _number("value", "The estimate of the lab value"),
    _number("low", "The lower end of the interval that holds 90% of lab results"),
    _number("high", "The upper end of the interval that holds 90% of lab results"),
    _number("off_spec", "The probability that a sample is outside the spec", in_unit=False),
    _number("heading", "Where the value is heading if the inputs stay as they are"),
    NodeField("reasons", "String", "Why it is not good", lambda p, _: "; ".join(p.reasons[-1])),
    NodeField("heartbeat", "UInt32", "Counts the updates", lambda _, count: count % 2**32),
)


class Setup(Struct):
    """What the process needs to know of the config."""

    settings: OpcUaOutput
    folder: str  # for certificates
    units: dict[str, str]  # by sensor
    with_spec: list[str]


class Update(Struct, array_like=True):
    """A sensor's newest prediction."""

    sensor: str
    time: float
    status: int
    # By time.monotonic, which all processes share. So a wait in the pipe adds nothing to its life.
    expires: float
    values: list[Value]  # in the order of FIELDS
