"""OpenAI's Chat Completions API, and the body of a request to it."""

from itertools import pairwise
from typing import Any, NamedTuple

from django.utils.translation import gettext_lazy as _

from agents.llm.bodies import ImageText, Item, Run, Runs
from agents.llm.openai_chat.reply import ChatReply
from agents.llm.presets import Quirks
from agents.llm.prompts import arguments_text, with_images_after_results
from agents.llm.wire import Request, SentView, Wire, WireReply
from agents.runtime.memos import memoized
from agents.runtime.model import AnsweredCall, AssistantMessage, Exchange, Prompt, ToolSpec, UserMessage

# Gemini takes this in place of a signature, for calls that it did not make itself.
GEMINI_STAND_IN_SIGNATURE = "skip_thought_signature_validator"


class _Dialect(NamedTuple):
    """The quirks that bear on a past round. Others change with each request."""

    refuses: frozenset[str]
    needs_reasoning: bool
    needs_signature: bool
    takes_user_after_tool: bool


class ChatWire(Wire):
    label = _("Chat Completions")
    messages_field = "messages"
    sampling = ("temperature", "top_p", "presence_penalty", "frequency_penalty", "seed")

    def request(self, prompt: Prompt, parameters: dict[str, Any], quirks: Quirks) -> Request:
        system: list[dict[str, Any]] = [{"role": "system", "content": prompt.system}] if prompt.system else []
        if (mark := parameters.get("cache_control")) and system:  # what this agent's other chats begin with too
            system = [_marked(system[0], mark)]
        dialect = _Dialect(quirks.refuses, quirks.needs_reasoning, quirks.needs_signature, quirks.takes_user_after_tool)
        messages = Runs([Run(system), *(_exchange(exchange, dialect, mark) for exchange in prompt.exchanges)])
        body = {"stream_options": {"include_usage": True}, **parameters, "messages": messages}
        body.pop("tools", None)  # the drawing tool, which only the Responses API has
        if prompt.tools:
            body["tools"] = list(map(_tool, prompt.tools))
        return Request("chat/completions", body)

    def reader(self, request: Request) -> WireReply:
        return ChatReply()

    def describe(self, body: dict[str, Any]) -> SentView | None:
        if "messages" not in body:
            return None
        rest = dict(body)
        tools = [(tool["function"]["name"], tool) for tool in rest.pop("tools", [])]
        messages = rest.pop("messages")
        # Only a tool's images follow its result as the user's message.
        after_tool = [now for before, now in pairwise(messages) if (before["role"], now["role"]) == ("tool", "user")]
        return SentView(messages, tools, rest, [each for each in messages if each["role"] == "tool"] + after_tool)


@memoized
def _exchange(exchange: Exchange, dialect: _Dialect, mark: Any) -> Run:
    messages: list[Item] = []
    for message in with_images_after_results(exchange, dialect.takes_user_after_tool):  # a tool message takes only text
        if isinstance(message, UserMessage):
            messages.append(_user(message))
        else:
            if mark and message.is_cache_stop:
                messages[-1] = _marked(messages[-1], mark)
            messages += _round(message, dialect)
    return Run(messages)


def _marked(message: dict[str, Any], cache_control: Any) -> Item:
    """Ask for an entry in the cache that ends with this message."""
    content = message["content"]
    *parts, last = _text_parts(content) if isinstance(content, str) else content
    return Item(message | {"content": [*parts, last | {"cache_control": cache_control}]})


@memoized
def _tool(tool: ToolSpec) -> Item:
    return Item({"type": "function", "function": tool.as_json()})


@memoized
def _user(message: UserMessage) -> Item:
    if not message.images:
        return Item({"role": "user", "content": message.text})
    images = [{"type": "image_url", "image_url": {"url": ImageText(image)}} for image in message.images]
    return Item({"role": "user", "content": [*_text_parts(message.text), *images]})


@memoized
def _round(message: AssistantMessage, dialect: _Dialect) -> list[Item]:
    results = [Item({"role": "tool", "tool_call_id": call.call_id, "content": call.result}) for call in message.calls]
    return [Item(_assistant(message, dialect)), *results]


def _assistant(message: AssistantMessage, dialect: _Dialect) -> dict[str, Any]:
    wire: dict[str, Any] = {"role": "assistant"}
    if message.text:
        wire["content"] = message.text
    if message.calls:
        wire["tool_calls"] = [_call(call, at == 0, dialect) for at, call in enumerate(message.calls)]
    return wire | _accepted(_thinking(message, dialect), dialect)


def _thinking(message: AssistantMessage, dialect: _Dialect) -> dict[str, Any]:
    """Reasoning goes back in the field it came in, where the model builds on it: beside its calls."""
    fields: dict[str, Any] = {name: message.echo.get(name) for name in ("reasoning_details", "extra_content")}
    if dialect.needs_reasoning:
        return fields | {"reasoning_content": message.reasoning or " "}  # an empty string counts as missing
    name = message.echo.get("reasoning_field")
    if not (name and message.calls and message.reasoning) or fields["reasoning_details"]:
        return fields
    if name != "content":
        return fields | {name: message.reasoning}
    thinking = {"type": "thinking", "thinking": _text_parts(message.reasoning)}  # Mistral
    return fields | {"content": [thinking, *_text_parts(message.text)]}


def _text_parts(text: str) -> list[dict[str, Any]]:
    return [{"type": "text", "text": text}] if text else []


def _call(call: AnsweredCall, is_first: bool, dialect: _Dialect) -> dict[str, Any]:
    wire = {"id": call.call_id, "type": "function", "function": {"name": call.name, "arguments": arguments_text(call)}}
    extra = call.echo.get("extra_content")
    if not extra and is_first and dialect.needs_signature:  # Gemini signs only the first of parallel calls
        extra = {"google": {"thought_signature": GEMINI_STAND_IN_SIGNATURE}}
    return wire | _accepted({"extra_content": extra}, dialect)


def _accepted(fields: dict[str, Any], dialect: _Dialect) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value and name not in dialect.refuses}
