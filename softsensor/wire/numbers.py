"""Raw values to numbers. What cannot be trusted raises a RejectedError that says why."""

import math
import re
import reprlib
from typing import Literal

from softsensor.events import RejectedError, label_code
from softsensor.wire.rows import Mark
from softsensor.words import SWITCHES

_DECIMAL = re.compile(r"[+-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE)
_LIMIT = re.compile(r"\s*(?:(<=?|≤)|>=?|≥)")


def reading(raw: object, decimal_comma: bool) -> float:
    """A measurement. A switch counts as 1 or 0."""
    if isinstance(raw, str) and (state := SWITCHES.get(raw.strip().lower())) is not None:
        return state
    return float(raw) if isinstance(raw, bool) else _number(raw, decimal_comma)


def label(raw: object) -> float:
    """A batch or grade name."""
    if isinstance(raw, str) and raw.strip():
        return label_code(raw)
    return label_code(reading(raw, decimal_comma=False))


def result(raw: object, decimal_comma: bool) -> tuple[float, Literal["<", ">"] | None]:
    """A lab's value, and its sign if it is only a limit, as in "<0.5"."""
    if isinstance(raw, str) and (limit := _LIMIT.match(raw)):
        return _number(raw[limit.end() :], decimal_comma), "<" if limit[1] else ">"
    return _number(raw, decimal_comma), None


def _number(raw: object, decimal_comma: bool) -> float:
    if isinstance(raw, Mark):
        raise RejectedError(raw.name, raw.value)
    if isinstance(raw, str):
        raw = _from_text(raw.strip(), decimal_comma)
    if raw is None:
        raise RejectedError("null", "it came without a value")
    if isinstance(raw, bool) or not isinstance(raw, int | float):
        raise RejectedError("not_a_number", f"{reprlib.repr(raw)} is not a number")
    try:
        if math.isfinite(raw):
            return float(raw)
    except OverflowError:
        pass
    raise RejectedError("not_finite", f"{reprlib.repr(raw)} is not a finite number")


def _from_text(text: str, decimal_comma: bool) -> float | str | None:
    if (doubtful := _MAYBE_THOUSANDS.fullmatch(text)) and (doubtful[1] == ",") != decimal_comma:
        advice = "take `decimal_comma` off" if decimal_comma else "set `decimal_comma: true` on"
        raise RejectedError(
            "not_a_number",
            f"the {'point' if decimal_comma else 'comma'} in {text!r} may mark decimals or "
            f"thousands; if decimals, {advice} the feed",
        )
    if _DECIMAL.fullmatch(text) or _NOT_FINITE.fullmatch(text):
        return float(text.replace(",", "."))
    return text or None
