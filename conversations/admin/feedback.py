"""Feedback in the admin: the rated reply and the message that it answers, and nothing else of the chat."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from conversations.admin.base import LongList, ReadOnly
from conversations.admin.readings import log_reading
from conversations.admin.sessions import tool_runs
from conversations.models import Feedback, Reading


@admin.register(Feedback)
class FeedbackAdmin(ReadOnly, LongList):
    list_display = ["given_at", "rating", "user", "agent", "short_comment"]
    list_filter = ["rating", "message__session__agent"]
    search_fields = ["comment", "message__session__user__username"]
    ordering = ["-given_at"]
    fields = [
        "rating",
        "comment",
        "given_at",
        "user",
        "agent",
        "written_by",
        "question",
        "file_names",
        "reply",
        "tool_calls",
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Feedback]:
        feedback = super().get_queryset(request).select_related("message__session__user", "message__session__agent")
        return feedback.defer("message__content", "message__parts")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # only along with its chat

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        log_reading(request, context["original"].message.session, Reading.FEEDBACK)
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.display(description=_("user"))
    def user(self, feedback: Feedback) -> str:
        return str(feedback.message.session.user)

    @admin.display(description=_("agent"))
    def agent(self, feedback: Feedback) -> str:
        return str(feedback.message.session.agent)

    @admin.display(description=_("written by"))
    def written_by(self, feedback: Feedback) -> str:
        return render_to_string("admin/agents/agent/written_by.html", {"message": feedback.message})

    @admin.display(description=_("comment"))
    def short_comment(self, feedback: Feedback) -> str:
        return Truncator(feedback.comment).chars(100)

    @admin.display(description=_("message"))
    def question(self, feedback: Feedback) -> str:
        return _verbatim(feedback.message.user_message.content)

    @admin.display(description=_("attached files"))
    def file_names(self, feedback: Feedback) -> str:
        return ", ".join(feedback.message.user_message.attachments.values_list("name", flat=True)) or "-"

    @admin.display(description=_("reply"))
    def reply(self, feedback: Feedback) -> str:
        return _verbatim(feedback.message.text)

    @admin.display(description=_("tool calls"))
    def tool_calls(self, feedback: Feedback) -> str:
        return _verbatim(runs) if (runs := tool_runs(feedback.message)) else "-"


def _verbatim(text: str) -> str:
    return format_html("<pre>{}</pre>", text)
