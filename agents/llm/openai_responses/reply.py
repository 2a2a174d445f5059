"""A Responses stream."""

import json
from typing import Any

from agents.llm.errors import Cause, Failure, stream_failure
from agents.llm.values import requested_call
from agents.llm.wire import WireReply
from agents.runtime.model import RequestedCall


class ResponsesReply(WireReply):
    """Text comes from the deltas. Calls and reasoning items come only from finished items, so none is partial."""

    def __init__(self, output_limit: int | None = None) -> None:
        super().__init__()
        self._output_limit = output_limit
        self._items: list[dict[str, Any]] = []
        self._streamed_text = False
        self._streamed_reasoning = False
        self._unfinished_calls = 0

    def _read(self, frame: dict[str, Any]) -> None:
        match frame.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._streamed_text = True
                self._content.add(frame["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" | "response.reasoning.delta":
                self._streamed_reasoning = True
                self._think(frame["delta"])
            case "response.reasoning_summary_part.added" if self._streamed_reasoning:
                self._think("\n\n")
            case "response.output_item.added" if frame["item"].get("type") == "message" and self._streamed_text:
                self._content.add("\n\n")
            case "response.output_item.added" if frame["item"].get("type") == "function_call":
                self._unfinished_calls += 1
            case "response.output_text.annotation.added":
                self._citations.read_annotations([frame.get("annotation")])
            case "response.output_item.done":
                self._add_item(frame["item"])
            case "response.completed" | "response.incomplete" | "response.failed" as kind:
                self._finish(frame["response"], frame["response"].get("status") or kind.removeprefix("response."))
            case None if frame.get("object") == "response":  # the server ignored `stream`
                self._finish(frame, frame["status"])
            case str(kind) if kind.startswith("response.") and kind != "response.error":
                pass
            case _:
                self._read_side_frame(frame)

    def _add_item(self, item: dict[str, Any]) -> None:
        if item.get("type") == "message":
            item = {name: item.get(name) for name in ("type", "id", "phase")}
        elif item.get("type") == "image_generation_call":
            self._add_image(item)
            item = {"type": item["type"]}
        elif item.get("type") == "reasoning" and not self._streamed_reasoning:
            self._think("\n\n".join(part.get("text") or "" for part in item.get("summary") or ()))
            self._streamed_reasoning = bool(item.get("summary"))
        elif item.get("type") == "function_call" and item.get("status") != "incomplete":
            self._unfinished_calls -= 1
            self.meter.call_chars += len(f"{item.get('name')}{item.get('arguments')}")
        self._keep(len(json.dumps(item, ensure_ascii=False)), len(self._items))
        self._items.append(item)

    def _add_image(self, item: dict[str, Any]) -> None:
        if result := item.get("result"):
            kind = str(item.get("output_format") or "png").replace("svg", "svg+xml")
            self._draw(result if result.startswith("data:") else f"data:image/{kind};base64,{result}")

    def _finish(self, response: dict[str, Any], status: str) -> None:
        if status not in ("completed", "incomplete") or response.get("error"):
            raise stream_failure(response.get("error") or f"the response is {status}")
        if status == "incomplete":
            reason = (response.get("incomplete_details") or {}).get("reason")
            self._cut_by = "content_filter" if reason == "content_filter" else "output_limit"
        self._count(response.get("usage"), "input_tokens", "output_tokens")
        if self._output_limit and self.meter.usage.completion_tokens == self._output_limit:
            self._cut_by = self._cut_by or "output_limit"  # llama.cpp calls a cut response completed
        self._catch_up(response.get("output") or [])
        self.finished = self.closed = True

    def _catch_up(self, output: list[dict[str, Any]]) -> None:
        """Take from the final response whatever a server did not stream."""
        for part in (part for item in output if item.get("type") == "message" for part in item.get("content") or ()):
            self._citations.read_annotations(part.get("annotations"))
            if not self._streamed_text:
                self._content.add(part.get("text") or part.get("refusal") or "")
        if len(output) > len(self._items):
            self._unfinished_calls += sum(item.get("type") == "function_call" for item in self._items)
            self._items, self._kept_chars = [], 0
            for item in output:
                self._add_item(item)

    def _calls(self) -> list[tuple[str, RequestedCall]]:
        if not self.finished or self._unfinished_calls > 0:
            raise Failure(Cause.BROKEN, "The stream ended before the response was complete.")
        return [
            (_text(item, "call_id"), requested_call(_text(item, "name"), _text(item, "arguments"), echo))
            for item, echo in self._with_echoes()
            if item["type"] == "function_call" and item.get("status") != "incomplete"
        ]

    def _echo(self) -> dict[str, Any]:
        return next((echo for item, echo in self._with_echoes() if item["type"] == "message"), {})

    def _with_echoes(self) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        """Each message and call, with the reasoning items that led to it."""
        result: list[tuple[dict[str, Any], dict[str, Any]]] = []
        reasoning = []
        has_ids = True
        for item in self._items:
            if item.get("type") == "reasoning":
                if item.get("encrypted_content") or item.get("content"):
                    reasoning.append({k: v for k, v in item.items() if v is not None and k != "status"})
                else:
                    has_ids = False  # nothing is stored under its id, and later ids would point back to it
            elif item.get("type") == "image_generation_call":  # it does not go back, and so neither can its reasoning
                reasoning, has_ids = [], False
            elif item.get("type") in ("message", "function_call"):
                kept = {name: item[name] for name in (("id", "phase") if has_ids else ("phase",)) if item.get(name)}
                result.append((item, {"reasoning": reasoning, "item": kept}))
                reasoning = []
        return result


def _text(item: dict[str, Any], name: str) -> str:
    value = item.get(name)
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)
