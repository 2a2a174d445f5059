"""Makes a document searchable."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction

from agents.knowledge import postings
from agents.knowledge.child import in_child
from agents.knowledge.passages import Span
from agents.models import Document, DocumentIndex, Passage, Postings

IN_PROCESS_CHARS = 100_000  # below this, the work is over sooner than a child starts
# For each transaction, as SQLite has one writer at a time.
PASSAGES_AT_ONCE = 100


def index_document(document: Document) -> int:
    """Store a document's passages and terms, and return how many passages it has. It is found once it is ready.

    This blocks for about half a second for each megabyte. Call it outside a transaction. It is safe to repeat.
    """
    spans, data = _prepare(document.text, document.title, [page["start"] for page in document.pages])
    with transaction.atomic():
        DocumentIndex.objects.filter(document=document).delete()
        index = DocumentIndex.objects.create(document=document)
    for first in range(0, len(spans), PASSAGES_AT_ONCE):
        batch = enumerate(spans[first : first + PASSAGES_AT_ONCE], first)
        Passage.objects.bulk_create(_passage(document, index, number, span) for number, span in batch)
    with transaction.atomic():
        Postings.objects.create(index=index, data=data)
        DocumentIndex.objects.filter(pk=index.pk).update(passage_count=len(spans))
    return len(spans)


def page_at(pages: Sequence[Mapping[str, Any]], offset: int) -> int | None:
    """The number of the page, slide or sheet that holds this place in a document's text."""
    before = bisect_right(pages, offset, key=lambda page: page["start"])
    return pages[before - 1]["number"] if before else None


def _prepare(text: str, title: str, page_starts: list[int]) -> tuple[list[Span], bytes]:
    if len(text) <= IN_PROCESS_CHARS:
        return postings.prepare(text, title, page_starts)
    return in_child(postings.prepare, text, title, page_starts, niceness=10)


def _passage(document: Document, index: DocumentIndex, number: int, span: Span) -> Passage:
    return Passage(
        index=index,
        number=number,
        start=span.start,
        page=page_at(document.pages, span.start),
        continues=span.continues,
        headings=span.headings,
        table_header=span.table_header,
        text=document.text[span.start : span.end],
    )
