"""From what a version holds to the rows that it names, which may be gone by now."""

from dataclasses import dataclass

from django.db.models import Q
from django.utils.translation import gettext as _

from agents.models import KnowledgeBase, LLMConfig, MCPService, Tool
from agents.models.behaviour import Behaviour


class VersionError(Exception):
    """Why a version cannot be used or published, in words for staff."""


@dataclass(frozen=True)
class Rows:
    llm: LLMConfig
    services: list[MCPService]
    tools: list[Tool]
    knowledge: list[KnowledgeBase]

    @classmethod
    def of(cls, behaviour: Behaviour) -> "Rows":
        """Raises VersionError. Leaving out a missing row would be another agent, perhaps one with more tools."""
        if not (llm := LLMConfig.objects.filter(pk=behaviour.llm.id).first()):
            raise VersionError(_("Its LLM config “%s” has been deleted.") % behaviour.llm.name)
        services = MCPService.objects.in_bulk([choice.service.id for choice in behaviour.mcp_services])
        tools = chosen_tools(behaviour)
        for choice in behaviour.mcp_services:
            if choice.service.id not in services:
                raise VersionError(_("Its MCP service “%s” has been deleted.") % choice.service.name)
            if gone := set(choice.tools) - {tool.name for tool in tools if tool.service_id == choice.service.id}:
                raise VersionError(_("Its tool “%s” has been deleted.") % min(gone))
        bases = KnowledgeBase.objects.in_bulk([base.id for base in behaviour.knowledge])
        for base in behaviour.knowledge:
            if base.id not in bases:
                raise VersionError(_("Its knowledge base “%s” has been deleted.") % base.name)
        return cls(llm, [services[pk] for pk in sorted(services)], tools, [bases[pk] for pk in sorted(bases)])

    @classmethod
    def usable(cls, behaviour: Behaviour) -> "Rows":
        rows = cls.of(behaviour)
        if not rows.llm.is_active:
            raise VersionError(_("Its LLM config “%s” is inactive.") % rows.llm.name)
        return rows


def why_unusable(behaviour: Behaviour) -> str:
    try:
        Rows.usable(behaviour)
    except VersionError as error:
        return str(error)
    return ""


def chosen_tools(behaviour: Behaviour) -> list[Tool]:
    wanted = Q(pk__in=[])
    for choice in behaviour.mcp_services:
        if choice.tools:
            wanted |= Q(service=choice.service.id, name__in=choice.tools)
    return list(Tool.objects.filter(wanted).only("service", "name").order_by())
