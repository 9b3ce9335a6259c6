"""The `mqtt` and `http` sections."""

from softsensor.config.values import Section


class Mqtt(Section, frozen=True):
    url: str = "mqtt://127.0.0.1:1883"
    prefix: str = "softsensor"


class Http(Section, frozen=True):
    listen: str = "127.0.0.1:9464"
