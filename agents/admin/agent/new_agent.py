"""The form that adds an agent. It can add the agent's model, a service and a knowledge base along with it.

Each of those is a part: the form of its own admin, cut down to a few fields, and saved by that admin.
"""

from functools import partial
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.helpers import Fieldset
from django.http import HttpRequest, QueryDict
from django.utils.translation import gettext_lazy as _

from agents.admin.agent.form import AgentForm
from agents.admin.llms import LLMForm
from agents.admin.service_form import fields_of
from agents.llm.presets import PRESETS
from agents.models import Agent, KnowledgeBase, LLMConfig, MCPService
from agents.tool_kinds import KINDS

ADD_FILES = "_add_files"  # the name of that button
LLM_FIELDS = ["provider", "base_url", "model", "api_key", "name", "input_price", "output_price"]
CONNECTION_FIELDS = ["url", "headers", "oauth", "command", "args", "env", "module"]


def admin_of(model: Any) -> Any:
    return admin.site.get_model_admin(model)


def wants_new_llm(data: QueryDict) -> bool:
    return not data.get("llm")


def wants_new_service(data: QueryDict) -> bool:
    return any(data.get(f"service-{name}", "").strip() for name in ["name", *CONNECTION_FIELDS])


def may_add_files(request: HttpRequest) -> bool:
    bases = admin_of(KnowledgeBase)
    return bases.has_add_permission(request) and bases.has_change_permission(request)


class NewLLMForm(LLMForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["name"].required = False
        self.fields["name"].help_text = _("If empty, that of the model.")

    def clean_name(self) -> str:
        return self.cleaned_data["name"] or self.cleaned_data.get("model", "")

    def clean_provider(self) -> str:
        provider = self.cleaned_data["provider"]
        self.instance.api = PRESETS[provider].api
        return provider


class NewAgentForm(AgentForm):
    """A part is None if this person may not add such a thing, and is bound only if they chose to."""

    request: HttpRequest  # the admin sets it

    class Media:
        js = ["js/admin-presets.js", "js/admin-protocol.js"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.new_llm, self.new_service = self._llm_part(), self._service_part()
        self.new_base: Any = None
        self.fields["system_prompt"].widget.attrs["rows"] = 5
        for name in ("mcp_services", "knowledge", "groups"):
            self._show_as(name, forms.CheckboxSelectMultiple(attrs={"class": "choices"}))
        self._show_as("llm", forms.Select())
        llm: Any = self.fields["llm"]
        if self.new_llm:
            llm.required, llm.empty_label = False, _("A new model…")
        self.initial.setdefault("llm", llm.queryset.filter(is_default=True, is_active=True).first())

    def _show_as(self, name: str, widget: Any) -> None:
        """Without Django's links to pop-ups, for which the parts stand in."""
        field: Any = self.fields[name]
        field.widget, widget.choices = widget, field.choices
        field.help_text = getattr(Agent._meta.get_field(name), "help_text", "")

    def _llm_part(self) -> Any:
        llms = admin_of(LLMConfig)
        if not llms.has_add_permission(self.request):
            return None
        data = self.data if self.is_bound and wants_new_llm(self.request.POST) else None
        return llms.get_form(self.request, form=NewLLMForm, fields=LLM_FIELDS)(data, prefix="llm")

    def _service_part(self) -> Any:
        services = admin_of(MCPService)
        if not services.has_add_permission(self.request):
            return None
        data = self.data if self.is_bound and wants_new_service(self.request.POST) else None
        return services.get_form(self.request, fields=self._service_fields())(data, prefix="service")

    def _service_fields(self) -> list[str]:
        protocols = filter(partial(admin_of(MCPService).may_use, self.request), KINDS)
        usable = {name for protocol in protocols for name in fields_of(protocol)}
        return ["name", "protocol", *(name for name in CONNECTION_FIELDS if name in usable)]

    def part_fieldsets(self) -> dict[str, Fieldset]:
        """By the field below which each stands."""
        fieldsets = {}
        if self.new_llm:
            fieldsets["llm"] = Fieldset(self.new_llm, fields=LLM_FIELDS, classes=["new-llm"])
        if self.new_service:
            classes = [] if self.new_service.is_bound else ["collapse"]
            title = str(_("Connect a new service"))
            fieldsets["mcp_services"] = Fieldset(
                self.new_service, title, fields=self._service_fields(), classes=classes
            )
        return fieldsets

    def clean(self) -> None:
        super().clean()
        if self.new_llm and self.new_llm.errors:
            self.add_error(None, _("The new model cannot be saved as it is. See under Model."))
        if self.new_service and self.new_service.errors:
            self.add_error(None, _("The new service cannot be saved as it is. See under Tools."))
        if ADD_FILES in self.data and may_add_files(self.request) and (slug := self.cleaned_data.get("slug")):
            self.new_base = admin_of(KnowledgeBase).get_form(self.request, fields=["name"])({"name": slug})
            if self.new_base.errors:
                cause = _("A knowledge base is named “%s” already. Tick it and save, or give the agent another slug.")
                self.add_error("knowledge", cause % slug)

    def settle(self) -> None:
        """Waits for `save_parts`, since a version names rows by their keys."""

    def save_parts(self) -> None:
        if self.new_llm and self.new_llm.is_bound:
            self.instance.llm = self._save(self.new_llm)
        if self.new_service and self.new_service.is_bound:
            self.cleaned_data["mcp_services"] = [*self.cleaned_data["mcp_services"], self._save(self.new_service)]
        if self.new_base:
            self.cleaned_data["knowledge"] = [*self.cleaned_data["knowledge"], self._save(self.new_base)]
        super().settle()

    def _save(self, part: forms.ModelForm) -> Any:
        its_admin = admin_of(type(part.instance))
        row = its_admin.save_form(self.request, part, change=False)
        its_admin.save_model(self.request, row, part, change=False)
        its_admin.save_related(self.request, part, [], change=False)
        its_admin.log_addition(self.request, row, [{"added": {}}])
        return row
