"""Where predictions go: our own MQTT topics, and whatever the config's `outputs` adds."""

from collections.abc import Sequence
from typing import Protocol

from softsensor.config import Config
from softsensor.events import Predictions
from softsensor.views.process import ProcessStats


class Output(Protocol):
    """Turns predictions into bytes or nodes. Once started, it mends its own failures."""

    async def start(self) -> None:
        """Raises UsageError or FatalError if it never could work, as on a port in use."""

    def publish(self, predictions: Sequence[Predictions]) -> None:
        """Never waits, however slow the consumer is."""

    async def stop(self) -> None:
        """Tells the consumers that no estimate follows."""


def configured(config: Config, stats: ProcessStats) -> list[Output]:
    """Those under `outputs`. Each library is imported only if its output is there."""
    outputs: list[Output] = []
    for settings in config.outputs:
        if settings.format == "sparkplug":
            from softsensor.daemon.outputs.sparkplug import EdgeNode

            outputs.append(EdgeNode(settings, config, stats))
        else:
            from softsensor.daemon.outputs.opcua import OpcUaServer

            outputs.append(OpcUaServer(settings, config, stats))
    return outputs


def outlast(old: Config, new: Config) -> bool:
    """Whether the outputs that were started for one config serve another."""

    def needs(config: Config) -> object:
        return config.mqtt, {name: (s.unit, bool(s.spec)) for name, s in config.sensors.items()}

    return needs(old) == needs(new)
