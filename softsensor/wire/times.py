"""Stamps to seconds since 1970. Every spelling of an instant gives the very same float."""

import re
import reprlib
from datetime import datetime
from zoneinfo import ZoneInfo

import msgspec

from softsensor.events import RejectedError

# From 1980 to 2200. Within these, a number's size tells its unit.
_EARLIEST, _LATEST = 315_532_800, 7_258_118_400
_UNITS = (  # counts in a second, and the count at 1970
    (1, 0),
    (10**3, 0),
    (10**6, 0),
    (10**9, 0),
    (10**7, 11_644_473_600 * 10**7),  # OPC UA's ticks since 1601
)
_RANGES = [(_EARLIEST * rate + zero, _LATEST * rate + zero, rate, zero) for rate, zero in _UNITS]
_EPOCH = re.compile(r"[0-9]{1,20}(\.[0-9]+)?")


def epoch(count: float) -> float | None:
    """Seconds from a count in any unit, or None if no unit makes it a likely time."""
    for low, high, rate, zero in _RANGES:
        if low <= count < high:
            if rate > 10**6:  # too many digits for a float
                return ((int(count) - zero) * 10**6 + rate // 2) // rate / 1e6
            return round(count * (10**6 // rate)) / 1e6
    return None


class Calendar:
    """Reads the stamps of one feed."""

    def __init__(self, timezone: str | None, pattern: str | None = None) -> None:
        self._zone = ZoneInfo(timezone) if timezone else None
        self._pattern = pattern

    def seconds(self, stamp: object, near: float = 0.0) -> float:
        """In the hour that repeats when daylight saving ends, the time closer to `near`."""
        if type(stamp) is str:
            time = self._from_text(stamp, near)
        elif type(stamp) is int or type(stamp) is float:
            time = self._from_text(str(stamp), near) if self._pattern else epoch(stamp)
        else:
            raise _unreadable(stamp)
        if time is None or not _EARLIEST <= time < _LATEST:
            raise RejectedError(
                "time",
                f"the time {reprlib.repr(stamp)} is not between 1980 and 2200; "
                "check the sender's clock",
            )
        return time

    def _from_text(self, text: str, near: float) -> float | None:
        try:
            moment = self._moment(text)
        except ValueError:
            if self._pattern or not _EPOCH.fullmatch(text):
                raise _unreadable(text) from None
            return epoch(float(text) if "." in text else int(text))
        if moment.tzinfo:
            return moment.timestamp()
        if self._zone is None:
            raise RejectedError(
                "time",
                f"the time {reprlib.repr(text)} has no zone; set `timezone` in the config, "
                "as in timezone: Europe/Berlin",
            )
        both = (moment.replace(tzinfo=self._zone, fold=fold).timestamp() for fold in (0, 1))
        return min(both, key=lambda time: abs(time - near))

    def _moment(self, text: str) -> datetime:
        if self._pattern:
            return datetime.strptime(text, self._pattern)  # noqa: DTZ007 (the caller adds the zone)
        try:
            return msgspec.convert(text, datetime)  # it rounds to the microsecond
        except ValueError:
            if _EPOCH.fullmatch(text):
                raise
            return datetime.fromisoformat(text.strip())  # ISO's shorter forms


def _unreadable(stamp: object) -> RejectedError:
    return RejectedError(
        "time",
        f"cannot read the time {reprlib.repr(stamp)}; send ISO 8601 or an epoch number, "
        "or set the feed's `layout.time_format` to match",
    )
