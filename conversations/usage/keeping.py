"""Keeping what a running turn sends, off the paths of its first token and of the checkpoints."""

import asyncio
import logging
from contextlib import suppress

from agents.database import query, transact
from agents.loop import Sent
from conversations.turns.job import Job
from conversations.turns.saving import save_request
from conversations.usage.sent import Tree

logger = logging.getLogger(__name__)

DELAY_SECONDS = 1  # by then the first token is usually out, and a crash loses little more than it does of the text


class RequestKeeper:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._tasks: list[asyncio.Task[None]] = []
        self._hurry = asyncio.Event()

    def keep(self, sent: Sent) -> None:
        if self._job.message_id and sent.body:
            self._tasks.append(asyncio.create_task(self._save(sent)))

    async def finish(self) -> None:
        """Call it before the turn gives up its owner token."""
        self._hurry.set()
        await asyncio.gather(*self._tasks)

    async def _save(self, sent: Sent) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._hurry.wait(), DELAY_SECONDS)
        try:
            await transact(save_request, self._job, sent.number, await query(Tree, sent.body))
        except Exception:  # the reply matters more than this record of it
            logger.exception("Turn %s could not keep the request of round %s", self._job.turn_id, sent.number)
