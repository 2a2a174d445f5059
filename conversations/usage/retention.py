"""Deleting what is past its time, in small transactions, so that a running server is not held up."""

import time
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from django.contrib.sessions.models import Session as Login
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from conversations.attachments.uploads import STALE_AFTER
from conversations.models import Attachment, Session, Status, Turn
from conversations.refusals import NotFound
from conversations.turns.locking import lock_session

BATCH = 200


def expired_chats(cutoff: datetime) -> QuerySet[Session]:
    running = Turn.objects.alive().exclude(session=None).values("session")
    return Session.objects.filter(updated_at__lt=cutoff).exclude(pk__in=running)


def stale_uploads() -> QuerySet[Attachment]:
    return Attachment.objects.filter(session=None, created_at__lt=timezone.now() - STALE_AFTER)


def expired_logins() -> QuerySet[Login]:
    return Login.objects.filter(expire_date__lt=timezone.now())


def delete_chats(cutoff: datetime) -> int:
    chats = expired_chats(cutoff).select_related("user")
    return sum(_write(_delete_chat, chat, cutoff) for batch in _batches(chats) for chat in batch)


def _delete_chat(chat: Session, cutoff: datetime) -> int:
    try:
        session, latest = lock_session(chat.user, chat.pk)
    except NotFound:
        return 0
    if session.updated_at >= cutoff or (latest and latest.status == Status.RUNNING):  # used since it was listed
        return 0
    session.delete()
    return 1


def forget_errors(cutoff: datetime) -> None:
    """A provider's error can quote a stateless request, which has no chat to go with."""
    turns = Turn.objects.filter(session=None, created_at__lt=cutoff).exclude(error_detail="")
    for batch in _batches(turns.values_list("pk", named=True)):
        _write(turns.filter(pk__in=[turn.pk for turn in batch]).update, error_detail="")


def delete_all(rows: QuerySet) -> int:
    def delete(keys: list[Any]) -> int:
        # A row that is locked is in use, such as an upload that is being sent.
        free = list(rows.filter(pk__in=keys).select_for_update(skip_locked=True).values_list("pk", flat=True))
        rows.filter(pk__in=free).delete()
        return len(free)

    return sum(_write(delete, [row.pk for row in batch]) for batch in _batches(rows.values_list("pk", named=True)))


def _batches(rows: QuerySet[Any, Any]) -> Iterator[list[Any]]:
    rest = rows = rows.order_by("pk")
    while batch := list(rest[:BATCH]):
        rest = rows.filter(pk__gt=batch[-1].pk)
        yield batch


def _write(change: Callable[..., int], *args: Any, **kwargs: Any) -> int:
    began = time.monotonic()
    with transaction.atomic():
        count = change(*args, **kwargs)
    time.sleep(min(time.monotonic() - began, 1))  # SQLite's other writers poll, and need gaps to get in
    return count
