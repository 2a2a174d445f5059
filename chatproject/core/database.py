"""The database, from async code.

Django gives each ASGI request a thread and a connection until its response ends. Work sent through
here shares a few threads instead, so connections do not grow with open streams.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, ParamSpec, TypeVar

from asgiref.sync import sync_to_async
from django.conf import settings
from django.db import InterfaceError, InternalError, OperationalError, connection, transaction

logger = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

# Errors that a later try can get past. PostgreSQL's hanging up on a stalled transaction is an InternalError.
OUTAGES = (OperationalError, InterfaceError, InternalError)

_IS_SQLITE = settings.DATABASES["default"]["ENGINE"] == "django.db.backends.sqlite3"
# SQLite makes waiting writers sleep and poll, which is slow and unfair. Ours queue here instead.
# `transact` takes it. So should a rare write within `query`, or a burst of transactions would starve its thread.
one_writer = threading.Lock() if _IS_SQLITE else nullcontext()

# Set by any transaction that meets an outage, and cleared by whoever then finds that writing works.
write_failed = threading.Event()


def _run_and_release(function: Callable[[], Any]) -> Any:
    try:
        return function()
    finally:
        if not _IS_SQLITE or connection.errors_occurred:
            connection.close()  # PostgreSQL's goes back to the pool


class DatabaseThreads:
    def __init__(self, name: str, count: int) -> None:
        executor = ThreadPoolExecutor(count, thread_name_prefix=name)
        self._run = sync_to_async(_run_and_release, thread_sensitive=False, executor=executor)
        self._is_failing = False

    async def query(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(partial(function, *args, **kwargs))

    async def transact(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run `function` as one transaction. Once begun, it finishes even if the caller is cancelled."""

        def run() -> T:
            with one_writer, transaction.atomic():
                return function(*args, **kwargs)

        try:
            result = await self.query(run)
        except OUTAGES as error:
            write_failed.set()
            if not self._is_failing:
                logger.error("The database takes no writes: %s", error)
            self._is_failing = True
            raise
        self._is_failing = False
        return result


# Apart, so that a queue of writes holds up no read.
query = DatabaseThreads("reads", 4).query
transact = DatabaseThreads("writes", 1 if _IS_SQLITE else 3).transact


def release_connection() -> None:
    """Call it before a long wait, or a few waiting requests drain PostgreSQL's pool. The next query takes another."""
    if not connection.in_atomic_block:
        connection.close()


@contextmanager
def giving_way() -> Iterator[None]:
    """For this thread's long row of writes, of which a power cut may undo the last. Enter it outside a transaction.

    SQLite keeps its one lock until a commit is on the disk, which takes most of a small write's time. These commits do
    not wait for that. They also empty the journal early, or the commit that fills it might be a chat's.
    """
    if not _IS_SQLITE:
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA synchronous=NORMAL")
        cursor.execute("PRAGMA wal_autocheckpoint=500")  # pages, and half of the default
    try:
        yield
    finally:
        connection.close()  # the next one has the usual settings
