"""An agent with many tools is sent two in their place: one finds a definition, and the other calls it."""

import asyncio
import json
import math
import re
from dataclasses import replace
from functools import partial
from itertools import accumulate, islice
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from pydantic import BaseModel, ConfigDict, Field

from agents.runtime.builtins import BuiltinTool
from agents.runtime.calls import Tools
from agents.runtime.hidden_calls import FIND_TOOLS, MISSED, USE_TOOL
from agents.runtime.model import AssistantMessage, Prompt
from agents.runtime.snapshots import AgentSnapshot
from agents.runtime.tokens import estimate_tokens, estimate_tool_tokens
from agents.runtime.tools import CallListener, OfferedTool, ToolResult
from agents.tools.builtin.directory import directory_of
from agents.tools.builtin.toolbox import WithBuiltins
from chatproject.core.late_imports import imported

# Below this, hiding saves too little to be worth a model's extra step. See docs/many-tools.md.
HIDDEN_PAST_TOKENS = 12_000
HIDDEN_PAST_COUNT = 100  # OpenAI and others refuse a request with more than 128 tools
_NEVER_HIDDEN_TOKENS = 1000  # the two tools, the directory and one search cost as much
_SHARE_OF_CONTEXT = 1 / 2  # no less, since a small context often means a small model, which is bad at searching
MAX_FOUND = 5
_FOUND_TOKENS = 1500  # five usual definitions. What a search finds is sent again with every later round


class Search(BaseModel):
    query: str = Field(description="What the tool should do, in a few words, or its name")


class Use(BaseModel):
    # Small models leave out whatever is optional. A call without arguments is understood all the same.
    model_config = ConfigDict(json_schema_extra={"required": ["name", "arguments"]})

    name: str = Field(description="The tool's name")
    arguments: Any = Field(None, description="Its arguments", json_schema_extra={"type": "object"})


def with_finder(tools: Tools, agent: AgentSnapshot) -> Tools:
    hideable = [tool for tool in tools.tools if not tool.in_view]
    room_tokens = min(HIDDEN_PAST_TOKENS, (agent.llm.context_tokens or math.inf) * _SHARE_OF_CONTEXT)
    room_tokens = int(max(room_tokens, _NEVER_HIDDEN_TOKENS))
    sizes = accumulate(estimate_tool_tokens(tool.spec) for tool in hideable)
    is_many = len(tools.tools) > HIDDEN_PAST_COUNT or any(size > room_tokens for size in sizes)
    return _WithFinder(tools, agent, room_tokens) if agent.hide_tools and hideable and is_many else tools


class _WithFinder(WithBuiltins):
    def __init__(self, others: Tools, agent: AgentSnapshot, room_tokens: int) -> None:
        find = "Finds the definitions of more tools. Search here before you say that you cannot do something."
        use = "Calls a tool that find_tools has shown you."
        builtins = [BuiltinTool(FIND_TOOLS, find, Search, self._find), BuiltinTool(USE_TOOL, use, Use, self._use)]
        super().__init__(others, builtins)  # type: ignore[arg-type]
        self._all, self._room_tokens = others.tools, room_tokens
        self._purposes = {service.name: service.description for service in agent.services}
        self.tools = (*(tool if tool.in_view else _hidden(tool) for tool in self._all), *self.tools[len(self._all) :])
        directory = directory_of([tool for tool in self.tools if tool.is_hidden], self._purposes, room_tokens // 8)
        self.instructions = "\n\n".join(filter(None, [others.instructions, directory]))

    async def call(self, tool: OfferedTool, arguments: dict[str, Any], listener: CallListener) -> ToolResult:
        result = await super().call(tool, arguments, listener)
        if not tool.is_hidden or result.outcome != "error":
            return result
        misses = await asyncio.to_thread(_misses, tool, arguments)
        return replace(result, text=f"{result.text}\n\nIts definition:\n{_definition(tool)}") if misses else result

    async def _find(self, search: Search) -> ToolResult:
        found = await self._definitions(search.query)
        if not found:
            advice = "Try other words, in the language of the tools' names, or the name of a service."
            return ToolResult(f"No tool matches. {advice}", "ok")
        return ToolResult(f"Call one of these with use_tool, or search again if none fits.\n{found}", "ok")

    async def _use(self, use: Use) -> ToolResult:
        """Runs only if the loop could not tell which call was meant."""
        if any(tool.offered_name == use.name for tool in self._all):
            problem = "Give all of the tool's arguments as one object, in `arguments`."
        else:
            problem = "There is no tool of that name."
        found = await self._definitions(use.name)
        return ToolResult(f"Nothing was run. {problem}\n{found or 'Search with find_tools.'}", "skipped")

    async def _definitions(self, query: str) -> str:
        search = await imported("agents.tools.builtin.tool_search")
        best = await search.search_tools(query, self._all, self._purposes, MAX_FOUND)
        lines: list[str] = []
        for tool in best:
            line = _definition(tool)
            if lines and estimate_tokens("".join([*lines, line])) > min(_FOUND_TOKENS, self._room_tokens // 2):
                line = f"{tool.offered_name} may fit too. Search for that name to see it."
            lines.append(line)
        return "\n".join(lines)


def _hidden(tool: OfferedTool) -> OfferedTool:
    return replace(tool, is_hidden=True, check=partial(_objection, tool))


def _definition(tool: OfferedTool) -> str:
    fields = {"name": tool.offered_name, "service": tool.service} | tool.spec.as_json()
    return json.dumps(fields, ensure_ascii=False, separators=(",", ":"))


def _objection(tool: OfferedTool, arguments: dict[str, Any], prompt: Prompt) -> str:
    misses = _misses(tool, arguments)
    # Many servers take other arguments than they declare. A model that has read the definition may try that, as it
    # can with a tool in view, unless a person would be asked to approve the attempt.
    if misses and not tool.needs_approval and _was_shown(tool, prompt):
        misses = [miss for miss in misses if miss.path or miss.validator not in ("required", "additionalProperties")]
    if not misses:
        return ""
    said = "; ".join(f"{miss.json_path}: {miss.message[:200]}" for miss in misses[:5])
    return f"{MISSED} ({said}). Its definition:\n{_definition(tool)}"


def _was_shown(tool: OfferedTool, prompt: Prompt) -> bool:
    """Whether an earlier result gave the model this tool's name and the names of all its arguments."""
    name = re.compile(rf"(?<![\w-]){re.escape(tool.offered_name)}(?![\w-])")
    arguments = tool.parameters.get("properties", {})
    rounds = (message for message in prompt.messages if isinstance(message, AssistantMessage))
    results = (call.result for each in rounds for call in each.calls)
    return any(all(argument in result for argument in arguments) and name.search(result) for result in results)


def _misses(tool: OfferedTool, arguments: dict[str, Any]) -> list[ValidationError]:
    """Against the schema that the model is shown, which has no reference to follow and no pattern to run."""
    schema = tool.parameters
    if schema.get("properties"):  # a server may ignore a guessed name, and so answer another question than was meant
        schema = {"additionalProperties": False} | schema
    required = schema.get("required", ())
    given = {name: value for name, value in arguments.items() if value is not None or name in required}
    return list(islice(Draft202012Validator(schema).iter_errors(given), 100))
