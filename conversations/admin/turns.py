from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from conversations.access import may_read
from conversations.admin import rounds
from conversations.admin.base import ReadOnly, SearchedByUser
from conversations.admin.readings import log_turn_reading
from conversations.models import Reading, Round, ToolRun, Turn
from conversations.turns.recovery import interrupt_abandoned
from conversations.usage import numbers


class TurnInline(ReadOnly, admin.TabularInline):
    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("conversations.view_turn")


class RoundInline(TurnInline):
    model = Round
    fields = [
        *("request", "llm", "outcome", "cause", "prompt_tokens", "cached_tokens", "completion_tokens", "counted"),
        *("charge", "first_token_ms", "duration_ms"),
    ]
    readonly_fields = ["request", "counted", "charge"]
    ordering = ["number"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        fields = super().get_fields(request, obj)
        if obj and obj.session_id and not may_read(request, obj):
            return [name for name in fields if name != "request"]
        return fields

    @admin.display(description=_("request"))
    def request(self, round_: Round) -> str:
        if not round_.pk:
            return ""
        url = reverse("admin:conversations_turn_round", args=[round_.turn_id, round_.number])
        return format_html('<a href="{}">{}</a>', url, _("What was sent"))

    @admin.display(description=_("tokens are"))
    def counted(self, round_: Round) -> str:
        if not (round_.prompt_tokens or round_.completion_tokens):
            return "-"
        return gettext("estimated") if round_.is_estimated else gettext("reported")

    @admin.display(description=_("cost"))
    def charge(self, round_: Round) -> str:
        return "-" if round_.cost is None else numbers.amount(round_.cost)


class ToolRunInline(TurnInline):
    model = ToolRun
    fields = ["service", "name", "outcome", "duration_ms", "started_at"]


@admin.register(Turn)
class TurnAdmin(ReadOnly, SearchedByUser):
    list_display = ["__str__", "created_at", "user", "agent", "llm", "source", "status", "error"]
    list_filter = ["status", "source", "agent"]
    list_select_related = ["user", "agent"]
    inlines = [RoundInline, ToolRunInline]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # not even for superusers: its reply and the sums of usage rest on it

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        interrupt_abandoned(Turn.objects.all())
        return super().changelist_view(request, extra_context)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        """A provider's error can quote the chat, or the request of a turn that has none."""
        return ["what_went_wrong"] if obj and obj.error_detail and may_read(request, obj) else []

    @admin.display(description=_("what went wrong"))
    def what_went_wrong(self, turn: Turn) -> str:
        return turn.error_detail

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        turn = context["original"]
        if "what_went_wrong" in self.get_readonly_fields(request, turn):
            log_turn_reading(request, turn, Reading.ERROR)
        return super().render_change_form(request, context, *args, **kwargs)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view
        return [
            path("export/", view(rounds.export), name="conversations_turn_export"),
            path("<int:turn_id>/rounds/<int:number>/", view(rounds.round_page), name="conversations_turn_round"),
            *super().get_urls(),
        ]
