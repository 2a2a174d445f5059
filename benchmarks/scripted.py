"""A model that calls one tool a number of times and then answers, in any of the three wires."""

import json
import uuid

from tests.support.provider import Provider, delta, finish, says

ANSWER = "Some words of an answer. " * 40
USAGE = {"input_tokens": 0, "output_tokens": 7}


class ScriptedModel(Provider):
    """It keeps no request, since a benchmark's would fill the memory."""

    def __init__(self, wire):
        super().__init__()
        self._calling, self._answering = ROUNDS[wire]

    def will_call(self, tool, steps, answer=ANSWER):
        """Script one turn."""
        self.requests.clear()
        rounds = [self._calling(tool, {"step": step}) for step in steps]
        self.will(*rounds, self._answering(answer))


def _chat_call(tool, arguments):
    call = {"index": 0, "id": uuid.uuid4().hex, "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return [delta(role="assistant"), delta(tool_calls=[call]), *finish("tool_calls")]


def _response(item, *deltas):
    return [
        {"type": "response.output_item.added", "item": {"type": item["type"]}},
        *deltas,
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"status": "completed", "usage": USAGE, "output": [item]}},
    ]


def _responses_call(tool, arguments):
    return _response(
        {"type": "function_call", "call_id": uuid.uuid4().hex, "name": tool, "arguments": json.dumps(arguments)}
    )


def _responses_answer(text):
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    return _response(message, {"type": "response.output_text.delta", "delta": text})


def _message(block, stop_reason):
    thinking = {"type": "thinking", "thinking": "Let me see what comes next.", "signature": "signed" * 50}
    return [
        {"type": "message_start", "message": {"usage": USAGE}},
        {"type": "content_block_start", "index": 0, "content_block": thinking},
        {"type": "content_block_start", "index": 1, "content_block": block},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}},
        {"type": "message_stop"},
    ]


def _anthropic_call(tool, arguments):
    return _message({"type": "tool_use", "id": uuid.uuid4().hex, "name": tool, "input": arguments}, "tool_use")


def _anthropic_answer(text):
    return _message({"type": "text", "text": text}, "end_turn")


# For each wire, what makes a round with a call, and what makes one with an answer.
ROUNDS = {
    "chat": (_chat_call, says),
    "responses": (_responses_call, _responses_answer),
    "anthropic": (_anthropic_call, _anthropic_answer),
}
WIRES = list(ROUNDS)
