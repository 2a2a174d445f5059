"""One round of one model: asked again, in other words or after a pause, until the first token comes."""

import asyncio
import logging
import random
import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import replace

from agents.llm.client import Client
from agents.llm.client_parameters import option_named_in
from agents.llm.config import Endpoint, prompt_budget
from agents.llm.context import after_refusal, fit, for_model, without_spare_tools
from agents.llm.errors import WORTH_RETRYING, Cause, Failure, RoundFailed
from agents.llm.local_servers import context_that_cut, real_context
from agents.llm.presets import (
    DISGUISED_REFUSAL,
    QuirkMemory,
    Quirks,
    after_usage,
    corrected,
    quirks_of,
    recognised,
    with_less_output,
    without_clients,
)
from agents.llm.prompt_sizes import PromptSize
from agents.llm.request import ModelRequest
from agents.runtime.images import MAX_IMAGES, NO_VISION, limit_images, without_images
from agents.runtime.model import (
    AssistantMessage,
    Completed,
    Image,
    Meter,
    ModelEvent,
    Prompt,
    Sending,
)
from agents.runtime.parts import Notice, Text
from agents.runtime.snapshots import LLMSnapshot

logger = logging.getLogger(__name__)

BACKOFF_SECONDS = (0.5, 1.5)
_LONGEST_WAIT_SECONDS = 65  # most limits are by the minute. Past that, people would rather be told than kept waiting
_LONGEST_WAIT_WITH_FALLBACK_SECONDS = 5
_MAX_REQUESTS = 16
_BAD_CALL_RETRIES = 3
# Without it, a model at temperature 0 would make the same mistake again.
_CALL_AGAIN = (
    "Your last attempt at a tool call was not valid, and was discarded. Call only the tools that are listed, with"
    " arguments that are JSON and match their schema. Do not repeat what you wrote before the call."
)
_ESTIMATE_MARGIN = 1.5  # how far estimate_tokens may overshoot
_NO_FILE_TOOLS = "You have no tools here. If an answer needs a part of a file that you are not shown, say so."
_TAKES_NO_TOOLS = re.compile(r"support\w* (tool|function)|(tool|function).{0,40}(support|requires)", re.IGNORECASE)


class _Outdated(Failure):
    """The server took a request that we would not have sent, knowing what it has given away since."""


