"""Reading providers' streams in batches once a process has many of them.

Waking up for a token costs far more than parsing it. So after each read the socket is left alone for a
moment, and tokens gather in the kernel. Everything downstream then handles one batch in place of many tokens.
"""

import asyncio
from typing import Any, ClassVar

import httpx2

# The pause from each number of streams on. Text still seems to flow at ten batches a second, so the pause reaches
# that early and stays there. It grows further only where the process would otherwise fall behind.
PAUSE_SECONDS = {10: 0.03, 16: 0.06, 24: 0.09, 125: 0.18, 175: 0.27, 225: 0.36}
TICK_SECONDS = 0.03  # pauses end together on these, since each waking of the process has its own cost
FULL_READ_BYTES = 16 * 1024  # the transport's largest piece; more is waiting behind it


def _pause_among(streams: int) -> float:
    for least in reversed(PAUSE_SECONDS):
        if streams >= least:
            return PAUSE_SECONDS[least]
    return 0


class Pacer:
    _open: ClassVar[set["Pacer"]] = set()

    def __init__(self, response: httpx2.Response, timeout_seconds: float) -> None:
        # The SDK's transport has no public way to the socket. A test notices if this path changes.
        stream: Any = response.stream
        self._response = stream._stream._aiohttp_response
        self._longest = timeout_seconds / 4  # our own pause is not the provider's silence
        self._loop = asyncio.get_running_loop()
        self._paused: tuple[asyncio.Transport, asyncio.TimerHandle] | None = None
        self._open.add(self)

    def rest(self, read_bytes: int) -> None:
        seconds = min(_pause_among(len(self._open)), self._longest)
        if seconds < TICK_SECONDS or read_bytes >= FULL_READ_BYTES or self._paused:
            return
        # A response that has arrived whole has given its connection back, perhaps to another request.
        if (connection := self._response.connection) and (transport := connection.transport):
            transport.pause_reading()
            due = self._loop.time() + seconds
            self._paused = transport, self._loop.call_at(due - due % TICK_SECONDS, self._resume)

    def close(self) -> None:
        self._open.discard(self)
        self._resume()

    def _resume(self) -> None:
        if self._paused:
            (transport, timer), self._paused = self._paused, None
            timer.cancel()
            if not transport.is_closing():
                transport.resume_reading()
