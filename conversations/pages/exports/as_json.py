"""The JSON export. Each field is listed here, so that nothing that is stored later leaks into it."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.utils import timezone

from agents.runtime.parts import ImageDrawn, Notice
from agents.runtime.reply import Call, Reply
from chatproject.accounts.models import User
from conversations.chats.layout import Layout, Writing
from conversations.chats.notices import notice_text
from conversations.chats.sources import SourceList
from conversations.models import Message, Session

Fields = dict[str, Any]

encode = DjangoJSONEncoder(ensure_ascii=False).encode


def opening(fields: Fields, list_name: str) -> str:
    """An object up to the bracket that opens its last member, a list."""
    return encode(fields | {list_name: []}).removesuffix("]}")


def account(user: User) -> Fields:
    fields = {"version": 1, "user": user.get_username(), "exported_at": timezone.now()}
    return fields | ({"instructions": user.instructions} if user.instructions else {})


def session(session: Session) -> Fields:
    return {
        "id": session.pk,
        "title": session.title,
        "agent": session.agent.slug,
        "pinned": session.is_pinned,
        "created_at": session.created_at,
        "updated_at": session.updated_at,
    }


def message(message: Message, origin: str) -> Fields:
    return {
        "id": message.pk,
        "parent_id": message.parent_id,
        "is_current": message.is_current,
        "role": message.role,
        "created_at": message.created_at,
        "content": message.text,
    } | (_reply(message, origin) if message.is_reply else _user_message(message))


def _user_message(message: Message) -> Fields:
    files = message.attachments.defer("text") if message.has_files else ()
    fields: Fields = {
        "attachments": [{"id": file.pk, "name": file.name, "media_type": file.media_type} for file in files]
    }
    if message.delivery:
        fields["webhook"] = message.delivery
    return fields


def _reply(message: Message, origin: str) -> Fields:
    feedback = getattr(message, "feedback", None)
    return {
        "status": message.status,
        "error": message.turn.error,
        "usage": message.reply.usage.as_json(),
        "parts": list(_parts(message.reply)),
        "sources": SourceList.of(message.reply).as_json(origin),
        "feedback": feedback and {"rating": feedback.rating, "comment": feedback.comment},
    }


def _parts(reply: Reply) -> Iterator[Fields]:
    for block in Layout(reply.parts).blocks:
        match block:
            case Writing():
                yield {"type": block.kind, "text": block.text}
            case Notice():
                yield {"type": "notice", "text": notice_text(block)}
            case ImageDrawn():
                yield {"type": "image", "file": asdict(block.file)}
            case Call():
                yield _call(block)


def _call(call: Call) -> Fields:
    return {
        "type": "tool_call",
        "service": call.request.service,
        "name": call.request.name,
        "arguments": call.request.arguments,
        "state": call.state,
        "result": call.end.result if call.end else None,
        "files": [asdict(file) for file in call.end.files] if call.end else [],
    } | _table(call)


def _table(call: Call) -> Fields:
    table = call.end and call.end.table
    if not table:
        return {}
    return {"table": {"columns": table.columns, "rows": table.rows, "row_count": table.row_count, "chart": table.chart}}
