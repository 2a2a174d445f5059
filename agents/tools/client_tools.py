"""A turn's tools with those of the calling program beside them. Their calls are handed back to it, and never run."""

from collections.abc import Sequence
from typing import Any

from agents.runtime.calls import Tools
from agents.runtime.client_options import CLIENT, ClientTool
from agents.runtime.parts import Notice
from agents.runtime.tools import CallListener, OfferedTool, ToolResult
from agents.tools.names import offered_names

_SERVICE = "client"


class WithClientTools:
    """In a clash the program's tool gets another name, so that it cannot take the place of one that staff chose."""

    def __init__(self, others: Tools, own: Sequence[ClientTool]) -> None:
        self._others = others
        taken = [tool.offered_name for tool in others.tools]
        names = offered_names([(_SERVICE, tool.name) for tool in own], taken)
        self.tools = (*others.tools, *(_offered(tool, names[_SERVICE, tool.name]) for tool in own))
        self.instructions = others.instructions

    @property
    def notices(self) -> tuple[Notice, ...]:
        return self._others.notices

    async def call(self, tool: OfferedTool, arguments: dict[str, Any], listener: CallListener) -> ToolResult:
        return await self._others.call(tool, arguments, listener)

    def close(self) -> None:
        self._others.close()


def _offered(tool: ClientTool, name: str) -> OfferedTool:
    description = tool.description or tool.name  # some providers refuse an empty one
    if name != tool.name:
        description = f"(The calling program knows this tool as {tool.name}.) {description}"
    return OfferedTool(
        offered_name=name,
        name=tool.name,
        service=_SERVICE,
        service_id=CLIENT,
        description=description,
        parameters=tool.parameters,
        is_strict=tool.is_strict,
        read_only=True,  # nothing changes here
        needs_approval=False,
    )
