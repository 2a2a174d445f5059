from typing import Any

from django import template
from django.contrib import admin
from django.db.models import Count
from django.http import HttpRequest

from agents.models import MCPService, Tool

register = template.Library()


@register.inclusion_tag("admin/index/withheld_tools.html")
def withheld_tools(request: HttpRequest) -> dict[str, Any]:
    if not admin.site.get_model_admin(MCPService).has_view_permission(request):
        return {}
    services = MCPService.objects.filter(is_active=True, tools__in=Tool.objects.withheld())
    return {"services": services.values("pk", "name").annotate(count=Count("tools")).order_by("name")}
