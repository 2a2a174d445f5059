"""A document's passages in order, forwards or backwards from a place."""

from collections.abc import Iterator

from agents.knowledge.hits import Hit, hit_in
from agents.models import Document, Passage

MAX_PASSAGES = 60  # more than one result holds, unless they are very short


def passages_after(document: Document, offset: int) -> list[Hit]:
    passages = Passage.objects.filter(index__document=document).order_by("number")
    first = passages.filter(start__lte=offset).values_list("number", flat=True).last() or 0
    return list(_within(document, list(passages.filter(number__gte=first)[:MAX_PASSAGES]), offset, None))


def passages_before(document: Document, offset: int | None) -> list[Hit]:
    """The nearest first. Without an offset, from the document's end."""
    passages = Passage.objects.filter(index__document=document).order_by("-number")
    if offset is not None:
        passages = passages.filter(start__lt=offset)
    return list(_within(document, list(passages[:MAX_PASSAGES]), 0, offset))


def _within(document: Document, passages: list[Passage], first: int, last: int | None) -> Iterator[Hit]:
    """A search gives excerpts, so the place can be in the middle of a passage."""
    for passage in passages:
        at = max(first - passage.start, 0)
        text = passage.text[at : None if last is None else last - passage.start]
        if text.strip():
            yield hit_in(passage, at, text, document_id=document.pk, base_id=document.base_id, title=document.title)
