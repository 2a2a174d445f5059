"""What goes into a search beside its words, and what comes out. It is light to import."""

from dataclasses import dataclass
from typing import Any

from agents.knowledge.passages import table_header


class MustWait(Exception):
    """Much has to be loaded for this search, or another search is loading it."""


@dataclass(frozen=True)
class Meaning:
    """A query as one embedder sees it, with that embedder's usual similarities."""

    space: str
    vector: Any  # a NumPy array of length 1
    unrelated: float
    related: float


@dataclass(frozen=True)
class Hit:
    document_id: int
    base_id: int | None  # None for an attachment
    title: str
    start: int  # in the document's text
    end: int
    page: int | None
    headings: tuple[str, ...]
    text: str  # from `start` to `end`, after the table's header if it starts among rows


def hit_in(passage: Any, at: int, text: str, *, document_id: int, base_id: int | None, title: str) -> Hit:
    """`text` begins at `at` in a stored passage, and may run on into the next."""
    at += len(text) - len(text.lstrip())
    text = text.strip()
    header = table_header(passage.text, at, passage.table_header)
    return Hit(
        document_id=document_id,
        base_id=base_id,
        title=title,
        start=passage.start + at,
        end=passage.start + at + len(text),
        page=passage.page,
        headings=tuple(passage.headings),
        text=f"{header}\n{text}" if header else text,
    )
