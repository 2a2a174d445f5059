"""Files that a user has attached to a message that is not sent yet."""

import logging
import mimetypes
import uuid
from datetime import timedelta
from pathlib import PurePosixPath

from django.conf import settings
from django.core.files import File
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.files.causes import refusal
from agents.files.isolation import read_isolated
from agents.files.names import safe_name
from agents.files.results import Content, Unreadable
from agents.models import Agent
from chatproject.accounts.models import User
from chatproject.core.database import OUTAGES, release_connection, write_failed
from chatproject.core.refusals import Conflict
from conversations.access import snapshot_for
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


def store_upload(user: User, uploaded_file: File, llm_sees_images: bool) -> Attachment:
    """Read a file and keep it, or raise a Refusal that names it. This can take seconds: hold no transaction."""
    name = safe_name(uploaded_file.name or "")
    try:
        _check_size(uploaded_file.size)
        release_connection()
        content = read_isolated(user.pk, uploaded_file, llm_sees_images)
        return _keep(user, name, uploaded_file, content)
    except Unreadable as problem:
        raise refusal(name, problem) from None


@transaction.atomic
def discard_upload(user: User, attachment_id: uuid.UUID) -> None:
    lock_user(user)  # as sending a message does, so that no file is sent and removed at once
    attachment = Attachment.objects.get_owned(user, attachment_id)
    if attachment.session_id:
        raise Conflict(_("“%(name)s” is part of a chat, and is deleted along with it.") % {"name": attachment.name})
    attachment.delete()


def _check_size(size: int) -> None:
    if not size:
        raise Unreadable("empty")
    if size > settings.MAX_UPLOAD_BYTES:
        raise Unreadable("too_many_bytes", f"{settings.MAX_UPLOAD_BYTES / 2**20:.4g}")


def _keep(user: User, name: str, original: File, content: Content) -> Attachment:
    try:
        return _store(user, name, original, content)
    except (OSError, *OUTAGES) as error:
        if isinstance(error, OUTAGES):
            write_failed.set()
        logger.error("An upload could not be stored: %s", error)
        raise Unreadable("no_storage") from None


def _store(user: User, name: str, original: File, content: Content) -> Attachment:
    with transaction.atomic():
        lock_user(user)
        _make_room(user)
        return Attachment.objects.create_with_file(
            content.image or b"".join(original.chunks()),
            user=user,
            name=_with_true_suffix(name, content.media_type) if content.image else name,
            media_type=content.media_type,
            text=content.text,
            unread_pages="".join(each.detail for each in content.omissions if each.kind == "scanned_pages"),
        )


def _make_room(user: User) -> None:
    unsent, now = Attachment.objects.filter(session=None), timezone.now()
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
