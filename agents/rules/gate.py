"""Whose approval a call needs. Rules are read for each call, and never from a version or a snapshot."""

import asyncio
from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.utils import timezone

from agents.models import Rule, Tool
from agents.runtime.parts import Approvers
from agents.runtime.tools import OfferedTool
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


def rules_over(service_id: int, connection: str) -> list[Rule]:
    """A service's own rules. For a tool that has none, those of any service that leads, or led, to the same place."""
    rules = list(Rule.objects.filter(Q(service=service_id) | Q(connections__icontains=connection)))
    # Only a rule that was written for this place, or pointing a lenient service at it would be a way round.
    with_own = {rule.tool for rule in rules if (rule.service_id, rule.written_for) == (service_id, connection)}
    return [rule for rule in rules if rule.service_id == service_id or rule.tool not in with_own]


def _rules_for(tool: OfferedTool) -> list[Rule]:
    rules = rules_over(tool.service_id, tool.connection)
    others = [rule for rule in rules if rule.tool != tool.name]
    services = {tool.service_id, *(rule.service_id for rule in others)}
    named = Tool.objects.filter(service__in=services - {None}, name__in={rule.tool for rule in others})
    rows = {(row.service_id, row.name): row for row in named.order_by()}  # no query if there are no others
    return [rule for rule in rules if rule.tool == tool.name or _may_be_renamed_to(tool, rule, rows)]


def _may_be_renamed_to(tool: OfferedTool, rule: Rule, rows: dict[tuple[int, str], Tool]) -> bool:
    """Whether a rule's own tool has gone, and this one could be the same under a new name."""
    # Another service to the same place may offer just some of the tools, so one that it never had is not gone.
    row = rows.get((tool.service_id, rule.tool)) or rows.get((rule.service_id or 0, rule.tool))
    if row and row.is_listed:
        return False
    return not (tool.read_only and changed_something(row))


def changed_something(row: Tool | None) -> bool:
    return bool(row and row.definition and not row.definition.get("read_only"))


def _applying(rules: list[Rule], tool: OfferedTool, arguments: dict[str, Any]) -> list[Rule]:
    from agents.rules.verdicts import judge  # only an installation with conditions pays for the import

    # A condition says nothing about another tool's arguments.
    return [rule for rule in rules if rule.tool != tool.name or judge(rule.when, arguments, tool.schema).applies]
