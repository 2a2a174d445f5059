"""The one tool loop: ask the model, run the calls that it asks for, and ask again."""

import asyncio
import json
import math
import mimetypes
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from django.conf import settings
from django.utils import timezone

from agents.runtime.builtins import DOCUMENT_TOOLS, LOOKUPS
from agents.runtime.calls import CallRunner, Hooks, Tools, requested
from agents.runtime.client_options import CLIENT
from agents.runtime.excerpts import READER
from agents.runtime.hidden_calls import through_use_tool
from agents.runtime.images import (
    MAX_IMAGES,
    TOO_MANY,
    ModelCopy,
    images_in,
    limit_images,
    with_image_data,
    without_images,
)
from agents.runtime.instructions import set_apart
from agents.runtime.model import (
    AskModel,
    Completed,
    Failed,
    History,
    Image,
    Prompt,
    Sending,
    Settled,
    ToolSpec,
    UserMessage,
)
from agents.runtime.parts import (
    ImageDrawn,
    Notice,
    NoticeCode,
    Part,
    Reasoning,
    RoundEnded,
    RoundOutcome,
    RoundRecord,
    RoundStarted,
    SourcesAdded,
    Text,
    ToolRequested,
)
from agents.runtime.prices import Prices
from agents.runtime.provenance import Provenance
from agents.runtime.reply import Reply
from agents.runtime.snapshots import AgentSnapshot, LLMSnapshot
from agents.runtime.tools import ResultFile
from agents.runtime.windows import index_of, window_for

CONTINUE = UserMessage(
    "Your reply was cut off. Carry on from where it stopped, without repeating any of it. "
    "What you write is joined to its last character, even inside a word, a table or a code block, "
    "so begin with a space or a line break if one belongs there."
)

ONE_AT_A_TIME = "Only one of the calling program's tools can run at a time. Call this again after the first."
IN_FORMAT = "Now give that answer as JSON, in this format:"
ONLY_JSON = "A program reads your final answer. Give it as JSON alone, with no code fence and no other words."

_CALL_CHARS_PER_TOKEN = 4
_LOOKUPS_PER_ROUND = 2  # a round of work may need one to find its tool, and one to read its result
_LEAST_LOOKUPS = 6  # enough to find a tool and read 100,000 characters of its result


@dataclass(frozen=True)
class Finished:
    """The loop's last event. It closes the reply and is not sent to readers."""

    status: Literal["complete", "truncated", "awaiting_approval"]


@dataclass(frozen=True)
class Sent:
    """The body of a round's request, for a consumer that keeps it. It is no part of the reply."""

    number: int
    body: dict[str, Any]


async def generate_with_tools(
    agent: AgentSnapshot, history: History, reply: Reply, ask: AskModel, tools: Tools, hooks: Hooks
) -> AsyncGenerator[Part | Sent | Finished, None]:
    """Extend `reply`, which may be new or half done, and yield each part as it is added.

    `history` ends with the exchange that is being answered. A tool is called only after its
    ToolStarted has been consumed, so a consumer that commits that part first has a record of every
    call. One that was turned away is likewise sent again only after its QuestionClosed.
    Raises LLMError; however it ends, `reply` keeps all that happened.
    """
    past = [each if isinstance(each, Settled) else Settled(each) for each in history.exchanges[:-1]]
    history = replace(history, exchanges=(*past, history.exchanges[-1]))
    is_draft = False  # the last round answered, but not yet in the calling program's format
    while True:
        async with aclosing(CallRunner(reply, tools, hooks).settle()) as parts:
            async for part in parts:
                yield part
        for notice in tools.notices:  # a call may have added one
            if notice not in reply.parts:
                yield reply.add(notice)
        if reply.waiting_calls or reply.postponed_calls:
            yield Finished("awaiting_approval")
            return
        if reply.open_calls:  # the calling program's, which it answers in its next request
            yield Finished("complete")
            return
        await hooks.before_round()
        prompt = _prompt(agent, history, reply, tools)
        if is_draft:
            prompt = _for_format(prompt)
        if agent.llm.any_vision:
            prompt = await _with_images(prompt, agent.llm, hooks)
        round_ = _Round(agent, prompt, reply, tools, hooks)
        async with aclosing(round_.run(ask)) as events:
            async for event in events:
                yield event
        if round_.cut_by:
            yield reply.add(Notice(round_.cut_by))
        is_draft = round_.lacks_format and not (reply.open_calls or round_.cut_by)
        if not (reply.open_calls or is_draft):
            yield Finished("truncated" if round_.cut_by else "complete")
            return


