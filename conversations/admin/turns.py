from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from conversations.admin.base import ReadOnly
from conversations.models import ToolRun, Turn


class ToolRunInline(ReadOnly, admin.TabularInline):
    model = ToolRun
    fields = ["service", "name", "outcome", "duration_ms", "started_at"]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("conversations.view_turn")


@admin.register(Turn)
class TurnAdmin(ReadOnly, admin.ModelAdmin):
    list_display = ["__str__", "created_at", "user", "agent", "llm", "source", "status", "error"]
    list_filter = ["status", "source", "agent"]
    list_select_related = ["user", "agent"]
    search_fields = ["user__username"]
    inlines = [ToolRunInline]
    show_full_result_count = False
