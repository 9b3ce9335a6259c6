"""Writing a first config, with comments."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import yaml

from softsensor.config.values import spoken

USUAL_INPUTS = 30  # for a sensor with few labs, or none yet

# Each top-level key: what it is for, and what to show in a comment if it is not set.
_KEYS: dict[str, tuple[str, object]] = {
    "mqtt": ("The broker.", {"url": "mqtt://127.0.0.1:1883"}),
    "measurements": (
        "The topics that carry measurements, and their format.",
        [{"topic": "plant/measurements/#", "format": "json"}],
    ),
    "labs": ("The topics that carry lab results.", [{"topic": "plant/labs/#"}]),
    "http": ("The status page and /metrics.", {"listen": "127.0.0.1:9464"}),
    "state_dir": ("Where the labs and the model are kept.", "state"),
    "timezone": ("The zone of times that are written without one.", "UTC"),
    "lab_delay": ("From sample to result, for lab files that do not say.", "2h"),
    "files": ("How the history files are read.", None),
}


@dataclass
class DraftInput:
    """A tag that `init` proposes as an input, with a remark for the comment beside it."""

    tag: str
    remark: str = ""
    used: bool = True  # if not, it is written as a comment
    delay: float = 0.0  # seconds


@dataclass
class DraftSensor:
    """A sensor as `init` proposes it."""

    name: str
    remark: str
    inputs: list[DraftInput] = field(default_factory=list)
    unit: str = ""
    running: str = ""


def config_text(
    settings: Mapping[str, object], sensors: list[DraftSensor], questions: Sequence[str] = ()
) -> str:
    lines = ["# Written by `softsensor init`. After editing it, run `softsensor check` on it.", ""]
    for question in questions:
        printable = "".join(sign if sign.isprintable() else "?" for sign in question)
        lines += [*(f"# {line}" for line in textwrap.wrap(printable, 98)), ""]
    lines.append("sensors:")
    for sensor in sensors:
        lines += _sensor(sensor)
    for key in dict.fromkeys([*_KEYS, *settings]):
        purpose, example = _KEYS.get(key, ("", None))
        if key in settings or example:
            text = yaml.safe_dump(
                {key: settings.get(key, example)}, sort_keys=False, allow_unicode=True
            )
            lines += ["", f"# {purpose}"] if purpose else [""]
            lines += [("" if key in settings else "# ") + line for line in text.splitlines()]
    return "\n".join(lines) + "\n"


def _sensor(sensor: DraftSensor) -> Iterator[str]:
    yield f"  {_scalar(sensor.name)}:"
    if sensor.unit:
        yield f"    unit: {_scalar(sensor.unit)}"
    if sensor.running:
        yield f"    running: {_scalar(sensor.running)}  # from the history's shutdowns"
    yield f"    # {sensor.remark}"
    yield "    inputs:"
    mapping = any(each.delay for each in sensor.inputs)
    entries = [("" if each.used else "# ") + _entry(each, mapping) for each in sensor.inputs]
    width = min(max(map(len, entries)), 40)
    for entry, each in zip(entries, sensor.inputs, strict=True):
        yield f"      {entry:{width}}  # {each.remark}" if each.remark else f"      {entry}"


def _entry(draft: DraftInput, mapping: bool) -> str:
    tag = _scalar(draft.tag)
    if not mapping:
        return f"- {tag}"
    if not draft.delay:
        return f"{tag}:"
    delay = spoken(draft.delay).replace(" ", "").replace(",", "")
    return f"{tag}: {{delay: {delay}}}"


def _scalar(text: str) -> str:
    """Quoted, unless every YAML reader takes it for this text."""
    if re.fullmatch(r"[^\W\d][\w./-]*", text) and yaml.safe_load(text) == text:
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(sign if sign.isprintable() else f"\\U{ord(sign):08x}" for sign in quoted)
