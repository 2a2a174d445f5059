"""Files that a user has attached to a message that is not sent yet."""

import logging
import mimetypes
import uuid
from dataclasses import asdict
from datetime import timedelta
from pathlib import PurePosixPath
from typing import Any

from asgiref.sync import sync_to_async
from django.conf import settings
from django.core.files import File
from django.core.files.base import ContentFile
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.files.causes import refusal
from agents.files.encodings import check_encoding, sample_of, shown
from agents.files.isolation import read_isolated
from agents.files.names import safe_name
from agents.files.results import Content, Unreadable
from agents.models import Agent
from chatproject.accounts.models import User
from chatproject.core.database import OUTAGES, release_connection, transact, write_failed
from chatproject.core.refusals import Conflict, NotFound, TooLarge
from chatproject.core.storage import read_file
from conversations.access import snapshot_for
from conversations.bus import announce_session
from conversations.models import Attachment, Session
from conversations.turns.locks import lock_user

logger = logging.getLogger(__name__)

MAX_ATTACHMENTS = 20  # of one message
MAX_UNSENT = 2 * MAX_ATTACHMENTS
STALE_AFTER = timedelta(days=7)  # a draft outlasts a long weekend
# A user cannot remove the files of a draft that they have lost, so at the limit these make room.
EXPENDABLE_AFTER = timedelta(hours=1)


def sees_images(user: User, agent: Agent, session: Session | None) -> bool:
    """Of the model that will answer, which in a chat with the draft is the draft's."""
    return (snapshot_for(user, session, agent, None) if session and session.uses_draft else agent).llm.vision


def store_upload(
    user: User, uploaded_file: File, llm_sees_images: bool, language: str = "", encoding: str = ""
) -> Attachment:
    """Read a file and keep it, or raise a Refusal that names it. This can take seconds: hold no transaction."""
    name = safe_name(uploaded_file.name or "")
    if encoding:
        check_encoding(encoding)
    release_connection()
    content = read_upload(user, uploaded_file, llm_sees_images, language, encoding)
    try:
        return _keep(user, name, uploaded_file, content)
    except Unreadable as problem:
        raise refusal(name, problem) from None


def read_upload(user: User, file: File, llm_sees_images: bool, language: str = "", encoding: str = "") -> Content:
    check_size(safe_name(file.name or ""), file.size)
    try:
        return read_isolated(user.pk, file, llm_sees_images, language, encoding, for_chat=True)
    except Unreadable as problem:
        raise refusal(safe_name(file.name or ""), problem) from None


def with_older_encoding(user: User, attachment_id: uuid.UUID) -> tuple[Attachment, File]:
    """The attachment and its original, for choosing another encoding."""
    attachment = Attachment.objects.defer("text").get_owned(user, attachment_id)
    if not attachment.encoding:
        raise Conflict(_("“%(name)s” has no encoding to choose.") % {"name": attachment.name})
    try:
        return attachment, ContentFile(read_file(attachment.file.name), attachment.name)
    except FileNotFoundError:
        raise NotFound(_("There is no such file.")) from None


async def change_encoding(user: User, attachment_id: uuid.UUID, encoding: str) -> Attachment:
    """Read a file again, whether or not it has been sent."""
    attachment = await sync_to_async(_read_again)(user, attachment_id, encoding)
    announce_session(user.pk, attachment.session_id)
    return attachment


def _read_again(user: User, attachment_id: uuid.UUID, encoding: str) -> Attachment:
    check_encoding(encoding)
    attachment, original = with_older_encoding(user, attachment_id)
    if encoding == attachment.encoding:
        return attachment
    release_connection()
    try:
        content = read_isolated(user.pk, original, encoding=encoding, for_chat=True)
    except Unreadable as problem:
        raise refusal(attachment.name, problem) from None
    fields = fields_as_read(original, content)
    with transaction.atomic():
        lock_user(user)
        Attachment.objects.filter(pk=attachment_id).update(**fields)
        attachment.text_changed()
        attachment = Attachment.objects.defer("text").get_owned(user, attachment_id)
        attachment.keep_tables(content)
        return attachment


@transaction.atomic
def discard_upload(user: User, attachment_id: uuid.UUID) -> None:
    lock_user(user)  # as sending a message does, so that no file is sent and removed at once
    attachment = Attachment.objects.get_owned(user, attachment_id)
    if attachment.session_id:
        raise Conflict(_("“%(name)s” is part of a chat, and is deleted along with it.") % {"name": attachment.name})
    attachment.delete()


async def discard_unsent(ids: list[uuid.UUID]) -> None:
    if ids:
        await transact(Attachment.objects.filter(pk__in=ids, session=None).delete)


def check_count(count: int) -> None:
    if count > MAX_ATTACHMENTS:
        raise TooLarge(_("A message can have at most %(limit)s attachments.") % {"limit": MAX_ATTACHMENTS})


def check_size(name: str, size: int) -> None:
    if not size:
        raise refusal(name, Unreadable("empty"))
    if size > settings.MAX_UPLOAD_BYTES:
        raise refusal(name, Unreadable("too_many_bytes", f"{settings.MAX_UPLOAD_BYTES / 2**20:.4g}"))


def _keep(user: User, name: str, original: File, content: Content) -> Attachment:
    try:
        return _store(user, name, original, content)
    except (OSError, *OUTAGES) as error:
        if isinstance(error, OUTAGES):
            write_failed.set()
        logger.error("An upload could not be stored: %s", error)
        raise Unreadable("no_storage") from None


def _store(user: User, name: str, original: File, content: Content) -> Attachment:
    fields = fields_as_read(original, content)
    with transaction.atomic():
        lock_user(user)
        _make_room(user)
        attachment = Attachment.objects.create_with_file(
            content.image or File(original),  # without the type that its sender claims, which a bucket would be told
            user=user,
            name=_with_true_suffix(name, content.media_type) if content.image else name,
            media_type=content.media_type,
            **fields,
        )
        attachment.keep_tables(content)
        return attachment


def fields_as_read(original: File, content: Content) -> dict[str, Any]:
    """The fields that come of reading the file."""
    return {
        "text": content.text,
        "pages": [asdict(page) for page in content.pages],
        "tables_text": "",
        "omissions": [asdict(each) for each in content.omissions],
        "encoding": content.encoding,
        "first_line": shown(sample_of(original), content.encoding) if content.encoding else "",
    }


def _make_room(user: User) -> None:
    unsent, now = Attachment.objects.filter(session=None, turn=None), timezone.now()
    _delete(unsent.filter(created_at__lt=now - STALE_AFTER)[:100])
    own = unsent.filter(user=user)
    if own.count() >= MAX_UNSENT:
        _delete(own.filter(created_at__lt=now - EXPENDABLE_AFTER)[:1])
    if own.count() >= MAX_UNSENT:
        raise Unreadable("too_many_unsent", str(MAX_UNSENT))


def _delete(attachments: QuerySet[Attachment]) -> None:
    # A row that is locked is being sent.
    for attachment in attachments.defer("text").select_for_update(skip_locked=True):
        attachment.delete()


def _with_true_suffix(name: str, media_type: str) -> str:
    if mimetypes.guess_type(name)[0] == media_type:
        return name
    return f"{PurePosixPath(name).stem}{mimetypes.guess_extension(media_type)}"
