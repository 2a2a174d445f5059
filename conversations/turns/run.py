"""The task that runs a turn. It belongs to the process, so a closed tab loses nothing."""

import asyncio
import logging
import time
from collections.abc import Collection
from contextlib import aclosing, closing
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.db import DatabaseError
from django.utils.translation import gettext as _

from agents.llm.rounds import stream_round
from agents.rules.gate import approvers_of
from agents.runtime.calls import Hooks, Tools
from agents.runtime.images import ModelCopy
from agents.runtime.loop import Finished, Sent, generate_with_tools
from agents.runtime.model import History, LLMError
from agents.runtime.parts import (
    ApprovalRequested,
    Approvers,
    FileRef,
    Notice,
    QuestionAsked,
    QuestionClosed,
    RoundEnded,
    RoundStarted,
    Text,
    ToolEnded,
    ToolPostponed,
    ToolStarted,
)
from agents.runtime.spool import SpooledImage
from agents.runtime.tools import OfferedTool, ResultFile
from chatproject.core.background import spawn_in_language
from chatproject.core.database import query
from chatproject.core.late_imports import imported
from chatproject.core.refusals import Refusal
from chatproject.core.storage import turn_files
from chatproject.core.tracing import is_tracing
from conversations.bus import Payload, announce_session, bus, control_topic
from conversations.models import Attachment, Source, Status
from conversations.turns.allowances import is_allowed
from conversations.turns.builtins import with_builtins
from conversations.turns.clients.past import ClientPast
from conversations.turns.elicitation import wait_for_answer
from conversations.turns.feed import Feed
from conversations.turns.images import TurnImages
from conversations.turns.job import Ending, Job
from conversations.turns.long_files import count_as_long, measure_files
from conversations.turns.outages import Outages
from conversations.turns.past import Past
from conversations.turns.recovery import interrupt, interrupted, local_owners
from conversations.turns.remote import Relay
from conversations.turns.request_log import request_log
from conversations.turns.store import Verdict, Writer
from conversations.turns.tables import open_tables
from conversations.usage.budgets import check_budgets

if TYPE_CHECKING:
    from conversations.turns.traces import TurnTrace

logger = logging.getLogger("conversations.turns.running")  # operators filter on it: see docs/deployment.md

OUT_OF_TIME = Ending(Status.TRUNCATED)
MAX_HANDED_BYTES = 20 * 2**20  # without a chat, a turn's files wait in memory for its answer
MAX_HELD_CHARS = 30_000_000  # and so do its long results

_HANDED_OVER = "is sent with your answer to the program that called you, which may not show it"
_FILE_FATES: dict[str, str] = {
    Source.OPENAI: _HANDED_OVER,
    Source.MCP: _HANDED_OVER,
    Source.COMMAND: "is saved, and the user is told where",
    Source.SCRIPT: "is noted by name, since this is a scripted chat that nobody watches",
}


