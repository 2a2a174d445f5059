"""What goes into a search beside its words, and what comes out. It is light to import."""

from dataclasses import dataclass
from typing import Any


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
