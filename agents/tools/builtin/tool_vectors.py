"""Which tools are closest to a request in meaning. There are few, so each process keeps their vectors in memory."""

import asyncio
import logging
from collections.abc import Sequence

import numpy as np

from agents.knowledge import vectors
from agents.knowledge.embedding import texts_at_once
from agents.knowledge.search import MAX_QUERY_CHARS, meaning_of
from agents.llm import client
from agents.llm.local import embedder as local
from agents.models import Embedder
from agents.runtime.tools import OfferedTool
from chatproject.core.background import per_loop, spawn
from chatproject.core.text import storable

logger = logging.getLogger(__name__)

WAIT_SECONDS = 3  # for tools that are new to this process. An endpoint is done by then; otherwise keywords answer
MAX_KEPT = 10_000
_DESCRIPTION_CHARS = 200  # the rest is mostly about arguments

_known: dict[tuple[str, str], np.ndarray] = {}  # by the embedder's space and the tool's text
_working = per_loop(dict[str, asyncio.Task[None]])


async def closest_tools(query: str, tools: Sequence[OfferedTool], embedder: Embedder) -> list[int]:
    """Indexes, the closest first. There are none until every tool has its vector, or while the embedder fails."""
    keys = [(embedder.space, _text(tool)) for tool in tools]
    if not all(key in _known for key in keys):
        task = _working().get(embedder.space)
        if not task or task.done():
            task = _working()[embedder.space] = spawn(_embed(embedder, keys))
        await asyncio.wait([task], timeout=WAIT_SECONDS)
    rows = [_known[key] for key in keys if key in _known]
    if len(rows) < len(keys) or not (meaning := await meaning_of(embedder, storable(query[:MAX_QUERY_CHARS]))):
        return []
    similarities = await asyncio.to_thread(np.dot, rows, meaning.vector)
    return [int(index) for index in np.argsort(-similarities) if similarities[index] > meaning.unrelated]


async def _embed(embedder: Embedder, keys: list[tuple[str, str]]) -> None:
    if len(_known) > MAX_KEPT:
        _known.clear()
    missing = [key for key in dict.fromkeys(keys) if key not in _known]
    size = texts_at_once(embedder)
    # The local model for passages runs only while a base catches up.
    connection = vectors.Connection(embedder, client.shared(), local.for_queries, vectors.REQUEST_SECONDS)
    try:
        for start in range(0, len(missing), size):
            batch = missing[start : start + size]
            _known.update(zip(batch, await connection.passages([text for _space, text in batch]), strict=True))
    except (vectors.EmbedderError, TimeoutError) as error:  # the next search carries on
        logger.warning("The embedder “%s” failed on tools: %s", embedder, error)


def _text(tool: OfferedTool) -> str:
    return f"{tool.service}: {tool.name.replace('_', ' ')}. {tool.description[:_DESCRIPTION_CHARS]}"
