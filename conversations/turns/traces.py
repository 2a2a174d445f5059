"""A turn as spans, under OpenTelemetry's GenAI conventions. It is imported only when tracing is on.

The loop knows nothing of them. They follow its events, which come just before each request and call. So the span that
an event makes current is the one that this request or call passes on in its `traceparent`.
"""

import json
import time
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from itertools import takewhile
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from opentelemetry import context
from opentelemetry.trace import Span, SpanKind, set_span_in_context

from agents.llm.presets import PRESETS, preset_of
from agents.llm.rounds import stream_round
from agents.runtime.builtins import BUILT_IN
from agents.runtime.loop import Finished, Sent
from agents.runtime.model import ModelEvent, Prompt, UserMessage
from agents.runtime.parts import (
    Notice,
    Part,
    RoundEnded,
    RoundRecord,
    RoundStarted,
    Text,
    ToolEnded,
    ToolRequested,
    ToolStarted,
)
from agents.runtime.reply import Call
from agents.runtime.snapshots import LLMSnapshot
from chatproject.core.text import shortened, whole_text
from chatproject.core.tracing import mark_failed, tracer
from conversations.turns.job import Ending, Job

MAX_TEXT_CHARS = 10_000  # receivers refuse a whole batch of spans that is over a few megabytes

# The conventions' names for those of our presets that they call otherwise.
_PROVIDERS = {"azure": "azure.ai.openai", "gemini": "gcp.gemini", "mistral": "mistral_ai", "kimi": "moonshot_ai"}
# Each attribute, with the names that a request's body may have for it.
_PARAMETERS = {
    "gen_ai.request.max_tokens": ("max_tokens", "max_completion_tokens", "max_output_tokens"),
    "gen_ai.request.temperature": ("temperature",),
    "gen_ai.request.top_p": ("top_p",),
}


Json = dict[str, Any]


@dataclass
class _Round:
    span: Span
    number: int
    first_part: int  # the index of the part after its RoundStarted
    prompt: Prompt | None
    ended_ns: int | None = None


class TurnTrace:
    """One attempt at a turn. Make it in the turn's own task, since it changes which span is current there."""

    def __init__(self, job: Job) -> None:
        self._job, self._reply, self._tracer = job, job.reply, tracer()
        self._earlier_parts = len(job.reply.parts)
        self._prompt: Prompt | None = None
        self._question = ""
        self._round: _Round | None = None
        self._calls: dict[str, Span] = {}
        attributes = {
            "gen_ai.agent.name": job.agent.slug,
            "gen_ai.agent.version": str(job.agent.version or ""),
            "gen_ai.conversation.id": str(job.session_id or ""),
            "user.id": str(job.user_id),
            "agentchat.turn.id": job.turn_id,
            "agentchat.turn.source": str(job.source),
        }
        self._turn = self._start("invoke_agent", job.agent.slug, attributes)
        _make_current(self._turn)

    def ask(self, llm: LLMSnapshot, prompt: Prompt) -> AsyncGenerator[ModelEvent, None]:
        self._prompt = prompt
        self._question = self._question or next(
            (message.text for message in prompt.exchanges[-1] if isinstance(message, UserMessage)), ""
        )
        return stream_round(llm, prompt)

    def note(self, event: Part | Sent | Finished) -> None:
        match event:
            case RoundStarted():
                self._start_round(event)
            case Sent() if self._round:
                self._round.span.set_attributes(_parameters(event.body))
            case RoundEnded() if self._round:
                self._round.ended_ns = time.time_ns()
                _make_current(self._turn)
            case ToolStarted():
                self._calls[event.call_id] = self._start_call(self._reply.calls[event.call_id])
                _make_current(self._calls[event.call_id])
            case ToolEnded():
                self._end_call(self._reply.calls[event.call_id])
                _make_current(self._turn)

    def end(self, ending: Ending) -> None:
        """A stop leaves a round or calls without their last event."""
        self._end_round()
        for call_id in list(self._calls):
            self._end_call(self._reply.calls[call_id])
        self._turn.set_attribute("agentchat.turn.status", str(ending.status))
        if ending.is_error:
            mark_failed(self._turn, str(ending.status), ending.error)
        if settings.TRACE_CONTENT:
            texts: list[Part] = [part for part in self._reply.parts[self._earlier_parts :] if isinstance(part, Text)]
            self._turn.set_attributes(_exchange(_user(self._question), _output(texts, str(ending.status))))
        self._turn.end()

    def _start(
        self, operation: str, subject: str, attributes: dict[str, Any], kind: SpanKind = SpanKind.INTERNAL
    ) -> Span:
        parent = None if operation == "invoke_agent" else set_span_in_context(self._turn)
        known = {name: value for name, value in attributes.items() if value not in ("", None)}
        known["gen_ai.operation.name"] = operation
        return self._tracer.start_span(f"{operation} {subject}".strip(), parent, kind, known)

    def _start_round(self, started: RoundStarted) -> None:
        self._end_round()
        llm = next(llm for llm in self._job.agent.llm.with_fallbacks if llm.name == started.llm)
        attributes = {
            "gen_ai.provider.name": _provider_name(llm),
            "gen_ai.request.model": started.model,
            "gen_ai.request.stream": True,
            "gen_ai.conversation.id": str(self._job.session_id or ""),
            "server.address": urlsplit(llm.base_url).hostname,
            "agentchat.llm": llm.name,
            "agentchat.round.number": started.number,
        }
        span = self._start("chat", started.model, attributes, SpanKind.CLIENT)
        self._round = _Round(span, started.number, len(self._reply.parts), self._prompt)
        _make_current(span)

    def _end_round(self) -> None:
        """Its calls come after its end, so its span is closed only when the next round begins, or the turn ends."""
        if not (current := self._round):
            return
        record, parts = self._reply.rounds[current.number - 1], self._reply.parts[current.first_part :]
        parts = list(takewhile(lambda part: not isinstance(part, RoundStarted), parts))
        reason = _finish_reason(record, parts)
        current.span.set_attributes(_usage(record) | {"gen_ai.response.finish_reasons": [reason]})
        if record.cause:
            mark_failed(current.span, record.cause, record.error)
        if settings.TRACE_CONTENT and current.prompt:
            current.span.set_attributes(_exchange(_newest(current.prompt), _output(parts, reason)))
            current.span.set_attribute("gen_ai.system_instructions", _json([_text(current.prompt.system)]))
        current.span.end(current.ended_ns)
        self._round = None

    def _start_call(self, call: Call) -> Span:
        request = call.request
        # The name of a tool that does not exist is whatever the model wrote.
        name = request.name if request.service_id is not None else "unknown"
        attributes = {
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": call.id,
            "gen_ai.tool.type": "datastore" if request.service_id == BUILT_IN else "extension",
            "agentchat.service": request.service,
        }
        return self._start("execute_tool", name, attributes)

    def _end_call(self, call: Call) -> None:
        """One that was denied or skipped had no start, and gets a span of no length."""
        span, end = self._calls.pop(call.id, None) or self._start_call(call), call.ending()
        span.set_attribute("agentchat.call.outcome", end.outcome)
        if end.outcome not in ("ok", "denied"):
            mark_failed(span, "tool_error" if end.outcome == "error" else end.outcome)
        if settings.TRACE_CONTENT:
            span.set_attribute("gen_ai.tool.call.arguments", _clipped(_json(call.request.arguments)))
            span.set_attribute("gen_ai.tool.call.result", _clipped(end.result))
        span.end()


