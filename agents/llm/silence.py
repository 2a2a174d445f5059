"""A timeout on a provider's silence that costs no timer per read."""

import asyncio
from types import TracebackType
from typing import Any

from agents.llm.errors import Cause, Failure


class Silence:
    """Wrap each wait in `with silence:`. asyncio.timeout would not do: it must not stay open across a yield."""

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
        self._waiter = asyncio.current_task()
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
