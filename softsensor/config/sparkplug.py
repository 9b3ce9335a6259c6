"""An entry of `outputs` that makes the daemon a Sparkplug B edge node."""

from typing import Literal

from softsensor.config.values import Section

_LONGEST_ID = 200


class SparkplugOutput(Section, frozen=True):
    """A Sparkplug B edge node on the broker."""

    format: Literal["sparkplug"]
    group: str
    node: str = "softsensor"
    primary_host: str | None = None

    def __post_init__(self) -> None:
        for key in ("group", "node", "primary_host"):
            if (name := getattr(self, key)) is not None and not _is_id(name):
                raise ValueError(
                    f"`{key}` must be 1 to {_LONGEST_ID} printable characters without / + or #"
                )
        if self.group == "STATE":
            raise ValueError("`group` cannot be STATE, which Sparkplug keeps for hosts")


def _is_id(name: str) -> bool:
    printable = name.isprintable() and not name.isspace()
    return printable and 0 < len(name) <= _LONGEST_ID and set(name).isdisjoint("/+#")
