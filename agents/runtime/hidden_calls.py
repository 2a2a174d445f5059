"""Calls to hidden tools. Only the model sees `use_tool`: everywhere else a call has its real name and arguments."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Final

from agents.runtime.memos import memoized
from agents.runtime.model import AnsweredCall, Exchange, Message, Prompt, RequestedCall, Settled, UserMessage
from agents.runtime.tools import OfferedTool

FIND_TOOLS: Final = "find_tools"
USE_TOOL: Final = "use_tool"
MISSED = "The tool was not run, since the arguments do not fit"


def through_use_tool(prompt: Prompt) -> Prompt:
    """Past calls as the model is to make them. Some providers refuse a call to a tool that the request lacks."""
    in_view = frozenset(tool.name for tool in prompt.tools)
    if USE_TOOL not in in_view:
        return prompt
    return replace(prompt, exchanges=tuple(_exchange_with(exchange, in_view) for exchange in prompt.exchanges))


@memoized
def _exchange_with(exchange: Exchange, in_view: frozenset[str]) -> Exchange:
    return Settled(_message_with(message, in_view) for message in exchange)


@memoized
def _message_with(message: Message, in_view: frozenset[str]) -> Message:
    if isinstance(message, UserMessage) or all(call.name in in_view for call in message.calls):
        return message
    return replace(message, calls=tuple(call if call.name in in_view else _wrapped(call) for call in message.calls))


def _wrapped(call: AnsweredCall) -> AnsweredCall:
    return replace(call, name=USE_TOOL, arguments={"name": call.name, "arguments": call.arguments})


def real_call(call: RequestedCall, tools: Sequence[OfferedTool]) -> RequestedCall | None:
    """What a `use_tool` stands for. If that is not clear, `use_tool` itself runs, and says what is wrong."""
    if call.name != USE_TOOL or call.problem:
        return None
    given = dict(call.arguments)
    name = given.pop("name", None)
    tool = next((tool for tool in tools if tool.offered_name == name), None)
    if tool is None or name == USE_TOOL:
        return None
    arguments = _arguments_in(given, tool)
    if not isinstance(arguments, dict):
        return None
    return replace(call, name=name, arguments=arguments)


def _arguments_in(given: dict[str, Any], tool: OfferedTool) -> Any:
    """Small models put them beside the name, wrap them twice, or copy a definition's `service` and `parameters`."""
    declared = tool.parameters.get("properties", {})
    arguments = given.pop("arguments", None)
    if given.get("service") == tool.service and "service" not in declared:
        del given["service"]
    if arguments in (None, "", {}):
        arguments = given
    elif given:
        return None
    for wrapper in ("arguments", "parameters"):
        if isinstance(arguments, dict) and arguments.keys() == {wrapper} and wrapper not in declared:
            arguments = arguments[wrapper]
    return arguments


def is_about_definitions(call: AnsweredCall) -> bool:
    """Such a call reached no service, and its result holds only definitions and what the model wrote."""
    return call.name in (FIND_TOOLS, USE_TOOL) or call.result.startswith(MISSED)
