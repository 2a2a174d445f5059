"""Turning a program's new turn away before Django has seen its request, which would cost half of starting it."""

import json
import re
from typing import Any

from chatproject.core.refusals import Overloaded
from conversations.api.errors import error_body
from conversations.turns.process import this_process

# A route that is missing here is refused all the same, only later.
_STARTS_A_TURN = re.compile(
    r"/api/agent-chat-sessions/\d+/(messages/stream|continue)|/api/chat(/stream)?|/v1/(chat/completions|responses)"
)


def early_refusal(scope: Any) -> Overloaded | None:
    if scope["method"] == "POST" and _STARTS_A_TURN.fullmatch(scope["path"]):
        try:
            this_process().admission.check_room()
        except Overloaded as refusal:
            return refusal
    return None


async def refuse(refusal: Overloaded, scope: Any, send: Any) -> None:
    body = json.dumps(error_body(scope["path"], refusal.status, str(refusal), refusal.code)).encode()
    headers = {"Content-Type": "application/json", "Content-Length": str(len(body)), **refusal.headers}
    encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": refusal.status, "headers": encoded})
    await send({"type": "http.response.body", "body": body})