class RunningTurn:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.feed = Feed(job.reply)
        self.writer = Writer(job)
        self._past = ClientPast(job) if job.client_history else Past(job)
        self._relay = Relay(job.owner, self.feed)
        self._forced: Ending | None = None
        self._work: asyncio.Task[Ending] | None = None
        self._trace: TurnTrace | None = None
        local_owners.add(job.owner)
        self.task = spawn_in_language(self._run())

    def halt(self, ending: Ending) -> None:
        """End the provider's request and any tool call now. What has come so far is kept."""
        if not self._forced:
            self._forced = ending
            if self._work:
                self._work.cancel()

    def heed(self, verdict: Verdict) -> None:
        if verdict != "go_on":
            self.halt(Ending(Status.STOPPED) if verdict == "stop" else interrupted())

    async def _run(self) -> None:
        began, ending = time.monotonic(), interrupted()
        announce_session(self.job.user_id, self.job.session_id)
        try:
            with bus().listening(control_topic(self.job.owner), self._obey):
                ending = await self._commit(await self._outcome()) or ending
            await self._past.forget()
        except Exception:
            logger.exception("Turn %s could not be saved", self.job.turn_id)
        finally:
            local_owners.discard(self.job.owner)
            self._show(ending)
            announce_session(self.job.user_id, self.job.session_id)
            self._log(ending, time.monotonic() - began)
            if self._trace:
                self._trace.end(ending)

    def _obey(self, message: Payload) -> None:
        if message["type"] == "stop":
            self.halt(Ending(Status.STOPPED))
        else:
            self._relay.watch(message["position"])

    async def _outcome(self) -> Ending:
        if self._forced:
            return self._forced
        # A task of its own, so that halting it cannot cut the commit that follows.
        self._work = asyncio.create_task(self._generate())
        timer = asyncio.get_running_loop().call_later(settings.MAX_TURN_SECONDS or 10**8, self.halt, OUT_OF_TIME)
        await asyncio.wait([self._work])
        timer.cancel()
        if self._work.cancelled():
            return self._forced or interrupted()
        match error := self._work.exception():
            case None:
                return self._work.result()
            case LLMError():
                return Ending(Status.FAILED, error.message, error.detail)
            case Refusal():
                return Ending(Status.FAILED, str(error))
        logger.error("Turn %s failed", self.job.turn_id, exc_info=error)
        return Ending(Status.FAILED, _("Something went wrong on the server. Try again."), type(error).__name__)

    async def _generate(self) -> Ending:
        job = self.job
        if is_tracing():
            self._trace = (await imported("conversations.turns.traces")).TurnTrace(job)
        files = await self._past.files()
        try:
            return await self._generate_with(files)
        except LLMError as error:
            if not (error.is_too_long and files and await query(count_as_long, files[-1], job.agent.llm)):
                raise
        return await self._generate_with(files)

    async def _generate_with(self, files: list[list[Attachment]]) -> Ending:
        job = self.job
        long_files, tables = await measure_files(job, files), await open_tables(job, files)
        history = await self._past.history()
        with closing(await job.open_tools(job.agent.services, job.caller)) as tools:
            offered = await with_builtins(job, history.exchanges, tools, long_files, tables)
            return await self._follow_loop(self._past.as_offered(history, offered.tools), offered)

    async def _follow_loop(self, history: History, tools: Tools) -> Ending:
        job, trace = self.job, self._trace
        ask = trace.ask if trace else stream_round
        loop = generate_with_tools(job.agent, history, job.reply, ask, tools, TurnHooks(job))
        outages = Outages(job.agent.llm)
        async with aclosing(loop) as events:
            async for event in events:
                if trace:
                    trace.note(event)
                match event:
                    case Text():  # first, being nearly all of them
                        self._show()
                    case Finished():
                        return Ending(event.status)
                    case Sent():
                        request_log().add(job, event)
                        asyncio.get_running_loop().call_later(0.1, self._release_quietly, len(job.reply.parts))
                    case ToolStarted() | ToolPostponed() | ToolEnded() | QuestionAsked() | QuestionClosed():
                        await self._save_now()
                        self._show()
                    case RoundEnded():
                        self._show()
                        await outages.note(event)
                    case RoundStarted() if job.reply.is_retrying:
                        self._show()
                    case ApprovalRequested() | RoundStarted():
                        pass  # a request for approval is shown with the ending, when it can be answered
                    case _:
                        self._show()
        raise AssertionError("the loop ends with Finished")

    def _show(self, ending: Ending | None = None) -> None:
        self.feed.show(ending)
        self._relay.send()

    def _release_quietly(self, count: int) -> None:
        """Let checkpoints save the start of a silent round. Waking readers for it would delay their first token."""
        self.feed.shown = max(self.feed.shown, count)

    async def _save_now(self) -> None:
        self.heed(await self.writer.save())
        if self._forced:
            # Take the cancellation now: the loop's next step may be a tool call, and later it would cut the clean-up.
            await asyncio.sleep(0)
            raise asyncio.CancelledError

    async def _commit(self, ending: Ending) -> Ending | None:
        requests = await request_log().unsaved(self.job)
        reply = self.job.reply
        if ending.status == Status.AWAITING_APPROVAL and self._forced:
            ending = self._forced
        if ending.status == Status.INTERRUPTED:
            ending = interrupt(reply)
        if ending.status != Status.AWAITING_APPROVAL:
            reply.close_calls()
        if ending is OUT_OF_TIME:
            reply.add(Notice("time_limit"))
        committed = await self.writer.end(ending, requests)
        if not committed or committed.status != Status.AWAITING_APPROVAL:
            reply.close_calls()
        return committed

    def _log(self, ending: Ending, seconds: float) -> None:
        job = self.job
        fields = {"turn": job.turn_id, "user": job.user_id, "source": job.source, "status": ending.status}
        usage = job.reply.usage.as_json()
        fields |= {name: usage[name] for name in ("prompt_tokens", "completion_tokens")}
        # Counts that only some turns have go last, so that each of the others keeps its place in the line.
        fields |= {"tool_calls": len(job.reply.calls), "seconds": round(seconds, 2)} | usage
        logger.info(" ".join(f"{name}={value}" for name, value in fields.items()))


