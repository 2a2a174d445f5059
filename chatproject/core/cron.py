"""Cron expressions, and the moments that they name in a time zone."""

import difflib
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _


def times_after(expression: str, time_zone: str, after: datetime) -> Iterator[datetime]:
    """In UTC, since Python compares two times of one zone by their faces, and the repeated hour has each face twice.

    As in Debian's cron, a fixed time that the clocks skip comes when they have changed, and one that they repeat
    comes once. An expression whose minute or hour begins with * follows the hours as they pass.
    """
    for local in CronSim(expression, after.astimezone(ZoneInfo(time_zone))):
        moment = local.astimezone(UTC)
        if moment > after:  # asked in the repeated hour, cronsim names a fixed time's first showing, which is past
            yield moment


def validate_expression(expression: str) -> None:
    fields = expression.split()
    causes = [
        _("The minute, which is the first field, must be from 0 to 59."),
        _("The hour, which is the second field, must be from 0 to 23."),
        _("The day, which is the third field, must be from 1 to 31, or L."),
        _("The month, which is the fourth field, must be from 1 to 12, or JAN to DEC."),
        _("The weekday, which is the fifth field, must be from 0 to 7, or SUN to SAT."),
    ]
    if len(fields) != len(causes):
        raise ValidationError(_("Write five fields: minute, hour, day, month and weekday, as in 0 8 * * 1-5."))
    for place, cause in enumerate(causes):
        alone = ["*"] * len(fields)
        alone[place] = fields[place]
        if not _ever_comes(" ".join(alone)):
            forms = _("A field can also be *, a rising range such as 1-5, a list such as 1,3, or a step such as */2.")
            raise ValidationError([cause, forms])
    if not _ever_comes(expression):
        raise ValidationError(_("No date fits this schedule."))


def _ever_comes(expression: str) -> bool:
    try:
        return any(CronSim(expression, timezone.now()))
    except CronSimError:
        return False


@cache
def zone_names() -> list[str]:
    return sorted(available_timezones() - {"localtime", "Factory"})


def validate_zone(name: str) -> None:
    if name in zone_names():
        return
    cause = _("There is no time zone “%s”.") % name
    same_city = [zone for zone in zone_names() if zone.lower().endswith(name.lower().replace(" ", "_"))]
    close = same_city or difflib.get_close_matches(name, zone_names(), n=1, cutoff=0.8)
    if close:
        raise ValidationError([cause, _("Did you mean “%s”?") % min(close, key=len)])
    raise ValidationError([cause, _("Name one by its city, as in Europe/Berlin.")])
