"""One request to one model: its body, and the reading of its stream."""

import asyncio
import hashlib
from collections.abc import AsyncGenerator
from contextlib import aclosing, closing
from dataclasses import dataclass, replace
from functools import cached_property
from types import TracebackType
from typing import Any, ClassVar

import httpx2

from agents.llm.bodies import encoded_body
from agents.llm.caching import cache_parameters
from agents.llm.client import Client, network_failures
from agents.llm.client_parameters import puts_off_format, sampling_sent, with_client_options
from agents.llm.config import Endpoint, request_parameters
from agents.llm.errors import Cause, Failure
from agents.llm.presets import Quirks
from agents.llm.prompts import tidy
from agents.llm.registry import WIRES
from agents.llm.stops import Stops
from agents.llm.wire import Request, Wire, WireReply
from agents.runtime.images import MAX_IMAGES, REFUSED, limit_images, newest_images
from agents.runtime.model import Completed, ModelEvent, Prompt, Sending
from agents.runtime.parts import Notice
from agents.runtime.snapshots import LLMSnapshot
from agents.runtime.tokens import estimate_prompt_tokens
from chatproject.core.background import per_loop

_GROUPS = ("reasoning", "text", "output_config")  # objects of a body whose members can be refused one by one
_USAGE_WAIT_SECONDS = 3  # after the model has finished
_HANG_UP_WAIT_SECONDS = 0.05  # after the last frame; only a response read to its end frees its connection for reuse

# The pause from each number of streams on. Text still seems to flow at ten batches a second, so the pause reaches
# that early and stays there. It grows further only where the process would otherwise fall behind.
PAUSE_SECONDS = {10: 0.03, 16: 0.06, 24: 0.09, 125: 0.18, 175: 0.27, 225: 0.36, 525: 0.72}
TICK_SECONDS = 0.03  # pauses end together on these, since each waking of the process has its own cost
FULL_READ_BYTES = 16 * 1024  # the transport's largest piece; more is waiting behind it


@dataclass(frozen=True)
class ModelRequest:
    llm: LLMSnapshot
    endpoint: Endpoint
    quirks: Quirks
    prompt: Prompt

    @property
    def origin(self) -> str:
        """Signatures hold only for the model and server that made them. The starter model's port changes."""
        server = self.llm.provider if self.endpoint.direct else self.endpoint.host
        return hashlib.sha256(f"{self.llm.api} {server} {self.llm.model}".encode()).hexdigest()[:16]

    @property
    def _wire(self) -> Wire:
        return WIRES[self.llm.api]

    @cached_property
    def _sent_prompt(self) -> Prompt:
        quirks, prompt = self.quirks, self.prompt
        if quirks.max_images < MAX_IMAGES:
            prompt = newest_images(prompt, quirks.max_images)
        return limit_images(prompt, quirks.image_limit, REFUSED) if quirks.image_halvings else prompt

    @cached_property
    def estimated_tokens(self) -> int:
        return estimate_prompt_tokens(self._sent_prompt)

    @property
    def image_notice(self) -> Notice | None:
        """For the user, if this server is sent fewer images than another would be."""
        if self._sent_prompt == self.prompt:
            return None
        if self.quirks.image_halvings:
            return Notice("images_refused")
        return Notice("image_limit", str(self.quirks.max_images))

    @property
    def client_sampling(self) -> list[str]:
        return sampling_sent(self.llm.parameters, self.prompt.options, self._wire, self.quirks)

    def written(self) -> Request:
        quirks = self.quirks
        parameters = cache_parameters(self.prompt, self.llm.model, self._wire, quirks)
        asked = with_client_options(self.llm.parameters, self.prompt, self._wire, quirks)
        parameters |= request_parameters(asked, quirks, bool(self.prompt.tools))
        if "cache_control" in quirks.refuses:  # or the wire would still mark messages with it
            parameters.pop("cache_control", None)
        request = self._wire.request(tidy(self._sent_prompt, self.origin, quirks), parameters, quirks)
        wanted = _accepted(request.body, quirks.refuses)
        for group in _GROUPS:
            if isinstance(wanted.get(group), dict):
                wanted[group] = _accepted(wanted[group], quirks.refuses, f"{group}.")
                if not wanted[group]:
                    del wanted[group]
        return replace(request, body={"model": self.llm.model, **wanted, "stream": True})

    def field_names(self) -> set[str]:
        """Those that a refusal may name: of the body, of its messages, and of their parts and calls."""
        body = self.written().body
        messages = body[self._wire.messages_field]
        lists = [value for message in messages for value in message.values() if isinstance(value, list)]
        members = (f"{group}.{name}" for group in _GROUPS if isinstance(body.get(group), dict) for name in body[group])
        return set(body).union(
            members, *messages, *(item for items in lists for item in items if isinstance(item, dict))
        )

    async def stream(self, client: Client) -> AsyncGenerator[ModelEvent, None]:
        """Sending, text and reasoning, then Completed; or a Failure, after all the text that came before it."""
        request = self.written()
        reply, failure = self._wire.reader(request), None
        window, stops = self.prompt.window, Stops(self.prompt.options.stop)
        yield Sending(self.llm, request.body, round(self.estimated_tokens * window.token_scale), reply.meter, window)
        try:
            async with aclosing(self._reads(client, request, reply)) as reads:
                async for data in reads:
                    reply.feed(data)
                    for event in stops.passed(reply.take()):
                        yield event
                    if stops.is_reached:
                        break
        except Failure as error:
            failure = error
        for event in stops.passed(reply.take(last=True), last=True):
            yield event
        if stops.is_reached:
            if not reply.finished:  # a figure from the middle of a stream can be far behind it
                reply.meter.usage = replace(reply.meter.usage, completion_tokens=0)
            end = Completed(usage=reply.meter.usage, origin=self.origin)
        elif failure:
            raise failure
        else:
            end = reply.completed(self.origin, may_be_empty=bool(self.prompt.options.stop))
        yield replace(end, lacks_format=puts_off_format(self.prompt, self.quirks))

    async def _reads(self, client: Client, request: Request, reply: WireReply) -> AsyncGenerator[bytes, None]:
        """The one place where a stream's bytes are read. The last read is empty."""
        body = encoded_body(request.body)
        with closing(Silence(self.llm.timeout_seconds)) as silence:
            with silence:
                response = await client.send(self.endpoint, self.quirks.key_header, request.route, body)
            chunks, pacer = response.aiter_bytes(), Pacer(response, self.llm.timeout_seconds)
            try:
                with network_failures(Cause.BROKEN):
                    while True:
                        with silence:
                            data = await anext(chunks, b"")
                        frames = reply.frames
                        yield data
                        if not data:
                            return
                        if reply.frames > frames:  # comments and keep-alives are not progress
                            _note_progress(silence, reply)
                        if reply.has_spoken and not (reply.finished or reply.closed):  # the first token never waits
                            pacer.rest(len(data))
            except Failure:
                if not (reply.finished or reply.closed):  # after that, only the usage can be lost
                    raise
            finally:
                pacer.close()
                await response.aclose()


