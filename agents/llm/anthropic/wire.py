"""Anthropic's Messages API, and the body of a request to it."""

from typing import Any

from django.utils.translation import gettext_lazy as _

from agents.llm.anthropic.prefixes import extended
from agents.llm.anthropic.reply import AnthropicReply
from agents.llm.bodies import ImageText, Item, Run, Runs
from agents.llm.config import OUTPUT_LIMITS, forced_name, output_limit
from agents.llm.presets import Quirks
from agents.llm.wire import Request, SentView, Wire, WireReply
from agents.runtime.client_options import ClientOptions
from agents.runtime.instructions import split_system
from agents.runtime.memos import memoized
from agents.runtime.model import AnsweredCall, AssistantMessage, Exchange, Image, Prompt, ToolSpec, UserMessage

Block = dict[str, Any]

_ANSWER_TOKENS = 8192  # beyond a budget for thinking, which the limit must exceed
_TOOL_CHOICES = {"auto": "auto", "none": "none", "required": "any"}


class AnthropicWire(Wire):
    label = _("Anthropic Messages")
    messages_field = "messages"
    version_path = "/v1"
    takes_cache_control = True

    def headers(self, api_key: str) -> dict[str, str]:
        # Anthropic takes the key as a bearer token too, but some servers that imitate it do not.
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": api_key} if api_key else {})

    def request(self, prompt: Prompt, parameters: dict[str, Any], quirks: Quirks) -> Request:
        body = _translated(parameters, quirks)
        if _rules_out_thinking(prompt.options, body):
            del body["thinking"]
        tools = list(map(_tool, prompt.tools))
        common, personal = (list(map(Item, _content(text, ()))) for text in split_system(prompt.system))
        prefix = extended("", [*common, *personal, *tools])
        if (mark := body.get("cache_control")) and (shared := common or tools):  # by this agent's other chats
            shared[-1] = Item(shared[-1] | {"cache_control": mark})
        body |= {name: value for name, value in (("tools", tools), ("system", common + personal)) if value}
        runs = []
        for exchange in prompt.exchanges:
            run, prefix = _exchange(exchange, prefix, mark)
            runs.append(run)
        return Request("messages", body | {"messages": Runs(runs)}, prefix)

    def reader(self, request: Request) -> WireReply:
        return AnthropicReply(request.prefix)

    def describe(self, body: dict[str, Any]) -> SentView | None:
        """Chat Completions has `messages` too. Theirs are all lists only where one has an `image_url`."""
        contents = [each.get("content") for each in body.get("messages", ())]
        if not contents or not all(isinstance(content, list) for content in contents):
            return None
        if any(block["type"] == "image_url" for content in contents for block in content):
            return None
        rest = dict(body)
        messages = rest.pop("messages")
        results = [block for each in messages for block in each["content"] if block["type"] == "tool_result"]
        shown = [{"role": "system", "content": block["text"]} for block in rest.pop("system", ())]
        shown += map(_readable, messages)
        return SentView(shown, [(tool["name"], tool) for tool in rest.pop("tools", [])], rest, results)


def _readable(message: dict[str, Any]) -> dict[str, Any]:
    match message["content"]:
        case [{"type": "text", "text": text}]:
            return message | {"content": text}
    return message


def _translated(parameters: dict[str, Any], quirks: Quirks) -> dict[str, Any]:
    """Parameters written for Chat Completions keep working when a config changes its API."""
    left_out = {*OUTPUT_LIMITS, "stream_options", "system", *quirks.refuses}
    body = {name: value for name, value in parameters.items() if name not in left_out}
    thinking = body.get("thinking")
    budget = thinking.get("budget_tokens") if isinstance(thinking, dict) else None
    least = budget + _ANSWER_TOKENS if isinstance(budget, int) else 0
    body["max_tokens"] = output_limit(parameters) or max(quirks.default_output_tokens, least)
    if stop := body.pop("stop", None):
        stops = [*(body.get("stop_sequences") or ()), *([stop] if isinstance(stop, str) else stop)]
        body["stop_sequences"] = [each for each in dict.fromkeys(stops) if each.strip()] or None  # or it is refused
    match body.pop("response_format", None):  # this API has no json_object, for which the prompt has to do
        case {"json_schema": {"schema": schema}}:
            wanted = {"type": "json_schema", "schema": schema}
            body["output_config"] = {**body.get("output_config", {}), "format": wanted}
    if effort := body.pop("reasoning_effort", None):
        body["output_config"] = {"effort": effort, **body.get("output_config", {})}
    if isinstance(choice := body.get("tool_choice"), str):
        body["tool_choice"] = {"type": _TOOL_CHOICES.get(choice, choice)}
    if name := forced_name(parameters):
        body["tool_choice"] = {"type": "tool", "name": name}
    if body.pop("parallel_tool_calls", None) is False:
        body["tool_choice"] = {"type": "auto", "disable_parallel_tool_use": True, **body.get("tool_choice", {})}
    return body


