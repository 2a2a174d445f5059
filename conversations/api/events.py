"""A reply's parts as the events of the session API."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import Any, assert_never

from django.http import HttpRequest

from agents.runtime import parts
from agents.runtime.reply import Reply
from conversations.api.sse import EventStream, frames_of
from conversations.chats.notices import notice_text, retry_text
from conversations.models.message import call_summary
from conversations.turns.feed import Update
from conversations.turns.follow import Reader

Event = dict[str, Any]

POSTPONED = "The tool was not run, since its service is unavailable. It will be tried again."


def event_stream(request: HttpRequest, reader: Reader) -> EventStream:
    start = {"type": "start", "message_id": reader.message_id}
    return EventStream(request, frames_of(reader, partial(_events, reader), start))


def _events(reader: Reader, update: Update) -> Iterator[Event]:
    for part in update.parts:
        yield from _part_events(part, reader.reply)
    if update.ending and update.ending.is_error:
        yield {"type": "error", "message": update.ending.error}
    elif update.ending:
        yield {"type": "done", "message_id": reader.message_id, "status": update.ending.status}


def _part_events(part: parts.Part, reply: Reply) -> Iterator[Event]:
    match part:
        case parts.Text():
            yield {"type": "delta", "content": part.text}
        case parts.Reasoning():
            yield {"type": "reasoning", "content": part.text}
        case parts.Notice():
            yield {"type": "notice", "code": part.code, "message": notice_text(part)}
        case parts.ImageDrawn():
            yield {"type": "image", "file": asdict(part.file)}
        case parts.ToolStarted():
            yield {"type": "tool_start", **call_summary(reply.calls[part.call_id])}
        case parts.ToolPostponed():
            if part.was_started:  # clients pair every start with an end
                name = reply.calls[part.call_id].request.name
                yield {"type": "tool_end", "call_id": part.call_id, "name": name, "result": POSTPONED, "is_error": True}
        case parts.ToolEnded():
            yield from _tool_end(part, reply)
        case parts.SourcesAdded():
            yield {"type": "sources", "sources": [source.as_json() for source in part.sources]}
        case parts.ToolProgress():
            yield _as_event("tool_progress", part)
        # A late reader is not asked what has been answered since.
        case parts.ApprovalRequested():
            if (call := reply.calls[part.call_id]).state == "awaiting_approval":
                yield {"type": "approval_required", **call_summary(call)}
        case parts.QuestionAsked():
            if reply.calls[part.call_id].question == part:
                yield _as_event("question", part)
        case parts.RoundEnded() if part.wait_seconds and reply.parts[-1] == part:
            yield {"type": "notice", "code": "waiting", "message": retry_text(part), "seconds": part.wait_seconds}
        case (
            parts.RoundStarted()
            | parts.RoundEnded()
            | parts.ToolRequested()
            | parts.ApprovalDecided()
            | parts.QuestionClosed()
            | parts.ToolRequeued()
            | parts.Continued()
        ):
            pass
        case _:
            assert_never(part)


def _tool_end(end: parts.ToolEnded, reply: Reply) -> Iterator[Event]:
    call = reply.calls[end.call_id]
    if not call.started:  # it was denied or unusable, but clients pair every end with a start
        yield {"type": "tool_start", **call_summary(call)}
    event: Event = {"type": "tool_end", "call_id": call.id, "name": call.request.name}
    files = {"files": [asdict(file) for file in end.files]} if end.files else {}
    if end.sources:
        event["sources"] = [source.as_json() for source in end.sources]
    yield event | {"result": end.result, "is_error": end.is_error} | files


def _as_event(name: str, part: parts.ToolProgress | parts.QuestionAsked) -> Event:
    left_out = {"kind"}
    if isinstance(part, parts.QuestionAsked):
        left_out.add("is_turned_away")
        left_out.update(key for key in ("link", "scopes") if not getattr(part, key))
    return {"type": name} | {key: value for key, value in asdict(part).items() if key not in left_out}
