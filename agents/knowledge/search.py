"""Searches knowledge bases and long attachments. It checks no access: pass only what the user may read."""

from collections.abc import Collection

from agents.knowledge.hits import Hit
from chatproject.core.database import DatabaseThreads
from chatproject.core.late_imports import imported

__all__ = ["Hit", "search"]

MAX_HITS = 50
MAX_QUERY_CHARS = 1000
MIN_CANDIDATES = 12

# Their own, so that loading a large base holds up no chat's reads.
_threads = DatabaseThreads("search", 2)


async def search(query: str, bases: Collection[int] = (), documents: Collection[int] = (), limit: int = 8) -> list[Hit]:
    """The best excerpts first, or none if nothing matches. Bases and documents are given by their ids."""
    query, limit = query[:MAX_QUERY_CHARS], min(limit, MAX_HITS)
    candidates = await imported("agents.knowledge.candidates")
    excerpts = await imported("agents.knowledge.excerpts")

    def find() -> list[Hit]:
        return excerpts.cut(candidates.find(query, bases, documents, {}, max(limit, MIN_CANDIDATES)), limit)

    return await _threads.query(find)
