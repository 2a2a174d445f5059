"""An agent's form. It shows the open draft if there is one, and merges with what others saved meanwhile."""

from copy import copy
from dataclasses import fields, replace
from typing import Any, TypeVar

from django import forms
from django.core.exceptions import ValidationError
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from agents.admin.base import LinesField
from agents.versions.differences import as_lines
from agents.versions.rows import chosen_tools
from agents.versions.state import Access, Behaviour, digest

S = TypeVar("S", Behaviour, Access)

CONFLICT = _(
    "Somebody else changed this while you were editing. It is now: “%(theirs)s”. "
    "Nothing was saved. Save again to replace that with what you see here."
)


class AgentForm(forms.ModelForm):
    """Once valid, `behaviour` and `access` hold what to save."""

    suggested_prompts = LinesField(label=_("Suggested prompts"), required=False, help_text=_("One to a line."))
    # A fingerprint of each field as the page showed it, which tells this person's edits from other people's.
    seen = forms.JSONField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.draft = self.instance.open_draft() if self.instance.pk else None
        if self.instance.pk:
            self.behaviour_before = self.draft.behaviour if self.draft else Behaviour.published(self.instance)
            self.access_before = Access.published(self.instance)
            seen = _fingerprints(self.behaviour_before) | _fingerprints(self.access_before)
            self.initial["seen"] = seen | {"draft": bool(self.draft)}
        if self.draft:
            self.initial.update(_initial(self.draft.behaviour))

    @property
    def edits_draft(self) -> bool:
        """Also if the draft that the page showed has been closed since: this person did not mean to publish."""
        return bool(self.draft or self.cleaned_data["seen"].get("draft"))

    def clean_seen(self) -> dict[str, Any]:
        seen = self.cleaned_data["seen"]
        return self.initial.get("seen", {}) | (seen if isinstance(seen, dict) else {})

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
        if not self.is_bound or self.errors:
            return
        self.behaviour = Behaviour.of(self.instance, self.cleaned_data["mcp_services"], self.cleaned_data["tools"])
        self.access = Access.of(self.instance, self.cleaned_data["groups"])
        if self.instance.pk:
            self.behaviour = self._merged(self.behaviour, self.behaviour_before)
            self.access = self._merged(self.access, self.access_before)

    def _merged(self, mine: S, stored: S) -> S:
        seen, theirs, untouched = self.cleaned_data["seen"], _fingerprints(stored), {}
        for name, fingerprint in _fingerprints(mine).items():
            if fingerprint in (seen[name], theirs[name]):
                untouched[name] = getattr(stored, name)
            elif seen[name] != theirs[name]:
                text = Truncator(" / ".join(as_lines(getattr(stored, name)))).chars(1000)
                self.add_error("groups" if name == "audience" else name, CONFLICT % {"theirs": text})
                seen[name] = theirs[name]
                self.data = copy(self.data)
                self.data["seen"] = self.fields["seen"].prepare_value(seen)  # type: ignore[index]
        return replace(mine, **untouched)


def _fingerprints(state: Behaviour | Access) -> dict[str, str]:
    return {field.name: digest(_as_returned(getattr(state, field.name)))[:12] for field in fields(state)}


def _as_returned(value: Any) -> Any:
    """A form trims text and splits lists at line breaks. That must not count as an edit."""
    if isinstance(value, str):
        return value.replace("\r\n", "\n").strip()
    if isinstance(value, tuple) and all(isinstance(each, str) for each in value):
        return [line.strip() for each in value for line in each.split("\n") if line.strip()]
    return value


def _initial(behaviour: Behaviour) -> dict[str, Any]:
    return vars(behaviour) | {
        "llm": behaviour.llm.id,
        "suggested_prompts": list(behaviour.suggested_prompts),
        "mcp_services": [choice.service.id for choice in behaviour.mcp_services],
        "tools": [tool.pk for tool in chosen_tools(behaviour)],
    }
