"""OpenAI's Responses API. The provider stores nothing, so each request carries the whole chat."""

from typing import Any

from django.utils.translation import gettext_lazy as _

from agents.llm.bodies import ImageText, Item, Run, Runs
from agents.llm.config import forced_name, output_limit
from agents.llm.openai_responses.reply import ResponsesReply
from agents.llm.presets import Quirks
from agents.llm.prompts import arguments_text, with_images_after_results
from agents.llm.wire import Request, SentView, Wire, WireReply
from agents.runtime.memos import memoized
from agents.runtime.model import AnsweredCall, AssistantMessage, Exchange, Image, Prompt, ToolSpec, UserMessage


class ResponsesWire(Wire):
    label = _("Responses")
    messages_field = "input"
    takes_stop = False

    def request(self, prompt: Prompt, parameters: dict[str, Any], quirks: Quirks) -> Request:
        runs = []
        if parameters.get("response_format") == {"type": "json_object"}:
            # OpenAI refuses this format unless the input has the word, and does not look in the instructions.
            runs.append(Run([{"type": "message", "role": "system", "content": _content("Answer in JSON.", ())}]))
        dialect = quirks.takes_images_in_results, quirks.takes_user_after_tool
        items = Runs(runs + [_exchange(exchange, *dialect) for exchange in prompt.exchanges])
        body = {"include": ["reasoning.encrypted_content"], **_translated(parameters), "input": items, "store": False}
        if prompt.system:
            body["instructions"] = prompt.system
        if prompt.tools:
            body["tools"] = [*body.get("tools", ()), *map(_tool, prompt.tools)]
        return Request("responses", body)

    def reader(self, request: Request) -> WireReply:
        return ResponsesReply(output_limit(request.body))

    def describe(self, body: dict[str, Any]) -> SentView | None:
        if "input" not in body:
            return None
        rest = dict(body)
        messages = rest.pop("input")
        if "instructions" in rest:
            messages = [{"role": "instructions", "content": rest.pop("instructions")}, *messages]
        tools = [(tool.get("name", tool["type"]), tool) for tool in rest.pop("tools", [])]
        return SentView(
            messages, tools, rest, [item for item in messages if item.get("type") == "function_call_output"]
        )


def _translated(parameters: dict[str, Any]) -> dict[str, Any]:
    """Parameters written for Chat Completions keep working when a config changes its API."""
    parameters = {name: value for name, value in parameters.items() if name != "stream_options"}
    for name in ("max_tokens", "max_completion_tokens"):
        if name in parameters:
            parameters.setdefault("max_output_tokens", parameters.pop(name))
    for name, group, member in (("reasoning_effort", "reasoning", "effort"), ("verbosity", "text", "verbosity")):
        if name in parameters:
            parameters[group] = {member: parameters.pop(name), **(parameters.get(group) or {})}
    if isinstance(wanted := parameters.pop("response_format", None), dict):
        flat = {"type": wanted.get("type"), **wanted.get("json_schema", {})}
        parameters["text"] = {**(parameters.get("text") or {}), "format": flat}
    if name := forced_name(parameters):
        parameters["tool_choice"] = {"type": "function", "name": name}
    if isinstance(reasoning := parameters.get("reasoning", {}), dict):
        parameters["reasoning"] = {"summary": "auto", **reasoning}  # OpenAI shows none of it unless asked
    return parameters


@memoized
def _exchange(exchange: Exchange, takes_images_in_results: bool, takes_user_after_tool: bool) -> Run:
    if not takes_images_in_results:
        exchange = with_images_after_results(exchange, takes_user_after_tool)
    items: list[Item] = []
    for message in exchange:
        items += [_user(message)] if isinstance(message, UserMessage) else _round(message)
    return Run(items)


@memoized
def _tool(tool: ToolSpec) -> Item:
    """This API defaults to strict schemas, which would make every optional argument a required one."""
    return Item({"type": "function", **tool.as_json(), "strict": tool.is_strict})


@memoized
def _user(message: UserMessage) -> Item:
    return Item({"type": "message", "role": "user", "content": _content(message.text, message.images)})


def _output(call: AnsweredCall) -> str | list[dict[str, Any]]:
    return _content(call.result, call.images) if call.images else call.result


def _content(text: str, images: tuple[Image, ...]) -> list[dict[str, Any]]:
    parts: list[dict[str, Any]] = [{"type": "input_text", "text": text}] if text else []
    return parts + [{"type": "input_image", "image_url": ImageText(image), "detail": "auto"} for image in images]


@memoized
def _round(message: AssistantMessage) -> list[Item]:
    """A reasoning item is refused without the item that followed it, so each one travels in that item's echo."""
    items = []
    if message.text:
        item = {"type": "message", "role": "assistant", "content": message.text, **message.echo.get("item", {})}
        if "id" in item:
            item["status"] = "completed"
            item["content"] = [{"type": "output_text", "text": message.text, "annotations": []}]
        items += [*message.echo.get("reasoning", []), item]
    for call in message.calls:
        item = {"type": "function_call", "call_id": call.call_id, "name": call.name, "arguments": arguments_text(call)}
        items += [*call.echo.get("reasoning", []), item | call.echo.get("item", {})]
    items += [
        {"type": "function_call_output", "call_id": call.call_id, "output": _output(call)} for call in message.calls
    ]
    return list(map(Item, items))
