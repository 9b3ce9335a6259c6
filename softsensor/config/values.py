"""The kinds of value that every section of the config shares."""

import math
import re

from msgspec import Struct

_UNITS = {"d": 86400.0, "h": 3600.0, "min": 60.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_PART = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(ms|min|[smhd])")


class Section(Struct, forbid_unknown_fields=True, frozen=True):
    """A mapping in the config. Unknown keys are errors."""


class Duration(float):
    """Seconds, written with units: 500ms, 90s, 1h30m, 2d or never."""

    @classmethod
    def parse(cls, text: object) -> "Duration":
        if text == "never":
            return cls(math.inf)
        if text in (0, "0"):
            return cls(0)
        if not isinstance(text, str) or not text.strip() or _PART.sub("", text).strip():
            raise ValueError(
                f"{text!r} is not a duration; give it a unit of s, m, h or d, as in 30s or 1h30m"
            )
        return cls(sum(float(count) * _UNITS[unit] for count, unit in _PART.findall(text)))


def spoken(seconds: float) -> str:
    """A duration, rounded for people to read."""
    unit = next((name for name, size in _UNITS.items() if abs(seconds) >= 2 * size), "s")
    count = seconds / _UNITS[unit]
    return f"{count:.3g} {unit}" if abs(count) < 999 else f"{count:,.0f} {unit}"
