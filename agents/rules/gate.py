"""Whose approval a call needs. Rules are read for each call, and never from a version or a snapshot."""

import asyncio
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from agents.models import Rule, Tool
from agents.models.rule import api_hosts_of
from agents.runtime.parts import Approvers
from agents.runtime.tools import OfferedTool
from chatproject.core import prepared
from chatproject.core.database import query


async def approvers_of(tool: OfferedTool, arguments: dict[str, Any]) -> tuple[Approvers, ...]:
    if not tool.connection:  # a built-in one
        return ()
    rules = await query(_rules_for, tool)
    if any(rule.when for rule in rules):
        rules = await asyncio.to_thread(_applying, rules, tool, arguments)
    now = timezone.now()
    # Of several rules for one group, the one that expires first counts.
    by_group = {
        rule.approvers_id: Approvers(rule.approvers_id, rule.approvers_name, now + timedelta(days=rule.expiry_days))
        for rule in sorted(rules, key=lambda rule: -rule.expiry_days)
    }
    return tuple(sorted(by_group.values(), key=lambda group: group.name))


def rules_over(service_id: int, server: str) -> list[Rule]:
    """A service's own rules, and those of any service that leads, or led, to the same server."""
    rules = _all_rules.all()
    if all(rule.service_id == service_id for rule in rules):
        return rules
    servers = {server, *api_hosts_of(service_id)}
    return [rule for rule in rules if rule.service_id == service_id or servers.intersection(rule.servers)]


@prepared.Select
def _all_rules() -> QuerySet[Rule]:
    return Rule.objects.all()


def _rules_for(tool: OfferedTool) -> list[Rule]:
    rules = rules_over(tool.service_id, tool.server)
    others = [rule for rule in rules if rule.tool != tool.name]
    if not others:
        return rules
    services = {tool.service_id, *(rule.service_id for rule in others)}
    named = Tool.objects.filter(service__in=services - {None}, name__in={rule.tool for rule in others})
    rows = {(row.service_id, row.name): row for row in named.order_by()}
    return [rule for rule in rules if rule.tool == tool.name or _may_be_renamed_to(tool, rule, rows)]


def _may_be_renamed_to(tool: OfferedTool, rule: Rule, rows: dict[tuple[int, str], Tool]) -> bool:
    """Whether a rule's own tool has gone, and this one could be the same under a new name."""
    row = rows.get((tool.service_id, rule.tool))
    if not row and rule.service_id != tool.service_id and tool.connection not in rule.connections:
        return False  # a gateway has unrelated servers at its other paths
    # Another service to the same place may offer just some of the tools, so one that it never had is not gone.
    row = row or rows.get((rule.service_id or 0, rule.tool))
    if row and row.is_listed:
        return False
    return not (tool.read_only and changed_something(row))


def changed_something(row: Tool | None) -> bool:
    return bool(row and row.definition and not row.definition.get("read_only"))


def _applying(rules: list[Rule], tool: OfferedTool, arguments: dict[str, Any]) -> list[Rule]:
    from agents.rules.verdicts import judge  # only an installation with conditions pays for the import

    # A condition says nothing about another tool's arguments.
    return [rule for rule in rules if rule.tool != tool.name or judge(rule.when, arguments, tool.schema).applies]
