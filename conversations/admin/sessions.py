"""Sessions in the admin. Titles and messages need a permission of their own."""

import json
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from chatproject.admin.deletion import DeletesInBatches
from chatproject.admin.pages import admin_page
from conversations.access import may_read
from conversations.admin.base import ReadOnly, SearchedByUser
from conversations.admin.readings import log_reading
from conversations.audit.records import record
from conversations.models import AuditRecord, Message, Reading, Session
from conversations.models.audit import Action, Kind

MESSAGES_PER_PAGE = 50
READINGS_PER_PAGE = 100


@admin.register(Session)
class SessionAdmin(ReadOnly, SearchedByUser, DeletesInBatches):
    list_display = ["__str__", "user", "agent", "created_at", "updated_at"]
    list_filter = ["agent"]
    list_select_related = ["user", "agent"]
    fields = ["user", "agent", "created_at", "updated_at"]
    change_form_template = "admin/conversations/session.html"

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        session = context["original"]
        if may_read(request, session):
            log_reading(request, session)
            messages = session.messages.select_related("turn").order_by("pk")
            page = Paginator(messages, MESSAGES_PER_PAGE).get_page(request.GET.get("page"))
            context |= {"page": page, "transcript": [(message, tool_runs(message)) for message in page]}
        return super().render_change_form(request, context, *args, **kwargs)

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        for session in queryset:
            about = {"affected_user": session.user.username, "session_id": session.pk}
            record(Kind.CONFIGURATION, Action.DELETED, session, **about)
        return super().log_deletions(request, queryset)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        """Nobody edits a session, so its history is who has read it."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        if not (session := self.get_object(request, object_id)):
            raise Http404
        readings = Paginator(
            AuditRecord.objects.filter(session_id=session.pk, action__in=Reading.values), READINGS_PER_PAGE
        )
        context = {
            "title": _("Readings of %(session)s") % {"session": session},
            "page": readings.get_page(request.GET.get("page")),
        }
        return admin_page(request, self.model, "admin/conversations/session_history.html", context)


def tool_runs(message: Message) -> str:
    runs = message.meta.get("mcp_tool_runs")
    return json.dumps(runs, ensure_ascii=False, indent=2) if runs else ""