def _prompt(agent: AgentSnapshot, history: History, reply: Reply, tools: Tools) -> Prompt:
    so_far = tuple(message for message in reply.as_messages() if message.text or message.calls)
    nudge = (CONTINUE,) if so_far and not so_far[-1].calls else ()
    specs = tuple(tool.spec for tool in tools.tools if not tool.is_hidden and tool.service_id != CLIENT)
    client_specs = tuple(tool.spec for tool in tools.tools if tool.service_id == CLIENT)
    # Most chats without tools never grow long, and many a server takes no tools at all.
    # A passage can be fetched again, and a small model takes its number for the id of a result.
    is_spare = all(spec.name in (READER, *DOCUMENT_TOOLS) for spec in specs)
    spare = tuple(spec for spec in specs if is_spare and spec.name == READER)
    own_specs = tuple(spec for spec in specs if spec not in spare) if spare else specs
    options = agent.client_options
    # Until then, a model that must call the program's tool may first use the agent's.
    is_last_call = options.must_call and (not own_specs or len(reply.working_rounds) >= agent.max_rounds)
    format_note = ONLY_JSON if options.response_format else ""
    system = [agent.system_prompt, tools.instructions, format_note, set_apart(agent.user_instructions)]
    return Prompt(
        system="\n\n".join(filter(None, system)),
        exchanges=(*history.exchanges[:-1], history.exchanges[-1] + so_far + nudge),
        tools=own_specs + client_specs,
        spare_tools=tuple(map(_with_required_query, spare)),
        tools_serve_files=not (agent.services or agent.knowledge or client_specs),
        options=options,
        forced_tool=client_specs[0].name if is_last_call and len(client_specs) == 1 else "",
        has_unread=history.has_unread,
        has_copied_files=history.has_copied_files,
        windows=(*reply.windows, *history.windows),
    )


def _for_format(prompt: Prompt) -> Prompt:
    """Without tools, so that it has the format. The model is shown the schema, which a grammar does not do."""
    asked = UserMessage(f"{IN_FORMAT}\n{json.dumps(prompt.options.response_format, ensure_ascii=False)}")
    so_far = tuple(message for message in prompt.exchanges[-1] if message is not CONTINUE)
    return replace(prompt, exchanges=(*prompt.exchanges[:-1], (*so_far, asked)), tools=(), spare_tools=())


def _with_required_query(reader: ToolSpec) -> ToolSpec:
    """Without one, a small model gets the start of the chat, and answers a question from there."""
    return replace(reader, parameters=reader.parameters | {"required": ["id", "query"]})


async def _with_images(prompt: Prompt, llm: LLMSnapshot, hooks: Hooks) -> Prompt:
    if len(images_in(prompt)) > MAX_IMAGES:
        # Which ones stay must not depend on how much of the chat was read for a fallback.
        first = index_of(prompt.exchanges, window_for(llm, prompt.windows).cut.start[0])
        prompt = without_images(prompt, TOO_MANY, range(len(images_in(Prompt(exchanges=prompt.exchanges[:first])))))
    prompt = limit_images(prompt, MAX_IMAGES)
    unread = {image.id for image in images_in(prompt) if not image.is_read}
    if not unread:
        return prompt
    return with_image_data(prompt, await hooks.read_images(unread))


