"""Who is near a budget's limit, for staff."""

import math
from dataclasses import dataclass
from typing import Any

from django.db.models import FloatField, Q, QuerySet, Sum, Value
from django.db.models.functions import Cast, Greatest
from django.utils.translation import gettext as _

from chatproject.accounts.models import User
from conversations.models import Budget
from conversations.models.usage import in_billionths, money
from conversations.usage.budgets import NEAR, Balance, joint_balance, usage_under


@dataclass(frozen=True)
class Spender:
    name: str
    balance: Balance


def people_under(budget: Budget, count: int) -> tuple[list[Spender], int]:
    """The `count` active users who have spent the most under it, and how many others have spent something."""
    sums = _of_active_users(_sums_by_person(budget))
    return _spenders(budget, sums[:count]), sums[count:].count()


def spenders_of(budget: Budget, only_near: bool = False) -> list[Spender]:
    """Whom the limit applies to. Of a limit for each person, the one who is nearest to it, or all who are near."""
    unspent = Balance(budget, 0, money(0))
    if budget.is_per_person and not unspent.is_used_up:  # a limit of 0 also stops those who have spent nothing
        sums = _sums_by_person(budget)
        return _spenders(budget, sums.filter(_is_near(budget)) if only_near else _of_active_users(sums)[:1])
    if budget.user and not budget.user.is_active:
        return []
    name = str(budget.user or budget.group or _("Everyone"))
    return [Spender(name, unspent if budget.is_per_person else joint_balance(budget))]


def near_limits() -> list[Spender]:
    budgets = Budget.objects.select_related("user", "group")
    spenders = [each for budget in budgets for each in spenders_of(budget, only_near=True)]
    return _heaviest_first([each for each in spenders if each.balance.is_near])


def _sums_by_person(budget: Budget) -> QuerySet[Any, Any]:
    """The heaviest first. The database ranks them, since there can be tens of thousands."""
    by_user: QuerySet[Any, Any] = usage_under(budget).values_list("user_id")
    sums = by_user.annotate(used=Sum("tokens"), cost=Sum("cost_billionths"))
    parts = [Cast(name, FloatField()) / float(most or 1) for name, most in _limits(budget).items()]
    part_used = Greatest(*parts, 0.0) if parts else Value(0.0)
    return sums.order_by(part_used.desc(), "user_id")


def _of_active_users(sums: QuerySet[Any, Any]) -> QuerySet[Any, Any]:
    """Needed only before a slice, and slow with many users."""
    return sums.filter(user_id__in=User.objects.filter(is_active=True).values("pk"))


def _limits(budget: Budget) -> dict[str, int]:
    limits = {"used": budget.max_tokens, "cost": None if budget.max_cost is None else in_billionths(budget.max_cost)}
    return {name: most for name, most in limits.items() if most is not None}


def _is_near(budget: Budget) -> Q:
    least = {f"{name}__gte": math.ceil(most * NEAR) for name, most in _limits(budget).items()}
    return Q(**least, _connector=Q.OR)


def _spenders(budget: Budget, sums: QuerySet[Any, Any]) -> list[Spender]:
    balances = {user_id: Balance(budget, tokens, money(cost)) for user_id, tokens, cost in sums}
    users = User.objects.filter(is_active=True).only("username").in_bulk(balances)
    return _heaviest_first([Spender(user.username, balances[pk]) for pk, user in users.items()])


def _heaviest_first(spenders: list[Spender]) -> list[Spender]:
    return sorted(spenders, key=lambda each: (-each.balance.part_used, each.name))
