"""Runs scripts through the same turn code as the page."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from agents.models import AgentVersion
from agents.runtime.approvals import AllowOnly
from agents.runtime.parts import CALLER_NOTICES, Notice
from agents.runtime.reply import Reply
from agents.runtime.snapshots import LLMSnapshot
from agents.tools.toolbox import open_toolbox
from chatproject.accounts.models import User
from chatproject.core.background import spawn, translated_in_thread
from chatproject.core.database import transact
from chatproject.core.refusals import NotFound, Refusal, ShuttingDown
from conversations.chats.notices import notice_text
from conversations.chats.sessions import delete_session, new_session, usable_agent
from conversations.chats.sources import listed_sources
from conversations.evals.scripts.checks import unmet
from conversations.evals.scripts.endings import ending_of, why_incomplete
from conversations.evals.scripts.files import uploaded
from conversations.evals.scripts.format import Script, ScriptTurn
from conversations.evals.scripts.judge import Judge, conversation_of
from conversations.evals.scripts.members import member_for
from conversations.evals.scripts.needs import Needs
from conversations.evals.scripts.recordings import RecordedTools
from conversations.evals.scripts.results import (
    Attempt,
    CallResult,
    Failure,
    ScriptResult,
    SourceResult,
    TurnResult,
    cost_of,
)
from conversations.models import Session, Source, Status
from conversations.turns.actions import start_turn
from conversations.turns.follow import Reader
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
    needs: Needs
    agent: str
    version: AgentVersion | None = None  # None: whichever is published
    other_llm: LLMSnapshot | None = None  # in place of that version's
    attempts: list[Attempt] = field(default_factory=list)

    @property
    def result(self) -> ScriptResult:
        other_llm = self.other_llm.name if self.other_llm else None
        return ScriptResult(name=self.name, source=self.source, other_llm=other_llm, attempts=self.attempts)


async def run_trials(
    trials: Sequence[Trial], user: User, repeat: int, parallel: int, on_attempt: Callable[[Trial], Awaitable[None]]
) -> None:
    """Each attempt is a conversation of its own. Cancelling stops those that are running."""
    waiting = (trial for trial in trials for _number in range(repeat))
    reporting, uploading = asyncio.Lock(), asyncio.Lock()

    async def work() -> None:
        for trial in waiting:
            attempt = await _attempt(trial, user, uploading)
            async with reporting:
                trial.attempts.append(attempt)
                await on_attempt(trial)

    try:
        async with asyncio.TaskGroup() as workers:
            for _number in range(parallel):
                workers.create_task(work())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def _attempt(trial: Trial, runner: User, uploading: asyncio.Lock) -> Attempt:
    try:
        session = await transact(_new_chat, trial, runner)
    except Refusal as refusal:
        return Attempt(turns=[_refused(trial.script.turns[0], refusal)])
    judge = Judge(trial.needs.judge, runner, session.agent_id) if trial.needs.judge else None
    conversation = _Conversation(trial, session, judge, uploading)
    try:
        for turn in trial.script.turns:
            await conversation.take(turn)
        return Attempt(turns=conversation.turns)
    finally:
        await asyncio.shield(spawn(delete_session(session.user, session.pk)))


def _new_chat(trial: Trial, runner: User) -> Session:
    group, for_testing = trial.needs.group, trial.version is not None
    if not group:
        return new_session(runner, trial.agent, is_listed=False, for_testing=for_testing)
    usable_agent(runner, trial.agent, for_testing=for_testing)
    member = member_for(runner, group)
    try:
        return new_session(member, trial.agent, is_listed=False, for_testing=for_testing)
    except NotFound:
        raise NotFound(_("This agent is not open to members of “%s”.") % group) from None


@dataclass
class _Conversation:
    trial: Trial
    session: Session
    judge: Judge | None
    uploading: asyncio.Lock  # a user can have only so many files that are not sent yet
    turns: list[TurnResult] = field(default_factory=list)

    async def take(self, turn: ScriptTurn) -> None:
        script = self.trial.script
        recorded = RecordedTools([*(turn.recorded or ()), *(script.recorded or ())]) if script.is_recorded else None
        try:
            reader, began = await self._start(turn, recorded)
        except ShuttingDown:
            raise
        except Refusal as refusal:
            self.turns.append(_refused(turn, refusal))
            return
        ending, reply = await ending_of(reader), reader.reply
        result = await _result(turn, reply, time.monotonic() - began)
        result.failures += [*_mishaps(reply, ending), *(recorded.failures() if recorded else ())]
        result.failures += await translated_in_thread(unmet, turn.expect, reply, result)
        if self.judge and ending.status == Status.COMPLETE:  # else it has failed, and no judge need be paid
            conversation = conversation_of(self.turns, result, reply)
            result.grades = [await self.judge.grade(rubric, conversation) for rubric in turn.expect.rubric]
            result.failures += filter(None, (grade.failure for grade in result.grades))
        self.turns.append(result)

    async def _start(self, turn: ScriptTurn, recorded: RecordedTools | None) -> tuple[Reader, float]:
        """Also returns when the turn began, which is after its uploads."""
        user, files = self.session.user, [self.trial.needs.files[name] for name in turn.attach]
        async with self.uploading if files else nullcontext(), uploaded(user, files) as attachment_ids:
            began = time.monotonic()
            request = TurnRequest(
                user=user,
                chat=self.session.pk,
                source=Source.SCRIPT,
                content=turn.say,
                attachment_ids=attachment_ids,
                version=self.trial.version,
                llm=self.trial.other_llm,
                policy=AllowOnly(frozenset(turn.approve)),
                can_ask=False,
                open_tools=recorded.open if recorded else open_toolbox,
                stand_in=recorded.result_for if recorded else None,
            )
            return await start_turn(request), began


async def _result(turn: ScriptTurn, reply: Reply, seconds: float) -> TurnResult:
    began = timezone.now() - timedelta(seconds=seconds)
    first_asked = next((each.started_at for each in reply.rounds if each.started_at), began)
    listed = await listed_sources(reply)
    return TurnResult(
        say=turn.say,
        attached=turn.attach,
        reply=reply.text,
        calls=[CallResult.of(call) for call in reply.calls.values()],
        sources=[
            SourceResult(title=source.title, url=source.url, is_cited=source in listed.cited)
            for source in (*listed.cited, *listed.uncited)
        ],
        seconds=round(seconds, 3),
        setup_seconds=round((first_asked - began).total_seconds(), 3),
        tokens=reply.usage.total_tokens,
        cost=cost_of(reply),
    )


def _refused(turn: ScriptTurn, refusal: Refusal) -> TurnResult:
    failure = Failure(expected=_("a reply"), actual=str(refusal))
    return TurnResult(say=turn.say, attached=turn.attach, failures=[failure])


def _mishaps(reply: Reply, ending: Ending) -> Iterator[Failure]:
    if cause := why_incomplete(ending):
        yield Failure(expected=_("a complete reply"), actual=cause)
    for part in reply.parts:
        if isinstance(part, Notice) and part.code in SPOILING_NOTICES:
            yield Failure(expected=_("the agent's own model and all of its tools"), actual=notice_text(part))
