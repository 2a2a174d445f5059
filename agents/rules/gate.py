"""Whose approval a call needs. Rules are read for each call, and never from a version or a snapshot."""

from datetime import timedelta
from typing import Any

from django.utils import timezone

from agents.models import Rule
from agents.runtime.parts import Approvers
from agents.runtime.tools import OfferedTool
from chatproject.core.database import query


async def approvers_of(tool: OfferedTool, arguments: dict[str, Any]) -> tuple[Approvers, ...]:
    if not tool.connection:
        return ()
    rules = await query(list, Rule.objects.filter(service=tool.service_id, tool=tool.name))
    now = timezone.now()
    groups = {
        rule.approvers_id: Approvers(rule.approvers_id, rule.approvers_name, now + timedelta(days=rule.expiry_days))
        for rule in rules
    }
    return tuple(groups.values())
