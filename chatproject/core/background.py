"""Tasks and state that belong to the process's event loop rather than to a request."""

import asyncio
import contextvars
import functools
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from asgiref.sync import sync_to_async
from django.utils import translation

from chatproject.core.database import OUTAGES
from chatproject.core.tracing import continuing_trace, trace_headers

logger = logging.getLogger(__name__)

T = TypeVar("T")

_retained: set[asyncio.Task[Any]] = set()


def spawn(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start a task that outlives the current request.

    It gets an empty context, or its ORM calls would go to the finished request's thread.
    """
    task = asyncio.create_task(work, context=contextvars.Context())
    _retained.add(task)
    task.add_done_callback(_retained.discard)
    return task


def spawn_in_language(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Like `spawn`, for work that words messages to the current user. It stays in the current trace."""
    language, trace = translation.get_language(), trace_headers()

    async def translated() -> T:
        with translation.override(language), continuing_trace(trace):
            return await work

    return spawn(translated())


async def translated_in_thread(function: Callable[..., T], *args: Any) -> T:
    """For work that words a message. `asyncio.to_thread` is cheaper, but Django's language does not follow it."""
    return await sync_to_async(function, thread_sensitive=False)(*args)


async def keep_doing(work: Callable[[], Awaitable[object]], every_seconds: float) -> None:
    """For work that nobody watches. Every server runs it, so it must claim its rows. No failure ends the loop."""
    while True:
        await asyncio.sleep(every_seconds)
        try:
            await work()
        except OUTAGES:
            pass  # logged where it happens, and the next time may get through
        except Exception:
            logger.exception("Work in the background failed")


def per_loop(make: Callable[[], T]) -> Callable[[], T]:
    """Like functools.cache, for objects that are bound to the running event loop."""
    made: WeakKeyDictionary[asyncio.AbstractEventLoop, T] = WeakKeyDictionary()

    @functools.wraps(make)
    def get() -> T:
        loop = asyncio.get_running_loop()
        if loop not in made:
            made[loop] = make()
        return made[loop]

    return get


async def wait_at_most(event: asyncio.Event, seconds: float | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
