"""One round of a model: asked again until the first token comes, and then of each fallback in turn."""

import asyncio
import logging
import random
import re
import traceback
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from django.utils.translation import gettext as _

from agents.llm.argument_names import ArgumentNames
from agents.llm.client import Client, shared
from agents.llm.config import Endpoint, checked_api_key, checked_base_url, prompt_budget
from agents.llm.context import fit, for_model, without_spare_tools
from agents.llm.errors import NO_FALLBACK, WORTH_RETRYING, Cause, Failure, RoundFailed
from agents.llm.local import process
from agents.llm.local.files import LocalModelError
from agents.llm.presets import DISGUISED_REFUSAL, LOCAL, QuirkMemory, corrected, quirks_of
from agents.llm.registry import WIRES
from agents.llm.request import ModelRequest
from agents.runtime.images import NO_VISION, limit_images, without_images
from agents.runtime.model import AssistantMessage, Completed, Failed, LLMError, ModelEvent, Prompt, Sending
from agents.runtime.parts import Notice
from agents.runtime.snapshots import LLMSnapshot
from agents.runtime.tokens import estimate_prompt_tokens

logger = logging.getLogger(__name__)

BACKOFF_SECONDS = (0.5, 1.5)
_LONGEST_WAIT_SECONDS = 30  # past this, people would rather be told than kept waiting
_LONGEST_WAIT_WITH_FALLBACK_SECONDS = 5
_MAX_REQUESTS = 16
_ESTIMATE_MARGIN = 1.5  # how far estimate_tokens may overshoot
_TAKES_NO_TOOLS = re.compile(r"support\w* (tool|function)|(tool|function).{0,40}(support|requires)", re.IGNORECASE)


async def stream_round(llm: LLMSnapshot, prompt: Prompt) -> AsyncGenerator[ModelEvent, None]:
    """Yield notices, then text and reasoning, then one Completed; or raise LLMError.

    Each request opens with Sending and, unless it completes, closes with Failed.
    Nothing is asked again once text has gone out. Closing the generator closes the connection.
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
            raise LLMError(failure.message, " Then ".join(failed.detail for failed in failures))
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


class Retries:
    def __init__(self, llm: LLMSnapshot, endpoint: Endpoint, prompt: Prompt, is_probe: bool = False) -> None:
        """A probe waits out no trouble, and meets each refusal afresh so that it can name it."""
        self._backoff = [] if is_probe else list(BACKOFF_SECONDS)
        self._memory = QuirkMemory(llm, bool(prompt.tools))
        preset = quirks_of(llm.provider, endpoint.base_url)
        quirks = preset if is_probe else self._memory.recall(preset)
        prompt = for_model(prompt, llm)
        self._was_too_long = False
        self._stored_cut = prompt.window.cut
        self._whole = limit_images(prompt, quirks.image_limit) if llm.vision else without_images(prompt, NO_VISION)
        self.request = ModelRequest(llm, endpoint, quirks, self._whole)

    async def stream(self, client: Client) -> AsyncGenerator[ModelEvent, None]:
        self._fit_to_context()
        first_guess = self.request.quirks
        for requests_left in reversed(range(_MAX_REQUESTS)):
            started = False
            try:
                async with aclosing(self.request.stream(client)) as events:
                    async for event in events:
                        if not started and not isinstance(event, Sending):
                            started = True
                            if self.request.quirks is not first_guess:
                                self._memory.keep(self.request.quirks)
                            if self.request.prompt.window.cut != self._stored_cut:
                                yield Notice("history_shortened")
                            if self.request.lacks_refused_images:
                                yield Notice("images_refused")
                        yield event
                return
            except Failure as failure:
                if self.request.quirks.quota_is_a_rate and "insufficient_quota" in failure.said:
                    failure.cause = Cause.RATE_LIMITED
                failed = failure_of(self.request.llm, self.request.endpoint, failure)
                if started or not requests_left or (seconds := self._prepare_retry(failure)) is None:
                    raise failed from None
            yield failed.as_event(will_retry=True)
            await asyncio.sleep(seconds)

    def _fit_to_context(self) -> None:
        llm = self.request.llm
        if not llm.context_tokens:
            self.request = replace(self.request, prompt=fit(self._whole, None))
            return
        prompt = fit(self._whole, prompt_budget(llm.context_tokens, llm.parameters))
        self.request = replace(self.request, prompt=prompt)
        # Not left to the server, because some (Ollama) cut what does not fit and say nothing.
        if (tokens := estimate_prompt_tokens(prompt)) > llm.context_tokens * _ESTIMATE_MARGIN:
            said = (
                f"The message, system prompt and tools are about {tokens} tokens; the context is {llm.context_tokens}."
            )
            raise RoundFailed(llm.name, Cause.TOO_LONG, said)

    def _prepare_retry(self, failure: Failure) -> float | None:
        """The seconds to wait before the next request, or None to give up."""
        if failure.cause is Cause.TOO_LONG:
            return 0 if self._shorten() else None
        if _TAKES_NO_TOOLS.search(failure.said) and self._drop_spare_tools():
            return 0
        if failure.cause is Cause.REFUSED:
            return 0 if self._adapt(failure) or self._drop_spare_tools() else None
        if DISGUISED_REFUSAL.search(failure.said) and self._adapt(failure):
            return 0
        return self._pause(failure) if failure.cause in WORTH_RETRYING else None

    def _shorten(self) -> bool:
        tokens = estimate_prompt_tokens(self.request.prompt)
        # The first refusal is most often of a request that is only just too long, and a cut leaves slack by itself.
        shorter = fit(self._whole, tokens * 3 // 5 if self._was_too_long else tokens * 9 // 10)
        self._was_too_long = True
        self.request = replace(self.request, prompt=shorter)
        return estimate_prompt_tokens(shorter) < tokens

    def _drop_spare_tools(self) -> bool:
        if len(self.request.prompt.tools) == len(self._whole.tools):
            return False
        self._whole = without_spare_tools(self._whole, self.request.prompt.window)
        self.request = replace(self.request, prompt=fit(self._whole, None))
        return True

    def _adapt(self, failure: Failure) -> bool:
        refused, sent = self.request.written(), self.request.field_names()
        has_calls = any(isinstance(each, AssistantMessage) and each.calls for each in self.request.prompt.messages)
        quirks = self.request.quirks
        while guess := corrected(quirks, sent, has_calls, failure.said):
            quirks = guess
            request = replace(self.request, quirks=quirks)
            if request.written() != refused:
                self.request = request
                logger.info("%s refused a request, which is sent again with %s", self.request.llm.name, quirks)
                return True
        return False

    def _pause(self, failure: Failure) -> float | None:
        if not self._backoff:
            return None
        seconds = max(self._backoff.pop(0) * random.uniform(0.75, 1.25), failure.retry_after_seconds or 0)
        longest = _LONGEST_WAIT_WITH_FALLBACK_SECONDS if self.request.llm.fallback else _LONGEST_WAIT_SECONDS
        return seconds if seconds <= longest else None


def failure_of(llm: LLMSnapshot, endpoint: Endpoint, failure: Failure) -> RoundFailed:
    return RoundFailed(f"{llm.name} at {endpoint.host}", failure.cause, endpoint.redact(failure.said))
