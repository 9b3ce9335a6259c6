"""An entry of `outputs` that makes the daemon an OPC UA server."""

from typing import Literal

from softsensor.config.values import Section


class OpcUaOutput(Section, frozen=True):
    """A read-only OPC UA server."""

    format: Literal["opcua"]
    listen: str = "127.0.0.1:4840"
