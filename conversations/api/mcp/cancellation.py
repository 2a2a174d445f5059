"""`notifications/cancelled`, which comes as a request of its own and may reach any process.

Request ids are the client's to choose, and most count from 0. So a request is named by its API token, its session id
and its id together. The session id is handed out at `initialize` for this purpose alone, and is not stored.
"""

import asyncio
import hashlib
import json
import time
import uuid
from typing import Any

from django.db.models.functions import Now
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import Message, Send

from chatproject.accounts.models import User
from chatproject.core.database import query, transact
from conversations.api.auth import bearer_token
from conversations.bus import signal_stop
from conversations.models import Status, Turn
from conversations.models.turn import HEARTBEAT_TIMEOUT, TurnQuerySet
from conversations.turns.process import this_process

SESSION_HEADER = "mcp-session-id"
CANCELLED = "cancelled"  # replaces the key of a turn that its caller has stopped
OVERTAKING_SECONDS = 2  # how long a notification waits for a request that it has overtaken


def with_session_id(send: Send) -> Send:
    async def send_with_header(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message)[SESSION_HEADER] = uuid.uuid4().hex
        await send(message)

    return send_with_header


class Response:
    """Passes on what the SDK sends until it is withheld. The SDK would answer even a request that was cancelled."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self.is_withheld = False

    async def send(self, message: Message) -> None:
        if self.is_withheld and message["type"] == "http.response.start":
            message = {**message, "status": 200, "headers": [(b"content-type", b"text/event-stream")]}
        elif self.is_withheld:
            message = {**message, "body": b""}
        await self._send(message)


def request_key(headers: Headers, request_id: Any) -> str:
    names = [bearer_token(headers.get("authorization", "")), headers.get(SESSION_HEADER), request_id]
    return hashlib.sha256(json.dumps(names).encode()).hexdigest()


async def cancel(user: User, headers: Headers, request_id: Any) -> None:
    """Stop the turn that answers the caller's request. Like any stop, it is in the database before it is signalled."""
    key = request_key(headers, request_id)
    if queued := this_process().starts_in(user, key):
        await asyncio.wait(queued)
    turns = Turn.objects.filter(user=user, request_key=key)
    # Only a session never uses an id twice. Without one, a request that comes later may be another client's.
    if SESSION_HEADER in headers:
        deadline = time.monotonic() + OVERTAKING_SECONDS
        while not await query(turns.exists) and time.monotonic() < deadline:  # noqa: ASYNC110 - another process's work
            await asyncio.sleep(0.1)
    if owner := await transact(_mark_stopped, turns):
        signal_stop(owner)


async def was_cancelled(turn_id: int) -> bool:
    """Whether its caller stopped it. A caller whose turn was stopped by anything else still waits for an answer."""
    return await query(Turn.objects.filter(pk=turn_id, request_key=CANCELLED).exists)


def _mark_stopped(turns: TurnQuerySet) -> uuid.UUID | None:
    """Clients without a session can share a token and an id. Then nobody can tell whose turn is meant, so none stops.

    A notification may be late, so a turn that has just ended counts too if it was hung up on or ran beside the other.
    """
    recent = turns.filter(heartbeat_at__gte=Now() - HEARTBEAT_TIMEOUT)
    meant = list(recent.filter(status__in=[Status.RUNNING, Status.STOPPED])[:2])
    if len(meant) != 1:
        return None
    turn = meant[0]
    if recent.filter(heartbeat_at__gte=turn.started_at).exclude(pk=turn.pk).exists():
        return None
    turns.filter(pk=turn.pk).update(stop_requested=True, request_key=CANCELLED)
    return turn.owner
