"""What relies on an LLM config, a service, an embedder or a knowledge base, and would miss it."""

from collections import defaultdict

from django.utils.translation import gettext as _

from agents.models import AgentVersion, Embedder, KnowledgeBase, LLMConfig, MCPService
from agents.models.behaviour import Behaviour

Connection = LLMConfig | MCPService | Embedder | KnowledgeBase


def users_of(row: Connection) -> list[str]:
    """What would break without it, and so keeps it from being deleted."""
    if isinstance(row, Embedder):
        return [_("the knowledge base “%s”") % base for base in row.bases.all()]
    agents = list(row.agents.all())
    users = [_("the agent “%s”") % agent for agent in agents]
    for draft in AgentVersion.objects.filter(is_open_draft=True).exclude(agent__in=agents).select_related("agent"):
        if _names(draft.behaviour, row):
            users.append(_("the draft of “%s”") % draft.agent)
    if isinstance(row, LLMConfig):
        users += [_("“%s”, as its fallback") % llm for llm in LLMConfig.objects.filter(fallback=row)]
    return users


def callers_of(row: Connection) -> list[str]:
    """Programs that would break without it."""
    if not (isinstance(row, LLMConfig) and row.chat_api):
        return []
    if row.is_default:
        return [_("requests to the chat API that name it or no model, since it is the default")]
    return [_("requests to the chat API that name it")]


def lost_with(row: Connection) -> list[str]:
    """What deleting it would end, although nothing keeps it from being deleted."""
    if isinstance(row, Embedder):
        return []
    lost = [*callers_of(row), *_rollbacks_needing(row)]
    if isinstance(row, MCPService) and row.protocol == "stdio":
        lost.append(_("the files that it saved for its users"))
    return lost


def _rollbacks_needing(row: Connection) -> list[str]:
    numbers = defaultdict(list)
    for version in AgentVersion.objects.exclude(number=None).select_related("agent").order_by("pk").iterator(100):
        if _names(version.behaviour, row):
            numbers[version.agent].append(str(version.number))
    text = _("rollbacks of “%(agent)s” to version %(numbers)s")
    return [text % {"agent": agent, "numbers": ", ".join(each)} for agent, each in numbers.items()]


def _names(behaviour: Behaviour, row: Connection) -> bool:
    if isinstance(row, LLMConfig):
        return behaviour.llm.id == row.pk
    if isinstance(row, KnowledgeBase):
        return any(base.id == row.pk for base in behaviour.knowledge)
    return any(choice.service.id == row.pk for choice in behaviour.mcp_services)