class _Round:
    """One answer from the model, however many requests that takes."""

    def __init__(self, agent: AgentSnapshot, prompt: Prompt, reply: Reply, tools: Tools, hooks: Hooks) -> None:
        self.agent, self.prompt, self.reply, self.tools, self.hooks = agent, prompt, reply, tools, hooks
        self.cut_by: NoticeCode | None = None
        self.lacks_format = False
        self._request: _Measurement | None = None  # the one that is open
        self._max_chars = settings.MAX_REPLY_CHARS

    async def run(self, ask: AskModel) -> AsyncGenerator[Part | Sent, None]:
        if self._is_too_long():
            return
        try:
            async with aclosing(ask(self.agent.llm, through_use_tool(self.prompt))) as events:
                async for event in events:
                    if isinstance(event, Completed):
                        parts = await self._ending(event)
                    elif isinstance(event, Image):
                        parts = [await self._kept(event)]
                    else:
                        parts = self._parts_of(event)
                    for part in parts:
                        yield self.reply.add(part)
                    if isinstance(event, Sending):
                        yield Sent(len(self.reply.rounds), event.body)
                    elif self._request and self._is_too_long():
                        return
        finally:
            if self._request:
                self.reply.add(self._request.left(is_cut=self.cut_by is not None))

    def _parts_of(self, event: Sending | Text | Reasoning | Notice | SourcesAdded | Failed) -> list[Part]:
        if isinstance(event, Sending):
            self._request = _Measurement(event, self.reply)
            return [self._request.start]
        request = self._request
        assert request
        match event:
            case Text() | Reasoning():
                request.note_output()
                if isinstance(event, Text) and (recalled := self.reply.sources.recalled_by(event.text)):
                    return [SourcesAdded(recalled), self._placed(event)]
                return [self._placed(event)]
            case SourcesAdded():
                return [SourcesAdded(tuple(map(self.reply.sources.numbered, event.sources)))]
            case Notice():
                return [] if event in self.reply.parts else [event]
            case Failed():
                self._request = None
                return [request.failed(event)]

    async def _kept(self, image: Image) -> Part:
        name = f"image-{len(self.reply.drawn) + 1}{mimetypes.guess_extension(image.media_type) or ''}"
        file = ResultFile(name, image.media_type, image.data)
        kept = await self.hooks.keep_file(file)
        if not kept:
            return Notice("image_lost")
        try:
            copy = await self.hooks.copy_for_model(file)
        except asyncio.CancelledError:  # converting is slow, and a stop meanwhile must not cost the user the image
            self.reply.add(ImageDrawn(kept))
            raise
        return ImageDrawn(kept, copy.file if isinstance(copy, ModelCopy) else None)

    async def _ending(self, event: Completed) -> list[Part]:
        self.cut_by, self.lacks_format = event.cut_by, event.lacks_format
        if not self.cut_by and len(event.calls) > settings.MAX_CALLS_PER_ROUND:
            self.cut_by = "call_limit"
        provenance = Provenance(self.prompt, self.reply.approved_addresses, self.tools.tools)
        wanted = () if self.cut_by else event.calls
        calls = [await requested(call, self.tools, self.prompt, provenance) for call in wanted]
        if self.prompt.options.one_call_at_a_time:
            calls = _with_one_for_client(calls)
        own = [call for call in calls if not call.is_for_client]
        if own and self._is_past_last_round(own):  # by their real names, as the reply counts them
            self.cut_by, calls = "round_limit", []
        request, self._request = self._request, None  # only now, so that a stop meanwhile still ends the request
        assert request
        return [request.completed(event, is_cut=self.cut_by is not None), *calls]

    def _placed(self, piece: Text | Reasoning) -> Text | Reasoning:
        if self.reply.separator and isinstance(piece, Text):
            return Text(self.reply.separator + piece.text)
        return piece

    def _is_too_long(self) -> bool:
        if self.reply.chars > self._max_chars:
            self.cut_by = "length_limit"
        return self.cut_by is not None

    def _is_past_last_round(self, calls: Sequence[ToolRequested]) -> bool:
        reply, most = self.reply, self.agent.max_rounds
        if all(call.offered_name in LOOKUPS for call in calls):
            return reply.tool_rounds - len(reply.working_rounds) >= max(most * _LOOKUPS_PER_ROUND, _LEAST_LOOKUPS)
        return len(reply.working_rounds) >= most


