"""One round of a model: asked of that model, and then of each fallback in turn."""

import logging
import traceback
from collections.abc import AsyncGenerator
from contextlib import aclosing

from django.utils.translation import gettext as _

from agents.llm.argument_names import ArgumentNames
from agents.llm.client import shared
from agents.llm.config import Endpoint, checked_api_key, checked_base_url
from agents.llm.errors import NO_FALLBACK, Cause, RoundFailed
from agents.llm.local import process
from agents.llm.local.files import LocalModelError
from agents.llm.presets import (
    LOCAL,
)
from agents.llm.registry import WIRES
from agents.llm.retries import Retries
from agents.runtime.model import (
    Completed,
    Failed,
    LLMError,
    ModelEvent,
    Prompt,
    Sending,
)
from agents.runtime.parts import Notice
from agents.runtime.snapshots import LLMSnapshot

logger = logging.getLogger(__name__)


async def stream_round(llm: LLMSnapshot, prompt: Prompt) -> AsyncGenerator[ModelEvent, None]:
    """Yield notices, then text and reasoning, then one Completed; or raise LLMError.

    Each request opens with Sending and, unless it completes, closes with Failed.
    Once text has gone out, only a tool call that could not be read is asked for again.
    Closing the generator closes the connection.
    """
    failures: list[RoundFailed] = []
    names = ArgumentNames(prompt.tools)
    prompt = names.for_model(prompt)
    while True:
        started = is_open = False
        try:
            retries = Retries(llm, await endpoint_of(llm), prompt)
            async with aclosing(retries.stream(shared())) as events:
                async for event in events:
                    if isinstance(event, Sending | Failed):
                        is_open = isinstance(event, Sending)
                    elif not started:
                        started = True
                        if failures:
                            yield Notice("fallback_used", llm.name)
                    yield names.for_tools(event) if isinstance(event, Completed) else event
            return
        except Exception as error:
            failure = as_round_failure(llm, error)
        failures.append(failure)
        if not is_open:
            yield Sending(llm)
        yield failure.as_event()
        if started or failure.cause in NO_FALLBACK or llm.fallback is None:
            detail = " Then ".join(failed.detail for failed in failures)
            raise LLMError(failure.message, detail, is_too_long=failure.cause == Cause.TOO_LONG)
        logger.warning("Falling back from %s to %s: %s", llm.name, llm.fallback.name, failure.cause.name.lower())
        llm = llm.fallback


def as_round_failure(llm: LLMSnapshot, error: Exception) -> RoundFailed:
    if isinstance(error, RoundFailed):
        return error
    # The text of an unforeseen error could hold a URL or a key, so only its type and place are kept.
    name = type(error).__name__
    logger.error("Unexpected %s from %s:\n%s", name, llm.name, "".join(traceback.format_tb(error.__traceback__)))
    return RoundFailed(llm.name, Cause.SETUP, f"Unexpected {name}; the server's log shows where.")


async def endpoint_of(llm: LLMSnapshot) -> Endpoint:
    try:
        if llm.provider == LOCAL:
            return await process.endpoint(llm.local_context_tokens)
        url, key, wire = checked_base_url(llm.base_url, llm.provider), checked_api_key(llm.api_key), WIRES[llm.api]
        return Endpoint(url, key, wire_headers=wire.headers(key), version_path=wire.version_path)
    except ValueError as error:
        raise RoundFailed(llm.name, Cause.SETUP, str(error)) from None
    except LocalModelError as error:
        failed = RoundFailed(llm.name, Cause.SETUP, str(error))
        failed.message = _("The starter model cannot run. %(advice)s") % {"advice": error}
        raise failed from None
