"""Gives passages their vectors, in the background. All progress is in the database, so any process can carry on."""

import asyncio
import logging
import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Sum
from django.utils import timezone

from agents.knowledge.postings import context
from agents.models import Document, DocumentIndex, Embedder, KnowledgeBase, Passage, VectorBatch
from chatproject.core.database import OUTAGES, query, transact
from chatproject.core.late_imports import imported

logger = logging.getLogger(__name__)

POLL_SECONDS = 3
CLAIM_SECONDS = 60  # how long work waits after its process was killed
RETRY_SECONDS = 30
MAX_WAIT_SECONDS = 3600
LOCAL_BATCH_SIZE = 8  # a few seconds of work
MAX_TEXT_CHARS = 2000


async def keep_embedding() -> None:
    """Runs for as long as a server does. Each embedder has a task of its own, so a slow one holds up no other."""
    working: dict[int, asyncio.Task[None]] = {}
    async with asyncio.TaskGroup() as tasks:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            with suppress(*OUTAGES):
                for pk in await query(_with_work):
                    if pk not in working or working[pk].done():
                        working[pk] = tasks.create_task(catch_up(pk))


async def catch_up(embedder_id: int) -> None:
    """Embed all that waits for this embedder, unless another process is at it. A failure is recorded, not raised."""
    claim = _Claim(embedder_id)
    with suppress(*OUTAGES):
        if not (embedder := await transact(claim.take)):
            return
        work = asyncio.ensure_future(_work(embedder, claim))
        try:
            while not (await asyncio.wait([work], timeout=CLAIM_SECONDS / 3))[0]:
                await transact(claim.renew)
            work.result()
        except _ClaimLost:
            pass
        except Exception:
            logger.exception("Embedding with “%s” failed", embedder)  # it is tried again when the claim runs out
        finally:
            work.cancel()
            if embedder.is_local:
                await (await imported("agents.llm.local.embedder")).for_passages.stop()


def report_problem(embedder: Embedder, problem: str) -> None:
    """Searches leave this embedder out until it has passed a check."""
    unchanged = Embedder.objects.filter(pk=embedder.pk, is_checked=True, space=embedder.space)
    unchanged.update(is_checked=False, problem=problem, busy_until=_in(RETRY_SECONDS))


@dataclass(frozen=True)
class Progress:
    embedded: int
    passages: int


def progress(embedder: Embedder, base: KnowledgeBase | None = None) -> Progress:
    indexes = _indexes(embedder.pk).filter(document__base=base) if base else _indexes(embedder.pk)
    sums = indexes.aggregate(
        embedded=Sum("vector_count", filter=Q(space=embedder.space), default=0),
        passages=Sum("passage_count", default=0),
    )
    return Progress(**sums)


def _indexes(embedder_id: Any) -> QuerySet[DocumentIndex]:
    return DocumentIndex.objects.filter(
        document__base__embedder=embedder_id, document__status=Document.Status.READY, passage_count__gt=0
    )


def _behind(embedder_id: Any, space: Any) -> QuerySet[DocumentIndex]:
    return _indexes(embedder_id).exclude(space=space, vector_count=F("passage_count"))


def _with_work() -> list[int]:
    has_work = Q(is_checked=False) | ~Q(problem="") | Exists(_behind(OuterRef("pk"), OuterRef("space")))
    return list(Embedder.objects.filter(has_work, busy_until__lte=timezone.now()).values_list("pk", flat=True))


def _in(seconds: float) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)


class _ClaimLost(Exception):
    """Staff changed or deleted the embedder, a search found it down, or another process took over."""


