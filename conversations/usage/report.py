"""The figures of a selection, over time and by agent, model and user."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property
from heapq import nsmallest
from operator import itemgetter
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

    def heaviest(self, key: str, count: int) -> tuple[dict[Any, Figures], int]:
        """The agents, models or users with the most tokens, in that order, and how many others there are."""
        tokens = {value: 0 for value, _rating in self._thumbs[key]}
        if key == "user_id":  # they can be very many, so only the heaviest get all their sums
            by_user: QuerySet[Any, Any] = self._usage.values_list(key)
            tokens.update(by_user.annotate(Sum("tokens")))
            top = _largest(tokens, count)
            figures = self._by(key, _sums(self._usage.filter(user_id__in=top), key))
        else:
            figures = self._by(key, self._by_agent_and_llm)
            tokens.update({value: sums["tokens"] for value, sums in figures.items()})
            top = _largest(tokens, count)
        return {value: figures[value] for value in top}, len(tokens) - len(top)

    def _by(self, key: str, rows: Iterable[dict[str, Any]]) -> dict[Any, Figures]:
        figures: dict[Any, Figures] = defaultdict(Counter)
        for row in rows:
            figures[row[key]].update({name: row[f"{name}__sum"] for name in DailyUsage.COUNTS})
        for (value, rating), count in self._thumbs[key].items():
            figures[value][rating] = count
        return figures

    @cached_property
    def _by_agent_and_llm(self) -> list[dict[str, Any]]:
        """One pass over the period serves both."""
        return _sums(self._usage, "agent_id", "llm")

    @cached_property
    def _thumbs(self) -> dict[str, Counter[tuple[Any, str]]]:
        """For each key, by its value and the rating. One pass is several times as quick as a query for each key."""
        zone = timezone.get_current_timezone()
        rows = list(self._feedback.values("rating", "given_at", *_FEEDBACK_KEYS))
        by_day = Counter((row["given_at"].astimezone(zone).date(), row["rating"]) for row in rows)
        return {key: Counter(map(itemgetter(key, "rating"), rows)) for key in _FEEDBACK_KEYS} | {"day": by_day}

    def over_time(self) -> list[Span]:
        """Days or, where there would be too many to draw, runs of 7 or 30. The last span is a whole one."""
        by_day, length = self._by("day", _sums(self._usage, "day")), (self.last - self.first).days + 1
        step = 1 if length <= 92 else 7 if length <= 732 else 30
        days = [self.first + timedelta(offset) for offset in range(length)]
        runs = [days[max(end - step, 0) : end] for end in range(length, 0, -step)]
        return [Span(run[0], run[-1], total(by_day[day] for day in run)) for run in reversed(runs)]


def _sums(usage: QuerySet[Any], *keys: str) -> list[dict[str, Any]]:
    return list(usage.values(*keys).annotate(*(Sum(name) for name in DailyUsage.COUNTS)))


def _largest(tokens: dict[Any, int], count: int) -> list[Any]:
    return nsmallest(count, tokens, key=lambda value: (-tokens[value], value))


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
