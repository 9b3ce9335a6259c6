"""Checks a zone's abbreviation, such as EST, against the zone in the config.

An abbreviation cannot give the zone: CST is used in Chicago and in Shanghai, and many exports say
EST all year round. But it can show that the config's zone is wrong.
"""

from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from softsensor.config.zones import known_zones

# Names in January and in July that are in use, but not in the time zone database.
_OTHER_NAMES = {
    "Europe/Berlin": ("MEZ", "MESZ"),
    "Europe/Athens": ("OEZ", "OESZ"),
    "Europe/Lisbon": ("WEZ", "WESZ"),
    "America/Sao_Paulo": ("BRT", "BRT"),
    "Asia/Riyadh": ("AST", "AST"),
    "Asia/Dhaka": ("BST", "BST"),
    "Asia/Singapore": ("SGT", "SGT"),
    "Australia/Sydney": ("EDT", "EST"),
}


@cache
def contradicts(abbreviation: str, zone: str) -> bool:
    """Whether the abbreviation is known, and no clock that bears it can be the zone's."""
    own, fits = {offset for _, offset in _seasons(zone)}, []
    for other in known_zones():
        names, offsets = zip(*_seasons(other), strict=True)
        for name, offset in zip(names + _OTHER_NAMES.get(other, names), offsets * 2, strict=True):
            if name == abbreviation:
                fits.append(offset in own and own <= set(offsets))
    return bool(fits) and not any(fits)


@cache
def _seasons(zone: str) -> list[tuple[str | None, timedelta | None]]:
    days = (datetime.now(ZoneInfo(zone)).replace(month=month, day=1) for month in (1, 7))
    return [(day.tzname(), day.utcoffset()) for day in days]
