"""The time, in a zone named the way people and small models name one."""

import functools
import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from django.utils.text import slugify

_OFFSET = re.compile(r"(?:UTC|GMT)? *([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", re.IGNORECASE)
# Large cities whose names models take for a zone, though the time zone database has none for them.
_ZONE_OF_CITY = {
    "beijing": "Asia/Shanghai",
    "delhi": "Asia/Kolkata",
    "mumbai": "Asia/Kolkata",
    "new-delhi": "Asia/Kolkata",
    "san-francisco": "America/Los_Angeles",
}


def current_time(zone_name: str) -> str:
    zone = find_zone(zone_name)
    now = datetime.now(zone)
    return f"{now:%H:%M on %A}, {now.day} {now:%B %Y} in {zone} (UTC offset {now:%z})"


def find_zone(name: str) -> tzinfo:
    """Take a zone's name, its city or an offset from UTC. Raises ValueError for anything else."""
    name = name.strip()
    if not name:
        return UTC
    if offset := _OFFSET.fullmatch(name):
        sign, hours, minutes = offset.groups("0")
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    if name in _zones():
        return ZoneInfo(name)
    # By city alone, since models often get the continent wrong.
    city = _city(name)
    zones = [ZoneInfo(key) for key in sorted(_zones()) if _city(key) == city or key == _ZONE_OF_CITY.get(city)]
    if len({datetime.now(zone).utcoffset() for zone in zones}) != 1:
        raise ValueError(f"Unknown time zone {name[:60]!r}. Use a name such as Europe/Paris, or an offset: UTC+2.")
    return zones[0]


@functools.cache
def _zones() -> set[str]:
    return available_timezones()


def _city(name: str) -> str:
    city = name.rpartition("/")[2]
    # A name with digits holds an offset, whose sign a slug would lose.
    return city if re.search(r"\d", city) else slugify(city.replace("_", " "))
