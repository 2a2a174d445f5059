"""A chat as its window shows it. The same chat and window always give the same messages."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, get_args

from agents.runtime import excerpts
from agents.runtime.builtins import BuiltinName
from agents.runtime.hidden_calls import FIND_TOOLS, USE_TOOL
from agents.runtime.images import NO_ROOM, images_in, without_images
from agents.runtime.memos import memoized
from agents.runtime.model import (
    AnsweredCall,
    AssistantMessage,
    Exchange,
    Message,
    Prompt,
    Settled,
    UserMessage,
    calls_in,
)
from agents.runtime.tokens import is_over
from agents.runtime.windows import NO_CUT, Cut, Place, Window, index_of, number_of

SMALL_CHARS = 1000  # the stub of a result below this would save little
_PREVIEW_SHARE = 4  # the model must search or read on in any case, so a preview need only show what is there

# These size their own results. What use_tool returns is a service's.
_OWN_TOOLS = frozenset(get_args(BuiltinName)) - {USE_TOOL}
# An old search for tools keeps the definitions that were used, or the model would have to find those again.
_DEFINED = re.compile(r'\{"name":"([\w-]+)"')
_UNUSED = "[Definitions that you did not use are no longer shown. Search again if you need one.]"

_LEFT_OUT = "[Earlier parts of this chat are left out, to fit the context.{}]"
_SEARCHABLE = (
    f" They are kept as {excerpts.handle(excerpts.EARLIER)}. Answer as usual."
    " Only if you need something that was said there,"
    f' call {excerpts.READER} with id "{excerpts.EARLIER}" and a query.'
)
_NOT_SEARCHABLE = " If you need anything from them, ask the user."
_STEPS_LEFT_OUT = "[The first {} tool calls that you made for this message are left out too. Do not repeat them.]"


class _Showing(NamedTuple):
    """All that decides how a round is shown, apart from its place."""

    has_reader: bool
    can_read: bool
    context_tokens: int | None


class View:
    def __init__(self, prompt: Prompt, window: Window) -> None:
        self.prompt, self.window = prompt, window
        self.has_reader = any(tool.name == excerpts.READER for tool in prompt.tools)
        self._spare = prompt.spare_tools if window.cut != NO_CUT and window.takes_tools else ()
        self._can_read = self.has_reader or bool(self._spare)
        self._showing = _Showing(self.has_reader, self._can_read, window.context_tokens)

    def as_prompt(self) -> Prompt:
        # Claude's cache has entries only where a request was marked, and those at the ends of earlier requests hold
        # results that get shortened. So one is made before the next of those, and read once they have been.
        window = self.window
        stops = {stop for stop in (self._first_to_age(window), self._first_to_age(self.prompt.window)) if stop}
        divided = {number for number, _position in (window.cut.start, window.old_before, window.pressed_before, *stops)}
        exchanges: list[Exchange] = []
        for index in self.indexes():
            exchange, number = self.prompt.exchanges[index], number_of(self.prompt.exchanges, index)
            if number in divided or number < window.cut.start[0] or _finds_tools(exchange):
                shown = self.messages(index)
                exchanges.append(tuple(_as_cache_stop(each) if place in stops else each for place, each in shown))
            else:
                is_old = self.has_reader and number < window.old_before[0]
                exchanges.append(_exchange(exchange, self._showing, is_old, number < window.pressed_before[0]))
        if self.window.cut != NO_CUT:
            exchanges[0] = self._with_notes(exchanges[0])
        tools = self.prompt.tools + self._spare
        return replace(self.prompt, exchanges=tuple(exchanges), tools=tools, window=self.window)

    def indexes(self) -> range:
        """Of the exchanges that are in view."""
        exchanges = self.prompt.exchanges
        return range(min(index_of(exchanges, self.window.cut.start[0]), len(exchanges) - 1), len(exchanges))

    def messages(self, index: int) -> Iterator[tuple[Place, Message]]:
        number, window = number_of(self.prompt.exchanges, index), self.window
        cut = window.cut
        for position, message in enumerate(self.prompt.exchanges[index]):
            place = number, position
            if isinstance(message, UserMessage):
                if position == 0:
                    yield place, _question(message, cut.question_chars if number == cut.start[0] else None)
                elif place >= cut.start:
                    yield place, message
            elif place >= cut.start:
                is_old = self.has_reader and place < window.old_before
                is_old_search = is_old and any(call.name == FIND_TOOLS for call in message.calls)
                used_tools = self._used_tools if is_old_search else None
                own_cut = cut if place == cut.start else None
                yield place, _round(message, self._showing, is_old, place < window.pressed_before, own_cut, used_tools)

    def _first_to_age(self, window: Window) -> Place | None:
        start = max(window.old_before, window.pressed_before, window.cut.start)
        exchanges = self.prompt.exchanges
        for index in range(index_of(exchanges, start[0]), len(exchanges)):
            for position, message in enumerate(exchanges[index]):
                place = number_of(exchanges, index), position
                calls = message.calls if isinstance(message, AssistantMessage) else ()
                if place >= start and any(call.size > SMALL_CHARS for call in calls):
                    return place
        return None

    @cached_property
    def _used_tools(self) -> set[str]:
        """Among the old calls only, so that a new call changes no old message."""
        return {
            str(call.arguments.get("name"))
            for index in self.indexes()
            for position, message in enumerate(self.prompt.exchanges[index])
            if (number_of(self.prompt.exchanges, index), position) < self.window.old_before
            for call in (message.calls if isinstance(message, AssistantMessage) else ())
            if call.name == USE_TOOL
        }

    def _with_notes(self, exchange: Exchange) -> Exchange:
        """They go with the first message, so that the tools and the system prompt stay in the provider's cache."""
        before = _LEFT_OUT.format(_SEARCHABLE if self._can_read else _NOT_SEARCHABLE)
        skipped = self.prompt.exchanges[self.indexes().start][: self.window.cut.start[1]]
        calls = sum(len(message.calls) for message in skipped if isinstance(message, AssistantMessage))
        after = _STEPS_LEFT_OUT.format(calls) if calls else ""
        if not exchange or not isinstance(exchange[0], UserMessage):
            return (UserMessage(before), *exchange)
        text = "\n\n".join(filter(None, [before, exchange[0].text, after]))
        return (replace(exchange[0], text=text), *exchange[1:])


