"""What people see of their own usage and budgets. Of other people it holds only the sum in a budget that they share."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Q, QuerySet, Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.models import Agent
from chatproject.accounts.models import User
from conversations.models import Budget, DailyUsage
from conversations.models.usage import money
from conversations.usage import numbers
from conversations.usage.budgets import Balance, balance_of
from conversations.usage.report import names

MAX_WARNINGS = 2  # more would push the chat off a phone's screen
_SUMS: list[Sum] = [Sum(name) for name in ("turns", "tokens", "unpriced_tokens", "cost_billionths")]


@dataclass(frozen=True)
class Row:
    label: str
    turns: int = 0
    tokens: int = 0
    unpriced_tokens: int = 0
    cost_billionths: int = 0

    @property
    def cells(self) -> list[str]:
        cost_text = numbers.amount(money(self.cost_billionths)) + ("+" if self.unpriced_tokens else "")
        has_no_prices = self.tokens and self.unpriced_tokens == self.tokens
        return [numbers.whole(self.turns), numbers.whole(self.tokens), "–" if has_no_prices else cost_text]


@dataclass(frozen=True)
class OwnUsage:
    periods: list[Row]
    by_agent: list[Row]  # in this month


def own_usage(user: User) -> OwnUsage:
    today = timezone.localdate()
    first = today.replace(day=1)
    own = DailyUsage.objects.filter(user_id=user.pk)
    month = own.filter(day__gte=first)
    last_month = own.filter(day__lt=first, day__gte=(first - timedelta(1)).replace(day=1))
    periods = [_row(_("Today"), own.filter(day=today)), _row(_("This month"), month), _row(_("Last month"), last_month)]
    by_agent = list(month.values_list("agent_id").annotate(*_SUMS).order_by("agent_id"))
    labels = names("agent_id", [agent_id for agent_id, *_sums in by_agent])
    rows = [Row(labels[agent_id], *sums) for agent_id, *sums in by_agent]
    return OwnUsage(periods, sorted(rows, key=lambda row: -row.tokens))


def _row(label: str, usage: QuerySet[DailyUsage]) -> Row:
    sums = usage.aggregate(*_SUMS)
    return Row(label, **{name.removesuffix("__sum"): value or 0 for name, value in sums.items()})


def balances_of(user: User, agent_ids: Collection[int] | None = None) -> list[Balance]:
    """Of the budgets that cover their use of these agents, or of any that is open to them."""
    agents = (Agent.objects.usable_by(user) | Agent.objects.testable_by(user)) if agent_ids is None else agent_ids
    budgets = Budget.objects.of_user(user.pk).filter(Q(agent=None) | Q(agent__in=agents)).select_related("agent")
    return [balance_of(budget, user.pk) for budget in budgets]


def warnings_among(balances: Iterable[Balance]) -> list[Balance]:
    """Once a budget is used up, only the one that a refusal would name: no earlier reset lets the user go on."""
    near = [balance for balance in balances if balance.is_near]
    if used_up := [balance for balance in near if balance.is_used_up]:
        return [max(used_up, key=lambda each: each.budget.resets_at())]
    return sorted(near, key=lambda each: -each.part_used)[:MAX_WARNINGS]
