"""Has the `read_knowledge` command run beside a server whenever files wait.

Reading and indexing are busy Python, which in a thread would slow every stream, and their libraries would stay in the
server's memory. The server only asks the database, so it also finds what a stopped process or a sync has left.
"""

import asyncio
import logging
import os
import subprocess
import sys
from contextlib import suppress

from agents.models import Document
from chatproject.core.database import OUTAGES, query

logger = logging.getLogger(__name__)

POLL_SECONDS = 1
PAUSE_AFTER_FAILURE_SECONDS = 15


async def keep_reading() -> None:
    while True:
        await asyncio.sleep(POLL_SECONDS)
        with suppress(*OUTAGES):
            if await query(_has_work) and not await _run_worker():
                await asyncio.sleep(PAUSE_AFTER_FAILURE_SECONDS)


def _has_work() -> bool:
    unfinished = [Document.Status.WAITING, Document.Status.READING, Document.Status.REMOVED]
    if not Document.objects.filter(status__in=unfinished).exists():  # all that an idle server asks
        return False
    return Document.objects.claimable().exists() or Document.objects.removed().exists()


async def _run_worker() -> bool:
    """Returns whether it ended well."""
    try:
        worker = await asyncio.to_thread(_start_worker)
    except OSError as error:
        logger.error("The process that reads knowledge files could not be started: %s", error)
        return False
    assert worker.stdin
    with worker.stdin:
        while worker.poll() is None:  # noqa: ASYNC110 - a thread that waited would keep the server from exiting
            await asyncio.sleep(POLL_SECONDS / 4)
    if worker.returncode:
        logger.error("The process that reads knowledge files ended with %s", worker.returncode)
    return not worker.returncode


def _start_worker() -> subprocess.Popen:
    """It ends when its input does, and so with the server, however that ends. Ctrl-C is for the server alone."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "django", "read_knowledge", "--for-server"],
        stdin=subprocess.PIPE,
        # It must use the storage that we use, although .env may have been given a STORAGE_URL since we started.
        env={"STORAGE_URL": ""} | os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        process_group=0,
    )
