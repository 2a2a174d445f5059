"""Budgets: which of them cover a turn, and whether it may ask a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import ROUND_DOWN, Decimal
from fractions import Fraction

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.llm.presets import LOCAL
from agents.models import LLMConfig
from agents.runtime.snapshots import LLMSnapshot
from chatproject.accounts.models import User
from chatproject.core import prepared
from chatproject.core.refusals import OverLimit
from conversations.models import Budget, DailyUsage
from conversations.models.usage import day_of, money
from conversations.usage import numbers
from conversations.usage.settled import settled_since, sums_of, usage_on

Membership = User.groups.through

NEAR = Fraction(4, 5)  # of a budget. Users are warned from here on, and staff see them


@dataclass(frozen=True)
class Balance:
    """What has been spent of a budget. Refusals, warnings and every page go by this, so they cannot disagree."""

    budget: Budget
    tokens: int
    cost: Decimal

    @property
    def part_used(self) -> Fraction:
        """Of whichever limit is nearer."""
        limits: list[tuple[int | Decimal, int | Decimal | None]]
        limits = [(self.tokens, self.budget.max_tokens), (self.cost, self.budget.max_cost)]
        parts = [Fraction(used) / Fraction(most) if most else Fraction(1) for used, most in limits if most is not None]
        return max(parts, default=Fraction(0))

    @property
    def percent_used(self) -> int:
        """Rounded down, so that 100 means used up."""
        return min(int(self.part_used * 100), 100)

    @property
    def is_used_up(self) -> bool:
        return self.part_used >= 1

    @property
    def is_near(self) -> bool:
        return self.part_used >= NEAR

    @property
    def used(self) -> str:
        return self._in_words(self.tokens, self._shown_cost)

    @property
    def left(self) -> str:
        tokens, cost = (self.budget.max_tokens or 0) - self.tokens, (self.budget.max_cost or 0) - self._shown_cost
        return self._in_words(max(tokens, 0), max(cost, Decimal(0)))

    @property
    def warning(self) -> str:
        if self.is_used_up:
            message = _("The budget “%(budget)s” is used up. It resets on %(time)s.")
            return message % {"budget": self.budget.name, "time": self.budget.reset_time}
        message = _("The budget “%(budget)s” is nearly used up. Left: %(left)s.")
        return message % {"budget": self.budget.name, "left": self.left}

    @property
    def _shown_cost(self) -> Decimal:
        """Rounded down to the places of a limit, so that it reaches the limit only when the true cost does."""
        return self.cost.quantize(Decimal("0.0001"), ROUND_DOWN)

    def _in_words(self, tokens: int, cost: Decimal) -> str:
        texts = []
        if self.budget.max_tokens is not None:
            figures = {"used": numbers.whole(tokens), "most": numbers.whole(self.budget.max_tokens)}
            texts.append(_("%(used)s of %(most)s tokens") % figures)
        if self.budget.max_cost is not None:
            figures = {"used": numbers.exact(cost), "most": numbers.exact(self.budget.max_cost)}
            texts.append(_("cost %(used)s of %(most)s") % figures)
        return ", ".join(texts)


def budgets_covering(user_id: int, agent_id: int | None) -> tuple[Budget, ...]:
    return tuple(_covering.all(user_id, agent_id))


@prepared.Select
def _covering(user_id: int, agent_id: int) -> QuerySet[Budget]:
    return Budget.objects.covering(user_id, agent_id)


def check_budgets(budgets: Sequence[Budget], user_id: int, llm: LLMSnapshot) -> None:
    """Of several that are used up, the refusal names the one that resets last."""
    for budget in sorted(budgets, key=Budget.resets_at, reverse=True):
        if budget.max_cost is not None and not llm.has_prices:
            message = _("The budget “%(budget)s” limits cost, but %(llm)s has no prices. Tell an administrator.")
            raise OverLimit(message % {"budget": budget.name, "llm": llm.name})
        balance = balance_of(budget, user_id)
        if balance.is_used_up:
            raise OverLimit(balance.warning)


def within_budgets(budgets: Sequence[Budget], llm: LLMSnapshot) -> LLMSnapshot:
    """The same model without the fallbacks whose cost a budget could not count."""
    if not llm.fallback or all(budget.max_cost is None for budget in budgets):
        return llm
    fallback = within_budgets(budgets, llm.fallback)
    return replace(llm, fallback=fallback if fallback.has_prices else fallback.fallback)


def usage_under(budget: Budget) -> QuerySet[DailyUsage]:
    """What all whom the budget covers now have spent in its current period."""
    # Without an end, SQLite would rather read every year's sums than use the index of days.
    usage = DailyUsage.objects.filter(day__range=(budget.first_day(), day_of(timezone.now()) + timedelta(1)))
    if budget.user_id:
        usage = usage.filter(user_id=budget.user_id)
    if budget.group_id:
        usage = usage.filter(user_id__in=Membership.objects.filter(group=budget.group_id).values("user"))
    return usage.filter(agent_id=budget.agent_id) if budget.agent_id else usage


def balance_of(budget: Budget, user_id: int) -> Balance:
    if not budget.is_per_person:
        return joint_balance(budget)
    tokens, cost = sums_of(usage_under(budget).filter(user_id=user_id))
    return Balance(budget, tokens, money(cost))


def joint_balance(budget: Budget) -> Balance:
    """Of all whom the budget covers, together."""
    if budget.user_id or budget.group_id:  # their past days change when members do, or when accounts are joined
        tokens, cost = sums_of(usage_under(budget))
        return Balance(budget, tokens, money(cost))
    settled = settled_since(budget.first_day(), budget.agent_id)
    tokens, cost = sums_of(usage_on(settled.open_days, budget.agent_id))
    return Balance(budget, settled.tokens + tokens, money(settled.cost_billionths + cost))


def unpriced_llms() -> QuerySet[LLMConfig]:
    return LLMConfig.objects.filter(is_active=True, input_price=None).exclude(provider=LOCAL)
