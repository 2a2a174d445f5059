"""What an agent, an LLM config, an embedder or a rule has lost of the things that it relies on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models import Prefetch, Q, QuerySet
from django.utils.translation import gettext as _

from agents.models import Agent, AgentVersion, Embedder, LLMConfig, MCPService, Rule, Tool
from agents.models.behaviour import Behaviour, ServiceChoice
from agents.rules.faults import faults_of

Tools = dict[tuple[int, str], Tool]  # by their service's id and their name


@dataclass(frozen=True)
class Problem:
    row: Agent | LLMConfig | Embedder | Rule | None  # where to mend it
    cause: str

    def __str__(self) -> str:
        return f"{self.row}: {self.cause}" if self.row else self.cause


class Inventory:
    """What agents can rely on right now. It is read once, so that checking many agents takes no more queries."""

    def __init__(self) -> None:
        self.llms = LLMConfig.objects.only("name", "is_active", "is_default", "chat_api", "fallback").in_bulk()
        self.services = MCPService.objects.only("name", "is_active", "approval", "pinned_at").in_bulk()

    def problems_by_agent(self, agents: QuerySet[Agent]) -> dict[Agent, list[str]]:
        """Those of the published version, then those that only the draft has."""
        open_drafts = AgentVersion.objects.filter(is_open_draft=True, agent__in=agents)
        drafts = {each.agent_id: each.behaviour for each in open_drafts}
        agents = agents.select_related("llm").defer("llm__api_key")  # secrets are slow to decrypt
        services = Prefetch("mcp_services", MCPService.objects.only("name"), to_attr="its_services")
        tools = Prefetch("tools", Tool.objects.only("service", "name").order_by(), to_attr="its_tools")
        # Into lists, since Django would otherwise build a queryset for each agent. Knowledge has no problems to find.
        linked: QuerySet[Any] = agents.prefetch_related(services, tools)
        published = {each: Behaviour.of(each, each.its_services, each.its_tools, knowledge=()) for each in linked}
        unavailable = _unavailable_tools([*published.values(), *drafts.values()])
        found = {}
        for agent, behaviour in published.items():
            found[agent] = causes = self._problems(behaviour, unavailable)
            if agent.pk in drafts:
                drafted = self._problems(drafts[agent.pk], unavailable)
                found[agent] = causes + [_("Draft: %s") % cause for cause in drafted if cause not in causes]
        return found

    def problems_of(self, behaviour: Behaviour) -> list[str]:
        return self._problems(behaviour, _unavailable_tools([behaviour]))

    def _problems(self, behaviour: Behaviour, unavailable: Tools) -> list[str]:
        causes = [cause for choice in behaviour.mcp_services for cause in self._service_problems(choice, unavailable)]
        llm = self.llms.get(behaviour.llm.id)
        if not llm:
            return [_("Its LLM config “%s” has been deleted.") % behaviour.llm.name, *causes]
        if not llm.is_active:
            return [_("Its LLM config “%s” is inactive.") % llm, *causes]
        return causes

    def problems_of_llms(self) -> Iterator[Problem]:
        active = [llm for llm in self.llms.values() if llm.is_active]
        for llm in active:
            fallback = self.llms.get(llm.fallback_id)
            if fallback and not fallback.is_active:
                yield Problem(llm, _("Its fallback “%s” is inactive.") % fallback)
        offered = [llm for llm in active if llm.chat_api]
        if offered and not any(llm.is_default for llm in offered):
            yield _no_default()

    def _service_problems(self, choice: ServiceChoice, unavailable: Tools) -> Iterator[str]:
        service = self.services.get(choice.service.id)
        if not service:
            yield _("Its MCP service “%s” has been deleted.") % choice.service.name
            return
        if not service.is_active:
            yield _("Its MCP service “%s” is inactive.") % service
            return
        for name in choice.tools:
            if not (tool := unavailable.get((service.pk, name))):
                continue
            tool.service = service
            if tool.obstacle:
                names = {"tool": tool, "cause": tool.get_obstacle_display()}
                yield _("Its tool “%(tool)s” is withheld: %(cause)s.") % names
            elif service.pinned_at and not tool.is_listed:
                yield _("Its tool “%s” is not listed by the server.") % tool
            elif tool.is_withheld:
                yield _("Its tool “%s” is withheld until its change is accepted.") % tool
            elif tool.effective_policy == Tool.Policy.OFF:
                yield _("Its tool “%s” is set to Off.") % tool


def _unavailable_tools(behaviours: list[Behaviour]) -> Tools:
    """Among those that are chosen by name. Services can have thousands of others that are switched off."""
    choices = [choice for behaviour in behaviours for choice in behaviour.mcp_services if choice.tools]
    names = {name for choice in choices for name in choice.tools}
    chosen = Tool.objects.filter(service__in={choice.service.id for choice in choices}, name__in=names)
    off = Q(policy=Tool.Policy.OFF) | Q(policy="", service__approval=MCPService.Approval.OFF)
    unavailable = chosen.filter(off | Q(is_listed=False) | Q(pending_definition__isnull=False))
    return {(tool.service_id, tool.name): tool for tool in unavailable.order_by()}


def all_problems() -> list[Problem]:
    """An agent that is switched off has none, since nobody misses anything."""
    inventory = Inventory()
    by_agent = inventory.problems_by_agent(Agent.objects.filter(is_active=True))
    found = [Problem(agent, cause) for agent, causes in by_agent.items() for cause in causes]
    failing = Embedder.objects.exclude(problem="").only("name", "problem")
    found += [Problem(embedder, _("Search by meaning is held up. %s") % embedder.problem) for embedder in failing]
    by_rule = faults_of(list(Rule.objects.all()))
    found += [Problem(rule, cause) for rule, causes in by_rule.items() for cause in causes]
    return [*found, *inventory.problems_of_llms()]


def problems_before_a_change() -> list[Problem]:
    """For `problems_since`. Where there was no default model, a change cannot take it away."""
    if LLMConfig.objects.filter(is_active=True, chat_api=True, is_default=True).exists():
        return all_problems()
    return [*all_problems(), _no_default()]


def problems_since(earlier: list[Problem]) -> list[Problem]:
    return [problem for problem in all_problems() if problem not in earlier]


def _no_default() -> Problem:
    return Problem(None, _("The chat API has no default model, so requests that name none are refused."))
