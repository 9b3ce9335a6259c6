"""The top level of the config."""

from pathlib import Path
from typing import Literal

from softsensor.config.feeds import Feed, LabFeed
from softsensor.config.network import Http, Mqtt
from softsensor.config.sensors import Sensor
from softsensor.config.values import Section


class Config(Section, frozen=True):
    sensors: dict[str, Sensor]
    mqtt: Mqtt = Mqtt()
    http: Http = Http()
    state_dir: Path = Path("state")
    clock: Literal["wall", "data"] = "wall"
    timezone: str | None = None
    measurements: tuple[Feed, ...] = (Feed("plant/measurements/#"),)
    labs: tuple[LabFeed, ...] = (LabFeed("plant/labs/#"),)

    @property
    def tags(self) -> tuple[str, ...]:
        """Every tag that any sensor reads."""
        return tuple(dict.fromkeys(tag for sensor in self.sensors.values() for tag in sensor.tags))

    @property
    def text_tags(self) -> frozenset[str]:
        return frozenset(tag for sensor in self.sensors.values() for tag in sensor.text_tags)
