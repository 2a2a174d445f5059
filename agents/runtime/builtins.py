"""The tools that Agent Chat itself offers, beside those of an agent's services."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel

from agents.runtime.tools import ToolResult

BUILT_IN = 0  # stands where a service's id would

# A service's tool of one of these names is offered under another, so that no name changes in the middle of a chat.
BuiltinName = Literal["search_documents", "read_document", "query_tables", "find_tools", "use_tool", "read_result"]
DOCUMENT_TOOLS = ("search_documents", "read_document")

# These only bring back what was left out to save tokens. They use up no `max_rounds`, and scripts overlook them.
LOOKUPS = frozenset({"find_tools", "read_result"})

# A script's recorded result for a call of a built-in tool, if it has one.
StandIn = Callable[[str, dict[str, Any]], ToolResult | None]

Arguments = TypeVar("Arguments", bound=BaseModel)


@dataclass(frozen=True)
class BuiltinTool(Generic[Arguments]):
    """It only reads what the caller may read, so it never needs approval."""

    name: BuiltinName
    description: str
    arguments: type[Arguments]
    run: Callable[[Arguments], Awaitable[ToolResult]]
