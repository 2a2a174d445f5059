"""What all users together spent on the days whose sums can no longer change.

A budget is checked before every round, and a busy server's month has tens of thousands of daily sums. A round counts
on the day that it began, and only its turn's owner changes it. So a past day on which no turn with an owner ran is
settled, and each process can keep its total.
"""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache

from django.db.models import QuerySet, Sum
from django.utils import timezone

from conversations.models import DailyUsage, Status, Turn
from conversations.models.usage import day_of

MARGIN = timedelta(hours=1)  # for writes that are under way, and clocks that differ between machines


@dataclass(frozen=True)
class Settled:
    tokens: int
    cost_billionths: int
    open_days: frozenset[date]  # the others, up to tomorrow


def settled_since(first: date, agent_id: int | None) -> Settled:
    hour = timezone.now().replace(minute=0, second=0, microsecond=0)
    return settled_at(hour, first, agent_id)


@lru_cache(maxsize=1024)  # one for each agent with a budget
def settled_at(hour: datetime, first: date, agent_id: int | None) -> Settled:
    unsettled = _days(day_of(hour - MARGIN), day_of(hour) + timedelta(1))
    # An interrupted turn that has an owner may only have stalled.
    owned = Turn.objects.filter(status__in=[Status.RUNNING, Status.INTERRUPTED], owner__isnull=False)
    for started_at, heartbeat_at in owned.values_list("started_at", "heartbeat_at"):
        unsettled |= _days(max(day_of(started_at), first), day_of(heartbeat_at + MARGIN))
    period = _days(first, day_of(hour) + timedelta(1))
    return Settled(*sums_of(usage_on(period - unsettled, agent_id)), period & unsettled)


def usage_on(days: frozenset[date], agent_id: int | None) -> QuerySet[DailyUsage]:
    usage = DailyUsage.objects.filter(day__in=days)
    return usage.filter(agent_id=agent_id) if agent_id else usage


def sums_of(usage: QuerySet[DailyUsage]) -> tuple[int, int]:
    """Tokens, and cost in billionths."""
    sums = usage.aggregate(used=Sum("tokens", default=0), cost=Sum("cost_billionths", default=0))
    return sums["used"], sums["cost"]


def _days(first: date, last: date) -> frozenset[date]:
    return frozenset(first + timedelta(offset) for offset in range((last - first).days + 1))
