"""A Chat Completions stream, in the dialects of all the servers that imitate it."""

import json
from typing import Any

from agents.llm.errors import Cause, Failure, stream_failure
from agents.llm.openai_chat.fragments import CallFragments, PartialCall
from agents.llm.values import requested_call
from agents.llm.wire import WireReply
from agents.runtime.model import RequestedCall

_OUTPUT_LIMIT = {"length", "max_tokens", "model_length", "model_context_window_exceeded", "repetition"}
_CONTENT_FILTER = {
    *("content_filter", "content_filtered", "guardrail_intervened", "sensitive", "refusal"),
    *("safety", "image_safety", "recitation", "prohibited_content", "blocklist", "spii"),  # Gemini
}
_FAILED = ("error", "abort", "cancel", "timeout", "insufficient_system_resource")
_BAD_CALL = ("malformed_function_call", "unexpected_tool_call")  # Gemini
_GROWING_DETAILS = {"reasoning.text": "text", "reasoning.summary": "summary"}


class ChatReply(WireReply):
    def __init__(self) -> None:
        super().__init__()
        self._fragments = CallFragments()
        self._has_messages = False
        self._reasoning_field = ""
        self._details: list[tuple[dict[str, Any], list[str]]] = []  # each with the pieces of its text
        self._extra_content: Any = None

    def _read(self, frame: dict[str, Any]) -> None:
        if self.meter.fingerprint is None:
            self.meter.fingerprint = frame.get("system_fingerprint")
        if usage := frame.get("usage") or (frame.get("x_groq") or {}).get("usage"):
            self._count(usage, "prompt_tokens", "completion_tokens")
        if "citations" in frame or "search_results" in frame:
            self._citations.read_lists(frame.get("citations"), frame.get("search_results"))
        if not frame.get("choices"):
            self._read_side_frame(frame)
            return
        choice = frame["choices"][0]
        if delta := choice.get("delta"):
            self._last_words = None
            self._read_delta(delta)
        elif message := choice.get("message"):
            self._read_message(message, is_chunk=frame.get("object") == "chat.completion.chunk")
        else:
            self._read_side_frame(frame)
        if usage := choice.get("usage"):  # Kimi
            self._count(usage, "prompt_tokens", "completion_tokens")
        if error := choice.get("error"):
            raise stream_failure(error)
        if (reason := choice.get("finish_reason")) and reason != "null":  # some servers spell it out
            self._finish(reason.lower(), str(choice.get("native_finish_reason")).lower())
            self.may_go_on = bool(delta and (delta.get("content") or delta.get("tool_calls")))

    def _read_message(self, message: dict[str, Any], is_chunk: bool) -> None:
        """The server ignored `stream`, or gave its deltas this name. After real deltas, it only repeats them."""
        self._citations.read_annotations(message.get("annotations"))
        if self._has_messages or not (self.has_spoken or self._pieces or self._fragments.calls):
            self._has_messages = True
            self._read_delta(message)
            self.finished = self.finished or not is_chunk
        else:
            self._read_images(message.get("images"))

    def _read_delta(self, delta: dict[str, Any]) -> None:
        content = delta.get("content")
        if not content or len(delta) > 1:
            self._read_beside_content(delta)
        if isinstance(content, list):
            self._read_parts(content)
        elif content:
            self._content.add(content)
        if "images" in delta:
            self._read_images(delta["images"])

    def _read_images(self, parts: list[dict[str, Any]] | None) -> None:
        for part in parts or ():
            if image := part.get("image_url"):
                self._draw(image if isinstance(image, str) else image["url"])

    def _read_beside_content(self, delta: dict[str, Any]) -> None:
        # Servers that moved from one name to the other send the same text under both.
        name = "reasoning_content" if delta.get("reasoning_content") else "reasoning"
        if reasoning := delta.get(name):
            self._reasoning_field = name
            self._think(reasoning)
        for detail in delta.get("reasoning_details") or ():
            text = self._add_detail(detail)
            if not reasoning:
                self._think(text)
        self._citations.read_annotations(delta.get("annotations"))
        if refusal := delta.get("refusal"):
            self._content.add(refusal)
        if extra := delta.get("extra_content"):
            self._add_extra_content(extra)
        fragments = delta.get("tool_calls") or ()
        if not fragments and delta.get("function_call"):
            fragments = [{"function": delta["function_call"]}]
        for fragment in fragments:
            chars = self._fragments.add(fragment)
            self.meter.call_chars += chars
            self._keep(chars, len(self._fragments.calls))

    def _read_parts(self, parts: list[dict[str, Any]]) -> None:
        """Mistral's reasoning models send typed parts in place of a string."""
        for part in parts:
            thinking = part.get("thinking")
            if isinstance(thinking, list):
                thinking = "".join(piece.get("text") or "" for piece in thinking)
            if thinking:
                self._reasoning_field = "content"
                self._think(thinking)
            self._content.add(part.get("text") or "")
        self._read_images(parts)

    def _add_extra_content(self, extra: Any) -> None:
        text = json.dumps(extra)
        if "signature" in text:  # Gemini also uses the field to mark a chunk as a thought
            self._keep(len(text))
            self._extra_content = extra

    def _add_detail(self, detail: dict[str, Any]) -> str:
        """OpenRouter streams each reasoning block in pieces, and wants it back whole with its signature."""
        name = _GROWING_DETAILS.get(detail.get("type", ""), "")
        text = str(detail.get(name) or "")
        last, pieces = self._details[-1] if self._details else ({}, [])
        same_block = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if name and same_block and not (text and last.get("signature")):
            added = {key: value for key, value in detail.items() if value and key != name and not last.get(key)}
            self._keep(len(text) + (len(json.dumps(added)) if added else 0))
            last.update(added)
            pieces += [text] if text else []
        else:
            self._keep(len(json.dumps(detail)))
            self._details.append((detail, [text] if text else []))
        return text

    def _finish(self, reason: str, native_reason: str) -> None:
        if native_reason in _CONTENT_FILTER:  # OpenRouter's own word for it can be "error" or "stop"
            reason = native_reason
        if any(word in reason or word in native_reason for word in _BAD_CALL):
            raise Failure(Cause.BAD_CALL, f"The provider ended the reply with the reason {reason!r}.")
        if any(word in reason for word in _FAILED):
            raise Failure(Cause.BROKEN, f"The provider ended the reply with the reason {reason!r}.")
        self.finished = True
        if reason in _OUTPUT_LIMIT:
            self._cut_by = "output_limit"
        elif reason.partition(":")[0] in _CONTENT_FILTER:
            self._cut_by = "content_filter"

    def _calls(self) -> list[tuple[str, RequestedCall]]:
        calls = [call for call in self._fragments.calls if call.name or call.pieces]
        # Some servers never give a reason, but a gateway also sends [DONE] when its upstream breaks off.
        if not self.finished and not all(call.is_whole() for call in calls):
            raise Failure(Cause.BROKEN, "The stream ended in the middle of a tool call.")
        return [(call.id, requested_call(call.name, call.arguments, self._call_echo(call))) for call in calls]

    def _call_echo(self, call: PartialCall) -> dict[str, Any]:
        # A reasoning block can name the call that it belongs to.
        return {"extra_content": call.extra_content, "call_id": call.id if self._details else ""}

    def _echo(self) -> dict[str, Any]:
        details = [
            detail | {_GROWING_DETAILS[detail["type"]]: "".join(pieces)} if pieces else detail
            for detail, pieces in self._details
        ]
        return {
            "reasoning_field": self._reasoning_field,
            "reasoning_details": [] if self._cut_by else details,  # a cut block has no valid signature
            "extra_content": self._extra_content,
        }
