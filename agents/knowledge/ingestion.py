"""Reads and indexes the files that wait. Their rows are the queue, which any number of processes can share.

A process claims a row with a conditional update, and renews its lease for as long as it works. If it dies, the lease
runs out and another takes over. Each later write names the owner, so one that has lost its row changes nothing.
"""

import logging
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.core.files import File
from django.db import connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from agents.files.isolation import Reader
from agents.files.results import Content, Unreadable
from agents.knowledge import contents
from agents.knowledge.failures import INTERRUPTED, NOT_STORED, OUR_FAULT
from agents.knowledge.index import index_document
from agents.models import Document
from agents.models.knowledge import DocumentQuerySet
from chatproject.core.database import OUTAGES, giving_way
from chatproject.core.deletion import delete_in_batches
from chatproject.core.refusals import NotFound
from chatproject.core.storage import StoreError, is_store_working

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=30)  # longer than a write may wait for SQLite
RENEW_SECONDS = 5
MAX_ATTEMPTS = 3  # a file that takes the process down with it must not do so for ever
LOOK_AHEAD = 20  # files chosen at a time, since choosing may sort the whole queue

Status = Document.Status


def read_waiting(documents: DocumentQuerySet, after_each: Callable[[], object] = lambda: None) -> None:
    """Work until none of these is left to claim. Call it outside any transaction.

    Small files go first, so that a base soon has answers and one large upload holds up no other.
    """
    owner = uuid.uuid4()
    with giving_way(), _leases_of(owner), Reader(in_background=True) as reader:
        while keys := list(documents.claimable().order_by("size_bytes").values_list("pk", flat=True)[:LOOK_AHEAD]):
            for key in keys:
                if claim(key, owner):
                    _ingest(Document.objects.filter(pk=key, status=Status.READING, owner=owner), reader)
                after_each()


def delete_removed(documents: DocumentQuerySet) -> None:
    for batch in contents.light_batches(documents.removed()):
        delete_in_batches(batch)


def claim(key: int, owner: uuid.UUID) -> bool:
    lease = {"owner": owner, "leased_until": timezone.now() + LEASE, "attempts": F("attempts") + 1}
    return bool(Document.objects.claimable().filter(pk=key).update(status=Status.READING, **lease))


@contextmanager
def _leases_of(owner: uuid.UUID) -> Iterator[None]:
    owned, is_over = Document.objects.filter(status=Status.READING, owner=owner), threading.Event()

    def renew() -> None:
        while not is_over.wait(RENEW_SECONDS):
            with suppress(*OUTAGES):
                owned.update(leased_until=timezone.now() + LEASE)
            connection.close()

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    except (KeyboardInterrupt, StoreError):  # no fault of the file's, and no reason to wait for the lease
        owned.update(status=Status.WAITING, attempts=F("attempts") - 1)
        raise
    finally:
        is_over.set()


def _ingest(owned: QuerySet[Document], reader: Reader) -> None:
    if not (document := owned.first()):
        return
    if document.attempts > MAX_ATTEMPTS:
        owned.update(status=Status.FAILED, cause=INTERRUPTED)
        return
    try:
        # One that was renamed, or interrupted while it was indexed, has its text.
        if document.text or _store_text(document, owned, _read(document, reader)):
            index_document(document)
            _put_in_use(document, owned)
    except Unreadable as problem:
        owned.update(status=Status.FAILED, cause=problem.cause, limit=problem.limit)
    except NotFound:
        pass  # its base has been deleted
    except OUTAGES:
        raise
    except StoreError as error:
        if not is_store_working():
            raise
        logger.error("Document %s could not be fetched: %s", document.pk, error)
        if document.attempts < MAX_ATTEMPTS:
            owned.update(leased_until=timezone.now() + LEASE, owner=None)  # it is tried again when that runs out
        else:
            owned.update(status=Status.FAILED, cause=NOT_STORED)
    except Exception as error:
        cause = NOT_STORED if isinstance(error, FileNotFoundError) else OUR_FAULT
        if owned.update(status=Status.FAILED, cause=cause):  # otherwise it failed because it was deleted
            logger.exception("Document %s could not be read", document.pk)


def _read(document: Document, reader: Reader) -> Content:
    """If a file is in an older encoding, the one that staff chose for its last version is better than a guess."""
    content = _read_as_chosen(document, reader)
    if content.encoding and not document.chosen_encoding:
        last = Document.objects.ready().filter(base=document.base_id, title=document.title)
        document.chosen_encoding = last.values_list("chosen_encoding", flat=True).first() or ""
        if document.chosen_encoding:
            return _read_as_chosen(document, reader)
    return content


def _read_as_chosen(document: Document, reader: Reader) -> Content:
    with document.file.storage.open(document.file.name or "") as stored:
        named = File(stored, document.file_name)
        return reader.read(named, language=document.language, encoding=document.chosen_encoding)


def _store_text(document: Document, owned: QuerySet[Document], content: Content) -> bool:
    fields: dict[str, Any] = {
        "media_type": content.media_type,
        "encoding": content.encoding,
        "chosen_encoding": document.chosen_encoding,
        "omissions": [asdict(omission) for omission in content.omissions],
        "pages": [asdict(page) for page in content.pages],
        "char_count": len(content.text),
        "text": content.text,
    }
    vars(document).update(fields)
    return bool(owned.update(**fields))


@transaction.atomic
def _put_in_use(document: Document, owned: QuerySet[Document]) -> None:
    """In one step, so that a search finds either the file that this replaces or this one."""
    assert document.base_id
    contents.lock(document.base_id)
    if owned.update(status=Status.READY):
        namesakes = Document.objects.filter(base=document.base_id, title=document.title, pk__lt=document.pk)
        namesakes.update(status=Status.REMOVED)
