"""Sessions in the admin. Titles and messages need a permission of their own."""

import json
from typing import Any

from django.contrib import admin
from django.contrib.admin.models import CHANGE, LogEntry
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from conversations.admin.base import ReadOnly
from conversations.models import Message, Session, Turn
from conversations.sessions import erase

MESSAGES_PER_PAGE = 50


def may_read(request: HttpRequest, record: Session | Turn) -> bool:
    return record.user_id == request.user.pk or request.user.has_perm("conversations.read_conversations")


def log_reading(request: HttpRequest, session: Session) -> None:
    """Shown in the session's history."""
    if request.user.pk and session.user_id != request.user.pk:
        LogEntry.objects.log_actions(request.user.pk, [session], CHANGE, gettext("Read this conversation."))


@admin.register(Session)
class SessionAdmin(ReadOnly, admin.ModelAdmin):
    list_display = ["__str__", "user", "agent", "created_at", "updated_at"]
    list_filter = ["agent"]
    list_select_related = ["user", "agent"]
    search_fields = ["user__username"]
    fields = ["user", "agent", "created_at", "updated_at"]
    show_full_result_count = False
    change_form_template = "admin/conversations/session.html"

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        session = context["original"]
        if may_read(request, session):
            log_reading(request, session)
            messages = session.messages.select_related("turn").order_by("pk")
            page = Paginator(messages, MESSAGES_PER_PAGE).get_page(request.GET.get("page"))
            context |= {"page": page, "transcript": [(message, tool_runs(message)) for message in page]}
        return super().render_change_form(request, context, *args, **kwargs)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        # The stock page would load and list every message.
        sessions = [str(session) for session in objs]
        return sessions, {_("sessions"): len(sessions)}, set(), []

    @transaction.atomic
    def delete_model(self, request: HttpRequest, obj: Session) -> None:
        erase(obj.user, obj.pk)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Session]) -> None:
        for session in queryset:
            self.delete_model(request, session)


def tool_runs(message: Message) -> str:
    runs = message.meta.get("mcp_tool_runs")
    return json.dumps(runs, ensure_ascii=False, indent=2) if runs else ""
