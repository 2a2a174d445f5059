"""What a new installation still lacks."""

from dataclasses import dataclass

from django.db.models import Q
from django.urls import reverse
from django.utils.translation import gettext as _

from agents.models import Agent, LLMConfig
from conversations.models import Status, Turn
from conversations.usage.budgets import unpriced_llms


@dataclass(frozen=True)
class Step:
    title: str
    hint: str
    url: str
    permission: str
    is_done: bool


def setup_steps() -> list[Step]:
    has_model = LLMConfig.objects.filter(is_active=True).exists()
    agents = Agent.objects.filter(is_active=True, llm__is_active=True)
    unpriced = unpriced_llms().values_list("pk", flat=True).first()
    return [
        Step(
            _("Add a model"),
            _("Choose a provider, enter its key and test it."),
            reverse("admin:agents_llmconfig_add"),
            "agents.add_llmconfig",
            has_model,
        ),
        Step(
            _("Enter its prices"),
            _("They turn tokens into cost. Enter 0 for a free model."),
            reverse("admin:agents_llmconfig_change", args=[unpriced])
            if unpriced
            else reverse("admin:agents_llmconfig_changelist"),
            "agents.change_llmconfig",
            has_model and not unpriced,
        ),
        Step(
            _("Add an agent"),
            _("A system prompt, a model and any tools."),
            reverse("admin:agents_agent_add"),
            "agents.add_agent",
            agents.exists(),
        ),
        Step(
            _("Open it to people"),
            _("To everyone, or to the groups that you choose."),
            reverse("admin:agents_agent_changelist"),
            "agents.change_agent",
            agents.filter(Q(everyone=True) | Q(groups__isnull=False)).exists(),
        ),
        Step(
            _("Get a first answer"),
            _("Send the agent a message on the chat page."),
            reverse("home"),
            "agents.change_agent",
            Turn.objects.filter(status=Status.COMPLETE).exists(),
        ),
    ]
