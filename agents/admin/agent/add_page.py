"""The page that adds an agent: what a first agent needs, in order, with the rest folded away."""

from functools import partial
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.utils import flatten_fieldsets
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.decorators import method_decorator
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_post_parameters

from agents.admin.agent.new_agent import (
    NewAgentForm,
    admin_of,
    may_add_files,
    wants_new_llm,
    wants_new_service,
)
from agents.admin.knowledge.pages import to_files
from agents.admin.operations import PROTOCOL as OPENAPI
from agents.models import Agent, MCPService
from chatproject.accounts.admin import staff_of

FIRST_FIELDSETS: Any = [
    (None, {"fields": ["name", "slug", "system_prompt"]}),
    (_("Model"), {"fields": ["llm"]}),
    (_("Tools"), {"fields": ["mcp_services"]}),
    (_("Knowledge"), {"fields": ["knowledge"]}),
    (_("Access"), {"fields": ["everyone", "groups"]}),
]


def add_fieldsets(all_fieldsets: Any) -> Any:
    first = flatten_fieldsets(FIRST_FIELDSETS)
    rest = [name for name in flatten_fieldsets(all_fieldsets) if name not in first]
    return [*FIRST_FIELDSETS, (_("More settings"), {"fields": rest, "classes": ["collapse"]})]


class AddsWithParts(admin.ModelAdmin):
    add_form_template = "admin/agents/agent/add_form.html"

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        if obj:
            return super().get_form(request, obj, change, **kwargs)
        form_class: Any = super().get_form(request, obj, change, **kwargs | {"form": NewAgentForm})  # a new class
        form_class.request = request
        return form_class

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        form = context["adminform"].form
        if isinstance(form, NewAgentForm):
            parts = form.part_fieldsets()
            context["steps"] = [(fieldset, parts.get(fieldset.fields[0])) for fieldset in context["adminform"]]
            filled = [part for part in (form.new_llm, form.new_service) if part and part.is_bound]
            context["typed_secrets_of_parts"] = [(part.prefix, part.hide_secrets()) for part in filled]
            context["may_add_files"] = may_add_files(request) and not context["is_popup"]
        return super().render_change_form(request, context, *args, **kwargs)

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> Any:
        if not change:
            form.save_parts()
            request.new_base = form.new_base  # type: ignore[attr-defined]
        return super().save_form(request, form, change)

    def response_post_save_add(self, request: Any, obj: Agent) -> HttpResponseRedirect:
        if Agent.objects.usable_by(staff_of(request)).contains(obj):
            url = reverse("home", query={"agent": obj.slug})
            messages.success(request, format_html('<a href="{}">{}</a>', url, _("Chat with “%s”") % obj))
        if request.new_base:
            return to_files(request.new_base.instance)
        return super().response_post_save_add(request, obj)

    @method_decorator(sensitive_post_parameters())
    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        response = super().add_view(request, *args, **kwargs)
        # Only here has the save been committed. A test must not hold the database while it waits for a server.
        if isinstance(response, HttpResponseRedirect):
            for row in _new_connections(request):
                _report(request, row)
        return response


def _new_connections(request: HttpRequest) -> list[Any]:
    """Found by what was typed, since the second request of a double click has saved nothing."""
    agent = Agent.objects.filter(slug=request.POST.get("slug", "").strip()).first()
    rows: list[Any] = []
    if agent and wants_new_llm(request.POST):
        rows.append(agent.llm)
    if agent and wants_new_service(request.POST):
        rows += agent.mcp_services.filter(name=request.POST.get("service-name", "").strip())
    return rows


def _report(request: HttpRequest, row: Any) -> None:
    """Tests a new model or service, below a link to the page on which to correct it."""
    its_admin = admin_of(type(row))
    added = partial(format_html, _("The {name} “{obj}” was added successfully."), name=row._meta.verbose_name)
    if not its_admin.has_change_permission(request, row):
        messages.success(request, added(obj=row))
        return
    url = reverse(f"admin:agents_{row._meta.model_name}_change", args=[row.pk])
    messages.success(request, added(obj=format_html('<a href="{}">{}</a>', url, row)))
    its_admin.test(request, row)
    if isinstance(row, MCPService) and row.protocol == OPENAPI:
        url = reverse("admin:agents_mcpservice_operations", args=[row.pk])
        messages.warning(request, format_html('<a href="{}">{}</a>', url, _("Choose the operations of %s") % row))