def _rules_out_thinking(options: ClientOptions, body: dict[str, Any]) -> bool:
    """Claude cannot think before a call that is forced, or within a limit that its budget would fill."""
    thinking = body.get("thinking")
    if not isinstance(thinking, dict) or thinking.get("type") == "disabled":
        return False
    budget = thinking.get("budget_tokens")
    return options.must_call or bool(options.max_tokens and isinstance(budget, int) and body["max_tokens"] <= budget)


@memoized
def _exchange(exchange: Exchange, prefix: str, mark: Any) -> tuple[Run, str]:
    """Its messages, and the prefix that ends with them."""
    messages: list[Item] = []
    for message in exchange:
        if isinstance(message, UserMessage):
            items = [_user(message)]
        else:
            if mark and message.is_cache_stop:
                messages[-1] = _marked(messages[-1], mark)
            items = _round(message, message.echo.get("prefix") == prefix)
        prefix = extended(prefix, items)
        messages += items
    return Run(messages), prefix


def _marked(message: Item, cache_control: Any) -> Item:
    *blocks, last = message["content"]
    return Item(message | {"content": [*blocks, last | {"cache_control": cache_control}]})


@memoized
def _tool(tool: ToolSpec) -> Item:
    return Item({"name": tool.name, "description": tool.description, "input_schema": tool.parameters} | tool.strictness)


@memoized
def _user(message: UserMessage) -> Item:
    return Item({"role": "user", "content": _content(message.text, message.images)})


@memoized
def _round(message: AssistantMessage, signatures_hold: bool) -> list[Item]:
    layout = message.echo["blocks"] if signatures_hold else []
    items = [Item({"role": "assistant", "content": _blocks(message, layout)})]
    if message.calls:
        items.append(Item({"role": "user", "content": [_result(call) for call in message.calls]}))
    return items


def _content(text: str, images: tuple[Image, ...]) -> list[Block]:
    """Images go first, as Anthropic advises. A text of spaces alone is refused."""
    blocks: list[Block] = []
    for image in images:
        data = ImageText(image, is_url=False)
        blocks.append({"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": data}})
    return [*blocks, {"type": "text", "text": text}] if text.strip() else blocks


def _blocks(message: AssistantMessage, layout: list[Block]) -> list[Block]:
    """Its blocks, in the order of `layout` for as far as that goes."""
    text, calls = message.text, [_call(call) for call in message.calls]
    last_text = next((block for block in reversed(layout) if block["type"] == "text"), None)
    blocks: list[Block] = []
    for block in layout:
        if block["type"] == "text":
            chars = len(text) if block is last_text else block["chars"]
            blocks += _content(text[:chars], ())
            text = text[chars:]
        elif block["type"] == "tool_use":
            blocks += calls[:1]
            del calls[:1]
        else:
            blocks.append(block)
    return [*blocks, *_content(text, ()), *calls]


def _call(call: AnsweredCall) -> Block:
    return {"type": "tool_use", "id": call.call_id, "name": call.name, "input": call.arguments}


def _result(call: AnsweredCall) -> Block:
    content = _content(call.result, call.images) if call.images else call.result
    block: Block = {"type": "tool_result", "tool_use_id": call.call_id, "content": content}
    if call.is_error and not call.images:  # a failed result may hold only text
        block["is_error"] = True
    return block
