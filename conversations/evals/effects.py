"""Whether running a script can change something outside the chat."""

from agents.models import MCPService, Tool
from agents.models.behaviour import Behaviour
from agents.models.tool import NOT_CALLABLE
from conversations.evals.scripts.format import Script


def has_real_effects(script: Script, changes_unasked: bool) -> bool:
    return not script.is_recorded and (changes_unasked or bool(script.real_approvals))


def changes_things_unasked(behaviour: Behaviour) -> bool:
    """Whether a tool that is not read-only runs without approval, or may once its service has listed it."""
    chosen = {choice.service.id: choice.tools for choice in behaviour.mcp_services}
    for service in MCPService.objects.filter(pk__in=chosen, is_active=True).prefetch_related("tools"):
        accepted = [tool for tool in service.tools.all() if tool.definition and tool.name not in NOT_CALLABLE]
        if not accepted and service.approval == "never":
            return True
        offered = (tool for tool in accepted if tool.name in chosen[service.pk] or not chosen[service.pk])
        if any(map(_changes_things_unasked, offered)):
            return True
    return False


def _changes_things_unasked(tool: Tool) -> bool:
    return not (tool.definition or {}).get("read_only") and tool.effective_policy == Tool.Policy.ALLOW