class TurnHooks(Hooks):
    """What a turn does where the loop asks its caller."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.policy, self.can_ask = job.policy, job.can_ask
        self.kept_file_fate = _FILE_FATES.get(job.source, Hooks.kept_file_fate)
        self._images = TurnImages(job)

    async def before_round(self) -> None:
        # The turn's earlier rounds are in the sums: each was committed with the results of its calls.
        if self.job.budgets:
            await query(check_budgets, self.job.budgets, self.job.caller.user.payer_id, self.job.agent.llm)

    async def approvers_of(self, tool: OfferedTool, arguments: dict[str, Any]) -> tuple[Approvers, ...]:
        return await approvers_of(tool, arguments)

    async def allowed_by(self, tool: OfferedTool) -> str:
        if self.job.session_id and await query(is_allowed, self.job.session_id, tool):
            return self.job.caller.user.username
        return ""

    async def answer(self, question: QuestionAsked) -> dict[str, Any] | None:
        return await wait_for_answer(question, self.job.source) if self.can_ask else None

    async def keep_file(self, file: ResultFile) -> FileRef | None:
        if not self.job.session_id:
            return self._hand_over(file)
        try:
            return await turn_files.query(self._keep, file)
        except (OSError, DatabaseError):
            logger.exception("Turn %s could not keep a tool's file", self.job.turn_id)
            return None

    async def keep_result(self, call_id: str, text: str) -> FileRef | None:
        job = self.job
        if job.session_id:
            file = ResultFile(f"result-{call_id}.txt", "text/plain", await asyncio.to_thread(text.encode))
            if kept := await self.keep_file(file):
                return kept
            job.reply.add(Notice("file_lost", file.name))
        if sum(map(len, job.long_results.values())) + len(text) <= MAX_HELD_CHARS:
            job.long_results[call_id] = text
        return None

    async def copy_for_model(self, image: ResultFile) -> ModelCopy | str:
        return await self._images.copy_for_model(image)

    async def read_images(self, ids: Collection[str]) -> dict[str, SpooledImage]:
        return await self._images.read(ids)

    def _hand_over(self, file: ResultFile) -> FileRef | None:
        if sum(len(each.data) for each in [*self.job.files, file]) > MAX_HANDED_BYTES:
            return None
        self.job.files.append(file)
        return FileRef("", file.name, file.media_type)

    def _keep(self, file: ResultFile) -> FileRef:
        kept = Attachment.objects.create_with_file(
            file.data,
            user_id=self.job.user_id,
            session_id=self.job.session_id,
            name=file.name[:255],
            media_type=file.media_type[:100],
        )
        return FileRef(str(kept.pk), kept.name, kept.media_type)
