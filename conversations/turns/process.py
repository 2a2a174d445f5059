"""The turns that this process runs: starting them, checkpointing them together, and shutting down."""

import asyncio
import logging
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Coroutine
from contextlib import nullcontext
from functools import partial
from typing import Any, TypeVar

from django.utils.translation import gettext as _

from agents.llm import client as llm_client
from agents.tools.toolbox import close_connections
from chatproject.accounts.models import User
from chatproject.core.actors import acting, current_actor
from chatproject.core.background import per_loop, spawn, spawn_in_language
from chatproject.core.database import OUTAGES, DatabaseThreads
from chatproject.core.refusals import ShuttingDown
from conversations.bus import bus
from conversations.turns.admission import AT_ONCE, Admission
from conversations.turns.feed import KEEP_ALIVE_SECONDS
from conversations.turns.job import Job
from conversations.turns.recovery import interrupted
from conversations.turns.run import RunningTurn
from conversations.turns.start import check_running_limit
from conversations.turns.store import save_progress
from conversations.usage import metrics

logger = logging.getLogger(__name__)

T = TypeVar("T")
Subject = int | str | None  # what a Stop would name: a chat's id, or the key of a program's request

# A crash loses less than a second of text, and a stop from another process takes less than one.
CHECKPOINT_SECONDS = 0.75

# A thread of its own, so that a burst of requests cannot hold heartbeats up.
_checkpoint_thread = DatabaseThreads("checkpoints", 1)


class Process:
    def __init__(self) -> None:
        self.turns: dict[uuid.UUID, RunningTurn] = {}
        self.admission = Admission()
        self._starting: defaultdict[int | None, dict[asyncio.Task, Subject]] = defaultdict(dict)  # by user
        self.is_accepting = True
        self._timers: list[asyncio.Task[None]] = []

    def check_accepting(self) -> None:
        if not self.is_accepting:
            raise ShuttingDown(_("The server is restarting. Try again in a moment."))

    async def start(
        self,
        prepare_and_run: Callable[[], Coroutine[Any, Any, T]],
        *,
        may_refuse: bool,
        user: User | None = None,
        subject: Subject = None,
    ) -> T:
        """Shielded as one step, or an early hang-up would leave a running reply that nothing runs.

        With `may_refuse` it joins the queue of new turns, and raises Overloaded if that is too long. Without, it goes
        ahead of them: that is for decisions, and for work that starts its turns one after another.
        It acts as the caller does, or as `user`.
        """
        self.check_accepting()
        if may_refuse and user:
            self._check_share(user)
        self._keep_time()
        actor = current_actor()

        async def in_its_turn() -> T:
            async with self.admission.place() if may_refuse else nullcontext():
                if may_refuse:
                    self.check_accepting()  # a shutdown does not wait for the queue
                with acting(user or actor.user, actor.via):
                    return await prepare_and_run()

        task = spawn_in_language(in_its_turn())
        user_id = user.pk if user else None
        self._starting[user_id][task] = subject
        task.add_done_callback(partial(self._forget_start, user_id))
        return await asyncio.shield(task)

    def _check_share(self, user: User) -> None:
        """Most of a flood would only reach its user's limit, after it had filled the queue for everybody else."""
        starting = len(self._starting.get(user.pk, ()))
        if starting >= AT_ONCE:  # fewer may be repeats of one request, or end too soon to meet the limit
            check_running_limit(starting)

    def _forget_start(self, user_id: int | None, task: asyncio.Task) -> None:
        del self._starting[user_id][task]
        if not self._starting[user_id]:
            del self._starting[user_id]

    def starts_in(self, user: User, subject: Subject) -> list[asyncio.Task]:
        """What this user has asked for there, and has not begun to run."""
        return [task for task, each in self._starting.get(user.pk, {}).items() if each == subject]

    def _keep_time(self) -> None:
        if not self._timers:
            timers = self._keep_checkpointing(), self._keep_readers_alive(), self.admission.keep_looking()
            self._timers = list(map(spawn, timers))

    def run(self, job: Job) -> RunningTurn:
        """Call it within `start`."""
        turn = self.turns[job.owner] = RunningTurn(job)
        metrics.running_turns.inc()
        turn.task.add_done_callback(partial(self._retire, turn, len(job.reply.parts)))
        return turn

    def _retire(self, turn: RunningTurn, earlier: int, _task: asyncio.Task) -> None:
        del self.turns[turn.job.owner]
        metrics.running_turns.dec()
        if turn.feed.ending:
            metrics.count_turn(turn.job.source, turn.feed.ending.status, turn.job.reply, earlier)

    async def drain(self, seconds: float) -> None:
        """Take no more turns, let those that run finish for `seconds`, and mark the rest interrupted."""
        self.is_accepting = False
        await _wait([task for tasks in self._starting.values() for task in tasks], 5)
        await _wait([turn.task for turn in self.turns.values()], seconds)
        self.interrupt_all()
        await _wait([turn.task for turn in self.turns.values()], 5)

    def interrupt_all(self) -> None:
        for turn in self.turns.values():
            turn.halt(interrupted())

    async def close(self, seconds: float = 0) -> None:
        await self.drain(seconds)
        for timer in self._timers:
            timer.cancel()
        await asyncio.gather(close_connections(), llm_client.close(), bus().close())

    async def _keep_readers_alive(self) -> None:
        while True:
            await asyncio.sleep(KEEP_ALIVE_SECONDS)
            for turn in self.turns.values():
                turn.feed.wake()

    async def _keep_checkpointing(self) -> None:
        while True:
            began = time.monotonic()
            if self.turns:
                await self._checkpoint(list(self.turns.values()))
            await asyncio.sleep(max(0.1, began + CHECKPOINT_SECONDS - time.monotonic()))

    async def _checkpoint(self, turns: list[RunningTurn]) -> None:
        """One transaction for all. No error ends the checkpoints, and one bad turn holds up no other."""
        batch = [turn.writer.unsaved(turn.feed.shown) for turn in turns]
        try:
            verdicts = await _checkpoint_thread.transact(save_progress, batch)
        except OUTAGES:
            return  # the replies stay in memory until the database takes writes again
        except Exception:
            if len(turns) == 1:
                logger.exception("Turn %s could not be checkpointed", turns[0].job.turn_id)
                return
            for turn in turns:
                await self._checkpoint([turn])
        else:
            for turn, saved, verdict in zip(turns, batch, verdicts, strict=True):
                turn.writer.note_saved(saved)
                turn.heed(verdict)


async def _wait(tasks: list[asyncio.Task], seconds: float) -> None:
    if tasks:
        await asyncio.wait(tasks, timeout=seconds)


this_process = per_loop(Process)
