"""Moving several agents to another model at once."""

from dataclasses import replace
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils.translation import gettext_lazy as _

from agents.admin.agents import author_of
from agents.llm.presets import LOCAL
from agents.models import Agent, LLMConfig
from agents.versions import changes
from agents.versions.rows import VersionError
from agents.versions.state import Behaviour, Ref

OVERRIDE_REASON = _("Moved to another model without waiting for the scripts.")


class AgentChoice(forms.ModelMultipleChoiceField):
    def label_from_instance(self, agent: Any) -> str:
        return f"{agent} ({agent.llm})"


class MoveForm(forms.Form):
    agents = AgentChoice(Agent.objects.select_related("llm"), label=_("Agents"), widget=forms.CheckboxSelectMultiple)
    llm = forms.ModelChoiceField(LLMConfig.objects.filter(is_active=True), label=_("New model"))
    llm.widget.attrs["aria-labelledby"] = "llm-title"


def move(request: HttpRequest) -> HttpResponse:
    newest = LLMConfig.objects.filter(is_active=True).exclude(provider=LOCAL).order_by("pk").last()
    initial = {"agents": Agent.objects.filter(llm__provider=LOCAL), "llm": newest}
    form = MoveForm(request.POST if request.method == "POST" else None, initial=initial)
    if not form.is_valid():
        return TemplateResponse(
            request, "admin/publishing/move.html", {"form": form, "title": _("Change agents’ model")}
        )
    for chosen in form.cleaned_data["agents"]:
        try:
            with transaction.atomic():
                if agent := changes.locked(pk=chosen.pk):
                    _move(request, agent, form.cleaned_data["llm"])
        except VersionError as error:
            messages.error(request, f"{chosen}: {error}")
    return redirect("admin:agents_agent_changelist")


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
