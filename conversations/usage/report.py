"""The figures of a selection, over time and by agent, model and user."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

from django.db.models import Count, F, Q, QuerySet, Sum
from django.db.models.functions import Coalesce, TruncDate
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.models import Agent
from chatproject.accounts.models import User
from conversations.models import DailyUsage, Feedback
from conversations.usage.selection import Selection

Figures = Counter[str]  # DailyUsage.COUNTS, and the thumbs `up` and `down`

_FEEDBACK_KEYS: dict[str, Any] = {
    "day": TruncDate("given_at"),
    "agent_id": Coalesce("message__turn__agent", 0),
    "llm": F("message__turn__llm"),
    "user_id": Coalesce("message__turn__user", 0),
}


@dataclass(frozen=True)
class Span:
    first: date
    last: date
    figures: Figures


class Report:
    def __init__(self, selection: Selection) -> None:
        self.first, self.last = selection.period
        self._usage = DailyUsage.objects.filter(day__range=selection.period, **selection.filters)
        given = {"given_at__gte": _midnight(self.first), "given_at__lt": _midnight(self.last + timedelta(1))}
        self._feedback: QuerySet = Feedback.objects.annotate(**_FEEDBACK_KEYS).filter(**given, **selection.filters)

    def by(self, key: str) -> dict[Any, Figures]:
        figures: dict[Any, Figures] = defaultdict(Counter)
        grouped: QuerySet[Any, Any] = self._usage.values_list(key)
        for value, *sums in grouped.annotate(*(Sum(name) for name in DailyUsage.COUNTS)):
            figures[value].update(dict(zip(DailyUsage.COUNTS, sums, strict=True)))
        thumbs = {rating: Count("pk", filter=Q(rating=rating)) for rating in Feedback.Rating.values}
        for row in self._feedback.values(key).annotate(**thumbs):
            figures[row.pop(key)].update(row)
        return figures

    def over_time(self) -> list[Span]:
        """Days or, where there would be too many to draw, runs of 7 or 30. The last span is a whole one."""
        by_day, length = self.by("day"), (self.last - self.first).days + 1
        step = 1 if length <= 92 else 7 if length <= 732 else 30
        days = [self.first + timedelta(offset) for offset in range(length)]
        runs = [days[max(end - step, 0) : end] for end in range(length, 0, -step)]
        return [Span(run[0], run[-1], total(by_day[day] for day in run)) for run in reversed(runs)]


def total(figures: Iterable[Figures]) -> Figures:
    return sum(figures, Counter())


def names(key: str, values: Iterable[Any]) -> dict[Any, str]:
    """What to call each agent id, user id or LLM config."""
    values = set(values)
    if key == "agent_id":
        found = dict(Agent.objects.filter(pk__in=values).values_list("pk", "name")) | {0: _("No agent")}
        return {pk: found.get(pk) or _("Deleted agent %(id)s") % {"id": pk} for pk in values}
    if key == "user_id":
        found = dict(User.objects.filter(pk__in=values).values_list("pk", "username"))
        return {pk: found.get(pk) or _("Deleted user %(id)s") % {"id": pk} for pk in values}
    return {name: name for name in values}


def _midnight(day: date) -> datetime:
    return timezone.make_aware(datetime.combine(day, time()))
