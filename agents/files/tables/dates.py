"""Dates as people write them, with or without a time of day."""

import re
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import Literal

Order = Literal["day", "month"]  # which comes first where both are numbers
ORDERS: tuple[Order, Order] = ("day", "month")
LAST_SHORT_YEAR = 29  # as in Excel, 29 is 2029 and 30 is 1930
MAX_CHARS = 50

_MONTHS = "january february march april may june july august september october november december"
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.]*(?:Z|[-+]\d\d:?\d\d)?)?")
_WITH_TIME = re.compile(r"(.+?)(?:,?\s+(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?)\s?([AaPp][Mm])?)?")
_CLOCK = re.compile(r"(-?)(\d{1,5}):([0-5]\d)(?::([0-5]\d))?")
_YEAR_FIRST = re.compile(
    r"(?P<year>\d{4})(?:[-/]|\. ?|[年년] ?)(?P<month>\d\d?)(?:[-/]|\. ?|[月월] ?)(?P<day>\d\d?)[.日일]?"
)
# No country that writes dots puts the month first. 1.2.10 is more likely a version.
_DOTTED = re.compile(r"(?=.*\d{4}|.{8}$)(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4}|\d\d)")
_DAY_AND_NAME = re.compile(r"(?P<day>\d\d?)[- ](?P<month>[A-Za-z]{3,9})\.?[-, ] ?(?P<year>\d{4}|\d\d)")
_NAME_AND_DAY = re.compile(r"(?P<month>[A-Za-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})")
_FORMS = {
    first: (
        re.compile(rf"(?P<{first}>\d\d?)([-/])(?P<{second}>\d\d?)\2(?P<year>\d{{4}}|\d\d)"),
        *(_YEAR_FIRST, _DOTTED, _DAY_AND_NAME, _NAME_AND_DAY),
    )
    for first, second in (ORDERS, ORDERS[::-1])
}


def read_date(text: str, order: Order) -> date | None:
    """A time with a zone is given in UTC."""
    try:
        if _ISO.fullmatch(text):
            if len(text) == len("2000-01-01"):
                return date.fromisoformat(text)
            moment = datetime.fromisoformat(text)
            return moment.astimezone(UTC) if moment.tzinfo else moment
        parts = len(text) < MAX_CHARS and _WITH_TIME.fullmatch(text)
        if not parts:
            return None
        day = _day(parts[1], order)
        if day and parts[2]:
            return datetime.combine(day, _time(parts[2], parts[3]))
        return day
    except (ValueError, OverflowError):  # such as the 30th of February
        return None


def read_clock(text: str) -> timedelta | None:
    """Such as 7:30, taken for hours and minutes."""
    parts = _CLOCK.fullmatch(text)
    if not parts:
        return None
    duration = timedelta(hours=int(parts[2]), minutes=int(parts[3]), seconds=int(parts[4] or 0))
    return -duration if parts[1] else duration


def has_short_year(text: str) -> bool:
    return not re.search(r"\d{4}", text)


@lru_cache(50_000)
def _day(text: str, order: Order) -> date | None:
    for form in _FORMS[order]:
        if found := form.fullmatch(text):
            year = int(found["year"])
            if len(found["year"]) == 2:
                year += 2000 if year <= LAST_SHORT_YEAR else 1900
            return date(year, _month(found["month"]), int(found["day"]))
    return None


def _month(text: str) -> int:
    if text.isdigit():
        return int(text)
    return next((number for number, name in enumerate(_MONTHS.split(), 1) if name.startswith(text.lower())), 0)


def _time(clock: str, half: str | None) -> time:
    hour, rest = clock.split(":", 1)
    if half:
        hour = str(int(hour) % 12 + (12 if half.lower() == "pm" else 0))
    return time.fromisoformat(f"{hour:0>2}:{rest}")
