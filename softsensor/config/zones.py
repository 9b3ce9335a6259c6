"""Time zone names."""

from functools import cache
from zoneinfo import available_timezones

from softsensor.config.hints import nearest


def check_zone(name: str | None) -> None:
    """Raises ValueError unless the `timezone` key names a zone, or is not set."""
    if name is None or name in known_zones():
        return
    by_city = {zone.rpartition("/")[2]: zone for zone in sorted(known_zones())}
    near = nearest(name, known_zones()) or by_city.get(nearest(name, by_city) or "")
    if near and not any(sign in name for sign in "+-"):  # Etc/GMT+1 is UTC−1: never suggest it
        raise ValueError(f"`timezone` {name!r} is not known; did you mean {near}?")
    raise ValueError(
        f"`timezone` {name!r} is not known; use a name such as Europe/Berlin or UTC, "
        "or Etc/GMT-1 for a clock that is one hour ahead of UTC all year"
    )


@cache
def known_zones() -> set[str]:
    return available_timezones() - {"localtime", "Factory"}
