"""The prompts that an agent's services have for its users: who gets which, and asking for them."""

import asyncio
import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from django.db.models import Q

from agents.models import Agent, MCPService, Tool
from agents.models.behaviour import Behaviour
from agents.models.tool import PROMPTS
from agents.runtime.parts import NoticeCode
from agents.runtime.snapshots import ServiceSnapshot
from agents.runtime.tools import ToolResult
from agents.tool_kinds import KINDS
from agents.tools.caller import Caller
from chatproject.core.background import spawn_in_language
from chatproject.core.database import query
from chatproject.core.late_imports import imported

_KIND = "agents.tools.mcp"  # the one that has prompts
STRAGGLER_SECONDS = 3  # how long one service's prompts are kept back for the others'


@dataclass(frozen=True)
class Argument:
    name: str  # the server's own. Only the other texts have their secrets masked, and may be shown
    title: str
    description: str
    required: bool

    @property
    def key(self) -> str:
        return f"argument-{_key(self.name)}"


@dataclass(frozen=True)
class ServerPrompt:
    name: str  # as in Argument
    title: str
    description: str
    arguments: tuple[Argument, ...]

    @property
    def key(self) -> str:
        return _key(self.name)


class PromptError(Exception):
    """Has either words for the user, or the notice that a turn would give about the service."""

    def __init__(self, message: str = "", notice: NoticeCode | None = None) -> None:
        super().__init__(message)
        self.notice = notice


@dataclass(frozen=True)
class PromptList:
    service: ServiceSnapshot
    prompts: tuple[ServerPrompt, ...] = ()
    is_cut: bool = False
    error: PromptError | None = None
    is_late: bool = False  # it was not waited for


def prompting_service_ids() -> set[int]:
    """From the database alone. A service that was never reached may turn out to have prompts."""
    rows = Tool.objects.filter(name=PROMPTS).select_related("service").defer("service__config")
    accepted = [row.service_id for row in rows if is_open(row, row.service.approval)]
    protocols = [protocol for protocol, kind in KINDS.items() if kind.package == _KIND]
    services = MCPService.objects.filter(Q(pk__in=accepted) | Q(pinned_at=None), is_active=True, protocol__in=protocols)
    return set(services.values_list("pk", flat=True))


def is_open(row: Tool, approval: str) -> bool:
    is_off = row.policy_under(approval, read_only=False) == Tool.Policy.OFF
    return row.is_listed and bool(row.accepted_digests) and not is_off


def agents_with_prompts(agents: Sequence[Agent]) -> list[Agent]:
    """As they are published."""
    if not (prompting_ids := prompting_service_ids()):
        return []
    chosen = defaultdict(list)
    tools = Agent.tools.through.objects.filter(agent__in=agents, tool__service__in=prompting_ids)
    for agent_id, service_id, name in tools.values_list("agent", "tool__service", "tool__name"):
        chosen[agent_id, service_id].append(name)
    links = Agent.mcp_services.through.objects.filter(agent__in=agents, mcpservice__in=prompting_ids)
    found = {link[0] for link in links.values_list("agent", "mcpservice") if _are_chosen(chosen[link])}
    return [agent for agent in agents if agent.pk in found]


def draft_has_prompts(agent: Agent) -> bool:
    draft = agent.open_draft()
    behaviour = draft.behaviour if draft else Behaviour.published(agent)
    prompting_ids = prompting_service_ids()
    return any(each.service.id in prompting_ids and _are_chosen(each.tools) for each in behaviour.mcp_services)


def _are_chosen(only_tools: Collection[str]) -> bool:
    """A prompt can hold the server's data, so an agent that is limited to some tools has to name them too."""
    return not only_tools or PROMPTS in only_tools


async def list_prompts(services: Sequence[ServiceSnapshot], caller: Caller, *, wait: bool = False) -> list[PromptList]:
    """Asks those of an agent's `services` that give it prompts, side by side. With `wait`, none is left as late."""
    prompting_ids = await query(prompting_service_ids)
    asked = [each for each in services if each.id in prompting_ids and _are_chosen(each.only_tools)]
    # A late one is not cancelled: it ends by its own time limit, and a server that was starting is then ready.
    answers = [spawn_in_language(_list_of(service, caller)) for service in asked]
    for answer in asyncio.as_completed(answers):
        if (await answer).prompts and not wait:
            await asyncio.wait(answers, timeout=STRAGGLER_SECONDS)
            break
    return [
        answer.result() if answer.done() else PromptList(service, is_late=True)
        for service, answer in zip(asked, answers, strict=True)
    ]


async def _list_of(service: ServiceSnapshot, caller: Caller) -> PromptList:
    try:
        return await (await imported(f"{_KIND}.prompts")).list_prompts(service, caller)
    except PromptError as error:
        return PromptList(service, error=error)


async def fill_in(service: ServiceSnapshot, prompt: ServerPrompt, values: dict[str, str], caller: Caller) -> ToolResult:
    """The text and files of a prompt from `list_prompts`. Raises PromptError."""
    return await (await imported(f"{_KIND}.prompts")).get_prompt(service, prompt.name, values, caller)


def _key(name: str) -> str:
    """Stands for a name in a form, whatever its characters."""
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:16]
