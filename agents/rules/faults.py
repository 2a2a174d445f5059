"""What is wrong with a rule, in words for staff. Each fault makes a rule hold back more calls, never fewer."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from agents.models import MCPService, Rule, Tool
from agents.rules.gate import changed_something
from chatproject.accounts.models import User


def check_condition(when: str) -> None:
    if not when:
        return
    from agents.rules.conditions import InvalidCondition, parsed  # slow to import

    try:
        parsed(when)
    except InvalidCondition as error:
        raise ValidationError(str(error)) from None


def schema_of(tool: Tool | None) -> dict[str, Any]:
    return tool.definition.get("input_schema", {}) if tool and tool.definition else {}


def faults_of(rules: Sequence[Rule]) -> dict[Rule, list[str]]:
    services = {rule.service_id for rule in rules if rule.service_id}
    groups = {rule.approvers_id for rule in rules if rule.approvers_id}
    named = Tool.objects.filter(service__in=services, name__in={rule.tool for rule in rules}).order_by()
    tools = {(tool.service_id, tool.name): tool for tool in named}
    contacted = set(MCPService.objects.filter(pk__in=services).exclude(pinned_at=None).values_list("pk", flat=True))
    staffed = set(User.objects.people().filter(groups__in=groups, is_active=True).values_list("groups", flat=True))
    faults = {}
    for rule in rules:
        faults[rule] = list(_of_group(rule, staffed))
        if rule.service_id is None:
            faults[rule].append(_("Its service has been deleted. It holds for one that takes that name or address."))
        elif rule.service_id in contacted:
            faults[rule] += _of_tool(rule, tools.get((rule.service_id, rule.tool)))
    return faults


def _of_group(rule: Rule, staffed: set[int]) -> Iterator[str]:
    if rule.approvers_id is None:
        yield _("Its group “%s” has been deleted, so the calls that it applies to are denied.") % rule.approvers_name
    elif rule.approvers_id not in staffed:
        yield _("Its group “%s” has no active member, so nobody can approve its calls.") % rule.approvers_name


def _of_tool(rule: Rule, tool: Tool | None) -> Iterator[str]:
    if not (tool and tool.is_listed):
        if changed_something(tool):
            cause = _("“%s” has gone, and may have a new name. So every call that changes something needs approval.")
        else:
            cause = _("The service lists no tool “%s”, which may have a new name. So all of its calls need approval.")
        yield cause % rule.tool
    elif rule.when and tool.definition:
        yield from _of_condition(rule.when, schema_of(tool))


def _of_condition(when: str, schema: dict[str, Any]) -> Iterator[str]:
    from agents.rules.verdicts import InvalidCondition, unknown_names  # slow to import

    try:
        names = unknown_names(when, schema)
    except InvalidCondition as error:
        yield str(error)
    else:
        if names:
            yield _("Its condition names an argument that the tool does not have: %s.") % ", ".join(names)
