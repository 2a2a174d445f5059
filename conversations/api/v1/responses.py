"""An answer in the terms of OpenAI's Responses API: at most one message, then the calls that are handed back."""

import time
import uuid
from collections.abc import Iterator
from dataclasses import asdict
from itertools import count

from agents.runtime.parts import Text
from conversations.api.v1.answer import Answer
from conversations.api.v1.request import JSON
from conversations.api.v1.response_request import ResponseRequest
from conversations.turns.feed import Update

_REASONS = {"length": "max_output_tokens", "content_filter": "content_filter"}


class Response:
    def __init__(self, request: ResponseRequest, answer: Answer) -> None:
        self._answer = answer
        self._id = uuid.uuid4().hex
        self._numbers = count()
        self._has_message = False  # the stream has opened it
        self._in_text = {"item_id": f"msg_{self._id}", "output_index": 0, "content_index": 0}
        self._head = {"id": f"resp_{self._id}", "object": "response", "created_at": int(time.time())} | _echo(request)

    def whole(self) -> JSON:
        answer = self._answer
        output = [self._message()] if answer.text or not answer.calls else []
        response = self._response(self._status(), [*output, *self._calls()]) | {"usage": self._usage()}
        if answer.cut_by:
            response["incomplete_details"] = {"reason": _REASONS[answer.cut_by]}
        return response | answer.extras()

    def opening(self) -> JSON:
        return self._event("created", response=self._response("in_progress", []))

    def events(self, update: Update) -> Iterator[JSON]:
        for part in update.parts:
            if isinstance(part, Text):
                yield from self._open_message()
                yield self._event("output_text.delta", **self._in_text, delta=part.text, logprobs=[])
        if update.ending and self._answer.failure:
            yield from self._failure()
        elif update.ending:
            response = self.whole()
            for index, item in enumerate(response["output"]):
                yield from self._end_of_message(item) if item["type"] == "message" else self._call(item, index)
                yield self._event("output_item.done", output_index=index, item=item)
            yield self._event(response["status"], response=response)

    def _open_message(self) -> Iterator[JSON]:
        if not self._has_message:
            self._has_message = True
            item = self._message() | {"status": "in_progress", "content": []}
            yield self._event("output_item.added", output_index=0, item=item)
            yield self._event("content_part.added", **self._in_text, part=_output_text("", []))

    def _end_of_message(self, item: JSON) -> Iterator[JSON]:
        yield from self._open_message()
        (part,) = item["content"]
        for index, each in enumerate(part["annotations"]):
            yield self._event("output_text.annotation.added", **self._in_text, annotation_index=index, annotation=each)
        yield self._event("output_text.done", **self._in_text, text=part["text"], logprobs=[])
        yield self._event("content_part.done", **self._in_text, part=part)

    def _call(self, item: JSON, index: int) -> Iterator[JSON]:
        place = {"item_id": item["id"], "output_index": index}
        yield self._event(
            "output_item.added", output_index=index, item=item | {"status": "in_progress", "arguments": ""}
        )
        yield self._event("function_call_arguments.delta", **place, delta=item["arguments"])
        yield self._event("function_call_arguments.done", **place, name=item["name"], arguments=item["arguments"])

    def _failure(self) -> Iterator[JSON]:
        """OpenAI's SDKs raise for an event that has an `error`, and not for one that only says `failed`."""
        answer = self._answer
        code = "server_error" if answer.failure_status >= 500 else "invalid_prompt"
        error = {"code": code, "message": answer.failure}
        yield self._event("failed", response=self._response("failed", []) | {"error": error})
        yield {"type": "error", "sequence_number": next(self._numbers), "param": None} | error | answer.error()

    def _event(self, kind: str, **fields: object) -> JSON:
        return {"type": f"response.{kind}", "sequence_number": next(self._numbers), **fields}

    def _response(self, status: str, output: list[JSON]) -> JSON:
        return self._head | {"status": status, "output": output, "error": None, "incomplete_details": None}

    def _status(self) -> str:
        return "incomplete" if self._answer.cut_by else "completed"

    def _message(self) -> JSON:
        annotations = [{"type": "url_citation", **asdict(each)} for each in self._answer.citations]
        return {
            "type": "message",
            "id": self._in_text["item_id"],
            "role": "assistant",
            "status": self._status(),
            "content": [_output_text(self._answer.text, annotations)],
        }

    def _calls(self) -> list[JSON]:
        return [
            {"type": "function_call", "id": f"fc_{self._id}{index}", "status": "completed", "call_id": call.id}
            | {"name": call.name, "arguments": call.arguments}
            for index, call in enumerate(self._answer.calls)
        ]

    def _usage(self) -> JSON:
        usage = self._answer.usage
        own = {name: value for name, value in usage.as_json().items() if name in ("cost", "estimated")}
        return own | {
            "input_tokens": usage.prompt_tokens,
            "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": usage.written_tokens},
            "output_tokens": usage.completion_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},  # they are not counted apart
            "total_tokens": usage.total_tokens,
        }


def _output_text(text: str, annotations: list[JSON]) -> JSON:
    return {"type": "output_text", "text": text, "annotations": annotations, "logprobs": []}


def _echo(request: ResponseRequest) -> JSON:
    """A response repeats its request's settings. These are the caller's own, and never the agent's."""
    text_format = request.options().response_format or {"type": "text"}
    return request.model_dump(include={"model", "instructions", "max_output_tokens", "temperature", "top_p"}) | {
        "metadata": request.metadata or {},
        "parallel_tool_calls": request.parallel_tool_calls is not False,
        "store": False,
        "text": {"format": {"type": text_format["type"], **text_format.get("json_schema", {})}},
        "tool_choice": request.tool_choice or "auto",
        "tools": [{"type": "function", **tool.model_dump()} for tool in request.tools or ()],
    }
