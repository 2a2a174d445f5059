"""What this process holds in memory of a base or an attachment. Each search first brings it level with the database."""

import threading
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from django.db.models import Q, QuerySet, Sum

from agents.knowledge.child import in_child
from agents.knowledge.hits import MustWait
from agents.knowledge.segments import Segment
from agents.models import Document, DocumentIndex, Postings, VectorBatch
from chatproject.core.database import release_connection

SEGMENT_PASSAGES = 40_000  # building one takes about three times the memory that it then keeps
QUICK_PASSAGES = 2000  # loading as many takes a tenth of a second, which is less than a child needs to start
QUICK_LOCK_SECONDS = 0.2  # another search is over by then, unless it is loading
MAX_SMALL_SEGMENTS = 6
IDLE_SECONDS = 3600
MAX_ATTACHMENTS = 20
_IDS_AT_ONCE = 200


class Shelf:
    def __init__(self, base_id: int | None, document_id: int | None) -> None:
        self.base_id, self._document_id = base_id, document_id
        self.segments: list[Segment] = []
        self.lock = threading.Lock()
        self.used_at = time.monotonic()
        self._stamps: dict[int, int] = {}
        self._space = ""
        self._sums: dict[str, int | None] = {}

    def catch_up(self, space: str, may_wait: bool) -> None:
        """`space` is that of the vectors that are wanted. Without one, those in memory are left as they are."""
        if space and space != self._space:
            self._space, self._sums = space, {}
            for segment in self.segments:
                segment.forget_vectors()
        sums = self._indexes().aggregate(stamps=Sum("stamp"), vectors=Sum("vector_count", filter=Q(space=self._space)))
        if sums == self._sums:
            return
        self._sums = {}
        rows = list(self._indexes().order_by("pk").values_list("pk", "stamp", "passage_count", "space", "vector_count"))
        self._remove_all_but({pk: stamp for pk, stamp, *_rest in rows})
        loaded = {pk: segment.vector_counts.get(pk, 0) for segment in self.segments for pk in segment.ranges}
        new = {pk: passages for pk, _stamp, passages, *_rest in rows if pk not in loaded}
        behind = {
            pk: vectors
            for pk, *_rest, own_space, vectors in rows
            if own_space == self._space and vectors > loaded.get(pk, 0)
        }
        if not may_wait and max(sum(new.values()), sum(behind.values())) > QUICK_PASSAGES:
            raise MustWait
        self._load_terms(new)
        self._load_vectors(behind.keys())
        self._sums = sums

    def _indexes(self) -> QuerySet[DocumentIndex]:
        ready = DocumentIndex.objects.filter(document__status=Document.Status.READY, passage_count__gt=0)
        if self.base_id is None:
            return ready.filter(document=self._document_id)
        return ready.filter(document__base=self.base_id)

    def _remove_all_but(self, stamps: dict[int, int]) -> None:
        for segment in self.segments:
            for index_id in [pk for pk in segment.ranges if stamps.get(pk) != self._stamps[pk]]:
                segment.remove(index_id)
        self._stamps = stamps
        # What a dropped segment still held is loaded again, together with what is new.
        self.segments = [segment for segment in self.segments if segment.is_live.sum() > segment.size / 2]
        large = [segment for segment in self.segments if segment.size >= SEGMENT_PASSAGES / 4]
        if len(self.segments) - len(large) > MAX_SMALL_SEGMENTS:
            self.segments = large

    def _load_terms(self, passage_counts: dict[int, int]) -> None:
        groups: dict[int, list[int]] = {}
        passages = 0
        for index_id, count in passage_counts.items():
            groups.setdefault(passages // SEGMENT_PASSAGES, []).append(index_id)
            passages += count
        for index_ids in groups.values():
            stored = [(pk, bytes(data)) for pk, data in _rows(Postings.objects.values_list("index", "data"), index_ids)]
            if passages <= QUICK_PASSAGES:
                self.segments.append(Segment(stored))
            else:
                release_connection()
                self.segments.append(in_child(Segment, stored))

    def _load_vectors(self, index_ids: Collection[int]) -> None:
        batches = VectorBatch.objects.filter(space=self._space).order_by("index", "first")
        for segment in self.segments:
            behind = [pk for pk in segment.ranges if pk in index_ids]
            for index_id, first, count, data in _rows(batches.values_list("index", "first", "count", "data"), behind):
                segment.add_vectors(index_id, first, np.frombuffer(data, np.int8).reshape(count, -1))


def _rows(rows: QuerySet, index_ids: list[int]) -> Iterator:
    for first in range(0, len(index_ids), _IDS_AT_ONCE):
        yield from rows.filter(index__in=index_ids[first : first + _IDS_AT_ONCE])


_shelves: dict[tuple[int | None, int | None], Shelf] = {}
_shelves_lock = threading.Lock()


@contextmanager
def opened(base_ids: Iterable[int], document_ids: Iterable[int], may_wait: bool) -> Iterator[list[Shelf]]:
    """These shelves, for this thread alone. They are locked in one order, so that two searches cannot deadlock."""
    keys = [*((pk, None) for pk in sorted(set(base_ids))), *((None, pk) for pk in sorted(set(document_ids)))]
    with _shelves_lock:
        _forget_unused()
        shelves = [_shelves.setdefault(key, Shelf(*key)) for key in keys]
        for shelf in shelves:
            shelf.used_at = time.monotonic()
    with ExitStack() as locks:
        for shelf in shelves:
            if not shelf.lock.acquire(timeout=-1 if may_wait else QUICK_LOCK_SECONDS):
                raise MustWait
            locks.callback(shelf.lock.release)
        yield shelves


def _forget_unused() -> None:
    attachments = 0
    for key, shelf in sorted(_shelves.items(), key=lambda item: -item[1].used_at):
        is_attachment = shelf.base_id is None
        attachments += is_attachment
        if time.monotonic() - shelf.used_at > IDLE_SECONDS or (is_attachment and attachments > MAX_ATTACHMENTS):
            del _shelves[key]