def _make_current(span: Span) -> None:
    context.attach(set_span_in_context(span))  # until the task ends, or the next event


def _provider_name(llm: LLMSnapshot) -> str:
    preset = preset_of(llm.provider, llm.base_url)
    name = next(name for name, each in PRESETS.items() if each is preset)
    if name == "custom":  # the conventions name the API where the company behind it is not known
        return "anthropic" if llm.api == "anthropic" else "openai"
    return _PROVIDERS.get(name, name)


def _parameters(body: dict[str, Any]) -> dict[str, Any]:
    sent = {attribute: body[name] for attribute, names in _PARAMETERS.items() for name in names if name in body}
    return {attribute: value for attribute, value in sent.items() if isinstance(value, int | float)}


def _usage(record: RoundRecord) -> dict[str, Any]:
    """On rounds alone, since backends add up the tokens of a trace's spans."""
    usage: dict[str, Any] = {
        "gen_ai.usage.input_tokens": record.prompt_tokens,
        "gen_ai.usage.output_tokens": record.completion_tokens,
        "gen_ai.usage.cache_read.input_tokens": record.cached_tokens,
        "gen_ai.usage.cache_write.input_tokens": record.written_tokens,
        "agentchat.usage.is_estimated": record.is_estimated,
    }
    if record.cost is not None:
        usage["agentchat.usage.cost"] = float(record.cost)
    if record.first_token_ms is not None:
        usage["gen_ai.response.time_to_first_chunk"] = record.first_token_ms / 1000
    return usage


def _finish_reason(record: RoundRecord, parts: list[Part]) -> str:
    if record.outcome == "complete":
        return "tool_call" if any(isinstance(part, ToolRequested) for part in parts) else "stop"
    if record.outcome == "cut":
        return "content_filter" if Notice("content_filter") in parts else "length"
    return "error" if record.cause else "cancelled"


def _newest(prompt: Prompt) -> Json:
    """What a request adds to the last. With the whole chat in each span, traces would grow with its square."""
    last = prompt.exchanges[-1][-1]
    if isinstance(last, UserMessage):
        return _user(last.text)
    results = [
        {"type": "tool_call_response", "id": call.call_id, "response": _clipped(call.result)} for call in last.calls
    ]
    return {"role": "tool", "parts": results}


def _user(text: str) -> Json:
    return {"role": "user", "parts": [_text(text)]}


def _output(parts: list[Part], finish_reason: str) -> Json:
    text = "".join(part.text for part in parts if isinstance(part, Text))
    calls = [
        {"type": "tool_call", "id": part.call_id, "name": part.name, "arguments": _clipped(_json(part.arguments))}
        for part in parts
        if isinstance(part, ToolRequested)
    ]
    return {"role": "assistant", "parts": [_text(text), *calls] if text else calls, "finish_reason": finish_reason}


def _exchange(asked: Json, answered: Json) -> dict[str, str]:
    return {"gen_ai.input.messages": _json([asked]), "gen_ai.output.messages": _json([answered])}


def _text(text: str) -> Json:
    return {"type": "text", "content": _clipped(text)}


def _clipped(text: str) -> str:
    return shortened(text, MAX_TEXT_CHARS)


def _json(value: object) -> str:
    return whole_text(json.dumps(value, ensure_ascii=False))