class Retries:
    def __init__(self, llm: LLMSnapshot, endpoint: Endpoint, prompt: Prompt, is_probe: bool = False) -> None:
        """A probe waits out no trouble, and meets each refusal afresh so that it can name it."""
        self._backoff = [] if is_probe else list(BACKOFF_SECONDS)
        self._bad_calls_left = 0 if is_probe else _BAD_CALL_RETRIES
        self._has_answered = False  # text or an image has gone out
        self._memory = QuirkMemory(llm, bool(prompt.tools), prompt.options)
        preset = quirks_of(llm.provider, endpoint.base_url)
        quirks = preset if is_probe else self._memory.recall(preset)
        prompt = for_model(prompt, llm)
        self._was_too_long = self._lost_file_tools = False
        self._stored_cut = prompt.window.cut
        self._whole = limit_images(prompt, MAX_IMAGES) if llm.vision else without_images(prompt, NO_VISION)
        self.request = ModelRequest(llm, endpoint, quirks, self._whole)

    async def stream(self, client: Client) -> AsyncGenerator[ModelEvent, None]:
        await self._ask_for_context(is_loaded=False)
        self._fit_to_context()
        first_guess = self.request.quirks
        for requests_left in reversed(range(_MAX_REQUESTS)):
            started, needs_break = False, self._has_answered
            try:
                async with aclosing(self.request.stream(client)) as events:
                    async for event in events:
                        if isinstance(event, Sending):
                            meter = event.meter
                        elif not started:
                            await self._check_server(meter)
                            started = True
                            if self.request.quirks is not first_guess:
                                self._memory.keep(self.request.quirks)
                            for notice in self._notices():
                                yield notice
                        if isinstance(event, Text | Image):
                            self._has_answered = True
                            if needs_break and isinstance(event, Text):
                                event, needs_break = Text(f"\n\n{event.text}"), False
                        elif isinstance(event, Completed):
                            event, was_cut = await self._learn_from(event)
                            if was_cut:
                                yield Notice("prompt_cut")
                        yield event
                return
            except Failure as failure:
                if self.request.quirks.quota_is_a_rate and "insufficient_quota" in failure.said:
                    failure.cause = Cause.RATE_LIMITED
                failed = failure_of(self.request.llm, self.request.endpoint, failure)
                is_too_late = started and not self._may_start_again(failure)
                if is_too_late or not requests_left or (seconds := self._prepare_retry(failure)) is None:
                    raise self._naming_option(failed, failure) from None
                wait_seconds = seconds if failure.retry_after_seconds else 0  # our own pauses are not worth a word
            yield failed.as_event(will_retry=True, wait_seconds=wait_seconds)
            await asyncio.sleep(seconds)

    def _notices(self) -> Iterator[Notice]:
        cut = self.request.prompt.window.cut
        if cut != self._stored_cut and cut.start >= self._stored_cut.start:
            yield Notice("history_shortened")
        if notice := self.request.image_notice:
            yield notice
        if self._lost_file_tools:
            yield Notice("files_out_of_reach")
        for name in sorted(self.request.quirks.refuses_of_client - {"max_tokens"}):
            yield Notice("parameter_refused", name)

    def _naming_option(self, failed: RoundFailed, failure: Failure) -> RoundFailed:
        """A calling program learns which of its options was refused. The provider's words are for staff only."""
        option = option_named_in(failure.said, self.request.prompt.options)
        if not option or failure.cause not in (Cause.REFUSED, Cause.TOOLS):
            return failed
        failure.cause = Cause.OPTION
        failed = failure_of(self.request.llm, self.request.endpoint, failure)
        failed.message %= {"option": option}
        return failed

    def _may_start_again(self, failure: Failure) -> bool:
        """Reasoning that came to nothing does no harm, and nor do a few words before a call."""
        if failure.cause is Cause.BAD_CALL:
            return True
        is_busy = failure.cause in (Cause.RATE_LIMITED, Cause.OVERLOADED)
        return not self._has_answered and (is_busy or isinstance(failure, _Outdated))

    @property
    def _context_tokens(self) -> int | None:
        return min(filter(None, [self.request.llm.context_tokens, self.request.quirks.context_tokens]), default=None)

    def _fit_to_context(self) -> None:
        llm, context_tokens, scale = self.request.llm, self._context_tokens, self._whole.window.token_scale
        budget = int(prompt_budget(context_tokens, llm.parameters) / scale) if context_tokens else None
        self.request = replace(self.request, prompt=fit(self._whole, budget))
        # Not left to the server, because some (Ollama) cut what does not fit and say nothing.
        if (
            context_tokens
            and (tokens := int(self.request.estimated_tokens * scale)) > context_tokens * _ESTIMATE_MARGIN
        ):
            said = f"The message, system prompt and tools are about {tokens} tokens; the context is {context_tokens}."
            raise RoundFailed(llm.name, Cause.TOO_LONG, said)

    def _remember(self, quirks: Quirks) -> None:
        if quirks != self.request.quirks:
            self.request = replace(self.request, quirks=quirks)
            self._memory.keep(quirks)

    async def _ask_for_context(self, is_loaded: bool) -> None:
        """Of a server that would not say if a prompt is too long. It may know only once it has loaded the model."""
        quirks = self.request.quirks
        if quirks.cuts_silently and quirks.context_tokens is None:
            context_tokens = await real_context(self.request.llm, self.request.endpoint)
            if context_tokens or is_loaded:
                self._remember(replace(quirks, context_tokens=context_tokens or 0))

    async def _check_server(self, meter: Meter) -> None:
        """Before the first token goes out, so that an answer to a prompt which was cut can still be withheld."""
        sent = self.request
        self._remember(recognised(sent.quirks, meter.fingerprint))
        await self._ask_for_context(is_loaded=True)
        if self.request.quirks.context_tokens != sent.quirks.context_tokens and not self._was_too_long:
            self._fit_to_context()
        if self.request is not sent and self.request.prompt != sent.prompt:
            raise _Outdated(Cause.TOO_LONG, f"The server's context is only {self._context_tokens} tokens.")
        if self.request is not sent and self.request.written() != sent.written():
            raise _Outdated(Cause.REFUSED, "The server knows the output limit by another name.")

    async def _learn_from(self, end: Completed) -> tuple[Completed, bool]:
        """The round with what its usage has taught, and whether it answers a prompt that the server cut."""
        sent, fitted_to = self.request, self._context_tokens
        self._remember(after_usage(sent.quirks, sent.llm.parameters, end.usage.completion_tokens))
        size = PromptSize(sent.prompt, sent.estimated_tokens, end.usage.prompt_tokens)
        if not size.is_telling:
            return end, False
        cut_to = await context_that_cut(sent.llm, sent.endpoint, sent.quirks, size)
        if cut_to:
            logger.warning("%s cut a prompt to its context of %d tokens, and did not say so", sent.llm.name, cut_to)
            self._remember(replace(self.request.quirks, context_tokens=cut_to))
            scale = size.raised_scale if fitted_to == self._context_tokens else max(sent.prompt.window.token_scale, 1)
        else:
            quirks = self.request.quirks
            self._remember(replace(quirks, most_tokens_read=max(quirks.most_tokens_read, size.reported)))
            scale = size.next_scale(may_fall=not sent.quirks.cuts_silently)
        if cut_to and not self._has_answered:
            self._whole = replace(self._whole, window=replace(self._whole.window, token_scale=scale))
            self._fit_to_context()
            if self.request.estimated_tokens >= sent.estimated_tokens:
                raise RoundFailed(sent.llm.name, Cause.TOO_LONG, f"The server cut the prompt to {cut_to} tokens.")
            raise _Outdated(Cause.TOO_LONG, f"The server cut the prompt to {cut_to} tokens.")
        if scale != sent.prompt.window.token_scale:
            end = replace(end, window=replace(sent.prompt.window, token_scale=scale))
        return end, bool(cut_to)

    def _prepare_retry(self, failure: Failure) -> float | None:
        """The seconds to wait before the next request, or None to give up."""
        if isinstance(failure, _Outdated):
            return 0
        is_refusal = failure.cause in (Cause.TOO_LONG, Cause.REFUSED)
        if is_refusal and (self._drop_clients_value(failure) or self._lower_output_limit(failure)):
            return 0
        if failure.cause is Cause.TOO_LONG:
            return 0 if self._shorten(failure.allowed_share) else None
        if failure.cause is Cause.BAD_CALL:
            return 0 if self._ask_for_another_call() else None
        if _TAKES_NO_TOOLS.search(failure.said) and (self._drop_spare_tools() or self._drop_file_tools()):
            return 0
        if failure.cause is Cause.REFUSED:
            return 0 if self._adapt(failure) or self._drop_spare_tools() else None
        if DISGUISED_REFUSAL.search(failure.said) and self._adapt(failure):
            return 0
        return self._pause(failure) if failure.cause in WORTH_RETRYING else None

    def _drop_clients_value(self, failure: Failure) -> bool:
        """Before any of staff's: Claude refuses a `top_p` beside their `temperature`, and names both."""
        refused = self.request
        has_limit = bool(refused.prompt.options.max_tokens)
        quirks = without_clients(refused.quirks, refused.client_sampling, has_limit, failure.said)
        if quirks == refused.quirks:
            return False
        self.request = replace(refused, quirks=quirks)
        return True

    def _lower_output_limit(self, failure: Failure) -> bool:
        """Only one that we chose ourselves."""
        refused = self.request
        quirks = with_less_output(refused.quirks, failure.said)
        if quirks is refused.quirks or replace(refused, quirks=quirks).written() == refused.written():
            return False
        self.request = replace(refused, quirks=quirks)
        return True

    def _shorten(self, allowed_share: float) -> bool:
        shorter = after_refusal(self._whole, self.request.prompt, allowed_share)
        self._was_too_long = True
        if shorter:
            self.request = replace(self.request, prompt=shorter)
        return shorter is not None

    def _ask_for_another_call(self) -> bool:
        prompt = self.request.prompt
        if not prompt.system.endswith(_CALL_AGAIN):
            system = f"{prompt.system}\n\n{_CALL_AGAIN}".lstrip()
            self.request = replace(self.request, prompt=replace(prompt, system=system))
        self._bad_calls_left -= 1
        return self._bad_calls_left >= 0

    def _drop_spare_tools(self) -> bool:
        if len(self.request.prompt.tools) == len(self._whole.tools):
            return False
        self._whole = without_spare_tools(self._whole, self.request.prompt.window)
        self.request = replace(self.request, prompt=fit(self._whole, None))
        return True

    def _drop_file_tools(self) -> bool:
        """Or one large file would end a chat with a model that takes no tools."""
        if not (self._whole.tools and self._whole.tools_serve_files):
            return False
        self._lost_file_tools = True
        system = f"{self._whole.system}\n\n{_NO_FILE_TOOLS}".lstrip()
        self._whole = without_spare_tools(replace(self._whole, tools=(), system=system), self.request.prompt.window)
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
