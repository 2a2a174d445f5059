"""Deleting what is past its time."""

from datetime import datetime, timedelta

from django.contrib.sessions.models import Session as Login
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from chatproject.core.database import query
from chatproject.core.deletion import batches, delete_in_batches, erase, run_steps, update_steps
from conversations.chats.deletion import close_chats, closed_chats
from conversations.chats.uploads import STALE_AFTER
from conversations.models import Attachment, Session, Source, Turn

SWEEP_SECONDS = 3600
_ABANDONED_AFTER = timedelta(days=1)  # far longer than any copy, or any turn of a script, takes


def expired_chats(cutoff: datetime) -> QuerySet[Session]:
    running = Turn.objects.alive().exclude(session=None).values("session")
    return Session.objects.filter(updated_at__lt=cutoff).exclude(pk__in=running)


def stale_uploads() -> QuerySet[Attachment]:
    return Attachment.objects.filter(session=None, created_at__lt=timezone.now() - STALE_AFTER)


def expired_logins() -> QuerySet[Login]:
    return Login.objects.filter(expire_date__lt=timezone.now())


def delete_chats(cutoff: datetime) -> int:
    """A chat that is used after it was listed is spared."""
    total = 0
    for batch in batches(expired_chats(cutoff)):
        with transaction.atomic():
            total += close_chats(batch)
        delete_in_batches(closed_chats())
    return total


def forget_errors(cutoff: datetime) -> None:
    """A provider's error can quote a stateless request, which has no chat to go with."""
    turns = Turn.objects.filter(session=None, created_at__lt=cutoff).exclude(error_detail="")
    run_steps(update_steps(turns, error_detail=""))


async def sweep_abandoned_chats() -> None:
    """Delete the scripted chats and unfinished copies whose process died. Nobody can see them, or delete them."""
    abandoned = expired_chats(timezone.now() - _ABANDONED_AFTER).filter(is_listed=False)
    for session_id in await query(list, abandoned.values_list("pk", flat=True)):
        await erase(Turn.objects.filter(session=session_id, source=Source.COPY))  # they never ran, so they are no usage
        await erase(Session._base_manager.filter(pk=session_id))
