"""The `measurements` and `labs` sections: which topics to read, and in what format."""

import math
import re
from pathlib import Path
from typing import Literal

from softsensor.config.values import Duration, Section

Format = Literal[
    "json",
    "number",
    "kepware",
    "opcua",
    "telegraf",
    "umh",
    "neuron",
    "hivemq",
    "ignition",
    "sparkplug",
]
Keys = str | tuple[str, ...] | None  # a key, a dotted path, or several to try in turn

_FILTER = re.compile(r"((\+|[^+#/\0]*)/)*(#|\+|[^+#/\0]*)")
_WHOLE_NODES = re.compile(r"(\$share/[^/]+/)?([^/]+/([^/]+/(\+/([^/]+/)?)?)?)?#")


class JsonLayout(Section, frozen=True):
    """Where a JSON payload keeps each thing. What is left out stays as the format has it."""

    records: Keys = None  # a list of objects, or one, each read by this same layout
    values: Keys = None  # an object of tag: value; "." is the record itself
    errors: Keys = None  # an object whose keys are tags that could not be read
    tag: Keys = None  # the name of a record's one tag; without it, the topic is the name
    value: Keys = None
    time: Keys = None
    time_format: str | None = None  # for strptime, where the time is neither ISO 8601 nor epoch
    quality: Keys = None
    good: tuple[bool | int | str, ...] | None = None  # the qualities to trust
    fault: Keys = None  # a flag that makes values bad, unless it is false, 0 or empty
    group: Keys = None  # each of these qualifies the tags, as a device's name does
    topic: bool | None = None  # whether the topic qualifies them too


class Feed(Section, frozen=True):
    """A topic filter, and the format of what is published there."""

    topic: str
    format: Format = "json"
    layout: JsonLayout | None = None
    decimal_comma: bool = False  # the text "1,234" is 1.234, and the text "1.234" is refused
    rebirth: bool = False  # Sparkplug nodes may be asked to declare their metrics again

    def __post_init__(self) -> None:
        if not self.topic or not _FILTER.fullmatch(self.topic):
            raise ValueError(
                f"{self.topic!r} is not a topic filter; + stands for one whole level, "
                "and # for all the last ones, as in plant/+/data/#"
            )
        if self.layout and self.format in ("number", "sparkplug"):
            raise ValueError(f"format {self.format} is not JSON; remove `layout`")
        if self.rebirth and self.format != "sparkplug":
            raise ValueError("`rebirth` is for format sparkplug; remove it")
        if self.format == "sparkplug" and not _WHOLE_NODES.fullmatch(self.topic):
            raise ValueError(
                f"{self.topic} would miss births or deaths; subscribe to whole nodes, "
                "as in spBv1.0/GROUP/# or spBv1.0/GROUP/+/NODE/#"
            )


class LabFeed(Feed, frozen=True):
    """Where lab results arrive: as lab messages, or as ordinary tags in any format."""

    tags: dict[str, str] | None = None  # tag: sensor. None is the tag named like each sensor
    delay: Duration | None = None  # an analyser's time from sample to result
    repeats: bool | None = None  # only a changed value is a result. None is true with a delay

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.delay == math.inf:
            raise ValueError("`delay` must be a time, such as 15m")
        if self.format == "number" and self.delay is None:
            raise ValueError(
                "a bare number has no sample time; set `delay` to the time from sample to "
                "result, as in delay: 15m"
            )


class LabFolder(Section, frozen=True):
    """A folder that a laboratory saves its files into. `files.labs` says how to read them."""

    folder: Path
