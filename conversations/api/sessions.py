"""Agent sessions over HTTP."""

from typing import Annotated, Any

from django.http import HttpResponse
from django.http.response import HttpResponseBase
from ninja import Query, Router, Status

from chatproject.core.database import query, transact
from chatproject.core.repeats import RepeatKey
from conversations.access import own_chat
from conversations.api import schemas
from conversations.api.auth import APIRequest
from conversations.api.events import event_stream
from conversations.api.schemas import REFUSALS, STREAM, AllowanceOut, MessageList, MessageOut, SessionList, SessionOut
from conversations.bus import announce_session
from conversations.chats import sessions
from conversations.chats.sessions import delete_once
from conversations.models import Session, Source
from conversations.turns import actions
from conversations.turns.allowances import allowances_of, withdraw_allowance
from conversations.turns.approvals import Decision
from conversations.turns.elicitation import answer_question
from conversations.turns.follow import follow
from conversations.turns.start import TurnRequest

router = Router(tags=["Agent sessions"])

Limit = Annotated[int, Query(ge=1, le=500)]
Number = Annotated[int, Query(ge=0, lt=2**62)]


@router.post("", response={201: SessionOut, **REFUSALS})
async def create_session(request: APIRequest, body: schemas.NewSession) -> Status:
    def create() -> dict[str, Any]:
        session = sessions.new_session(request.auth, body.agent, body.title or "")
        return SessionOut.of(session).model_dump(mode="json")

    created = await transact(RepeatKey.of(request).once, request.auth, create)
    announce_session(request.auth.pk, created["id"])
    return Status(201, created)


@router.get("", response=SessionList)
async def list_sessions(request: APIRequest, limit: Limit = 100, offset: Number = 0) -> SessionList:
    """The caller's sessions, most recently used first."""
    listed = Session.objects.listed_for(request.auth).select_related("agent")
    page = await query(lambda: list(listed[offset : offset + limit + 1]))
    return SessionList(items=[SessionOut.of(session) for session in page[:limit]], has_more=len(page) > limit)


@router.get("/{int:session_id}", response={200: SessionOut, **REFUSALS})
async def get_session(request: APIRequest, session_id: int) -> SessionOut:
    return SessionOut.of(await query(own_chat, request.auth, session_id, "agent"))


@router.patch("/{int:session_id}", response={200: SessionOut, **REFUSALS})
async def update_session(request: APIRequest, session_id: int, body: schemas.SessionChange) -> SessionOut:
    changed = await sessions.update_session(
        request.auth, session_id, title=body.title, is_pinned=body.pinned, is_unread=body.unread
    )
    return SessionOut.of(changed)


@router.delete("/{int:session_id}", response={204: None, **REFUSALS})
async def delete_session(request: APIRequest, session_id: int) -> Status:
    """Also ends a running turn."""
    await delete_once(request.auth, session_id, RepeatKey.of(request))
    return Status(204, None)


@router.get("/{int:session_id}/messages", response={200: MessageList, **REFUSALS})
async def list_messages(request: APIRequest, session_id: int, limit: Limit = 100, before: Number = 0) -> MessageList:
    """The latest messages of the current branch, oldest first. `before` is a message's id."""

    def load() -> MessageList:
        page = sessions.message_page(own_chat(request.auth, session_id), limit, before)
        return MessageList(items=[MessageOut.of(message) for message in page.messages], has_more=page.has_more)

    return await query(load)


@router.post("/{int:session_id}/messages/stream", response=REFUSALS, openapi_extra=STREAM)
async def send_message(request: APIRequest, session_id: int, body: schemas.NewMessage) -> HttpResponseBase:
    """Start a turn and stream its events. The turn goes on if the caller leaves."""
    turn = TurnRequest(
        user=request.auth, chat=session_id, source=Source.API, content=body.content, attachment_ids=body.attachments
    )
    return event_stream(request, await actions.start_turn(turn, RepeatKey.of(request)))


@router.get("/{int:session_id}/events", response={204: None, **REFUSALS}, openapi_extra=STREAM)
async def follow_turn(request: APIRequest, session_id: int) -> HttpResponseBase:
    """The latest turn's events from its start, then live."""
    reader = await follow(request.auth, session_id)
    return event_stream(request, reader) if reader else HttpResponse(status=204)


@router.post("/{int:session_id}/stop", response={204: None, **REFUSALS})
async def stop_turn(request: APIRequest, session_id: int) -> Status:
    await actions.stop(request.auth, session_id)
    return Status(204, None)


@router.post("/{int:session_id}/approvals", response=REFUSALS, openapi_extra=STREAM)
async def decide_call(request: APIRequest, session_id: int, body: schemas.Decision) -> HttpResponseBase:
    """Approve or deny one call, and stream the rest of the turn."""
    decision = Decision((body.call_id,), body.approve, body.reason or "", bool(body.remember))
    return event_stream(request, await actions.decide(request.auth, session_id, decision, RepeatKey.of(request)))


@router.get("/{int:session_id}/allowances", response={200: schemas.AllowanceList, **REFUSALS})
async def list_allowances(request: APIRequest, session_id: int) -> schemas.AllowanceList:
    """The tools that run in this session without asking, after an approval with `remember`."""
    allowances = await query(lambda: allowances_of(own_chat(request.auth, session_id)))
    items = [AllowanceOut(id=each.pk, service=each.tool.service.name, name=each.tool.name) for each in allowances]
    return schemas.AllowanceList(items=items)


@router.delete("/{int:session_id}/allowances/{int:allowance_id}", response={204: None, **REFUSALS})
async def delete_allowance(request: APIRequest, session_id: int, allowance_id: int) -> Status:
    """The tool asks again, from its next call on, also in a turn that is running."""
    await withdraw_allowance(request.auth, session_id, allowance_id)
    return Status(204, None)


@router.post("/{int:session_id}/continue", response=REFUSALS, openapi_extra=STREAM)
async def continue_reply(request: APIRequest, session_id: int) -> HttpResponseBase:
    """Carry on a truncated, stopped, failed or interrupted reply."""
    return event_stream(request, await actions.continue_reply(request.auth, session_id, RepeatKey.of(request)))


@router.post("/{int:session_id}/answers", response={204: None, **REFUSALS})
async def answer(request: APIRequest, session_id: int, body: schemas.QuestionAnswer) -> Status:
    """Answer a `question` event. The turn's open streams go on."""
    await answer_question(request.auth, session_id, body.question_id, body.values, RepeatKey.of(request))
    return Status(204, None)
