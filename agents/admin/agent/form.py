"""An agent's form. It shows the open draft if there is one."""

from dataclasses import fields, replace
from typing import Any

from django import forms
from django.contrib.admin.widgets import FilteredSelectMultiple
from django.core.exceptions import ValidationError
from django.forms.utils import flatatt
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext_lazy as _

from agents.admin.fields import LinesField, lines_of
from agents.models.behaviour import Access, Behaviour
from agents.placeholders import IN_PROMPTS
from agents.versions.rows import chosen_tools


class LongSelect(FilteredSelectMultiple):
    """Django renders two templates for each option, which takes a second for a few thousand tools."""

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        widget = self.get_context(name, value, attrs)["widget"]
        options = [option for _group, options, _index in widget["optgroups"] for option in options]
        rows = ((each["value"], flatatt(each["attrs"]), each["label"]) for each in options)
        html = format_html_join("\n", '<option value="{}"{}>{}</option>', rows)
        return format_html('<select name="{}"{}>{}</select>', name, flatatt(widget["attrs"]), html)


class AgentForm(forms.ModelForm):
    """Once valid, `behaviour` and `access` hold what to save."""

    suggested_prompts = LinesField(label=_("Suggested prompts"), required=False, help_text=_("One to a line."))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if prompt := self.fields.get("system_prompt"):
            prompt.help_text = _("These are filled for each turn: %s.") % ", ".join(
                "{{" + name + "}}" for name in IN_PROMPTS
            )
        self.draft = self.instance.open_draft() if self.instance.pk else None
        if self.draft:
            self.behaviour_before = self.draft.behaviour
            self.initial.update(_initial(self.draft.behaviour))
        elif self.instance.pk:
            self.behaviour_before = Behaviour.published(self.instance)

    def clean_system_prompt(self) -> str:
        return self.cleaned_data["system_prompt"].replace("\r\n", "\n")  # browsers send CRLF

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

    def full_clean(self) -> None:
        super().full_clean()  # which puts what was typed on the instance
        if self.is_bound and not self.errors:
            self.settle()

    def settle(self) -> None:
        chosen = self.cleaned_data
        self.behaviour = Behaviour.of(self.instance, chosen["mcp_services"], chosen["tools"], chosen["knowledge"])
        self.access = Access.of(self.instance, chosen["groups"])
        if self.instance.pk:
            self.behaviour = _keeping_untouched(self.behaviour, self.behaviour_before)


def _keeping_untouched(typed: Behaviour, stored: Behaviour) -> Behaviour:
    untouched = {}
    for field in fields(stored):
        if _as_returned(getattr(typed, field.name)) == _as_returned(getattr(stored, field.name)):
            untouched[field.name] = getattr(stored, field.name)
    return replace(typed, **untouched)


def _as_returned(value: Any) -> Any:
    """A form trims text and splits lists at line breaks. That must not count as an edit."""
    if isinstance(value, str):
        return value.replace("\r\n", "\n").strip()
    if isinstance(value, tuple) and all(isinstance(each, str) for each in value):
        return lines_of("\n".join(value))
    return value


def _initial(behaviour: Behaviour) -> dict[str, Any]:
    return vars(behaviour) | {
        "llm": behaviour.llm.id,
        "suggested_prompts": list(behaviour.suggested_prompts),
        "mcp_services": [choice.service.id for choice in behaviour.mcp_services],
        "tools": [tool.pk for tool in chosen_tools(behaviour)],
        "knowledge": [base.id for base in behaviour.knowledge],
    }
