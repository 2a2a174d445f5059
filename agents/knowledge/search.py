"""Searches knowledge bases and long attachments. It checks no access: pass only what the user may read."""

import asyncio
from collections.abc import Collection
from contextlib import suppress

from django.conf import settings

from agents.knowledge.embedding import report_problem
from agents.knowledge.hits import Hit, Meaning, MustWait
from agents.models import Embedder, KnowledgeBase
from chatproject.core.database import OUTAGES, DatabaseThreads, transact
from chatproject.core.late_imports import imported
from chatproject.core.text import storable
from chatproject.core.tracing import traced

__all__ = ["MAX_QUERY_CHARS", "Hit", "meaning_of", "search"]

MAX_HITS = 50
MAX_QUERY_CHARS = 1000
MIN_CANDIDATES = 12

# Searches hold up no chat's reads, and one that has to load a large base holds up no search of another.
_threads = DatabaseThreads("search", 2)
_loading_thread = DatabaseThreads("search-loading", 1)


async def search(query: str, bases: Collection[int] = (), documents: Collection[int] = (), limit: int = 8) -> list[Hit]:
    """The best excerpts first, or none if nothing matches. Bases and documents are given by their ids.

    The query goes to the embedders of these bases. Documents are searched by keywords alone.
    """
    query, limit = storable(query.strip()[:MAX_QUERY_CHARS]), min(limit, MAX_HITS)
    if not query:
        return []
    attributes = {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.top_k": limit, "agentchat.bases": list(bases)}
    with traced("retrieval", attributes) as span:
        hits = await _search(query, bases, documents, limit)
        if span:
            span.set_attribute("agentchat.retrieval.hits", len(hits))
        if span and settings.TRACE_CONTENT:
            span.set_attribute("gen_ai.retrieval.query.text", query)
        return hits


async def _search(query: str, bases: Collection[int], documents: Collection[int], limit: int) -> list[Hit]:
    candidates = await imported("agents.knowledge.candidates")
    excerpts = await imported("agents.knowledge.excerpts")
    embedders = await _threads.query(_working_embedders, bases)
    found = await asyncio.gather(*(meaning_of(embedder, query) for embedder in embedders))
    meanings = {pk: meaning for base_ids, meaning in zip(embedders.values(), found, strict=True) for pk in base_ids}

    def find(may_wait: bool) -> list[Hit]:
        best = candidates.find(query, bases, documents, meanings, max(limit, MIN_CANDIDATES), may_wait)
        return excerpts.cut(best, limit)

    try:
        return await _threads.query(find, may_wait=False)
    except MustWait:
        return await _loading_thread.query(find, may_wait=True)


def _working_embedders(base_ids: Collection[int]) -> dict[Embedder, list[int]]:
    embedders: dict[Embedder, list[int]] = {}
    for base in KnowledgeBase.objects.filter(pk__in=base_ids, embedder__is_checked=True).select_related("embedder"):
        assert base.embedder
        embedders.setdefault(base.embedder, []).append(base.pk)
    return embedders


async def meaning_of(embedder: Embedder, query: str) -> Meaning | None:
    vectors = await imported("agents.knowledge.vectors")
    attributes = {"gen_ai.operation.name": "embeddings", "gen_ai.request.model": embedder.model}
    try:
        with traced(f"embeddings {embedder.model}".strip(), attributes):
            vector = await vectors.for_queries(embedder).query(query)
    except TimeoutError:  # the local embedder is still starting, and will be there for the next search
        return None
    except vectors.EmbedderError as error:
        with suppress(*OUTAGES):
            await transact(report_problem, embedder, str(error))
        return None
    if vector is None:
        return None
    return Meaning(embedder.space, vector, embedder.unrelated_similarity, embedder.related_similarity)
