from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Exists, OuterRef, QuerySet, Value
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path, reverse
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from agents.admin.agent import buttons, pages
from agents.admin.agent.add_page import AddsWithParts, add_fieldsets
from agents.admin.agent.form import AgentForm, LongSelect
from agents.admin.agent.model_change import move
from agents.models import Agent, AgentVersion
from agents.problems import Inventory
from agents.versions import changes
from chatproject.accounts.models import User
from chatproject.admin.deletion import DeletesInBatches
from chatproject.admin.double_clicks import respond_once
from chatproject.admin.edits import GuardsEdits, changed_meanwhile


@admin.register(Agent)
class AgentAdmin(AddsWithParts, GuardsEdits, DeletesInBatches):
    form = AgentForm
    list_display = ["name", "slug", "llm", "release", "audience", "problem_list", "is_active"]
    list_filter = ["is_active", "llm", "mcp_services"]
    search_fields = ["name", "slug", "description"]
    prepopulated_fields = {"slug": ["name"]}
    filter_horizontal = ["mcp_services", "knowledge", "groups"]
    readonly_fields = ["audience"]
    meant_for = {"mcp_services": ["tools"]}  # a service that lost its chosen tools would give them all

    def get_urls(self) -> list[Any]:
        views: pages.Views = {
            "release": ("release/", require_safe(pages.release)),
            "publish": ("versions/<int:version_id>/publish/", buttons.publish),
            "discard": ("versions/<int:version_id>/discard/", buttons.discard),
            "roll_back": ("versions/<int:version_id>/roll-back/", buttons.roll_back),
            "reopen": ("versions/<int:version_id>/reopen/", buttons.reopen),
        }
        for extension in pages.extensions:
            views |= extension.views
        own = [
            path(f"<int:agent_id>/{route}", self._for_editors(view), name=f"agents_agent_{name}")
            for name, (route, view) in views.items()
        ]
        return [path("change-model/", self._for_editors(move), name="agents_agent_move"), *own, *super().get_urls()]

    def _for_editors(self, view: Callable[..., HttpResponse]) -> Any:
        def guarded(request: HttpRequest, **arguments: Any) -> HttpResponse:
            if not self.has_change_permission(request):
                raise PermissionDenied
            if "agent_id" in arguments:
                arguments["agent"] = get_object_or_404(Agent, pk=arguments.pop("agent_id"))
            respond = partial(view, request, **arguments)
            return respond_once(request, respond) if request.method == "POST" else respond()

        return self.admin_site.admin_view(guarded)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_or_change_permission(request):
            raise PermissionDenied
        agent = get_object_or_404(Agent, pk=object_id if object_id.isdecimal() else None)
        return pages.history(request, agent, self.has_change_permission(request))

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        fieldsets = [
            (None, {"fields": ["name", "slug", "description", "suggested_prompts"]}),
            (_("Model and prompt"), {"fields": ["llm", "system_prompt", "standing_instructions"]}),
            (_("Tools"), {"fields": ["mcp_services", "tools", "hide_tools", "max_rounds"]}),
            (_("Knowledge"), {"fields": ["knowledge"]}),
            (_("Access"), {"fields": [*(["audience"] if obj else []), "is_active", "everyone", "groups"]}),
        ]
        return fieldsets if obj else add_fieldsets(fieldsets)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Agent]:
        members = User.objects.people().filter(groups__agents=OuterRef("pk"), is_active=True)
        drafts = AgentVersion.objects.filter(agent=OuterRef("pk"), is_open_draft=True)
        may_release = Value(self.has_change_permission(request))  # for `release`, which is given no request
        agents = super().get_queryset(request)
        agents = agents.annotate(has_members=Exists(members), has_draft=Exists(drafts), may_release=may_release)
        return agents.select_related("llm").prefetch_related("groups")

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "tools":
            tools = db_field.related_model.objects.select_related("service")
            kwargs["queryset"] = tools.only("name", "service__name")
            kwargs["widget"] = LongSelect(_("tools"), is_stacked=False)
        return super().formfield_for_manytomany(db_field, request, **kwargs)

    def unshown_state(self, form: Any) -> dict[str, Any]:
        return {"has_draft": bool(form.draft)}

    def editors_since(self, obj: Agent, moment: datetime) -> set[str]:
        """From the versions, which also know of rollbacks and config files."""
        versions = obj.versions.exclude(origin=AgentVersion.Origin.ELSEWHERE)
        names = {version.who for version in versions.filter(created_at__gt=moment)}
        return names | {draft.who_closed for draft in versions.filter(closed_at__gt=moment)}

    def save_model(self, request: HttpRequest, obj: Agent, form: AgentForm, change: bool) -> None:
        author = buttons.author_of(request)
        if not change:
            changes.publish(obj, author, form.behaviour, form.access)
            return
        obj.refresh_from_db()  # the form has written on it
        # Whoever edited a draft that has been closed since did not mean to publish.
        edits_draft = form.draft or changed_meanwhile(request, "has_draft")
        if form.behaviour == form.behaviour_before:
            changes.publish(obj, author, access=form.access)
        elif "_draft" in request.POST or edits_draft or changes.is_guarded(obj):
            self._save_draft(request, obj, form)
        else:
            changes.publish(obj, author, form.behaviour, form.access)

    def _save_draft(self, request: HttpRequest, agent: Agent, form: AgentForm) -> None:
        author = buttons.author_of(request)
        if not changes.save_draft(agent, author, form.behaviour):
            changes.publish(agent, author, access=form.access)
            messages.info(request, _("The draft no longer differs from the published version, so it is closed."))
            return
        request.saved_draft = True  # type: ignore[attr-defined]
        if changes.publish_restrictions(agent, author, form.access):
            held = _("The agent was not opened to more people, who would get the old version. Publish, then open it.")
            messages.warning(request, held)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        """`save_model` has stored the relations, as a part of the version."""
        agent = self.get_queryset(request).get(pk=form.instance.pk)
        if agent.is_active and (closure := _closure(agent)):
            messages.warning(request, _("Who can use “%(agent)s”? %(closure)s") % {"agent": agent, "closure": closure})

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        if agent := context["original"]:
            context["problems"] = _problems([agent]).get(agent)
        if agent and self.has_change_permission(request, agent):
            context |= {"draft": agent.open_draft(), "is_guarded": changes.is_guarded(agent)}
        return super().render_change_form(request, context, *args, **kwargs)

    def response_change(self, request: HttpRequest, obj: Agent) -> HttpResponse:
        if not getattr(request, "saved_draft", False):
            return super().response_change(request, obj)
        messages.success(request, _("Saved as a draft. People keep getting the published version."))
        return redirect(request.get_full_path()) if "_continue" in request.POST else buttons.to_release_page(obj)

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        problems = _problems(changelist.result_list)
        for agent in changelist.result_list:
            agent.problems = problems.get(agent, [])
        return changelist

    @admin.display(description=_("version"), ordering="version_number")
    def release(self, agent: Any) -> str:
        text = _("%(number)s, and a draft") if agent.has_draft else "%(number)s"
        page = "release" if agent.has_draft and agent.may_release else "history"
        url = reverse(f"admin:agents_agent_{page}", args=[agent.pk])
        return format_html('<a href="{}">{}</a>', url, text % {"number": agent.version_number or "-"})

    @admin.display(description=_("problems"))
    def problem_list(self, agent: Any) -> str:
        return format_html_join("", '<div class="alert">{}</div>', ([cause] for cause in agent.problems))

    @admin.display(description=_("who can use it"))
    def audience(self, agent: Agent) -> Any:
        if closure := _closure(agent):
            return format_html('<strong class="alert">{}</strong>', closure)
        return _("Everyone") if agent.everyone else ", ".join(group.name for group in agent.groups.all())


def _problems(agents: Iterable[Agent]) -> dict[Agent, list[str]]:
    """As they are stored, whatever a form has written on them."""
    return Inventory().problems_by_agent(Agent.objects.filter(pk__in=[agent.pk for agent in agents]))


def _closure(agent: Any) -> Any:
    """Why no ordinary user can use this agent, if none can."""
    if not agent.is_active:
        return _("Nobody: it is inactive.")
    if not agent.llm.is_active:
        return _("Nobody: its LLM config is inactive.")
    if agent.everyone or agent.has_members:
        return None
    if agent.groups.all():
        return _("Only superusers: its groups have no active members.")
    return _("Only superusers: it has no group and is not open to everyone.")
