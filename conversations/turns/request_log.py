"""Saving what turns send to models, many to a transaction and off the paths of first tokens and checkpoints."""

import asyncio
import logging
import uuid
from collections import defaultdict

from agents.runtime.loop import Sent
from chatproject.core.background import per_loop, spawn
from chatproject.core.database import transact
from conversations.turns.job import Job
from conversations.turns.store import lock_turns
from conversations.usage import sent
from conversations.usage.sent import Request

logger = logging.getLogger(__name__)

DELAY_SECONDS = 1  # a crash loses little more of the requests than it does of the text

_Batch = dict[uuid.UUID, tuple[Job, list[Request]]]  # by owner token


class RequestLog:
    def __init__(self) -> None:
        self._waiting: _Batch = {}
        self._timer: asyncio.TimerHandle | None = None
        self._saving: dict[uuid.UUID, list[asyncio.Task[None]]] = defaultdict(list)

    def add(self, job: Job, request: Sent) -> None:
        if job.session_id and job.message_id and request.body:
            _job, requests = self._waiting.setdefault(job.owner, (job, []))
            requests.append(Request(job.session_id, job.message_id, request.number, request.body))
            self._timer = self._timer or asyncio.get_running_loop().call_later(DELAY_SECONDS, self._save_waiting)

    async def unsaved(self, job: Job) -> list[Request]:
        """Those that are left to be saved with the turn's ending. Call it before the turn gives up its owner token."""
        _job, requests = self._waiting.pop(job.owner, (job, []))
        for task in self._saving.pop(job.owner, ()):
            await asyncio.shield(task)
        return requests

    def _save_waiting(self) -> None:
        batch, self._waiting, self._timer = self._waiting, {}, None
        if batch:
            task = spawn(_save(batch))
            for owner in batch:
                self._saving[owner].append(task)


async def _save(batch: _Batch) -> None:
    try:
        await transact(_store, batch)
    except Exception:  # the replies matter more than this record of them
        logger.exception("The requests of turns %s could not be kept", [job.turn_id for job, _all in batch.values()])


def _store(batch: _Batch) -> None:
    rows = lock_turns([job for job, _requests in batch.values()])
    sent.store([request for owner, row in rows.items() if row.message_id for request in batch[owner][1]])


request_log = per_loop(RequestLog)
