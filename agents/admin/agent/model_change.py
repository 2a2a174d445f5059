"""Moving several agents to another model at once."""

from dataclasses import replace
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from agents.admin.agent.buttons import author_of
from agents.llm.presets import LOCAL
from agents.models import Agent, LLMConfig
from agents.models.behaviour import Behaviour, Ref
from agents.versions import changes
from agents.versions.rows import VersionError
from chatproject.admin.pages import admin_page

OVERRIDE_REASON = _("Moved to another model without waiting for the scripts.")


class AgentChoice(forms.ModelMultipleChoiceField):
    def label_from_instance(self, agent: Any) -> str:
        return f"{agent} ({agent.llm})"


class MoveForm(forms.Form):
    agents = AgentChoice(Agent.objects.select_related("llm"), label=_("Agents"), widget=forms.CheckboxSelectMultiple)
    llm = forms.ModelChoiceField(LLMConfig.objects.filter(is_active=True), label=_("New model"))
    llm.widget.attrs["aria-labelledby"] = "llm-title"
    seen = forms.JSONField(required=False, widget=forms.HiddenInput)  # each agent's models when the page was opened

    def clean_seen(self) -> dict[str, Any]:
        seen = self.cleaned_data["seen"]
        return seen if isinstance(seen, dict) else {}


def move(request: HttpRequest) -> HttpResponse:
    newest = LLMConfig.objects.filter(is_active=True).exclude(provider=LOCAL).order_by("pk").last()
    initial: dict[str, Any] = {"agents": Agent.objects.filter(llm__provider=LOCAL), "llm": newest}
    initial["seen"] = {str(agent.pk): _models_of(agent) for agent in Agent.objects.all()}
    form = MoveForm(request.POST if request.method == "POST" else None, initial=initial)
    if not form.is_valid():
        context = {"form": form, "title": _("Change agents’ model")}
        return admin_page(request, Agent, "admin/agents/agent/move.html", context)
    for chosen in form.cleaned_data["agents"]:
        try:
            with transaction.atomic():
                if agent := changes.locked(pk=chosen.pk):
                    _require_seen(agent, form.cleaned_data["seen"])
                    _move(request, agent, form.cleaned_data["llm"])
        except VersionError as error:
            messages.error(request, f"{chosen}: {error}")
    return redirect("admin:agents_agent_changelist")


def _models_of(agent: Agent) -> list[int]:
    draft = agent.open_draft()
    return [agent.llm_id, draft.behaviour.llm.id if draft else agent.llm_id]


def _require_seen(agent: Agent, seen: dict[str, Any]) -> None:
    models = _models_of(agent)
    if seen.get(str(agent.pk), models) != models:
        raise VersionError(_("Nothing was done: somebody has changed its model since you opened the page."))


def _move(request: HttpRequest, agent: Agent, llm: LLMConfig) -> None:
    """A draft that holds other, unfinished changes takes the model and stays a draft."""
    author, earlier, names = author_of(request), agent.open_draft(), {"agent": agent, "llm": llm}
    published = Behaviour.published(agent)
    behaviour = earlier.behaviour if earlier else published
    is_unfinished = replace(behaviour, llm=published.llm) != published
    draft = changes.save_draft(agent, author, replace(behaviour, llm=Ref(llm.pk, llm.name)))
    if draft and (is_unfinished or "_publish" not in request.POST):
        messages.warning(request, _("“%(agent)s” has “%(llm)s” in its draft. Test and publish it.") % names)
        return
    if draft:
        changes.publish_draft(agent, author, draft, str(OVERRIDE_REASON))
    messages.success(request, _("“%(agent)s” answers with “%(llm)s”.") % names)
