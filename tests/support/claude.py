"""Rounds for the scripted provider in Anthropic's Messages API. It refuses what that API is documented to refuse."""

import hashlib
import json
import re

from tests.support.provider import Response


def refusal(status, kind, message):
    return [Response(status, {"type": "error", "error": {"type": kind, "message": message}})]


def event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


def thinks(text):
    return {"type": "thinking", "thinking": text}


def uses(name, **arguments):
    return {"type": "tool_use", "name": name, "input": arguments}


def claude(*blocks, stop=None, usage=None):
    """Blocks are texts, or come from `thinks` and `uses`."""

    def steps(request):
        if problem := next(_problems(request), None):
            return refusal(400, "invalid_request_error", problem)
        counts = {"input_tokens": 10, "output_tokens": 1} | (usage or {})
        made = [event("message_start", message={"type": "message", "content": [], "usage": counts}), event("ping")]
        for index, block in enumerate(blocks):
            start, deltas = _streamed(block, request, index)
            made.append(event("content_block_start", index=index, content_block=start))
            made += [event("content_block_delta", index=index, delta=delta) for delta in deltas]
            made.append(event("content_block_stop", index=index))
        has_calls = any(isinstance(block, dict) and block["type"] == "tool_use" for block in blocks)
        reason = {"stop_reason": stop or ("tool_use" if has_calls else "end_turn")}
        end = event("message_delta", delta=reason, usage={"output_tokens": 7, "cache_read_input_tokens": None})
        return [*made, end, event("message_stop")]

    return steps


def _streamed(block, request, index):
    if isinstance(block, str):
        return {"type": "text", "text": ""}, [{"type": "text_delta", "text": each} for each in (block[:2], block[2:])]
    if block["type"] == "thinking":
        signature = _signature(request, len(request["messages"]), block["thinking"])
        deltas = [{"type": "thinking_delta", "thinking": block["thinking"]}]
        return block | {"thinking": "", "signature": ""}, [*deltas, {"type": "signature_delta", "signature": signature}]
    if block["type"] == "tool_use":
        text = json.dumps(block["input"]) if block["input"] else ""
        start = block | {"id": f"toolu_{len(request['messages'])}_{index}", "input": {}}
        return start, [{"type": "input_json_delta", "partial_json": each} for each in (text[:3], text[3:])]
    return block, []


def unmarked(value):
    return json.loads(json.dumps(value), object_hook=lambda each: {k: each[k] for k in each if k != "cache_control"})


def _signature(request, count, thinking):
    before = unmarked([request.get("system"), request.get("tools"), request["messages"][:count], thinking])
    return hashlib.sha256(json.dumps(before, sort_keys=True).encode()).hexdigest()


def _problems(request):
    known = {"model", "max_tokens", "messages", "system", "tools", "stream", "cache_control", "thinking"}
    for name in request.keys() - known - {"tool_choice", "stop_sequences", "output_config"}:
        yield f"{name}: Extra inputs are not permitted"
    if "max_tokens" not in request:
        yield "max_tokens: Field required"
    if request["messages"][-1]["role"] != "user":
        yield "This model does not support assistant message prefill."
    open_calls = []
    for at, message in enumerate(request["messages"]):
        blocks = message["content"]
        if not blocks or message["role"] != ("user", "assistant")[at % 2]:
            yield f"messages.{at}: roles must alternate, and have content"
        if [block.get("tool_use_id") for block in blocks[: len(open_calls)]] != open_calls:
            yield f"messages.{at}: `tool_use` ids were found without `tool_result` blocks immediately after"
        open_calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if not all(re.fullmatch(r"[\w-]+", each) for each in open_calls) or len(set(open_calls)) < len(open_calls):
            yield f"messages.{at}: `tool_use` ids must be unique, and match the pattern"
        for block in blocks:
            if block["type"] == "text" and not block["text"].strip():
                yield "messages: text content blocks must contain non-whitespace text"
            if block["type"] == "thinking" and block["signature"] != _signature(request, at, block["thinking"]):
                yield f"messages.{at}.content.0: Invalid `signature` in `thinking` block."
