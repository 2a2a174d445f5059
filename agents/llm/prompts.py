"""Any prompt, as messages in an order and with names that strict providers accept."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import replace

from agents.llm.presets import Quirks
from agents.runtime.memos import memoized
from agents.runtime.model import (
    AnsweredCall,
    AssistantMessage,
    Exchange,
    Message,
    Prompt,
    Settled,
    ToolSpec,
    UserMessage,
    calls_in,
)

_encode = json.JSONEncoder(ensure_ascii=False).encode  # json.dumps would make an encoder for each call
_CALL_ID = re.compile(r"[a-zA-Z0-9]{9}")  # Mistral's rule, which is the narrowest
_NOT_IN_NAMES = re.compile(r"^[^a-zA-Z_]|[^a-zA-Z0-9_-]")
_BEGINNING = UserMessage("(The conversation begins.)")
_NO_REPLY = AssistantMessage(text="(I stopped here, before replying.)")
# Only where a server insists: other models learn to end their own replies with it.
_BEFORE_IMAGES = AssistantMessage(text="(The images of these results follow.)")
_DRAWN = "[The first images here are those that you drew in your last reply.]"
_REMINDER_CHARS = 400  # it is sent again with each round that has images


def tidy(prompt: Prompt, origin: str, quirks: Quirks) -> Prompt:
    """No message is empty, the user speaks first and after each reply, and the model is to speak next.

    Each exchange begins with the user. Only rounds that came from `origin` keep their reasoning and echo.
    """
    system = prompt.system if prompt.system.strip() else ""
    exchanges: list[Exchange] = []
    if system and not quirks.takes_system_role:
        exchanges.append((UserMessage(system),))
        system = ""
    for exchange in _usable_exchanges(prompt, origin if quirks.takes_echo else None, quirks.takes_past_calls):
        if not exchanges and isinstance(exchange[0], AssistantMessage):
            exchanges.append((_BEGINNING,))
        if not exchanges or (_is_answer(exchanges[-1][-1]) and isinstance(exchange[0], UserMessage)):
            exchanges.append(exchange)
        else:
            exchanges[-1] = (*exchanges[-1][:-1], *_alternating([exchanges[-1][-1], exchange[0]]), *exchange[1:])
    if not exchanges:
        exchanges.append((_BEGINNING,))
    if _is_answer(exchanges[-1][-1]):
        exchanges.append((UserMessage("Continue."),))
    tools = prompt.tools
    if limit := quirks.max_description_chars:
        tools = tuple(_briefly_described(tool, limit) for tool in tools)
    return replace(prompt, system=system, exchanges=tuple(exchanges), tools=tools)


def _is_answer(message: Message) -> bool:
    return isinstance(message, AssistantMessage) and not message.calls


def _usable_exchanges(prompt: Prompt, origin: str | None, takes_calls: bool) -> Iterator[Exchange]:
    used_ids: set[str] = set()
    for exchange in prompt.exchanges:
        usable, ids = _usable_alone(exchange, origin, takes_calls)
        if ids is not None and used_ids.isdisjoint(ids):
            used_ids |= ids
        else:
            usable = _usable_exchange(exchange, origin, takes_calls, used_ids)
        if usable:
            yield usable


@memoized
def _usable_alone(exchange: Exchange, origin: str | None, takes_calls: bool) -> tuple[Exchange, set[str] | None]:
    """With the ids of its calls, unless one had to be made up: that depends on the calls before it."""
    ids: set[str] = set()
    usable = _usable_exchange(exchange, origin, takes_calls, ids)
    given = {each for call in calls_in(exchange) for each in (call.call_id, call.echo.get("call_id"))}
    return usable, ids if ids <= given else None


def _usable_exchange(exchange: Exchange, origin: str | None, takes_calls: bool, used_ids: set[str]) -> Exchange:
    messages = list(_usable(exchange, origin, used_ids))
    if not takes_calls:
        messages = [told for message in messages for told in _calls_as_text(message)]
    return Settled(_alternating(messages))


@memoized
def _briefly_described(tool: ToolSpec, chars: int) -> ToolSpec:
    if len(tool.description) <= chars:
        return tool
    return replace(tool, description=tool.description[: chars - 3] + "...")


def with_images_after_results(messages: Exchange, takes_user_after_tool: bool) -> Exchange:
    """For a server that takes images only from the user. `messages` have been through `tidy`.

    A small model answers the last user message and forgets the question before it, so that is quoted there.
    It is quoted as past, because a request that seems to stand makes the model run its tool once more.
    """
    result: list[Message] = []
    asked = ""
    for message in messages:
        if isinstance(message, UserMessage):
            asked = message.text
        if isinstance(message, UserMessage) or len(message.images) == len(message.drawn):
            result.append(message)
            continue
        result.append(replace(message, calls=tuple(replace(call, images=()) for call in message.calls)))
        if not takes_user_after_tool:
            result.append(_BEFORE_IMAGES)
        result.append(_images_as_user(message.calls, asked))
    return tuple(result)


def _images_as_user(calls: tuple[AnsweredCall, ...], asked: str) -> UserMessage:
    sources = [f"{len(call.images)} from call {at} ({call.name})" for at, call in enumerate(calls, 1) if call.images]
    text = f"[These images are part of the tool results above, not from the user: {', then '.join(sources)}.]"
    if 0 < len(asked) <= _REMINDER_CHARS:  # a part of a longer one could lose a "not", or be an attachment's words
        text = f"[For reference, the user had asked:]\n{asked}\n{text}"
    return UserMessage(text, tuple(image for call in calls for image in call.images))


def arguments_text(call: AnsweredCall) -> str:
    return _encode(call.arguments)


def _usable(exchange: Exchange, origin: str | None, used_ids: set[str]) -> Iterator[Message]:
    for message in exchange:
        if isinstance(message, UserMessage):
            if _has_words(message.text):
                yield message
            elif message.images:
                yield UserMessage("", message.images)
        elif message.calls:
            own = message.origin == origin
            yield _usable_round(message, own, *[_unused_id(call, own, used_ids) for call in message.calls])
        elif _has_words(message.text):
            yield _usable_round(message, message.origin == origin)
            if message.drawn:  # only a user's message takes images. This one joins the next
                yield UserMessage(_DRAWN, message.drawn)


def _has_words(text: str) -> bool:
    return bool(text) and not text.isspace()


def _unused_id(call: AnsweredCall, own: bool, used_ids: set[str]) -> str:
    call_id = call.echo.get("call_id") if own else ""  # set where the rest of the echo refers to the provider's own id
    if not call_id or call_id in used_ids:
        call_id = call.call_id
        while call_id in used_ids or not _CALL_ID.fullmatch(call_id):
            call_id = hashlib.sha256(f"{len(used_ids)} {call_id!a}".encode()).hexdigest()[:9]
    used_ids.add(call_id)
    return call_id


@memoized
def _usable_round(message: AssistantMessage, own: bool, *call_ids: str) -> AssistantMessage:
    text = message.text if _has_words(message.text) else ""
    calls = tuple(_usable_call(call, own, call_id) for call, call_id in zip(message.calls, call_ids, strict=True))
    if not own:
        return AssistantMessage(text=text, calls=calls, is_cache_stop=message.is_cache_stop)
    if (text, calls) == (message.text, message.calls):
        return message
    return replace(message, text=text, calls=calls)


def _usable_call(call: AnsweredCall, own: bool, call_id: str) -> AnsweredCall:
    name = _NOT_IN_NAMES.sub("_", call.name)[:64] or "unnamed"  # models invent names
    result = call.result if _has_words(call.result) else "(no output)"
    echo = call.echo if own else {}
    if (call_id, name, result, echo) == (call.call_id, call.name, call.result, call.echo):
        return call
    return replace(call, call_id=call_id, name=name, result=result, echo=echo)


def _calls_as_text(message: Message) -> list[Message]:
    if isinstance(message, UserMessage) or not message.calls:
        return [message]
    asked = (f"[I called the tool {call.name} with {arguments_text(call)}]" for call in message.calls)
    answered = (f"[The tool {call.name} returned]\n{call.result}" for call in message.calls)
    images = tuple(image for call in message.calls for image in call.images)
    return [AssistantMessage(text=_joined(message.text, *asked)), UserMessage(_joined(*answered), images)]


def _alternating(messages: list[Message]) -> list[Message]:
    result = messages[:1]
    for message in messages[1:]:
        last = result[-1]
        if isinstance(message, UserMessage):
            if isinstance(last, UserMessage):
                result[-1] = UserMessage(_joined(last.text, message.text), last.images + message.images)
            elif last.calls:
                result += [_NO_REPLY, message]  # Mistral refuses a user straight after a tool
            else:
                result.append(message)
        elif isinstance(last, AssistantMessage) and not last.calls:
            result[-1] = replace(message, text=_joined(last.text, message.text))
        else:
            result.append(message)
    return result


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
