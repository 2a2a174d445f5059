"""Tools and their results, in no SDK's terms."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

from agents.runtime.memos import HasMemo, memoized
from agents.runtime.model import Prompt, ToolSpec
from agents.runtime.result_tables import ResultTable
from agents.runtime.sources import Source


def tool_identity(digest: str, connection: str) -> str:
    """Changes with what a tool is, and with where it leads."""
    return digest[:16] + connection[:16]


def may_be_json(text: str) -> bool:
    """Whether an argument could be an object or a list. A tool's `decode` leaves any other alone."""
    return text.lstrip().startswith(("{", "["))


@dataclass(frozen=True, kw_only=True)
class OfferedTool:
    offered_name: str  # acceptable to every provider, and unique among the agent's tools
    name: str  # the server's own
    service: str
    service_id: int
    description: str
    parameters: dict[str, Any]  # the schema as providers take it
    schema: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)  # as its server wrote it
    # From the arguments that a model wrote to those that it meant, by the tool's own schema.
    decode: Callable[[dict[str, Any]], dict[str, Any]] = field(default=dict, compare=False, repr=False)
    digest: str = ""  # of its definition
    connection: str = ""  # a digest of where its service leads. Built-in tools have neither
    server: str = ""  # rules hold for all services that share it
    is_strict: bool = False  # as in ToolSpec
    read_only: bool
    needs_approval: bool
    can_be_allowed: bool = False  # by a user, for a whole chat
    # It can run unasked without staff having said so, and may reach outside, so an address could carry data out.
    checks_addresses: bool = False
    sends_arguments: bool = True  # otherwise they only pick among what the service says, and no result can echo them
    in_view: bool = False  # staff want it sent even where others are hidden
    is_hidden: bool = False  # the model finds it with find_tools, and calls it with use_tool
    # Holds its spec. Where that is its service's definition, the spec and its memo outlast the turn.
    keeper: HasMemo = field(default_factory=HasMemo, compare=False, repr=False)
    # From arguments, and what the model has been shown, to why the call must not run, or to "".
    check: Callable[[dict[str, Any], Prompt], str] | None = field(default=None, compare=False, repr=False)

    @property
    def identity(self) -> str:
        return tool_identity(self.digest, self.connection)

    @cached_property
    def spec(self) -> ToolSpec:
        return _spec(self.keeper, self.offered_name, self.description, self.parameters, self.is_strict)


@memoized
def _spec(_keeper: HasMemo, name: str, description: str, parameters: dict[str, Any], is_strict: bool) -> ToolSpec:
    return ToolSpec(name, description, parameters, is_strict)


@dataclass(frozen=True)
class ResultFile:
    name: str
    media_type: str
    data: bytes = field(repr=False)
    is_mentioned: bool = True  # whether the model is told that the user has it
    is_seen: bool = True  # whether the model gets a copy, if it is an image


@dataclass(frozen=True)
class ToolResult:
    text: str  # what the model is told, files described
    outcome: Literal["ok", "error", "skipped", "unknown"]
    files: tuple[ResultFile, ...] = ()
    sources: tuple[Source, ...] = ()
    table: ResultTable | None = None
    is_service_down: bool = False  # so it was skipped, and a later try may get through


class StoppedUnrun(asyncio.CancelledError):
    """The cancellation of a call that was still waiting, so that its tool cannot have run."""


class CallListener(Protocol):
    """Hears from a tool while it runs."""

    def progress(self, progress: float, total: float | None, message: str) -> None: ...

    async def ask(self, message: str, schema: dict[str, Any]) -> dict[str, Any] | None:
        """The user's answer to a form, or None if they decline or nobody is there to ask."""

    async def offer_link(self, message: str, url: str) -> bool:
        """Whether the user has been to that page and wants the call to go on. The model is not told the address."""

    async def ask_for_scopes(self, message: str, scopes: tuple[str, ...]) -> bool:
        """Whether the user says that they have granted these. Cancel it on seeing the grant."""

    def turned_away(self) -> AbstractAsyncContextManager[None]:
        """For the questions that follow a refusal. After a crash within it, the call is known not to have run."""
