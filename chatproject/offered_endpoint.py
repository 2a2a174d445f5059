"""The endpoint that OPENAI_BASE_URL and OPENAI_API_KEY name. Only the first run looks at them."""

import asyncio
import json
import os
import re
from contextlib import aclosing

from agents.llm.client import Client, network_failures, read_up_to
from agents.llm.endpoints import Endpoint, checked_api_key, checked_base_url
from agents.llm.errors import Cause, Failure
from agents.llm.presets import PRESETS, quirks_of
from agents.models import LLMConfig

LIST_SECONDS = 20
_LIST_BYTES = 8 * 2**20
# A model list does not say what each model is for, so its name has to.
_NOT_FOR_CHAT = re.compile(
    r"embed|rerank|bge-|minilm|whisper|tts|audio|transcribe|realtime|dall-e|image|sora|moderation|davinci|babbage", re.I
)
_SMALL_GPT = re.compile(r"gpt-(\d+)(?:\.(\d+))?o?-mini")


def find() -> Endpoint | None:
    """Raises ValueError if a variable is malformed."""
    base_url, api_key = (os.environ.get(name, "").strip() for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY"))
    if not (base_url or api_key):
        return None
    return Endpoint(checked_base_url(base_url or PRESETS["openai"].base_url), checked_api_key(api_key))


def suggest_model(endpoint: Endpoint) -> str:
    """OPENAI_MODEL, else a chat model that the endpoint lists. Raises ValueError if it lists none."""
    return os.environ.get("OPENAI_MODEL", "").strip() or choose_model(asyncio.run(_listed_models(endpoint)))


def choose_model(names: list[str]) -> str:
    """The newest of OpenAI's inexpensive models if there is one, else the first that can chat."""
    usable = [name for name in names if name and name.isprintable() and not _NOT_FOR_CHAT.search(name)]
    if not usable:
        raise ValueError("It lists no chat model.")
    return max(usable, key=_small_gpt_version)


def llm_config(endpoint: Endpoint, model: str) -> LLMConfig:
    provider = "openai" if endpoint.base_url == PRESETS["openai"].base_url else "custom"
    return LLMConfig(
        name="main",
        provider=provider,
        api=PRESETS[provider].api,
        base_url=endpoint.base_url,
        api_key=endpoint.api_key,
        model=model,
    )


def _small_gpt_version(name: str) -> list[int]:
    match = _SMALL_GPT.fullmatch(name)
    return [int(number) for number in match.groups("0")] if match else []


async def _listed_models(endpoint: Endpoint) -> list[str]:
    key_header = quirks_of("custom", endpoint.base_url).key_header
    try:
        async with (
            asyncio.timeout(LIST_SECONDS),
            aclosing(Client()) as client,
            aclosing(await client.send(endpoint, key_header, "models")) as response,
        ):
            with network_failures(Cause.BROKEN):
                listed = json.loads(await read_up_to(response, _LIST_BYTES))
        models = listed if isinstance(listed, list) else listed["data"] or []
        return [model["id"].removeprefix("models/") for model in models]  # Gemini's prefix
    except TimeoutError:
        raise ValueError(f"It did not answer in {LIST_SECONDS} seconds.") from None
    except Failure as failure:
        raise ValueError(f"Listing its models failed: {endpoint.redact(failure.said)[:300]!r}.") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ValueError("Its reply is not a list of models. A base URL often ends in /v1.") from None
