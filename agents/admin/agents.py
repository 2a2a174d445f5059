from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.widgets import FilteredSelectMultiple
from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from agents.admin.base import LinesField
from agents.models import Agent
from chatproject.accounts.models import User


class AgentForm(forms.ModelForm):
    suggested_prompts = LinesField(label=_("Suggested prompts"), required=False, help_text=_("One to a line."))

    def clean_system_prompt(self) -> str:
        prompt = self.cleaned_data["system_prompt"].replace("\r\n", "\n")  # browsers send CRLF
        return self.instance.system_prompt if prompt == self.instance.system_prompt.strip() else prompt

    def clean_suggested_prompts(self) -> list[str]:
        # One from a config file may span lines, and would be split by a save that never touched it.
        changed = "suggested_prompts" in self.changed_data
        return self.cleaned_data["suggested_prompts"] if changed else self.instance.suggested_prompts

    def clean_tools(self) -> Any:
        tools, services = self.cleaned_data["tools"], self.cleaned_data.get("mcp_services", [])
        if strays := [str(tool) for tool in tools if tool.service not in services]:
            raise ValidationError(_("These belong to a service that is not chosen above: %s.") % ", ".join(strays))
        return tools

    def clean(self) -> None:
        super().clean()
        if self.cleaned_data.get("everyone") and self.cleaned_data.get("groups"):
            cause = _("Groups would not restrict an agent that is open to everyone. Choose one or the other.")
            raise ValidationError({"everyone": cause})


@admin.register(Agent)
class AgentAdmin(admin.ModelAdmin):
    form = AgentForm
    list_display = ["name", "slug", "llm", "audience", "is_active"]
    list_filter = ["is_active", "llm", "mcp_services"]
    search_fields = ["name", "slug", "description"]
    prepopulated_fields = {"slug": ["name"]}
    filter_horizontal = ["mcp_services", "groups"]
    readonly_fields = ["audience"]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        return [
            (None, {"fields": ["name", "slug", "description", "llm", "system_prompt", "suggested_prompts"]}),
            (_("Access"), {"fields": [*(["audience"] if obj else []), "is_active", "everyone", "groups"]}),
            (_("Tools"), {"fields": ["mcp_services", "tools", "max_rounds"]}),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Agent]:
        members = User.objects.filter(groups__agents=OuterRef("pk"), is_active=True)
        agents = super().get_queryset(request).annotate(has_members=Exists(members))
        return agents.select_related("llm").prefetch_related("groups")

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "tools":
            tools = db_field.related_model.objects.select_related("service")
            kwargs["queryset"] = tools.only("name", "service__name")
            kwargs["widget"] = FilteredSelectMultiple(_("tools"), is_stacked=False)
        return super().formfield_for_manytomany(db_field, request, **kwargs)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        agent = self.get_queryset(request).get(pk=form.instance.pk)
        if agent.is_active and (closure := _closure(agent)):
            messages.warning(request, _("Who can use “%(agent)s”? %(closure)s") % {"agent": agent, "closure": closure})

    @admin.display(description=_("who can use it"))
    def audience(self, agent: Agent) -> Any:
        if closure := _closure(agent):
            return format_html('<strong class="alert">{}</strong>', closure)
        return _("Everyone") if agent.everyone else ", ".join(group.name for group in agent.groups.all())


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
