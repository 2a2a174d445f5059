"""The schedules that people can choose without cron, and how they read. None comes more often than hourly."""

import re
from dataclasses import dataclass
from datetime import datetime, time

from django.db import models
from django.utils.dates import WEEKDAYS
from django.utils.formats import date_format
from django.utils.translation import gettext, pgettext
from django.utils.translation import gettext_lazy as _

from conversations.models import Trigger

LAST_DAY = "L"
_PLAIN = re.compile(r"(\d+) (\d+|\*) (\*|\d+|L) \* (\*|1-5|[1-7](?:,[1-7])*)")


class Repeat(models.TextChoices):
    WEEKDAYS = "weekdays", _("Every weekday")
    DAILY = "daily", _("Every day")
    WEEKLY = "weekly", _("On some days of the week")
    MONTHLY = "monthly", _("Every month")
    HOURLY = "hourly", _("Every hour")


@dataclass(frozen=True)
class Rhythm:
    repeat: str = Repeat.WEEKDAYS
    at: time = time(8)
    minute: int = 0  # past each hour
    weekdays: tuple[int, ...] = (1,)  # Monday is 1, and Sunday 7
    day: str = "1"  # of the month

    @property
    def expression(self) -> str:
        if self.repeat == Repeat.HOURLY:
            return f"{self.minute} * * * *"
        days: dict[str, str] = {
            Repeat.DAILY: "* * *",
            Repeat.WEEKDAYS: "* * 1-5",
            Repeat.WEEKLY: "* * " + ",".join(map(str, sorted(set(self.weekdays)))),
            Repeat.MONTHLY: f"{self.day} * *",
        }
        return f"{self.at.minute} {self.at.hour} {days[self.repeat]}"

    @classmethod
    def of(cls, expression: str) -> "Rhythm | None":
        """None for a valid expression that says more than a rhythm can."""
        if not (match := _PLAIN.fullmatch(expression)):
            return None
        minute, hour, day, weekdays = match.groups()
        if hour == "*":
            return cls(Repeat.HOURLY, minute=int(minute)) if day == weekdays == "*" else None
        at = time(int(hour), int(minute))
        if day != "*":
            return cls(Repeat.MONTHLY, at, day=day) if weekdays == "*" else None
        if weekdays == "*":
            return cls(Repeat.DAILY, at)
        if weekdays == "1-5":
            return cls(Repeat.WEEKDAYS, at)
        return cls(Repeat.WEEKLY, at, weekdays=tuple(map(int, weekdays.split(","))))

    def __str__(self) -> str:
        texts: dict[str, str] = {
            Repeat.HOURLY: gettext("Every hour, at minute %(minute)s"),
            Repeat.DAILY: gettext("Every day at %(time)s"),
            Repeat.WEEKDAYS: gettext("Every weekday at %(time)s"),
            Repeat.WEEKLY: gettext("Every %(weekdays)s at %(time)s"),
            Repeat.MONTHLY: gettext("On day %(day)s of every month at %(time)s"),
        }
        if self.day == LAST_DAY:
            texts[Repeat.MONTHLY] = gettext("On the last day of every month at %(time)s")
        weekdays = ", ".join(str(WEEKDAYS[number - 1]) for number in self.weekdays)
        values = {"minute": self.minute, "time": f"{self.at:%H:%M}", "weekdays": weekdays, "day": self.day}
        return texts[self.repeat] % values


def in_words(expression: str) -> str:
    return str(Rhythm.of(expression) or expression)


def in_zone_of(moment: datetime, trigger: Trigger) -> str:
    """With the zone's short name, which tells the two showings of a repeated hour apart."""
    local = moment.astimezone(trigger.zone)
    day = date_format(local, pgettext("a day, in Django's date format", "D j M Y"))
    return f"{day}, {local:%H:%M %Z}"