class _Claim:
    """It holds for as long as `busy_until` is what this process last wrote."""

    def __init__(self, embedder_id: int) -> None:
        self._row = Embedder.objects.filter(pk=embedder_id)
        self._until = _in(CLAIM_SECONDS)

    def take(self) -> Embedder | None:
        if not self._row.filter(busy_until__lte=timezone.now()).update(busy_until=self._until):
            return None
        return self._row.get()

    def renew(self, seconds: float = CLAIM_SECONDS, **changes: Any) -> None:
        self._row.select_for_update().exists()  # so that `_until` is read after any other renewal has set it
        until = _in(seconds)
        if not self._row.filter(busy_until=self._until).update(busy_until=until, **changes):
            raise _ClaimLost
        self._until = until


async def _work(embedder: Embedder, claim: _Claim) -> None:
    vectors = await imported("agents.knowledge.vectors")
    connection = vectors.for_passages(embedder)
    try:
        if not embedder.is_checked:
            found = await connection.calibrate()
            await transact(
                _note_check, embedder, claim, found, vectors.is_same_model(found.landmark, embedder.landmark)
            )
        while pieces := await query(_next_pieces, embedder):
            rows = await connection.passages([text for piece in pieces for text in piece.texts])
            await transact(_store, embedder, claim, pieces, vectors.packed(rows))
    except vectors.EmbedderError as error:
        logger.warning("The embedder “%s” failed: %s", embedder, error)
        seconds = min(error.wait_seconds or RETRY_SECONDS, MAX_WAIT_SECONDS)
        # A limit on the rate of passages is no reason to stop searching by meaning.
        changes = {"is_checked": False} if isinstance(error, vectors.ModelChanged) else {}
        await transact(claim.renew, seconds, problem=str(error), **changes)
    else:
        await transact(claim.renew, 0, problem="")


def _note_check(embedder: Embedder, claim: _Claim, found: Any, is_same_model: bool) -> None:
    if not is_same_model:
        embedder.space, embedder.landmark = secrets.token_hex(8), found.landmark.tobytes()
    claim.renew(
        is_checked=True,
        problem="",
        space=embedder.space,
        landmark=embedder.landmark,
        unrelated_similarity=found.unrelated,
        related_similarity=found.related,
    )


@dataclass(frozen=True)
class _Piece:
    """Consecutive passages of one document."""

    index_id: int
    first: int
    texts: list[str]


def texts_at_once(embedder: Embedder) -> int:
    return LOCAL_BATCH_SIZE if embedder.is_local else embedder.batch_size - 1  # the landmark takes one place


def _next_pieces(embedder: Embedder) -> list[_Piece]:
    room = texts_at_once(embedder)
    # Short documents first, so that a new page does not wait for a library.
    waiting = _behind(embedder.pk, embedder.space).order_by("passage_count", "pk")
    pieces = []
    for pk, title, space, done in waiting.values_list("pk", "document__title", "space", "vector_count")[:room]:
        first = done if space == embedder.space else 0
        passages = Passage.objects.filter(index=pk, number__gte=first).order_by("number")[:room]
        if texts := [_text(title, passage) for passage in passages]:
            pieces.append(_Piece(pk, first, texts))
            room -= len(texts)
    return pieces


def _text(title: str, passage: Passage) -> str:
    lines = [context(title, passage.headings), passage.table_header, passage.text.strip()]
    return "\n".join(filter(None, lines))[:MAX_TEXT_CHARS]


def _store(embedder: Embedder, claim: _Claim, pieces: list[_Piece], data: bytes) -> None:
    claim.renew(problem="")
    dimensions = len(data) // sum(len(piece.texts) for piece in pieces)
    for piece in pieces:
        count = len(piece.texts)
        own, data = data[: count * dimensions], data[count * dimensions :]
        # The document may have gone meanwhile, or its base may have been given another embedder.
        index = _indexes(embedder.pk).filter(pk=piece.index_id)
        if not index.update(space=embedder.space, vector_count=piece.first + count):
            continue
        if piece.first == 0:
            VectorBatch.objects.filter(index=piece.index_id).delete()
        VectorBatch.objects.create(
            index_id=piece.index_id, space=embedder.space, first=piece.first, count=count, data=own
        )
