"""A reader's own copy of a shared chat. It is made from the share alone, and asks no model and runs no tool."""

import logging
import uuid
from collections.abc import Iterator
from functools import partial
from typing import Any

from asgiref.sync import sync_to_async
from django.core.files import File
from django.core.paginator import Paginator
from django.db.models import OuterRef, Subquery
from django.urls import reverse
from django.utils.translation import gettext as _

from agents.models.agent import agent_if_usable
from agents.runtime.parts import Part
from chatproject.accounts.models import User
from chatproject.core.deletion import Step, delete_in_batches, run_steps
from chatproject.core.refusals import NotFound, Unavailable
from chatproject.core.repeats import RepeatKey
from chatproject.core.storage import open_file
from conversations.bus import announce_session
from conversations.models import AttachedTable, Attachment, Message, Session, Share, Source, Status, Turn
from conversations.sharing.redaction import with_file_ids
from conversations.sharing.shares import ReadersView, open_share

logger = logging.getLogger(__name__)

EXCHANGES_PER_STEP = 50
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
    session_id = await sync_to_async(_copy)(user, share_key, key)
    announce_session(user.pk, session_id)
    return session_id


def _copy(user: User, share_key: str, key: RepeatKey) -> int:
    """It is written in short transactions, so that other people's turns get in between, and listed once it is whole."""
    share = open_share(share_key)
    if not may_copy(user, share):
        raise NotFound(_("This chat's agent is not open to you, so you can only read it."))
    session = Session.objects.create(user=user, agent_id=share.session.agent_id, title=share.title, is_listed=False)
    unlisted = Session._base_manager.filter(pk=session.pk, is_listed=False)

    def list_it() -> int:
        open_share(share_key)  # had it been revoked or deleted meanwhile, only a part might have been read
        unlisted.update(is_listed=True)
        return session.pk

    try:
        run_steps(_steps(share, session))
        return key.once(user, list_it)
    except OSError as error:
        logger.error("The files of a shared chat could not be copied: %s", error)
        raise Unavailable(_("The server cannot store files now. Try again later.")) from None
    finally:  # it is still unlisted after a failure, or a repeat
        delete_in_batches(Turn.objects.filter(session__in=unlisted))  # these would outlive their chat
        delete_in_batches(unlisted)


def _steps(share: Share, session: Session) -> Iterator[Step]:
    new_ids = {file_id: str(uuid.uuid4()) for file_id in share.file_ids}
    copied_files = set()
    for file_id in share.file_ids:
        original = Attachment.objects.filter(session=share.session_id, pk=file_id).first()
        if not original:
            continue
        try:
            content = open_file(original.file.name)  # here, between two transactions
        except FileNotFoundError:
            continue
        with content:
            yield partial(_store_file, original, content, session, new_ids[file_id])
        copied_files.add(file_id)
    view = ReadersView(session.user, share.file_ids, lambda file_id: reverse("attachment", args=[new_ids[file_id]]))
    for page in Paginator(share.exchanges.all(), EXCHANGES_PER_STEP):
        messages, turns, links = [], [], []
        for exchange in page:
            question = Message(session=session, role=Message.Role.USER, content=exchange.question, is_copied=True)
            reply = _reply(session, with_file_ids(view.parts_of(exchange), new_ids))
            messages += [question, reply]
            turns.append(_turn(session, reply, exchange.llm))
            links += [
                Attachment.messages.through(message=question, attachment_id=new_ids[file["id"]])
                for file in exchange.files
                if file["id"] in copied_files
            ]
        yield partial(_store_messages, session, messages, turns, links)


def _store_messages(session: Session, messages: list[Message], turns: list[Turn], links: list[Any]) -> None:
    Message.objects.bulk_create(messages)
    earlier = Message.objects.filter(session=session, pk__lt=OuterRef("pk")).order_by("-pk")
    Message.objects.filter(pk__in=[each.pk for each in messages]).update(parent=Subquery(earlier.values("pk")[:1]))
    Turn.objects.bulk_create(turns)
    Attachment.messages.through.objects.bulk_create(links)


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


def _store_file(original: Attachment, content: File, session: Session, new_id: str) -> None:
    fields = {name: getattr(original, name) for name in _FILE_FIELDS}
    copy = Attachment.objects.create_with_file(
        content, id=uuid.UUID(new_id), user=session.user, session=session, **fields
    )
    for table in original.tables.order_by("pk"):
        AttachedTable.objects.create(attachment=copy, description=table.description, parquet=table.parquet)
