"""The top level of the config."""

import math
from pathlib import Path
from typing import Literal

from softsensor.config.feeds import Feed, LabFeed, LabFolder
from softsensor.config.files import Files
from softsensor.config.hints import listed
from softsensor.config.network import Http, Mqtt
from softsensor.config.opcua import OpcUaOutput
from softsensor.config.sensors import Sensor
from softsensor.config.sparkplug import SparkplugOutput
from softsensor.config.values import Duration, Section
from softsensor.config.zones import check_zone

MAX_NAME_LENGTH = 200


class Config(Section, frozen=True):
    """A softsensor config. Only `sensors` is required."""

    sensors: dict[str, Sensor]
    mqtt: Mqtt = Mqtt()
    http: Http = Http()
    state_dir: Path = Path("state")
    clock: Literal["wall", "data"] = "wall"
    timezone: str | None = None
    lab_delay: Duration | None = None
    measurements: tuple[Feed, ...] = (Feed("plant/measurements/#"),)
    labs: tuple[LabFeed | LabFolder, ...] = (LabFeed("plant/labs/#"),)
    outputs: tuple[SparkplugOutput | OpcUaOutput, ...] = ()
    files: Files = Files()

    def __post_init__(self) -> None:
        if not self.sensors:
            raise ValueError("`sensors` is empty; add one, as in butane: {inputs: [TI101, FI102]}")
        for name in self.sensors:
            if not _is_topic_level(name):
                raise ValueError(
                    f"`sensors.{name}` cannot be one level of an MQTT topic; give the sensor a "
                    f"name of 1 to {MAX_NAME_LENGTH} printable characters without / + or #"
                )
        if not all(tag.strip() for tag in self.tags):
            raise ValueError("`sensors` names a tag that is empty; remove it")
        check_zone(self.timezone)
        if math.inf in (self.lab_delay, *self.files.labs.delays.values()):
            raise ValueError("`lab_delay` cannot be never; give a duration such as 2h")
        named = {
            "labs": [name for feed in self.lab_feeds for name in (feed.tags or {}).values()],
            "files.labs.names": self.files.labs.names,
            "files.labs.delays": self.files.labs.delays,
        }
        for key, names in named.items():
            if unknown := [name for name in names if name not in self.sensors]:
                raise ValueError(
                    f"`{key}` names the sensor {unknown[0]}; use one of {listed(self.sensors)}"
                )
        nodes = [(o.group, o.node) for o in self.outputs if isinstance(o, SparkplugOutput)]
        if len(set(nodes)) < len(nodes):
            raise ValueError("`outputs` has the same Sparkplug node twice; remove one")
        if unknown := [tag for tag in self.files.measurements.stepped if tag not in self.tags]:
            raise ValueError(
                f"`files.measurements.stepped` names {unknown[0]}, which no sensor reads; "
                "correct or remove it"
            )

    @property
    def lab_feeds(self) -> tuple[LabFeed, ...]:
        return tuple(each for each in self.labs if isinstance(each, LabFeed))

    @property
    def lab_folders(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(e.folder for e in self.labs if isinstance(e, LabFolder)))

    @property
    def tags(self) -> tuple[str, ...]:
        """Every tag that any sensor reads."""
        return tuple(dict.fromkeys(tag for sensor in self.sensors.values() for tag in sensor.tags))

    @property
    def text_tags(self) -> frozenset[str]:
        return frozenset(tag for sensor in self.sensors.values() for tag in sensor.text_tags)


def _is_topic_level(name: str) -> bool:
    return 0 < len(name) <= MAX_NAME_LENGTH and name.isprintable() and not set(name) & set("/+#")
