"""One request to an OpenAI-compatible embeddings endpoint."""

import asyncio
import json
from contextlib import aclosing

import numpy as np

from agents.llm.client import Client, network_failures, read_up_to
from agents.llm.config import Endpoint
from agents.llm.errors import Cause, Failure
from agents.llm.presets import quirks_of

MAX_DIMENSIONS = 4096
_BYTES_FOR_EACH_TEXT = 40 * MAX_DIMENSIONS  # a number may have twenty digits and a line of its own


async def embed(client: Client, endpoint: Endpoint, model: str, texts: list[str], timeout_seconds: float) -> np.ndarray:
    """A row of length 1 for each text. Raises Failure."""
    body = json.dumps({"model": model, "input": texts}).encode()
    key_header = quirks_of("custom", endpoint.base_url).key_header
    try:
        async with (
            asyncio.timeout(timeout_seconds),
            aclosing(await client.send(endpoint, key_header, "embeddings", body)) as response,
        ):
            with network_failures(Cause.BROKEN):
                reply = await read_up_to(response, len(texts) * _BYTES_FOR_EACH_TEXT)
    except TimeoutError:
        raise Failure(Cause.SILENT, f"No answer came within {timeout_seconds:g} seconds.") from None
    try:
        return await asyncio.to_thread(_vectors, reply, len(texts))
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        said = f"The reply is not one vector of up to {MAX_DIMENSIONS} numbers for each text. It began: {reply[:200]}"
        raise Failure(Cause.ADDRESS, said) from None


def _vectors(reply: str, count: int) -> np.ndarray:
    items = sorted(json.loads(reply)["data"], key=lambda item: item.get("index") or 0)  # Gemini leaves out a 0
    vectors = np.array([item["embedding"] for item in items], np.float64)
    if vectors.ndim != 2 or len(vectors) != count or vectors.shape[1] > MAX_DIMENSIONS:
        raise ValueError
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise ValueError
    return (vectors / lengths).astype(np.float32)
