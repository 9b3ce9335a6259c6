"""Where predictions go: our own MQTT topics, and whatever the config's `outputs` adds."""

from collections.abc import Sequence
from typing import Protocol

from softsensor.config import Config
from softsensor.config.opcua import OpcUaOutput
from softsensor.config.sparkplug import SparkplugOutput
from softsensor.events import Predictions


class Output(Protocol):
    """Turns predictions into bytes or nodes. Once started, it mends its own failures."""

    async def start(self) -> None:
        """Raises UsageError or FatalError if it never could work, as on a port in use."""

    def publish(self, predictions: Sequence[Predictions]) -> None:
        """Never waits, however slow the consumer is."""

    async def stop(self) -> None:
        """Tells the consumers that no estimate follows."""


def create(settings: SparkplugOutput | OpcUaOutput, config: Config) -> Output:
    """For one entry under `outputs`. Each library is imported only if its output is there."""
    if settings.format == "sparkplug":
        from softsensor.daemon.outputs.sparkplug import EdgeNode

        return EdgeNode(settings, config)
    from softsensor.daemon.outputs.opcua import OpcUaServer

    return OpcUaServer(settings, config)


def outlast(old: Config, new: Config) -> bool:
    """Whether the outputs that were started for one config serve another."""

    def needs(config: Config) -> object:
        return config.mqtt, {name: (s.unit, bool(s.spec)) for name, s in config.sensors.items()}

    return needs(old) == needs(new)
