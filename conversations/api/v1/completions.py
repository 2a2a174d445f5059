"""OpenAI's Chat Completions API: its request, and an answer in its terms."""

import time
import uuid
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, Field, FiniteFloat, field_validator

from agents.runtime.client_options import ClientOptions
from agents.runtime.parts import Reasoning, Text
from chatproject.core.text import whole_text
from conversations.api.v1.answer import Answer
from conversations.api.v1.messages import MAX_MESSAGES, ChatMessage
from conversations.api.v1.request import JSON, AgentRequest, ResponseFormat, TokenLimit
from conversations.turns.feed import Update

# Each piece of the text is searched for these, so they have limits.
Stop = Annotated[str, Field(max_length=200), AfterValidator(whole_text)]


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class CompletionRequest(AgentRequest):
    UNSUPPORTED: ClassVar[dict[str, str]] = {
        "functions": "Send `tools`.",
        "audio": "An agent answers in text.",
        "web_search_options": "An agent has the tools that staff gave it, and the functions that you send.",
    }

    messages: list[ChatMessage] = Field(min_length=1, max_length=MAX_MESSAGES)
    stream_options: StreamOptions | None = None
    n: Literal[1] | None = None
    response_format: ResponseFormat | None = None
    stop: list[Stop] = Field([], max_length=16)
    max_tokens: TokenLimit | None = None
    max_completion_tokens: TokenLimit | None = None
    presence_penalty: FiniteFloat | None = None
    frequency_penalty: FiniteFloat | None = None
    seed: int | None = Field(None, ge=-(2**63), lt=2**64)

    @field_validator("stop", mode="before")
    @classmethod
    def _as_list(cls, stop: Any) -> Any:
        return [stop or ""] if isinstance(stop, str | None) else stop

    def chat_messages(self) -> list[ChatMessage]:
        return self.messages

    def options(self) -> ClientOptions:
        return replace(
            super().options(),
            response_format=self.response_format.as_json() if self.response_format else None,
            stop=tuple(filter(None, self.stop)),
            max_tokens=min(filter(None, [self.max_tokens, self.max_completion_tokens]), default=None),
        )


class Completion:
    def __init__(self, request: CompletionRequest, answer: Answer) -> None:
        self._answer = answer
        self._head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": request.model}
        self._streams_usage = bool(request.stream_options and request.stream_options.include_usage)

    def whole(self) -> JSON:
        answer = self._answer
        message: JSON = {"role": "assistant", "content": answer.text} | self._annotations()
        if answer.calls:
            message |= {"content": answer.text or None, "tool_calls": self._calls()}
        choice = {"index": 0, "message": message, "finish_reason": self._finish_reason()}
        completion = {"object": "chat.completion", "choices": [choice], "usage": self._usage()}
        return self._head | completion | answer.extras()

    def opening(self) -> JSON:
        return self._chunk({"role": "assistant"})

    def events(self, update: Update) -> Iterator[JSON | str]:
        for part in update.parts:
            if isinstance(part, Text | Reasoning):
                yield self._chunk({"content" if isinstance(part, Text) else "reasoning_content": part.text})
        if not update.ending:
            return
        if self._answer.failure:
            yield self._answer.error()
            return
        for index, call in enumerate(self._calls()):
            yield self._chunk({"tool_calls": [{"index": index, **call}]})
        yield self._chunk(self._annotations(), self._finish_reason()) | self._answer.extras()
        if self._streams_usage:
            yield self._chunk({}) | {"choices": [], "usage": self._usage()}
        yield "[DONE]"

    def _chunk(self, delta: JSON, finish_reason: str | None = None) -> JSON:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return self._head | {"object": "chat.completion.chunk", "choices": [choice]}

    def _calls(self) -> list[JSON]:
        return [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in self._answer.calls
        ]

    def _annotations(self) -> JSON:
        annotations = [{"type": "url_citation", "url_citation": asdict(each)} for each in self._answer.citations]
        return {"annotations": annotations} if annotations else {}

    def _finish_reason(self) -> str:
        return self._answer.cut_by or ("tool_calls" if self._answer.calls else "stop")

    def _usage(self) -> JSON:
        usage = self._answer.usage
        counts: JSON = usage.as_json() | {"total_tokens": usage.total_tokens}
        return counts | {"prompt_tokens_details": {"cached_tokens": counts.pop("cached_tokens")}}
