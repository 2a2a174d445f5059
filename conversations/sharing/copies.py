"""A reader's own copy of a shared chat. It is made from the share alone, and asks no model and runs no tool."""

import uuid

from asgiref.sync import sync_to_async
from django.db.models import OuterRef, Subquery
from django.urls import reverse
from django.utils.translation import gettext as _

from agents.models.agent import agent_if_usable
from agents.runtime.parts import Part
from chatproject.accounts.models import User
from chatproject.core.refusals import NotFound
from chatproject.core.repeats import RepeatKey
from conversations.bus import announce_session
from conversations.models import AttachedTable, Attachment, Message, Session, Share, Source, Status, Turn
from conversations.sharing.redaction import with_file_ids
from conversations.sharing.shares import ReadersView, open_share

_ROWS_PER_QUERY = 200
# What is derived from these is left to the copy's first turn.
_FILE_FIELDS = (
    *("position", "name", "media_type", "text", "unread_pages", "omissions"),
    *("encoding", "first_line", "pages", "tables_text"),
)


def may_copy(user: User, share: Share) -> bool:
    return agent_if_usable(user, share.session.agent_id) is not None


async def copy_share(user: User, share_key: str, key: RepeatKey) -> int:
    """Returns the new chat's id."""
    # Not among the turns' writes, which would wait while files are copied.
    session_id = await sync_to_async(key.once)(user, lambda: _copy(user, share_key).pk)
    announce_session(user.pk, session_id)
    return session_id


def _copy(user: User, share_key: str) -> Session:
    share = open_share(share_key)
    if not may_copy(user, share):
        raise NotFound(_("This chat's agent is not open to you, so you can only read it."))
    session = Session.objects.create(user=user, agent_id=share.session.agent_id, title=share.title)
    new_ids = {file_id: str(uuid.uuid4()) for file_id in share.file_ids}
    copied_files = _copy_files(share, session, new_ids)
    view = ReadersView(user, share.file_ids, lambda file_id: reverse("attachment", args=[new_ids[file_id]]))
    messages, turns, links = [], [], []
    for exchange in share.exchanges.all():
        question = Message(session=session, role=Message.Role.USER, content=exchange.question, is_copied=True)
        reply = _reply(session, with_file_ids(view.parts_of(exchange), new_ids))
        messages += [question, reply]
        turns.append(_turn(session, reply, exchange.llm))
        links += [
            Attachment.messages.through(message=question, attachment_id=new_ids[file["id"]])
            for file in exchange.files
            if file["id"] in copied_files
        ]
    open_share(share_key)  # had it been revoked or deleted meanwhile, only a part might have been read
    Message.objects.bulk_create(messages, _ROWS_PER_QUERY)
    earlier = Message.objects.filter(session=session, pk__lt=OuterRef("pk")).order_by("-pk")
    session.messages.update(parent=Subquery(earlier.values("pk")[:1]))
    Turn.objects.bulk_create(turns, _ROWS_PER_QUERY)
    Attachment.messages.through.objects.bulk_create(links, _ROWS_PER_QUERY)
    return session


def _reply(session: Session, parts: list[Part]) -> Message:
    reply = Message(session=session, role=Message.Role.ASSISTANT)
    reply.hold(parts)
    return reply


def _turn(session: Session, reply: Message, llm: str) -> Turn:
    """Complete, so that it cannot be continued, and with no start to count against the reader's rate."""
    return Turn(
        user_id=session.user_id,
        agent_id=session.agent_id,
        session=session,
        message=reply,
        source=Source.COPY,
        llm=llm,
        status=Status.COMPLETE,
        recent_starts=0,
    )


def _copy_files(share: Share, session: Session, new_ids: dict[str, str]) -> set[str]:
    """Returns the ids of the originals that were copied. One may have been lost from the disk."""
    copied = set()
    for original in Attachment.objects.filter(session=share.session_id, pk__in=share.file_ids).iterator(1):
        if not original.file or not original.file.storage.exists(original.file.name or ""):
            continue
        fields = {name: getattr(original, name) for name in _FILE_FIELDS}
        new_id = uuid.UUID(new_ids[str(original.pk)])
        copy = Attachment.objects.create_with_file(
            original.file, id=new_id, user=session.user, session=session, **fields
        )
        for table in original.tables.order_by("pk").iterator(1):
            AttachedTable.objects.create(attachment=copy, description=table.description, parquet=table.parquet)
        copied.add(str(original.pk))
    return copied
