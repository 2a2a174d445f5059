"""Tools that answer from a script. Nothing here can reach a service."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.utils.translation import gettext as _

from agents.runtime.parts import Notice
from agents.runtime.snapshots import ServiceSnapshot
from agents.runtime.tools import CallListener, OfferedTool, ToolResult
from agents.tools.caller import Caller
from agents.tools.instructions import instructions_for
from agents.tools.toolbox import accepted_offer, offered_tools
from conversations.evals.scripts.checks import same_value
from conversations.evals.scripts.format import Recording
from conversations.evals.scripts.results import Failure, written_call

NOT_RECORDED = "No result is recorded for this call, so it was not run."


class RecordedTools:
    """For one turn. The model is offered the definitions that staff accepted, under the names it always gets."""

    def __init__(self, recordings: Sequence[Recording]) -> None:
        self.tools: tuple[OfferedTool, ...] = ()
        self.instructions = ""
        self.notices: tuple[Notice, ...] = ()
        self._recordings = recordings
        self._used: set[int] = set()
        self._unrecorded: list[str] = []
        self._never_listed: list[str] = []

    async def open(self, services: Sequence[ServiceSnapshot], caller: Caller) -> "RecordedTools":
        offers = [await accepted_offer(service, caller) for service in services]
        self._never_listed = [offer.service.name for offer in offers if not offer.listing]
        self.tools = offered_tools(offers)
        self.instructions = instructions_for(offers, self.tools)
        return self

    async def call(self, tool: OfferedTool, arguments: dict[str, Any], listener: CallListener) -> ToolResult:
        if result := self.result_for(tool.name, arguments):
            return result
        self._unrecorded.append(written_call(tool.name, arguments))
        return ToolResult(NOT_RECORDED, "skipped")

    def result_for(self, name: str, arguments: dict[str, Any]) -> ToolResult | None:
        """Recordings that fit are used in their order, and the last of them again after that."""
        fitting = [index for index, each in enumerate(self._recordings) if _fits(each, name, arguments)]
        if not fitting:
            return None
        index = next((index for index in fitting if index not in self._used), fitting[-1])
        self._used.add(index)
        return ToolResult(self._recordings[index].result, "error" if self._recordings[index].is_error else "ok")

    def close(self) -> None:
        """There is no connection to give up."""

    def failures(self) -> Iterator[Failure]:
        for name in self._never_listed:
            actual = _("It has never listed any. Press “Save and test” on its page in the admin.")
            yield Failure(expected=_("the tools of “%s”") % name, actual=actual)
        recorded = ", ".join(written_call(each.tool, each.arguments) for each in self._recordings) or _("none")
        for call in self._unrecorded:
            yield Failure(expected=_("only calls with a recorded result: %s") % recorded, actual=call)


def _fits(recording: Recording, tool: str, arguments: dict[str, Any]) -> bool:
    return recording.tool == tool and (recording.arguments is None or same_value(recording.arguments, arguments))
