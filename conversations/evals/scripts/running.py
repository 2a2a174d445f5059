"""Runs scripts through the same turn code as the page."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field

from asgiref.sync import sync_to_async
from django.utils.translation import gettext as _

from agents.models import AgentVersion
from agents.runtime.approvals import AllowOnly
from agents.runtime.parts import CALLER_NOTICES, Notice
from agents.runtime.reply import Reply
from agents.tools.toolbox import open_toolbox
from chatproject.accounts.models import User
from chatproject.core.background import spawn
from chatproject.core.refusals import Refusal, ShuttingDown
from conversations.chats.notices import notice_text
from conversations.chats.sessions import create_session, delete_session
from conversations.evals.scripts.checks import unmet
from conversations.evals.scripts.format import Script, ScriptTurn
from conversations.evals.scripts.recordings import RecordedTools
from conversations.evals.scripts.results import Attempt, CallResult, Failure, ScriptResult, TurnResult
from conversations.models import Source, Status
from conversations.turns.actions import start_turn
from conversations.turns.job import Ending
from conversations.turns.start import TurnRequest

# With one of these, something other than the agent as configured was put to the test.
SPOILING_NOTICES = ("service_unavailable", "connect_required", "fallback_used", *CALLER_NOTICES)


@dataclass(eq=False, kw_only=True)
class Trial:
    """A script on one version of an agent, and its attempts so far."""

    name: str
    source: str
    script: Script
    agent: str
    version: AgentVersion | None = None  # None: whichever is published
    attempts: list[Attempt] = field(default_factory=list)

    @property
    def result(self) -> ScriptResult:
        return ScriptResult(name=self.name, source=self.source, attempts=self.attempts)


async def run_trials(
    trials: Sequence[Trial], user: User, repeat: int, parallel: int, on_attempt: Callable[[Trial], Awaitable[None]]
) -> None:
    """Each attempt is a conversation of its own. Cancelling stops those that are running."""
    waiting = (trial for trial in trials for _number in range(repeat))
    reporting = asyncio.Lock()

    async def work() -> None:
        for trial in waiting:
            attempt = await _attempt(trial, user)
            async with reporting:
                trial.attempts.append(attempt)
                await on_attempt(trial)

    try:
        async with asyncio.TaskGroup() as workers:
            for _number in range(parallel):
                workers.create_task(work())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def _attempt(trial: Trial, user: User) -> Attempt:
    try:
        session = await create_session(user, trial.agent, is_listed=False, for_testing=trial.version is not None)
    except Refusal as refusal:
        return Attempt(turns=[_refused(trial.script.turns[0], refusal)])
    try:
        return Attempt(turns=[await _run_turn(trial, turn, user, session.pk) for turn in trial.script.turns])
    finally:
        await asyncio.shield(spawn(delete_session(user, session.pk)))


async def _run_turn(trial: Trial, turn: ScriptTurn, user: User, session_id: int) -> TurnResult:
    script, began = trial.script, time.monotonic()
    recorded = RecordedTools([*(turn.recorded or ()), *(script.recorded or ())]) if script.is_recorded else None
    request = TurnRequest(
        user=user,
        chat=session_id,
        source=Source.SCRIPT,
        content=turn.say,
        version=trial.version,
        policy=AllowOnly(frozenset(turn.approve)),
        can_ask=False,
        open_tools=recorded.open if recorded else open_toolbox,
        stand_in=recorded.result_for if recorded else None,
    )
    try:
        reader = await start_turn(request)
    except ShuttingDown:
        raise
    except Refusal as refusal:
        return _refused(turn, refusal)
    ending = await reader.ending()
    if ending.status == Status.INTERRUPTED:  # which says nothing about the agent
        raise ShuttingDown(_("The server stopped before the scripts were finished."))
    reply, seconds = reader.reply, time.monotonic() - began
    failures = [*_mishaps(reply, ending), *(recorded.failures() if recorded else ())]
    return TurnResult(
        say=turn.say,
        reply=reply.text,
        calls=[CallResult.of(call) for call in reply.calls.values()],
        seconds=round(seconds, 3),
        tokens=reply.usage.total_tokens,
        failures=failures + await sync_to_async(unmet, thread_sensitive=False)(turn.expect, reply, seconds),
    )


def _refused(turn: ScriptTurn, refusal: Refusal) -> TurnResult:
    return TurnResult(say=turn.say, failures=[Failure(expected=_("a reply"), actual=str(refusal))])


def _mishaps(reply: Reply, ending: Ending) -> Iterator[Failure]:
    if ending.status != Status.COMPLETE:
        actual = f"{Status(ending.status).label}. {ending.error} {ending.detail}"
        yield Failure(expected=_("a complete reply"), actual=actual.strip())
    for part in reply.parts:
        if isinstance(part, Notice) and part.code in SPOILING_NOTICES:
            yield Failure(expected=_("the agent's own model and all of its tools"), actual=notice_text(part))
