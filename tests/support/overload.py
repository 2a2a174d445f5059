"""A server in this process whose turns do not get started."""

import asyncio
import time
from contextlib import contextmanager
from unittest.mock import patch

from conversations.turns import admission
from conversations.turns.process import this_process


@contextmanager
def busy(server, is_refusing=True):
    """Fills the queue with starts that hang. Yields a function that makes it refuse, if it does not yet."""
    release = asyncio.Event()

    async def fill():
        starts = [this_process().start(release.wait, may_refuse=True) for _ in range(admission.AT_ONCE + 60)]
        return asyncio.gather(*starts, return_exceptions=True)

    async def judge():
        await asyncio.sleep(0.01)
        this_process().admission.look(time.monotonic())
        admission.JUDGED_AFTER_SECONDS = admission.LOOK_SECONDS
        await asyncio.sleep(admission.LOOK_SECONDS + 0.01)
        this_process().admission.look(time.monotonic())

    async def empty():
        release.set()
        await starts
        this_process().admission.look(time.monotonic())

    with patch.object(admission, "JUDGED_AFTER_SECONDS", 60):
        starts = server.run(fill())
        try:
            if is_refusing:
                server.run(judge())
            yield lambda: server.run(judge())
        finally:
            server.run(empty())
