"""The threads on which Django does a request's synchronous work. A stream holds none."""

from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

from asgiref.sync import ThreadSensitiveContext
from django.db import connections

Application = Callable[[Any, Any, Any], Awaitable[None]]

# For the little that Django does synchronously around an async view or after a stream.
_shared_thread = ThreadPoolExecutor(1, thread_name_prefix="shared")


async def serve_on_shared_thread(django: Application, scope: Any, receive: Any, send: Any) -> None:
    async with ThreadSensitiveContext(executor=_shared_thread):
        await django(scope, receive, send)


async def serve_on_lent_thread(django: Application, scope: Any, receive: Any, send: Any) -> None:
    """Django keeps a request's thread and database connection until the response ends. A stream needs neither."""
    thread = _LentThread()

    async def send_and_watch(message: dict[str, Any]) -> None:
        if any(value.startswith(b"text/event-stream") for _, value in message.get("headers", ())):
            thread.take_back()
        await send(message)

    try:
        async with ThreadSensitiveContext(executor=thread):
            await django(scope, receive, send_and_watch)
    finally:
        thread.take_back()


class _LentThread(Executor):
    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, thread_name_prefix="request")

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._executor.submit(function, *args, **kwargs)

    def take_back(self) -> None:
        if self._executor is not _shared_thread:
            self._executor.submit(connections.close_all)
            self._executor.shutdown(wait=False)
            self._executor = _shared_thread
