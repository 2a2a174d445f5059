"""Every way in which the files of a base change: adding, replacing, reading again, renaming and removing.

These only write rows, which are the queue that ingestion.py works through. Call them outside any transaction.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from django.conf import settings
from django.core.files import File
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from agents.knowledge.failures import PASSING_CAUSES
from agents.knowledge.signals import files_changed
from agents.models import Document, KnowledgeBase
from chatproject.core.deletion import BATCH, Rules, Step, deletion_steps, rules, run_steps
from chatproject.core.refusals import Conflict, NotFound, Unavailable
from chatproject.core.storage import StoreError, discard, open_file

MAX_FILES = 50_000  # in one base
# SQLite rewrites a whole row to change or delete it, so a transaction's length goes by the text in its rows.
BATCH_CHARS = 1_000_000

Status = Document.Status
Outcome = Literal["added", "replaced", "unchanged"]
Outcomes = dict[Outcome, list[str]]  # the titles of the files that had each


@dataclass(frozen=True)
class NewFile:
    title: str
    file: File


def digest_of(file: File) -> str:
    """Empty for a file that is too large, which is never opened."""
    if file.size > settings.MAX_UPLOAD_BYTES:
        return ""
    digest = hashlib.sha256()
    for chunk in file.chunks():
        digest.update(chunk)
    return digest.hexdigest()


def add_files(base: KnowledgeBase, files: Iterable[NewFile], language: str = "") -> Outcomes:
    """Queue files. One that has the title of another replaces it once it has been read. Safe to repeat."""
    outcomes: Outcomes = defaultdict(list)
    batch: list[Document] = []  # their files are stored, and no row names them yet

    def queue_batch() -> None:
        queued: list[Document] = []
        run_steps(iter([partial(_queue, base, batch, queued, outcomes)]))
        _delete_files([document for document in batch if document not in queued])
        batch.clear()

    try:
        for new in files:
            if len(batch) == BATCH or any(each.title == new.title for each in batch):
                queue_batch()
            batch.append(_stored(base, new, language))
        queue_batch()
    except Exception:
        _delete_files(batch)
        raise
    except KeyboardInterrupt:  # which can also come just after a commit
        _delete_files([document for document in batch if not document.pk])
        raise
    return outcomes


def _stored(base: KnowledgeBase, new: NewFile, language: str) -> Document:
    document = Document(base=base, title=new.title, size_bytes=new.file.size, language=language)
    if document.size_bytes > settings.MAX_UPLOAD_BYTES:
        document.status, document.cause = Status.FAILED, "too_many_bytes"
        document.limit = f"{settings.MAX_UPLOAD_BYTES / 2**20:.4g}"
        return document
    document.file.save("original", new.file, save=False)
    try:
        with document.file.open() as copy:  # a folder's file may be changing, and the next sync must notice that
            document.size_bytes, document.digest = copy.size, digest_of(copy)
    except OSError:
        _delete_files([document])
        raise
    return document


def _delete_files(documents: list[Document]) -> None:
    for document in documents:
        discard(document.file.name)


def _queue(base: KnowledgeBase, batch: list[Document], queued: list[Document], outcomes: Outcomes) -> None:
    lock(base.pk)
    present = list(base.documents.present().filter(title__in=[each.title for each in batch]).order_by("pk"))
    outdated = []
    titles: dict[str, list[str]] = defaultdict(list)
    for document in batch:
        earlier = [each for each in present if each.title == document.title]
        same = next((each for each in reversed(earlier) if is_same(each, document.digest, document.size_bytes)), None)
        # Of the earlier ones, only a ready one has a use: it answers meanwhile.
        outdated += [each.pk for each in earlier if each != same and each.status != Status.READY]
        if same:
            outcomes["unchanged"].append(document.title)
        else:
            outcome: Outcome = "replaced" if earlier else "added"
            outcomes[outcome].append(document.title)
            titles[outcome].append(document.title)
            queued.append(document)
    Document.objects.filter(pk__in=outdated).update(status=Status.REMOVED)
    Document.objects.bulk_create(queued)
    files_changed.send(Document, base=base, titles=titles)
    if len(batch) > len(present) and base.documents.present().count() > MAX_FILES:
        raise Conflict(_("A knowledge base holds at most %s files.") % f"{MAX_FILES:,}")


def is_same(document: Document, digest: str, size_bytes: int) -> bool:
    """Whether reading a file of this digest and size would only give what the document has."""
    return (document.digest, document.size_bytes) == (digest, size_bytes) and document.cause not in PASSING_CAUSES


def lock(base_id: int) -> None:
    """Each transaction that decides which row stands for a title begins with this."""
    if not KnowledgeBase.objects.select_for_update(no_key=True).filter(pk=base_id).values_list("pk"):
        raise NotFound(_("That knowledge base has been deleted."))


def retry(documents: QuerySet[Document]) -> int:
    """Queue those that failed again. Returns how many."""
    failed = documents.filter(status=Status.FAILED).exclude(file="")
    return failed.update(status=Status.WAITING, cause="", limit="", attempts=0)


def read_again(document: Document, encoding: str) -> Document:
    """Returns the row that will have the text in this encoding. A ready one answers until then."""
    assert document.base_id
    successor = Document(base_id=document.base_id, chosen_encoding=encoding)
    for name in ("title", "size_bytes", "digest", "language"):
        setattr(successor, name, getattr(document, name))
    try:
        with open_file(document.file.name) as original:
            successor.file.save("original", original, save=False)
    except StoreError:
        raise Unavailable(_("The server cannot store files now. Try again later.")) from None
    except OSError:
        raise Conflict(_("“%s” cannot be copied. Delete it and add it again.") % document.title) from None
    try:
        with transaction.atomic():
            lock(document.base_id)
            namesakes = Document.objects.present().filter(base=document.base_id, title=document.title)
            if namesakes.latest("pk").digest != document.digest:
                raise Conflict(_("“%s” has been replaced meanwhile.") % document.title)
            namesakes.exclude(status=Status.READY).update(status=Status.REMOVED)
            successor.save()
            files_changed.send(Document, base=document.base, titles={"replaced": [document.title]})
    except Exception:
        _delete_files([successor])
        raise
    return successor


@transaction.atomic
def rename(base: KnowledgeBase, document: Document, title: str) -> None:
    """The row keeps its text, so the sources of earlier replies still open. It waits to be indexed under its title."""
    lock(base.pk)
    rows = base.documents.ready().filter(pk=document.pk, title=document.title)
    if base.documents.present().filter(title=title).exists():  # another sync was quicker
        rows.update(status=Status.REMOVED)
    elif rows.update(title=title, status=Status.WAITING, attempts=0):
        files_changed.send(Document, base=base, titles={"renamed": [f"{document.title} → {title}"]})


def remove(base: KnowledgeBase, keys: Iterable[int]) -> None:
    """They are out of every search when this returns. Their rows and files are deleted in the background."""

    def mark(batch: QuerySet[Document]) -> None:
        lock(base.pk)
        files_changed.send(Document, base=base, titles={"removed": list(batch.values_list("title", flat=True))})
        batch.update(status=Status.REMOVED)

    chosen = set(keys)  # too many, perhaps, for one query
    sizes = [row for row in base.documents.present().values_list("pk", "char_count") if row[0] in chosen]
    run_steps(partial(mark, batch) for batch in _light_batches(sizes))


def light_batches(documents: QuerySet[Document]) -> Iterator[QuerySet[Document]]:
    return _light_batches(list(documents.values_list("pk", "char_count")))


def _light_batches(sizes: list[tuple[int, int]]) -> Iterator[QuerySet[Document]]:
    keys: list[int] = []
    chars = 0
    for pk, char_count in sizes:
        if keys and (len(keys) == BATCH or chars + char_count > BATCH_CHARS):
            yield Document.objects.filter(pk__in=keys)
            keys, chars = [], 0
        keys.append(pk)
        chars += char_count
    if keys:
        yield Document.objects.filter(pk__in=keys)


class BaseRules(Rules):
    def first_steps(self, rows: QuerySet[KnowledgeBase]) -> Iterator[Step]:
        for batch in light_batches(Document.objects.filter(base__in=rows)):
            yield from deletion_steps(batch)


rules[KnowledgeBase].append(BaseRules())
