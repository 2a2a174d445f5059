from typing import Any

from asgiref.sync import async_to_sync
from django.contrib import admin, messages
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import URLPattern, path
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from agents.admin import oauth_report
from agents.admin.connections import ConnectionAdmin
from agents.admin.operations import PROTOCOL as OPENAPI
from agents.admin.operations import OperationsView
from agents.admin.rules import render_rules
from agents.admin.service_form import ServiceForm, fields_of
from agents.admin.service_import import ImportView
from agents.admin.tools import ToolInline
from agents.config.secrets import shown_destination
from agents.models import MCPService, Tool
from agents.models.tool import FEATURES
from agents.tool_kinds import KINDS, config_keys
from agents.tools.caller import Caller
from agents.tools.toolbox import probe
from agents.versions.snapshots import service_snapshot
from chatproject.accounts.admin import staff_of


def _destinations_of(secret: str) -> list[str]:
    return [name for keys in map(config_keys, KINDS) if secret in keys.names for name in keys.destination]


@admin.register(MCPService)
class MCPServiceAdmin(ConnectionAdmin):
    form = ServiceForm
    menu_name = _("MCP services, APIs and Python tools")
    meant_for = {
        "headers": _destinations_of("headers"),
        "client_secret": [*_destinations_of("client_secret"), "client_id"],
        "env": _destinations_of("env"),
        "query": _destinations_of("query"),
    }
    list_display = ["name", "protocol", "health", "tool_count", "withheld_count", "is_active"]
    list_filter = ["is_active", "protocol"]
    search_fields = ["name"]
    readonly_fields = ["used_by", "health_report", "authorization_server", "approval_rules"]
    call_fields = ["approval", "timeout_seconds", "sharing"]
    summary_fields = [
        "name",
        "protocol",
        "address",
        "is_active",
        "health_report",
        "oauth",
        *call_fields,
        "approval_rules",
    ]

    class Media:
        js = ["js/admin-protocol.js"]

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(ImportView.as_view(model_admin=self))
        operations = self.admin_site.admin_view(OperationsView.as_view(model_admin=self))
        return [
            path("import/", view, name="agents_mcpservice_import"),
            path("<int:object_id>/operations/", operations, name="agents_mcpservice_operations"),
            *super().get_urls(),
        ]

    def response_post_save_add(self, request: HttpRequest, obj: Any) -> HttpResponseRedirect:
        is_unchosen = obj.protocol == OPENAPI and "operations" not in obj.config
        if is_unchosen and self.has_change_permission(request, obj) and not self._wants_test(request):
            return redirect("admin:agents_mcpservice_operations", obj.pk)
        return super().response_post_save_add(request, obj)

    def get_queryset(self, request: HttpRequest) -> QuerySet[MCPService]:
        listed = Count("tools", filter=Q(tools__is_listed=True) & Q(tools__in=Tool.objects.exclude(name__in=FEATURES)))
        withheld = Count("tools", filter=Q(tools__in=Tool.objects.withheld()) | Q(tools__obstacle__gt=""))
        return super().get_queryset(request).annotate(listed=listed, withheld=withheld).order_by("name")

    def editable_fieldsets(self, request: HttpRequest, obj: Any) -> Any:
        reports = ["used_by", "health_report"] if obj else []
        return [
            (None, {"fields": ["name", "description", "protocol", "is_active", *reports]}),
            *self._sections_of_kinds(request),
            (_("Personal keys"), {"fields": ["key_hint"]}),
            (_("Tool calls"), {"fields": [*self.call_fields, "approval_rules"] if obj else self.call_fields}),
        ]

    def _sections_of_kinds(self, request: HttpRequest) -> list[Any]:
        """A field that several kinds have stands in the section of the first."""
        sections, placed = [], {*self.call_fields, "key_hint"}
        for protocol, kind in KINDS.items():
            own = [name for name in fields_of(protocol) if name not in placed]
            if "oauth" in own:
                own.insert(own.index("oauth") + 1, "authorization_server")
            if own and self.may_use(request, protocol):
                sections.append((kind.section, {"fields": own}))
                placed.update(own)
        return sections

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        service = self.get_object(request, object_id) if request.method == "GET" else None
        # An inactive one may be fresh from an import, with a README's stand-in for its host.
        lacks_report = service and service.is_active and service.oauth and not service.oauth_report
        if service and lacks_report and self.has_change_permission(request, service):
            oauth_report.refresh_report(service, oauth_report.PAGE_SECONDS)
        return super().change_view(request, object_id, *args, **kwargs)

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        service = context["adminform"].form.instance
        service.rendered_report = oauth_report.render_report(request, service)  # a field's method gets no request
        service.rendered_rules = render_rules(request, service.pk) if service.pk else ""
        return super().render_change_form(request, context, *args, **kwargs)

    def get_inlines(self, request: HttpRequest, obj: Any = None) -> Any:
        return [ToolInline] if obj else []

    def may_use(self, request: HttpRequest, protocol: str) -> bool:
        return not KINDS[protocol].runs_code or staff_of(request).is_superuser

    def formfield_for_choice_field(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "protocol":
            kwargs["choices"] = [choice for choice in db_field.choices if self.may_use(request, choice[0])]
        return super().formfield_for_choice_field(db_field, request, **kwargs)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_change_permission(request) and (obj is None or self.may_use(request, obj.protocol))

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_delete_permission(request) and (obj is None or self.may_use(request, obj.protocol))

    def save_model(self, request: Any, obj: MCPService, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        for warning in obj.save_warnings:
            messages.warning(request, warning)

    def test(self, request: HttpRequest, obj: MCPService) -> None:
        if obj.oauth:
            oauth_report.refresh_report(obj, oauth_report.TEST_SECONDS)
        result = async_to_sync(probe)(service_snapshot(obj), Caller(staff_of(request)))
        level = messages.SUCCESS if result.ok else messages.WARNING if result.connect_required else messages.ERROR
        messages.add_message(request, level, f"“{obj}” · {result.detail}")

    @admin.display(description=_("address"))
    def address(self, service: MCPService) -> str:
        return shown_destination(service.config)

    @admin.display(description=_("health"))
    def health(self, service: MCPService) -> Any:
        if service.last_error:
            return format_html('<strong class="alert">{}</strong>', _("Failing"))
        return _("Working") if service.checked_at else _("Not contacted yet")

    @admin.display(description=_("health"))
    def health_report(self, service: MCPService) -> str:
        context = {"service": service, "health": self.health(service)}
        return render_to_string("admin/agents/mcpservice/health.html", context)

    @admin.display(description=_("authorization server"))
    def authorization_server(self, service: Any) -> str:
        return service.rendered_report

    @admin.display(description=_("approval rules"))
    def approval_rules(self, service: Any) -> str:
        return service.rendered_rules

    @admin.display(description=_("tools"), ordering="listed")
    def tool_count(self, service: Any) -> int:
        return service.listed

    @admin.display(description=_("withheld"), ordering="withheld")
    def withheld_count(self, service: Any) -> Any:
        return format_html('<strong class="alert">{}</strong>', service.withheld) if service.withheld else 0