def _accepted(fields: dict[str, Any], refused: frozenset[str], prefix: str = "") -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None and prefix + name not in refused}


def _note_progress(silence: "Silence", reply: WireReply) -> None:
    silence.restart()
    if reply.closed or (reply.finished and not reply.may_go_on):
        silence.shorten(_HANG_UP_WAIT_SECONDS if reply.closed else _USAGE_WAIT_SECONDS)


class Silence:
    """A timeout on a provider's silence that costs no timer per read. Wrap each wait in `with silence:`.

    asyncio.timeout would not do: it must not stay open across a yield.
    """

    def __init__(self, seconds: float) -> None:
        self._loop = asyncio.get_running_loop()
        self._seconds = seconds
        self._deadline = self._loop.time() + seconds
        self._timer: asyncio.TimerHandle | None = None
        self._waiter: asyncio.Task[Any] | None = None
        self._expired = False

    def restart(self) -> None:
        self._deadline = self._loop.time() + self._seconds

    def shorten(self, seconds: float) -> None:
        if seconds < self._seconds:
            self._seconds = seconds
            self.restart()
            self.close()

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def __enter__(self) -> None:
        self._waiter = asyncio.current_task(self._loop)
        self._timer = self._timer or self._loop.call_at(self._deadline, self._check)

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        waiter, self._waiter = self._waiter, None
        if self._expired and waiter and waiter.uncancel() == 0:  # a cancellation from outside wins
            raise Failure(Cause.SILENT, f"Nothing came for {self._seconds:g} seconds.") from None

    def _check(self) -> None:
        self._timer = None
        if self._waiter and self._loop.time() < self._deadline:
            self._timer = self._loop.call_at(self._deadline, self._check)
        elif self._waiter:
            self._expired = True
            self._waiter.cancel()


def _pause_among(streams: int) -> float:
    for least in reversed(PAUSE_SECONDS):
        if streams >= least:
            return PAUSE_SECONDS[least]
    return 0


class Pacer:
    """Reads providers' streams in batches once a process has many of them.

    Waking up for a token costs far more than parsing it. So after each read the socket is left alone for a
    moment, and tokens gather in the kernel. Everything downstream then handles one batch in place of many tokens.
    """

    _open: ClassVar[set["Pacer"]] = set()

    def __init__(self, response: httpx2.Response, timeout_seconds: float) -> None:
        # The SDK's transport has no public way to the socket. A test notices if this path changes.
        stream: Any = response.stream
        self._response = stream._stream._aiohttp_response
        self._longest = timeout_seconds / 4  # our own pause is not the provider's silence
        self._loop = asyncio.get_running_loop()
        self._paused: asyncio.Transport | None = None
        self._ticks = _ticks()
        self._open.add(self)

    def rest(self, read_bytes: int) -> None:
        seconds = min(_pause_among(len(self._open)), self._longest)
        if seconds < TICK_SECONDS or read_bytes >= FULL_READ_BYTES or self._paused:
            return
        # A response that has arrived whole has given its connection back, perhaps to another request.
        if (connection := self._response.connection) and (transport := connection.transport):
            transport.pause_reading()
            self._paused = transport
            tick = int((self._loop.time() + seconds) / TICK_SECONDS)
            if tick not in self._ticks:
                self._ticks[tick] = []
                self._loop.call_at(tick * TICK_SECONDS, self._resume_all, tick)
            self._ticks[tick].append(self)

    def close(self) -> None:
        self._open.discard(self)
        self._resume()

    def _resume_all(self, tick: int) -> None:
        for pacer in self._ticks.pop(tick):
            pacer._resume()

    def _resume(self) -> None:
        transport, self._paused = self._paused, None
        if transport and not transport.is_closing():
            transport.resume_reading()


_ticks = per_loop(dict[int, list[Pacer]])  # whose pauses end on each, so that they share one timer
