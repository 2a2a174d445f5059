"""Who is near a budget's limit, for staff."""

from dataclasses import dataclass

from django.db.models import Sum
from django.utils.translation import gettext as _

from chatproject.accounts.models import User
from conversations.models import Budget
from conversations.models.usage import money
from conversations.usage.budgets import Balance, spent, usage_under


@dataclass(frozen=True)
class Spender:
    name: str
    balance: Balance


def people_under(budget: Budget) -> list[Spender]:
    """What each active user has spent under it, the heaviest first."""
    sums = usage_under(budget).values_list("user_id").annotate(Sum("tokens"), Sum("cost_billionths"))
    balances = {user_id: Balance(budget, tokens, money(cost)) for user_id, tokens, cost in sums}
    users = User.objects.filter(is_active=True, pk__in=usage_under(budget).values("user_id"))
    people = [Spender(name, balances[pk]) for pk, name in users.values_list("pk", "username") if pk in balances]
    return _heaviest_first(people)


def spenders_of(budget: Budget) -> list[Spender]:
    """Those whom the limit applies to: each person, or all of them as one."""
    unspent = Balance(budget, 0, money(0))
    if budget.is_per_person and not unspent.is_used_up:  # a limit of 0 also stops those who have spent nothing
        return people_under(budget)
    if budget.user and not budget.user.is_active:
        return []
    name = str(budget.user or budget.group or _("Everyone"))
    return [Spender(name, unspent if budget.is_per_person else Balance(budget, *spent(usage_under(budget))))]


def near_limits() -> list[Spender]:
    budgets = Budget.objects.select_related("user", "group")
    return _heaviest_first([each for budget in budgets for each in spenders_of(budget) if each.balance.is_near])


def _heaviest_first(spenders: list[Spender]) -> list[Spender]:
    return sorted(spenders, key=lambda each: (-each.balance.part_used, each.name))
