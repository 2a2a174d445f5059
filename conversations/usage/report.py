"""The figures of a selection, over time and by agent, model and user."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import Any

from django.db.models import F, QuerySet, Sum
from django.db.models.functions import Coalesce
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.models import Agent
from chatproject.accounts.models import User
from conversations.models import DailyUsage, Feedback
from conversations.usage.selection import Selection

Figures = Counter[str]  # DailyUsage.COUNTS, and the thumbs `up` and `down`

_FEEDBACK_KEYS: dict[str, Any] = {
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

    def by(self, key: str, only: Collection[Any] | None = None) -> dict[Any, Figures]:
        figures: dict[Any, Figures] = defaultdict(Counter)
        usage = self._usage if only is None else self._usage.filter(**{f"{key}__in": only})
        grouped: QuerySet[Any, Any] = usage.values_list(key)
        for value, *sums in grouped.annotate(*(Sum(name) for name in DailyUsage.COUNTS)):
            figures[value].update(dict(zip(DailyUsage.COUNTS, sums, strict=True)))
        for (value, rating), count in self._thumbs[key].items():
            if only is None or value in only:
                figures[value][rating] = count
        return figures

    def ranked(self, key: str) -> list[Any]:
        """The agents, models or users, by their tokens. Only that one sum is made, since users can be very many."""
        tokens = {value: 0 for value, _rating in self._thumbs[key]}
        grouped: QuerySet[Any, Any] = self._usage.values_list(key)
        tokens.update(grouped.annotate(Sum("tokens")))
        return sorted(tokens, key=lambda value: (-tokens[value], value))

    @cached_property
    def _thumbs(self) -> dict[str, Counter[tuple[Any, str]]]:
        """For each key, by its value and the rating. One pass is several times as quick as a query for each key."""
        thumbs: dict[str, Counter[tuple[Any, str]]] = defaultdict(Counter)
        zone = timezone.get_current_timezone()
        for row in self._feedback.values("rating", "given_at", *_FEEDBACK_KEYS).iterator():
            rating, row["day"] = row.pop("rating"), row.pop("given_at").astimezone(zone).date()
            for key, value in row.items():
                thumbs[key][value, rating] += 1
        return thumbs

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
