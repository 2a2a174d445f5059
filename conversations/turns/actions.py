"""What a user can do with a turn. The page, the APIs and the `chat` command all come through here.

Each action either raises a Refusal and stores nothing, or takes effect even if its caller is cancelled.
One that comes again with the same `key` takes no effect, and reads the same reply.
"""

import asyncio
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from agents.runtime.model import Exchange
from agents.runtime.positions import extent
from agents.runtime.snapshots import AgentSnapshot
from chatproject.accounts.models import User
from chatproject.core.background import spawn_in_language
from chatproject.core.database import query, transact
from chatproject.core.refusals import Conflict
from chatproject.core.repeats import NO_KEY, RepeatKey
from conversations.bus import announce_session, signal_stop
from conversations.models import Message, Source, Status, Turn
from conversations.turns import approvals, start
from conversations.turns.clients.start import ClientRequest, prepare_client_turn
from conversations.turns.follow import Reader, follow_from
from conversations.turns.job import Ending, Job
from conversations.turns.locks import abandon, lock_session
from conversations.turns.process import Subject, this_process
from conversations.turns.recovery import latest_reply
from conversations.turns.start import TurnRequest

STOP_WAIT_SECONDS = 3
_NEVER_REFUSED = (Source.SCRIPT, Source.COMMAND)  # each waits for one turn before it asks for the next


async def start_turn(request: TurnRequest, key: RepeatKey = NO_KEY) -> Reader:
    session_id = request.chat if isinstance(request.chat, int) else None
    prepare = partial(start.prepare_message, request)
    return await _start(request.user, session_id, prepare, key, may_refuse=request.source not in _NEVER_REFUSED)


async def regenerate(
    user: User, session_id: int, message_id: int, source: str, seen: str = "", key: RepeatKey = NO_KEY
) -> Reader:
    """`seen` is the fingerprint of the changes that the user was warned of."""
    prepare = partial(start.prepare_regeneration, user, session_id, message_id, source, seen)
    return await _start(user, session_id, prepare, key)


async def continue_reply(user: User, session_id: int, key: RepeatKey = NO_KEY) -> Reader:
    return await _start(user, session_id, partial(start.prepare_continuation, user, session_id), key)


async def decide(user: User, session_id: int, decision: approvals.Decision, key: RepeatKey = NO_KEY) -> Reader:
    prepare = partial(approvals.prepare_decision, user, session_id, decision)
    return await _start(user, session_id, prepare, key, may_refuse=False)


async def run_stateless(
    user: User,
    agent: AgentSnapshot,
    history: tuple[Exchange, ...],
    source: str,
    agent_id: int | None = None,
    request_key: str = "",
) -> Reader:
    """Nobody could ever come back for this reply, so it stops when the calling task ends."""
    prepare = partial(start.prepare_stateless, user, agent, history, source, agent_id, request_key)
    may_refuse = source not in _NEVER_REFUSED
    return await _start(user, request_key, prepare, stop_with=asyncio.current_task(), may_refuse=may_refuse)


async def run_for_client(request: ClientRequest) -> Reader:
    """Like `run_stateless`."""
    return await _start(request.user, None, partial(prepare_client_turn, request), stop_with=asyncio.current_task())


@dataclass(frozen=True)
class FirstTry:
    """What an earlier request with the same key started."""

    message_id: int
    position: int  # how far the reply had got by then


async def _start(
    user: User,
    subject: Subject,
    prepare: Callable[[], Job | Message],
    key: RepeatKey = NO_KEY,
    *,
    stop_with: asyncio.Task | None = None,
    may_refuse: bool = True,
) -> Reader:
    process = this_process()

    def prepare_if_wanted() -> Job | Message:
        if stop_with and stop_with.done():  # it left while in the queue, and the turn would count towards its limits
            raise Conflict("The caller has left.")
        return prepare()

    async def prepare_and_run() -> Reader | FirstTry:
        job = await transact(_prepare_once, user, key, prepare_if_wanted)
        if isinstance(job, FirstTry):
            return job
        if isinstance(job, Message):
            announce_session(job.turn.user_id or 0, job.session_id)
            return Reader.of_settled(job, earlier=len(job.reply.parts))
        turn = process.run(job)
        if stop_with:
            stop_with.add_done_callback(lambda _: turn.halt(Ending(Status.STOPPED)))
        return Reader.of_running(turn, earlier=len(job.reply.parts))

    started = await process.start(prepare_and_run, may_refuse=may_refuse, user=user, subject=subject)
    if isinstance(started, FirstTry):
        return await follow_from(user, started.message_id, started.position)
    return started


def _prepare_once(user: User, key: RepeatKey, prepare: Callable[[], Job | Message]) -> Job | Message | FirstTry:
    if not key.key:
        return prepare()
    prepared: list[Job | Message] = []

    def first_try() -> list[int]:
        job = prepare()
        prepared.append(job)
        message_id = job.pk if isinstance(job, Message) else job.message_id
        assert message_id
        return [message_id, extent(job.reply.parts)]

    receipt = key.once(user, first_try)
    return prepared[0] if prepared else FirstTry(*receipt)


async def stop(user: User, session_id: int) -> None:
    """End the session's turn, if it has one, and wait briefly until its text is saved."""
    owner = await asyncio.shield(spawn_in_language(_request_stop(user, session_id)))
    if turn := owner and this_process().turns.get(owner):
        await asyncio.wait([turn.task], timeout=STOP_WAIT_SECONDS)
    elif owner:
        deadline, running = time.monotonic() + STOP_WAIT_SECONDS, Turn.objects.filter(session=session_id, owner=owner)
        while time.monotonic() < deadline and await query(running.exists):  # noqa: ASYNC110 - another process's work
            await asyncio.sleep(0.1)


async def _request_stop(user: User, session_id: int) -> uuid.UUID | None:
    overtaken = this_process().starts_in(user, session_id)
    owner = await _stop_latest(user, session_id)
    if overtaken:  # a message that was sent before the Stop, but had to wait
        await asyncio.wait(overtaken)
        owner = await _stop_latest(user, session_id)
    return owner


async def _stop_latest(user: User, session_id: int) -> uuid.UUID | None:
    owner = await transact(_mark_stopped, user, session_id)
    if owner:
        signal_stop(owner)
    else:
        announce_session(user.pk, session_id)
    return owner


def _mark_stopped(user: User, session_id: int) -> uuid.UUID | None:
    """Returns the owner of the attempt that now has to stop, if one is running."""
    session, latest = lock_session(user, session_id)
    if latest and latest.turn.owner:
        if Turn.objects.filter(message=latest, owner=latest.turn.owner).update(stop_requested=True):
            return latest.turn.owner if latest.status == Status.RUNNING else None
        latest = latest_reply(session)  # it has just ended, perhaps to wait for an approval
    abandon(latest)
    return None
