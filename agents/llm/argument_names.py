"""Stand-ins for argument names such as `$filter` and `page[size]`, which only the model sees.

Anthropic fails a whole request over one such name at the top of one tool's schema, also behind a gateway.
"""

import re
from collections import Counter
from dataclasses import replace
from typing import Any, TypeVar

from agents.runtime.memos import memoized
from agents.runtime.model import (
    AnsweredCall,
    AssistantMessage,
    Completed,
    Exchange,
    Message,
    Prompt,
    RequestedCall,
    Settled,
    ToolSpec,
)

AnyCall = TypeVar("AnyCall", AnsweredCall, RequestedCall)
Renames = dict[str, str]

_ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_STEM_CHARS = 56  # leaves room for a number
_GIVEN_TWICE = "An argument was given under two names. Use only the names in the tool's schema, and call again."


class ArgumentNames:
    def __init__(self, tools: tuple[ToolSpec, ...]) -> None:
        found = {tool.name: _stand_ins(tool) for tool in tools}
        self._stand_ins = {tool: renames for tool, renames in found.items() if renames}

    def for_model(self, prompt: Prompt) -> Prompt:
        if not self._stand_ins:
            return prompt
        tools = map(_tool_for_model, prompt.tools)
        exchanges = (_exchange_for_model(exchange, self._stand_ins) for exchange in prompt.exchanges)
        return replace(prompt, tools=tuple(tools), exchanges=tuple(exchanges))

    def for_tools(self, completed: Completed) -> Completed:
        real_names = {tool: {new: old for old, new in each.items()} for tool, each in self._stand_ins.items()}
        calls = (
            real if len(real.arguments) == len(call.arguments) else replace(call, problem=_GIVEN_TWICE)
            for call, real in zip(completed.calls, _renamed(completed.calls, real_names), strict=True)
        )
        return replace(completed, calls=tuple(calls))


@memoized
def _exchange_for_model(exchange: Exchange, by_tool: dict[str, Renames]) -> Exchange:
    return Settled(_message_for_model(message, by_tool) for message in exchange)


@memoized
def _tool_for_model(tool: ToolSpec) -> ToolSpec:
    if not (renames := _stand_ins(tool)):
        return tool
    schema = dict(tool.parameters)
    schema["properties"] = {
        renames.get(name, name): _noting(name, value) if name in renames else value
        for name, value in schema["properties"].items()
    }
    if "required" in schema:
        schema["required"] = [renames.get(name, name) for name in schema["required"]]
    return replace(tool, parameters=schema)


@memoized
def _message_for_model(message: Message, by_tool: dict[str, Renames]) -> Message:
    if isinstance(message, AssistantMessage) and any(call.name in by_tool for call in message.calls):
        return replace(message, calls=_renamed(message.calls, by_tool))
    return message


@memoized
def _stand_ins(tool: ToolSpec) -> Renames:
    names = tool.parameters.get("properties", {})
    renames: Renames = {}
    taken, tries = set(names), Counter[str]()
    for name in sorted(name for name in names if not _ARGUMENT_NAME.fullmatch(name)):
        stand_in = stem = "_".join(_ARGUMENT_NAME.findall(name))[:_STEM_CHARS] or "argument"
        while stand_in in taken:
            tries[stem] += 1
            stand_in = f"{stem}_{tries[stem] + 1}"
        taken.add(stand_in)
        renames[name] = stand_in
    return renames


def _noting(name: str, schema: dict[str, Any]) -> dict[str, Any]:
    """What was taken out can be all that tells two arguments apart, as with `date<` and `date>`."""
    return schema | {"description": f"{schema.get('description', '')} (stands for: {name})".lstrip()}


def _renamed(calls: tuple[AnyCall, ...], by_tool: dict[str, Renames]) -> tuple[AnyCall, ...]:
    return tuple(
        replace(call, arguments={renames.get(name, name): value for name, value in call.arguments.items()})
        if (renames := by_tool.get(call.name))
        else call
        for call in calls
    )
