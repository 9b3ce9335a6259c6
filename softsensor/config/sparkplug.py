"""An entry of `outputs` that makes the daemon a Sparkplug B edge node."""

from typing import Literal

from softsensor.config.values import Section


class SparkplugOutput(Section, frozen=True):
    """A Sparkplug B edge node on the broker."""

    format: Literal["sparkplug"]
    group: str
    node: str = "softsensor"
