"""The models that a server lists."""

import asyncio
import json
from contextlib import aclosing

from agents.llm.client import Client, network_failures, read_up_to
from agents.llm.endpoints import Endpoint
from agents.llm.errors import Cause, Failure
from agents.llm.presets import quirks_of
from agents.llm.values import whole_text

_MAX_BYTES = 8 * 2**20


async def listed_models(endpoint: Endpoint, provider: str, timeout_seconds: float) -> list[str]:
    """Raises Failure."""
    key_header = quirks_of(provider, endpoint.base_url).key_header
    try:
        async with (
            asyncio.timeout(timeout_seconds),
            aclosing(Client()) as client,
            aclosing(await client.send(endpoint, key_header, "models")) as response,
        ):
            with network_failures(Cause.BROKEN):
                listed = json.loads(await read_up_to(response, _MAX_BYTES))
        models = listed if isinstance(listed, list) else listed["data"] or []
        return [whole_text(model["id"].removeprefix("models/")[:200]) for model in models]  # Gemini's prefix
    except TimeoutError:
        raise Failure(Cause.SILENT, f"Nothing came for {timeout_seconds:g} seconds.") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Failure(Cause.ADDRESS, "The reply is not a list of models. A base URL often ends in /v1.") from None
