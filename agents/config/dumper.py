"""Writes what is configured as a config file, without its secrets."""

from collections import defaultdict
from typing import Any

import yaml
from django.db import models
from pydantic import BaseModel

from agents.config.schema import AgentEntry, EmbedderEntry, KnowledgeEntry, LLMEntry, RuleEntry, ServiceEntry
from agents.config.secrets import mask_config
from agents.config.sections import SECTIONS
from agents.models import Agent, Embedder, KnowledgeBase, LLMConfig, MCPService, Rule
from agents.models.llm import LONG_PRICE_FIELDS, PRICE_FIELDS
from agents.tool_kinds import keys_of_all_kinds
from chatproject.core.masking import mask_parameters, mask_url
from chatproject.core.yaml_files.reading import NUMBER


def dump_config() -> str:
    agents = Agent.objects.select_related("llm").prefetch_related(
        "mcp_services", "knowledge", "groups", "tools__service"
    )
    config = {
        "llms": [_llm(llm) for llm in LLMConfig.objects.select_related("fallback")],
        "mcp_services": [_service(service) for service in MCPService.objects.prefetch_related("tools", "rules")],
        "embedders": [_embedder(embedder) for embedder in Embedder.objects.all()],
        "knowledge": [_base(base) for base in KnowledgeBase.objects.select_related("embedder")],
        "agents": [_agent(agent) for agent in agents.order_by("slug")],
    }
    return as_yaml(config | {name: section.dump() for name, section in SECTIONS.items()})


def as_yaml(value: Any) -> str:
    """YAML that chatproject/core/yaml_files reads back as the same value."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def _llm(llm: LLMConfig) -> dict[str, Any]:
    fallback = llm.fallback.name if llm.fallback else None
    given = {name: getattr(llm, name) for name in (*PRICE_FIELDS, *LONG_PRICE_FIELDS)}
    prices = {name: None if price is None else float(price) for name, price in given.items()}  # exact at 12 digits
    masked = {
        "base_url": mask_url(llm.base_url) or None,
        "api_key": None,
        "parameters": mask_parameters(llm.parameters),
    }
    return _entry(llm, LLMEntry, fallback=fallback, **masked, **prices)


def _service(service: MCPService) -> dict[str, Any]:
    config = mask_config(service.config)
    for key in config.keys() & {"command", *keys_of_all_kinds("plain")} - {"document"}:
        if isinstance(config[key], str):  # the admin expands nothing, so loading must not either
            config[key] = config[key].replace("${", "$${")
    policies = {tool.name: tool.policy for tool in service.tools.all() if tool.policy}
    ticked = {
        "in_view": [tool.name for tool in service.tools.all() if tool.in_view],
        "ask_each_time": [tool.name for tool in service.tools.all() if tool.ask_each_time],
    }
    texts = {"description": service.description or None, "key_hint": service.key_hint or None}
    rules = [_rule(rule) for rule in service.rules.all()] or None  # an empty list would remove those made since
    return _entry(service, ServiceEntry, config=config, tools=policies, rules=rules, **ticked, **texts)


def _rule(rule: Rule) -> dict[str, Any]:
    return _entry(rule, RuleEntry, when=rule.when or None, approvers=rule.approvers_name)


def _embedder(embedder: Embedder) -> dict[str, Any]:
    return _entry(embedder, EmbedderEntry, base_url=mask_url(embedder.base_url) or None, api_key=None)


def _base(base: KnowledgeBase) -> dict[str, Any]:
    return _entry(base, KnowledgeEntry, embedder=base.embedder.name if base.embedder else None)


def _agent(agent: Agent) -> dict[str, Any]:
    services = [service.name for service in agent.mcp_services.all()]
    groups = sorted(group.name for group in agent.groups.all())
    tools = defaultdict(list)
    for tool in agent.tools.all():
        if tool.service.name in services:
            tools[tool.service.name].append(tool.name)
    # Written only where the groups do not imply it, so that adding a group to the file closes an open agent.
    everyone = agent.everyone if agent.everyone == bool(groups) else None
    related = {"llm": agent.llm.name, "mcp_services": services, "tools": dict(tools), "groups": groups}
    knowledge = [base.name for base in agent.knowledge.all()]
    return _entry(agent, AgentEntry, everyone=everyone, knowledge=knowledge, **related)


def _entry(instance: models.Model, schema: type[BaseModel], **instead: Any) -> dict[str, Any]:
    values = {
        field.alias or name: instead[name] if name in instead else getattr(instance, name)
        for name, field in schema.model_fields.items()
    }
    return {key: value for key, value in values.items() if value is not None}


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = "|" if "\n" in text else None
        # Without quotes, these would be read back as a number or a truth value, or lose their unusual spaces.
        unusual = not text.replace("\n", "").isprintable()
        if unusual or NUMBER.fullmatch(text) or text.lower() in ("true", "false"):
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
