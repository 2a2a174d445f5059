"""From the rows that staff edit to the frozen copies that a turn runs on."""

from collections import defaultdict
from typing import Literal

from django.db.models import Max, QuerySet

from agents.llm.presets import LOCAL
from agents.models import Agent, AgentVersion, KnowledgeBase, LLMConfig, MCPService, Tool
from agents.models.behaviour import Behaviour
from agents.runtime.snapshots import AgentSnapshot, KnowledgeSnapshot, LLMSnapshot, ServiceSnapshot
from agents.versions.rows import Rows
from chatproject.core import prepared


def llm_snapshot(llm: LLMConfig, tried_before: frozenset[int] = frozenset()) -> LLMSnapshot:
    tried = tried_before | {llm.pk}
    fallback = None if llm.fallback_id in tried else llm.fallback
    return LLMSnapshot(
        name=llm.name,
        model=llm.model,
        base_url=llm.base_url,
        api_key=llm.api_key,
        provider=llm.provider,
        api=llm.api,
        vision=llm.vision,
        context_tokens=llm.context_tokens,
        local_context_tokens=_largest_local_context() if llm.provider == LOCAL else None,
        timeout_seconds=llm.timeout_seconds,
        parameters=llm.parameters,
        prices=llm.prices,
        long_prompt_tokens=llm.long_prompt_tokens,
        long_prices=llm.long_prices,
        is_failing=bool(llm.failure),
        fallback=llm_snapshot(fallback, tried) if fallback and fallback.is_active else None,
    )


def _largest_local_context() -> int | None:
    return LLMConfig.active_local().aggregate(largest=Max("context_tokens"))["largest"]


def service_snapshot(service: MCPService, only_tools: frozenset[str] = frozenset()) -> ServiceSnapshot:
    return ServiceSnapshot(
        id=service.pk,
        name=service.name,
        description=service.description,
        protocol=service.protocol,
        config=service.config,
        oauth=service.oauth,
        approval=service.approval,
        timeout_seconds=service.timeout_seconds,
        sharing=service.sharing,
        only_tools=only_tools,
        folder_name=service.folder_name,
    )


def agent_snapshot(agent: Agent) -> AgentSnapshot:
    services = _active_services.all(agent.pk)
    tools = _chosen_tools.all(agent.pk) if services else []
    # `agent_if_usable` has found out, which spares the turns of most agents a query.
    knowledge = _knowledge.all(agent.pk) if getattr(agent, "has_knowledge", True) else []
    return _snapshot(agent, Rows(agent.llm, services, tools, knowledge), agent.version_number, agent.slug)


def version_snapshot(version: AgentVersion) -> AgentSnapshot:
    """Raises VersionError."""
    return _snapshot(version.behaviour, Rows.usable(version.behaviour), version.number or "draft", version.agent.slug)


def _snapshot(agent: Agent | Behaviour, rows: Rows, version: int | Literal["draft"] | None, slug: str) -> AgentSnapshot:
    chosen = defaultdict(set)
    for tool in rows.tools:
        chosen[tool.service_id].add(tool.name)
    services = (service for service in rows.services if service.is_active)
    return AgentSnapshot(
        llm=llm_snapshot(rows.llm),
        system_prompt=agent.system_prompt,
        services=tuple(service_snapshot(service, frozenset(chosen[service.pk])) for service in services),
        knowledge=tuple(
            KnowledgeSnapshot(id=base.pk, name=base.name, description=base.description) for base in rows.knowledge
        ),
        max_rounds=agent.max_rounds,
        hide_tools=agent.hide_tools,
        standing_instructions=agent.standing_instructions,
        version=version,
        slug=slug,
    )


@prepared.Select
def _active_services(agent_id: int) -> QuerySet[MCPService]:
    return MCPService.objects.filter(agents=agent_id, is_active=True).order_by("pk")


@prepared.Select
def _knowledge(agent_id: int) -> QuerySet[KnowledgeBase]:
    return KnowledgeBase.objects.filter(agents=agent_id).order_by("pk")


@prepared.Select
def _chosen_tools(agent_id: int) -> QuerySet[Tool]:
    return Tool.objects.filter(agents=agent_id).order_by().only("service", "name")
