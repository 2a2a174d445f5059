from typing import Any

from django import template
from django.http import HttpRequest

from conversations.admin.dashboard import TOP_ROWS, dashboard
from conversations.models import Budget
from conversations.usage import numbers
from conversations.usage.budgets import unpriced_llms
from conversations.usage.near_limits import near_limits
from conversations.usage.setup import setup_steps

register = template.Library()
register.filter("amount", numbers.amount)


@register.inclusion_tag("admin/index/setup.html")
def setup(request: HttpRequest) -> dict[str, Any]:
    steps = [step for step in setup_steps() if request.user.has_perm(step.permission)]
    return {} if all(step.is_done for step in steps) else {"steps": steps}


@register.inclusion_tag("admin/index/unpriced.html")
def unpriced_models(request: HttpRequest) -> dict[str, Any]:
    cares = any(map(request.user.has_perm, ["agents.change_llmconfig", "conversations.change_budget"]))
    if not (cares and Budget.objects.exclude(max_cost=None).exists()):
        return {}
    return {"llms": unpriced_llms().values("pk", "name")}


@register.inclusion_tag("admin/index/near_limits.html")
def near_budget_limits(request: HttpRequest) -> dict[str, Any]:
    if not any(map(request.user.has_perm, ["conversations.view_budget", "conversations.change_budget"])):
        return {}
    spenders = near_limits()
    return {"spenders": spenders[:TOP_ROWS], "more": len(spenders[TOP_ROWS:])}


@register.inclusion_tag("admin/index/usage.html")
def usage(request: HttpRequest) -> dict[str, Any]:
    return dashboard(request.GET) if request.user.has_perm("conversations.view_dailyusage") else {}
