"""A Messages stream."""

import json
from dataclasses import dataclass, field
from typing import Any

from agents.llm.errors import Cause, Failure
from agents.llm.values import requested_call
from agents.llm.wire import WireReply
from agents.runtime.model import RequestedCall

# After a pause, too, the reply is unfinished and can be continued.
_OUTPUT_LIMIT = {"max_tokens", "model_context_window_exceeded", "pause_turn"}
_PROMPT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


@dataclass
class _Block:
    start: dict[str, Any]
    pieces: list[str] = field(default_factory=list)  # of its thinking or its arguments
    signature: str = ""
    text_chars: int = 0

    @property
    def type(self) -> str:
        return self.start["type"]


class AnthropicReply(WireReply):
    def __init__(self, prefix: str) -> None:
        super().__init__()
        self._prefix = prefix
        self._blocks: dict[int, _Block] = {}
        self._usage: dict[str, int] = {}

    def _read(self, frame: dict[str, Any]) -> None:
        match frame.get("type"):
            case "content_block_delta":
                self._grow(self._blocks[frame["index"]], frame["delta"])
            case "content_block_start":
                self._begin(frame["index"], frame["content_block"])
            case "message_start":
                self._note_usage(frame["message"].get("usage"))
            case "message_delta":
                self._note_usage(frame.get("usage"))
                self._finish(frame["delta"].get("stop_reason"))
            case "message_stop":
                self.closed = True
            case "message":  # the server ignored `stream`
                for index, block in enumerate(frame["content"]):
                    self._begin(index, block)
                self._note_usage(frame.get("usage"))
                self._finish(frame.get("stop_reason"))
            case "content_block_stop" | "ping":
                pass
            case _:
                self._read_side_frame(frame)

    def _begin(self, index: int, start: dict[str, Any]) -> None:
        self._keep(len(json.dumps(start)) if start["type"] != "text" else 1, len(self._blocks))
        if start["type"] == "thinking" and any(block.pieces for block in self._of_type("thinking")):
            self._think("\n\n")
        block = self._blocks[index] = _Block(start)
        self._grow(block, start)  # a whole message has here what a stream sends in deltas

    def _grow(self, block: _Block, delta: dict[str, Any]) -> None:
        if text := delta.get("text"):
            block.text_chars += len(text)
            self._content.add(text)
        if cited := delta.get("citations") or delta.get("citation"):
            self._citations.read_locations(cited if isinstance(cited, list) else [cited])
        if thinking := delta.get("thinking"):
            block.pieces.append(thinking)  # the loop ends a reply whose reasoning is too long
            self._think(thinking)
        if arguments := delta.get("partial_json"):
            self._keep(len(arguments))
            self.meter.call_chars += len(arguments)
            block.pieces.append(arguments)
        if signature := delta.get("signature"):
            self._keep(len(signature))
            block.signature = signature

    def _note_usage(self, usage: dict[str, Any] | None) -> None:
        """Figures are running totals, which a later event may leave out. `input_tokens` is only what was not cached."""
        counts = {name: count for name, count in (usage or {}).items() if isinstance(count, int)}
        if not any(map(counts.get, _PROMPT_COUNTS)):  # gateways fill in zeros for what they leave out
            counts = {name: count for name, count in counts.items() if name not in _PROMPT_COUNTS}
        self._usage |= counts
        prompt = sum(self._usage.get(name, 0) for name in _PROMPT_COUNTS)
        self._count(self._usage | {"input_tokens": prompt}, "input_tokens", "output_tokens")

    def _finish(self, reason: str | None) -> None:
        if reason == "schema_enforcement_failed":
            raise Failure(Cause.BROKEN, f"The provider ended the reply with the reason {reason!r}.")
        self.finished = self.finished or bool(reason)
        if reason in _OUTPUT_LIMIT:
            self._cut_by = "output_limit"
        elif reason == "refusal":
            self._cut_by = "content_filter"

    def _check_unexplained_end(self) -> None:
        super()._check_unexplained_end()
        raise Failure(Cause.BROKEN, "The stream ended before the model had finished.")

    def _of_type(self, name: str) -> list[_Block]:
        return [block for block in self._blocks.values() if block.type == name]

    def _calls(self) -> list[tuple[str, RequestedCall]]:
        calls = []
        for block in self._of_type("tool_use"):
            call_id, name = str(block.start.get("id") or ""), str(block.start.get("name") or "")
            arguments = "".join(block.pieces) or json.dumps(block.start.get("input"))
            # Signed thinking goes back beside the calls as they were made.
            calls.append((call_id, requested_call(name, arguments, {"call_id": call_id if self._is_signed else ""})))
        return calls

    @property
    def _is_signed(self) -> bool:
        return any(block.signature or block.type == "redacted_thinking" for block in self._blocks.values())

    def _echo(self) -> dict[str, Any]:
        """Thinking can stand between texts and calls, so their places are kept too."""
        if not self._is_signed:
            return {}
        blocks: list[dict[str, Any]] = []
        for block in self._blocks.values():
            if block.type == "thinking" and block.signature:
                blocks.append({"type": block.type, "thinking": "".join(block.pieces), "signature": block.signature})
            elif block.type == "redacted_thinking":
                blocks.append({"type": block.type, "data": block.start.get("data")})
            elif block.type in ("text", "tool_use"):
                blocks.append({"type": block.type, "chars": block.text_chars})
        return {"blocks": blocks, "prefix": self._prefix}
