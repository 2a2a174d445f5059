"""Calls to hidden tools. Only the model sees `use_tool`: everywhere else a call has its real name and arguments."""

from collections.abc import Sequence
from dataclasses import replace

from agents.runtime.model import AnsweredCall, AssistantMessage, Prompt, RequestedCall, UserMessage
from agents.runtime.tools import OfferedTool

USE_TOOL = "use_tool"


def through_use_tool(prompt: Prompt) -> Prompt:
    """Past calls as the model is to make them. Some providers refuse a call to a tool that the request lacks."""
    in_view = frozenset(tool.name for tool in prompt.tools)
    if USE_TOOL not in in_view:
        return prompt

    def wrapped(call: AnsweredCall) -> AnsweredCall:
        if call.name in in_view:
            return call
        return replace(call, name=USE_TOOL, arguments={"name": call.name, "arguments": call.arguments})

    def rewritten(message: UserMessage | AssistantMessage) -> UserMessage | AssistantMessage:
        if isinstance(message, UserMessage) or all(call.name in in_view for call in message.calls):
            return message
        if in_view not in message.memo:
            message.memo[in_view] = replace(message, calls=tuple(map(wrapped, message.calls)))
        return message.memo[in_view]

    return replace(prompt, exchanges=tuple(tuple(map(rewritten, exchange)) for exchange in prompt.exchanges))


def real_call(call: RequestedCall, tools: Sequence[OfferedTool]) -> RequestedCall | None:
    """What a `use_tool` stands for. If that is not clear, `use_tool` itself runs, and says what is wrong."""
    if call.name != USE_TOOL or call.problem:
        return None
    beside = dict(call.arguments)
    name, arguments = beside.pop("name", None), beside.pop("arguments", None)
    if arguments in (None, ""):  # small models put them beside the name
        arguments, beside = beside, {}
    is_known = name != USE_TOOL and any(tool.offered_name == name for tool in tools)
    if not is_known or beside or not isinstance(arguments, dict):
        return None
    return replace(call, name=name, arguments=arguments)


def was_shown(tool: OfferedTool, prompt: Prompt) -> bool:
    """Whether an earlier result gave the model this tool's name and the names of all its arguments."""
    names = [tool.offered_name, *tool.parameters.get("properties", {})]
    rounds = (message for message in prompt.messages if isinstance(message, AssistantMessage))
    return any(all(name in call.result for name in names) for each in rounds for call in each.calls)
