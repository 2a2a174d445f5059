"""How large a context a server that people run themselves has given a model, and whether it cut a prompt to that.

The size is a setting of the server, and often a small part of what the model could take.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from agents.llm.client import get_json
from agents.llm.config import Endpoint
from agents.llm.errors import Failure
from agents.llm.presets import LOCAL, Quirks, preset_of
from agents.llm.prompt_sizes import PromptSize
from agents.runtime.snapshots import LLMSnapshot

_TIMEOUT_SECONDS = 2  # a chat may be waiting
_PLAUSIBLE = range(256, 10**8)


def _ollama(answer: Any, model: str) -> Any:
    loaded = {each["name"].lower().removesuffix(":latest"): each for each in answer["models"]}
    return loaded[model.lower().removesuffix(":latest")]["context_length"]


def _llama_cpp(answer: Any, model: str) -> Any:
    return answer["default_generation_settings"]["n_ctx"]  # of one slot


def _vllm(answer: Any, model: str) -> Any:
    return {each["id"]: each for each in answer["data"]}[model]["max_model_len"]


def _lm_studio(answer: Any, model: str) -> Any:
    return {each["id"]: each for each in answer["data"]}[model]["loaded_context_length"]


# By provider: the route, and what reads its answer.
_ROUTES: dict[str, tuple[str, Callable[[Any, str], Any]]] = {
    "ollama": ("api/ps", _ollama),
    "llamacpp": ("props", _llama_cpp),
    "vllm": ("v1/models", _vllm),
    "lmstudio": ("api/v0/models", _lm_studio),
}


def may_be_self_hosted(llm: LLMSnapshot) -> bool:
    """The starter model does not count: it is given the context that its config states."""
    return llm.provider != LOCAL and not preset_of(llm.provider, llm.base_url).domains


async def real_context(llm: LLMSnapshot, endpoint: Endpoint) -> int | None:
    """None if the server does not say. Ollama and LM Studio know only once the model is loaded."""
    routes = [_ROUTES[llm.provider]] if llm.provider in _ROUTES else _ROUTES.values()
    for route, read in routes:
        with suppress(Failure, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            tokens = read(await get_json(endpoint.at_root(), "", route, _TIMEOUT_SECONDS), llm.model)
            if isinstance(tokens, int) and tokens in _PLAUSIBLE:
                return tokens
    return None


async def context_that_cut(llm: LLMSnapshot, endpoint: Endpoint, quirks: Quirks, size: PromptSize) -> int | None:
    """None if the model read the whole prompt, as far as can be told. The server's word counts before our guess."""
    if not may_be_self_hosted(llm):
        return None
    suggested = size.suggested_context
    if suggested and suggested < quirks.most_tokens_read:
        suggested = None
    is_suspect = bool(suggested) or (quirks.cuts_silently and size.reported < size.estimated / 2)
    if quirks.context_tokens and size.was_cut_to(quirks.context_tokens):
        is_suspect = True
    if not is_suspect:
        return None
    context_tokens = await real_context(llm, endpoint) or quirks.context_tokens
    if context_tokens:
        return context_tokens if size.was_cut_to(context_tokens) else None
    return suggested
