from collections import defaultdict
from typing import Any

from django import template
from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse

from agents.models import LLMConfig, MCPService, Tool
from agents.problems import all_problems

register = template.Library()


@register.inclusion_tag("admin/index/problems.html")
def problems(request: HttpRequest) -> dict[str, Any]:
    shown = []
    for problem in all_problems():
        model = type(problem.row) if problem.row else LLMConfig
        if not admin.site.get_model_admin(model).has_view_permission(request):
            continue
        if problem.row:
            url = reverse(f"admin:agents_{model._meta.model_name}_change", args=[problem.row.pk])
        else:
            url = reverse("admin:agents_llmconfig_changelist")
        shown.append((problem, url))
    return {"problems": shown}


@register.inclusion_tag("admin/index/failing_models.html")
def failing_models(request: HttpRequest) -> dict[str, Any]:
    if not admin.site.get_model_admin(LLMConfig).has_view_permission(request):
        return {}
    return {
        "llms": LLMConfig.objects.filter(is_active=True).exclude(failure="").only("name", "failure", "failing_since")
    }


@register.inclusion_tag("admin/index/withheld_tools.html")
def withheld_tools(request: HttpRequest) -> dict[str, Any]:
    if not admin.site.get_model_admin(MCPService).has_view_permission(request):
        return {}
    withheld = Tool.objects.withheld().filter(service__is_active=True).order_by("service__name", "name")
    names_by_service = defaultdict(list)
    for service_id, service_name, name in withheld.values_list("service", "service__name", "name"):
        names_by_service[service_id, service_name].append(name)
    return {"services": [(*service, names) for service, names in names_by_service.items()]}