def _with_one_for_client(calls: list[ToolRequested]) -> list[ToolRequested]:
    """Not every provider heeds `parallel_tool_calls`."""
    later = [call.call_id for call in calls if call.is_for_client][1:]
    return [replace(call, problem=ONE_AT_A_TIME) if call.call_id in later else call for call in calls]


class _Measurement:
    """What one request to a model used, and how long it took."""

    def __init__(self, sending: Sending, reply: Reply) -> None:
        self._llm, self._meter, self._reply = sending.llm, sending.meter, reply
        self._began = time.monotonic()
        self._first_token_ms: int | None = None
        self.start = RoundStarted(
            number=len(reply.rounds) + 1,
            llm=sending.llm.name,
            model=sending.llm.model,
            started_at=timezone.now(),
            prompt_tokens=sending.estimated_prompt_tokens,
            window=None if sending.window.is_whole else sending.window,
            **_fields_of(sending.llm.prices_for(sending.estimated_prompt_tokens), Prices),
        )

    def note_output(self) -> None:
        if self._first_token_ms is None:
            self._first_token_ms = self._elapsed_ms()

    def completed(self, completed: Completed, is_cut: bool) -> RoundEnded:
        self.note_output()
        # An echo that speaks of calls which we drop would be refused later.
        echo = {} if is_cut else completed.echo
        end = self._end("cut" if is_cut else "complete", is_whole=True, origin=completed.origin, echo=echo)
        return replace(end, window=completed.window) if completed.window else end

    def failed(self, failed: Failed) -> RoundEnded:
        outcome: RoundOutcome = "retried" if failed.will_retry else "failed"
        end = self._end(outcome, cause=failed.cause, error=failed.detail, wait_seconds=failed.wait_seconds)
        if failed.was_refused and not (end.completion_tokens or self._meter.usage.prompt_tokens):
            return replace(end, prompt_tokens=0, is_estimated=False)
        return end

    def left(self, is_cut: bool) -> RoundEnded:
        """We hung up before the provider had finished."""
        return self._end("cut" if is_cut else "stopped")

    def _end(self, outcome: RoundOutcome, is_whole: bool = False, **details: Any) -> RoundEnded:
        meter, estimate = self._meter, self._reply.rounds[-1]
        written = estimate.completion_tokens + math.ceil(meter.call_chars / _CALL_CHARS_PER_TOKEN)
        reported = meter.usage.completion_tokens
        # A figure from the middle of a stream can be far behind it.
        completion = reported if reported and is_whole else max(reported, written)
        prompt = meter.usage.prompt_tokens or estimate.prompt_tokens
        return replace(
            RoundEnded(**_fields_of(estimate, RoundRecord)),
            outcome=outcome,
            prompt_tokens=prompt,
            cached_tokens=meter.usage.cached_tokens,
            written_tokens=meter.usage.written_tokens,
            completion_tokens=completion,
            is_estimated=not meter.usage.prompt_tokens or completion != reported,
            first_token_ms=self._first_token_ms,
            duration_ms=self._elapsed_ms(),
            **_fields_of(self._llm.prices_for(prompt), Prices),
            **details,
        )

    def _elapsed_ms(self) -> int:
        return round((time.monotonic() - self._began) * 1000)


def _fields_of(value: Prices, kind: type[Prices]) -> dict[str, Any]:
    """Unlike `asdict`, it copies nothing."""
    return {field.name: getattr(value, field.name) for field in fields(kind)}