@memoized
def _finds_tools(exchange: Exchange) -> bool:
    return any(call.name == FIND_TOOLS for call in calls_in(exchange))


@memoized
def _exchange(exchange: Exchange, showing: _Showing, is_old: bool, is_pressed: bool) -> Exchange:
    """One whose rounds are all shown alike."""
    return Settled(
        each if isinstance(each, UserMessage) else _round(each, showing, is_old, is_pressed, None, None)
        for each in exchange
    )


@memoized
def _round(
    message: AssistantMessage,
    showing: _Showing,
    is_old: bool,
    is_pressed: bool,
    cut: Cut | None,
    used_tools: set[str] | None,
) -> Message:
    """`cut` is given if it starts at this round, and `used_tools` if the round is an old search for tools."""
    chars = cut.round_chars if cut else None
    results = []
    for call in message.calls:
        if (is_old and can_age(call)) or (is_pressed and call.size > SMALL_CHARS):
            results.append(excerpts.stub(call, showing.can_read))
        elif used_tools is not None and call.name == FIND_TOOLS:
            results.append(_with_used_definitions(call.result, used_tools))
        else:
            results.append(_recent_result(call, showing, chars))
    if any(result is not call.result for result, call in zip(results, message.calls, strict=True)):
        calls = [replace(call, result=result) for result, call in zip(results, message.calls, strict=True)]
        message = replace(message, calls=tuple(calls))
    if chars is not None:
        message = _with_clipped_words(message, chars)
    if is_pressed:
        return _with_newest_images(message, 0)
    if cut and cut.round_images is not None:
        return _with_newest_images(message, cut.round_images)
    return message


def _recent_result(call: AnsweredCall, showing: _Showing, most_chars: int | None) -> str:
    limits = [] if most_chars is None else [most_chars]
    if showing.has_reader and _is_large(call, showing.context_tokens):
        limits.append(min(excerpts.WHOLE_CHARS, showing.context_tokens or excerpts.WHOLE_CHARS) // _PREVIEW_SHARE)
    if limits and call.size > min(limits):
        return excerpts.preview(call, min(limits), showing.can_read)
    return call.result


def _is_large(call: AnsweredCall, context_tokens: int | None) -> bool:
    if call.name in _OWN_TOOLS:
        return bool(call.whole_chars)
    if call.size > excerpts.WHOLE_CHARS:
        return True
    return bool(context_tokens and is_over(call.result, context_tokens // 2))


def _with_used_definitions(found: str, used_tools: set[str]) -> str:
    lines = found.split("\n")
    kept = [line for line in lines if not (name := _DEFINED.match(line)) or name[1] in used_tools]
    return found if kept == lines else "\n".join([*kept, _UNUSED])


def can_age(call: AnsweredCall) -> bool:
    return call.size > SMALL_CHARS and call.name != FIND_TOOLS


@memoized
def _as_cache_stop(message: Message) -> Message:
    return replace(message, is_cache_stop=True) if isinstance(message, AssistantMessage) else message


def _question(message: UserMessage, chars: int | None) -> Message:
    if chars is None:
        return message
    # Apart, or the gap could take the end of the data, and the note that it is not the user's.
    text = excerpts.clipped(message.data_text, chars) + excerpts.clipped(message.given_text, chars)
    return _with_newest_images(replace(message, text=text), 0)


def _with_clipped_words(message: AssistantMessage, chars: int) -> AssistantMessage:
    calls = tuple(replace(call, arguments=_with_clipped_texts(call.arguments, chars)) for call in message.calls)
    message = replace(message, text=excerpts.clipped(message.text, chars), calls=calls)
    if len(message.reasoning) > chars:  # a signature holds only for the whole, so it goes too
        return replace(message, reasoning="", origin="")
    return message


def _with_clipped_texts(value: Any, chars: int) -> Any:
    """Arguments can hold a whole file that the model wrote."""
    if isinstance(value, dict):
        return {key: _with_clipped_texts(each, chars) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_clipped_texts(each, chars) for each in value]
    return excerpts.clipped(value, chars) if isinstance(value, str) else value


def _with_newest_images(message: Message, count: int) -> Message:
    if isinstance(message, AssistantMessage) and not any(call.images for call in message.calls):
        return message
    alone = Prompt(exchanges=((message,),))
    return without_images(alone, NO_ROOM, range(len(images_in(alone)) - count)).messages[0]
