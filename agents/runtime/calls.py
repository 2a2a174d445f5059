"""The tool calls of one round: which are refused, which wait for approval, and running the rest."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Iterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from itertools import groupby
from typing import Any, Protocol

from django.utils.crypto import get_random_string

from agents.runtime.addresses import texts_in
from agents.runtime.approvals import ASK_OWNER, Allow, ApprovalPolicy, Ask
from agents.runtime.hidden_calls import USE_TOOL, real_call
from agents.runtime.images import NO_VISION, STOPPED, ModelCopy, note_for
from agents.runtime.links import checked_link
from agents.runtime.long_results import is_too_long, without_middle
from agents.runtime.model import Prompt, RequestedCall
from agents.runtime.parts import (
    ApprovalDecided,
    ApprovalRequested,
    Approvers,
    FileRef,
    Notice,
    NoticeCode,
    Part,
    QuestionAsked,
    QuestionClosed,
    ToolEnded,
    ToolPostponed,
    ToolProgress,
    ToolRequested,
    ToolStarted,
)
from agents.runtime.provenance import Provenance
from agents.runtime.reply import Call, Reply, not_run
from agents.runtime.spool import SpooledImage
from agents.runtime.tools import CallListener, OfferedTool, ResultFile, StoppedUnrun, ToolResult, may_be_json

NO_SUCH_TOOL = "There is no tool of that name. Use one of the tools that you were given."
NO_LONGER_OFFERED = "This tool is no longer available, so the call was not run."
TOOL_CHANGED = "This tool has changed since the call was put up for approval, so the call was not run."
QUESTION_NOT_ASKED = "[The tool had a question for the user. Nobody could be asked here, so it was declined.]"
QUESTION_EXPIRED = (
    "[The tool had a question or a link for the user. No answer came in time, so it was declined for them."
    " They may have acted on it all the same, so ask them before trying again.]"
)
LINK_REFUSED = "[The tool had a link for the user. It was not safe to open, so it was declined without asking them.]"
NO_FIELDS = {"type": "object", "properties": {}}
MAX_POSTPONEMENTS = 10  # with the sweep's pauses, about an hour and a half. Later, the call would come as a surprise
PROGRESS_INTERVAL_SECONDS = 0.25  # servers report thousands of steps a second


class Tools(Protocol):
    @property
    def tools(self) -> tuple[OfferedTool, ...]: ...

    @property
    def instructions(self) -> str:
        """What their services say about using them, for the end of the system prompt."""

    @property
    def notices(self) -> tuple[Notice, ...]: ...

    async def call(self, tool: OfferedTool, arguments: dict[str, Any], listener: CallListener) -> ToolResult: ...

    def close(self) -> None:
        """Give up what the turn kept for its calls."""


class Hooks:
    """Where the loop's caller has a say. These defaults suit a run with nobody there to ask."""

    policy: ApprovalPolicy = ASK_OWNER
    can_ask = False
    kept_file_fate = "is shown to the user"  # what the model is told of a file that `keep_file` took

    async def before_round(self) -> None:
        """Raise to end the turn before another request goes to the model."""

    async def approvers_of(self, tool: OfferedTool, arguments: dict[str, Any]) -> tuple[Approvers, ...]:
        """The groups that must approve this call, by the rules as they are now."""
        return ()

    async def allowed_by(self, tool: OfferedTool) -> str:
        """The username of whoever has allowed this tool for the whole chat, if that holds now."""
        return ""

    async def answer(self, question: QuestionAsked) -> dict[str, Any] | None:
        """The filled-in form, or None to decline. Raises TimeoutError if no answer comes."""
        return None

    async def keep_file(self, file: ResultFile) -> FileRef | None:
        """Pass on what a tool returned. None if that cannot be done."""
        return None

    async def keep_result(self, call_id: str, text: str) -> FileRef | None:
        """Keep a long result for read_result. Returns the file in which the user gets it, if they do."""
        return None

    async def copy_for_model(self, image: ResultFile) -> ModelCopy | str:
        """Keep a tool's image in a form that providers take, or say why the model cannot see it."""
        return NO_VISION

    async def read_images(self, ids: Collection[str]) -> Mapping[str, SpooledImage]:
        """Those that are still stored."""
        return {}


def new_id() -> str:
    # Nine letters and digits is the one form of call id that every provider accepts.
    return get_random_string(9)


async def requested(call: RequestedCall, tools: Tools, prompt: Prompt, provenance: Provenance) -> ToolRequested:
    if _may_be_slow_to_resolve(call, tools.tools):
        call, tool = await asyncio.to_thread(_resolved, call, tools.tools, prompt)
    else:
        call, tool = _resolved(call, tools.tools, prompt)
    made_up = await provenance.made_up(tool, call.arguments) if tool and tool.checks_addresses else ()
    return ToolRequested(
        call_id=new_id(),
        offered_name=call.name,
        name=tool.name if tool else call.name,
        service=tool.service if tool else "",
        service_id=tool.service_id if tool else None,
        arguments=call.arguments,
        read_only=bool(tool and tool.read_only),
        problem=call.problem,
        made_up_addresses=made_up,
        tool_identity=tool.identity if tool else "",
        echo=call.echo,
    )


def _may_be_slow_to_resolve(call: RequestedCall, tools: Sequence[OfferedTool]) -> bool:
    """Only if a schema will be consulted: for a hidden tool, or for JSON that the model wrote as a string."""
    if call.name == USE_TOOL or any(tool.check for tool in tools if tool.offered_name == call.name):
        return True
    return any(may_be_json(text) for _name, text in texts_in(call.arguments))


def _resolved(
    call: RequestedCall, tools: Sequence[OfferedTool], prompt: Prompt
) -> tuple[RequestedCall, OfferedTool | None]:
    tool = next((tool for tool in tools if tool.offered_name == call.name), None)
    if not tool:
        return replace(call, problem=NO_SUCH_TOOL), None
    # First, so that what is checked, shown and approved is what runs.
    call = replace(call, arguments=tool.decode(call.arguments))
    if real := real_call(call, tools):
        return _resolved(real, tools, prompt)
    if tool.check and not call.problem:
        call = replace(call, problem=tool.check(call.arguments, prompt))
    return call, tool


def _has_changed(tool: OfferedTool, call: Call) -> bool:
    """A call that an earlier release stored has no identity to compare."""
    return call.request.tool_identity not in ("", tool.identity)


class CallRunner:
    def __init__(self, reply: Reply, tools: Tools, hooks: Hooks) -> None:
        self.reply, self.tools, self.hooks = reply, tools, hooks
        self._offered = {(tool.service_id, tool.name): tool for tool in tools.tools}
        self._news: asyncio.Queue[Part] = asyncio.Queue()
        self._result_chars = sum(len(call.end.result) for call in reply.calls.values() if call.end)

    async def settle(self) -> AsyncGenerator[Part, None]:
        """End the reply's open calls, unless one must wait for approval: then none runs yet."""
        async for part in self._approvals(self.reply.open_calls):
            yield self.reply.add(part)
        for number, batch in enumerate(self._batches()):
            if number and not self.reply.waiting_calls:
                async for part in self._approvals_again(batch):
                    yield self.reply.add(part)
            if self.reply.waiting_calls:
                return
            async with aclosing(self._run(batch)) as parts:
                async for part in parts:
                    yield part
            if any(call.is_postponed for call in batch):
                return

    def _may_be_postponed(self, call: Call) -> bool:
        """An outage must not use up a second person's approval. The round's earlier calls wait too, in their order."""
        is_at_stake = any(each.approved and each.approving_groups for each in self.reply.open_calls)
        return is_at_stake and call.postponements < MAX_POSTPONEMENTS

    def _is_service_down(self, call: Call) -> bool:
        down = {notice.service_id for notice in self.tools.notices if notice.code == "service_unavailable"}
        return call.request.service_id in down and not call.request.problem

    def _tool_for(self, call: Call) -> OfferedTool | None:
        if call.request.problem or call.request.service_id is None:
            return None
        return self._offered.get((call.request.service_id, call.request.name))

    async def _approvals(self, calls: list[Call]) -> AsyncIterator[Part]:
        for call in calls:
            tool = self._tool_for(call)
            if not tool or call.state != "queued" or call.approved is False or _has_changed(tool, call):
                continue
            if part := await self._under_rules(call, tool) or await self._under_policy(call, tool):
                yield part

    async def _approvals_again(self, batch: list[Call]) -> AsyncIterator[Part]:
        """A rule may have been added, or an allowance withdrawn, while the round's earlier calls ran."""
        async for part in self._approvals(batch):
            yield part
        if self.reply.waiting_calls:  # one pause serves the rest of the round too
            async for part in self._approvals(self.reply.open_calls):
                yield part

    async def _under_rules(self, call: Call, tool: OfferedTool) -> Part | None:
        """No policy, and no approval by the owner, stands in for a rule's approvers."""
        needed = await self.hooks.approvers_of(tool, call.request.arguments)
        if deleted := tuple(group for group in needed if group.group_id is None):
            return ApprovalDecided(call.id, False, "no_approvers", approvers=deleted)
        missing = tuple(group for group in needed if group.group_id not in call.approving_groups)
        if not missing:
            return None
        if not self.hooks.can_ask:
            return ApprovalDecided(call.id, False, "nobody_to_ask", approvers=missing)
        return ApprovalRequested(call.id, missing)

    async def _under_policy(self, call: Call, tool: OfferedTool) -> Part | None:
        if not (tool.needs_approval or call.request.made_up_addresses):
            return None
        if call.approved and not call.rests_on_allowance:  # which can be withdrawn until the call starts
            return None
        decision = self.hooks.policy.decide(call.request)
        if not (isinstance(decision, Ask) and self.hooks.can_ask):
            return ApprovalDecided(call.id, isinstance(decision, Allow))
        username = await self.hooks.allowed_by(tool) if tool.can_be_allowed else ""
        if not username:
            return ApprovalRequested(call.id, can_be_allowed=tool.can_be_allowed)
        if call.request.made_up_addresses:
            return ApprovalRequested(call.id)
        return None if call.approved else ApprovalDecided(call.id, True, "allowance", username)

    def _batches(self) -> Iterator[list[Call]]:
        """Neighbouring read-only calls run side by side. Any other call runs alone, in its place."""
        own = [call for call in self.reply.open_calls if not call.request.is_for_client]
        for read_only, calls in groupby(own, lambda call: call.request.read_only):
            if read_only:
                yield list(calls)
            else:
                yield from ([call] for call in calls)

    async def _run(self, batch: list[Call]) -> AsyncGenerator[Part, None]:
        tasks: list[asyncio.Task[None]] = []
        unsent: Call | None = None  # on record as started, while the consumer commits that
        try:
            for call in batch:
                tool = self._tool_for(call)
                if call.started or call.approved is False:
                    yield self.reply.add(call.ending())
                elif not tool and self._is_service_down(call) and self._may_be_postponed(call):
                    yield self.reply.add(ToolPostponed(call.id, was_started=False))
                elif not tool:
                    yield self.reply.add(ToolEnded(call.id, call.request.problem or NO_LONGER_OFFERED, "skipped"))
                elif _has_changed(tool, call):
                    yield self.reply.add(ToolEnded(call.id, TOOL_CHANGED, "skipped"))
                else:
                    unsent = call
                    yield self.reply.add(ToolStarted(call.id))
                    unsent = None
                    tasks.append(asyncio.create_task(self._call(call, tool)))
            while any(call.state == "running" for call in batch):
                yield self.reply.add(await self._news.get())
                self._news.task_done()
        finally:
            if unsent:
                self.reply.add(not_run(unsent))
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            while not self._news.empty():  # a result that came in as the turn was stopped still counts
                self.reply.add(self._news.get_nowait())

    async def _call(self, call: Call, tool: OfferedTool) -> None:
        began, end = time.monotonic(), call.ending()
        listener = _Listener(call.id, self._news, self.hooks)
        unconverted: list[ResultFile] = []
        postponement = None
        try:
            result = await self.tools.call(tool, call.request.arguments, listener)
            if result.is_service_down and self._may_be_postponed(call):
                postponement = ToolPostponed(call.id, was_started=True)
                return
            end = ToolEnded(call.id, result.text, result.outcome, round((time.monotonic() - began) * 1000))
            end = replace(end, table=result.table, sources=result.sources)
            if is_too_long(result.text, self._result_chars):
                end = without_middle(end)
            self._result_chars += len(end.result)
            for code, note in listener.declined_for_user.items():  # the tool will say that the user declined
                end = replace(end, result=f"{end.result}\n{note}")
                self._news.put_nowait(Notice(code, tool.name))
            unconverted = [file for file in result.files if file.is_seen and file.media_type.startswith("image/")]
            if end.whole_chars and (whole := await self.hooks.keep_result(call.id, result.text)):
                end = replace(end, files=(whole,), whole_file=whole.id)
            for file in result.files:
                end = await self._with_file(end, file)
            while unconverted:  # last, being slow: a stop meanwhile costs the user no file
                end = await self._with_image(end, unconverted[0])
                del unconverted[0]
        except StoppedUnrun:
            end = not_run(call)
            raise
        finally:
            for image in unconverted:
                end = replace(end, result=f"{end.result}\n{note_for(image.name, STOPPED)}")
            self._news.put_nowait(postponement or end)

    async def _with_file(self, end: ToolEnded, file: ResultFile) -> ToolEnded:
        """The model is told what became of the file, so that it promises nothing that the user does not get."""
        if kept := await self.hooks.keep_file(file):
            told = f"{end.result}\n[{file.name} {self.hooks.kept_file_fate}]" if file.is_mentioned else end.result
            return replace(end, result=told, files=(*end.files, kept))
        self._news.put_nowait(Notice("file_lost", file.name))
        return replace(end, result=f"{end.result}\n[{file.name} could not be kept, so the user does not get it]")

    async def _with_image(self, end: ToolEnded, image: ResultFile) -> ToolEnded:
        copy = await self.hooks.copy_for_model(image)
        if isinstance(copy, ModelCopy):
            return replace(end, result="\n".join([end.result, *copy.notes]), images=(*end.images, copy.file))
        return replace(end, result=f"{end.result}\n{note_for(image.name, copy)}")


class _Listener:
    def __init__(self, call_id: str, news: asyncio.Queue[Part], hooks: Hooks) -> None:
        self.call_id, self.news, self.hooks = call_id, news, hooks
        self.declined_for_user: dict[NoticeCode, str] = {}  # why: the user's notice, and what the model is told
        self._is_turned_away = False
        self._quiet_until = 0.0
        self._asking = asyncio.Lock()

    def progress(self, progress: float, total: float | None, message: str) -> None:
        if (now := time.monotonic()) >= self._quiet_until:
            self._quiet_until = now + PROGRESS_INTERVAL_SECONDS
            self.news.put_nowait(ToolProgress(self.call_id, progress, total, message))

    async def ask(self, message: str, schema: dict[str, Any]) -> dict[str, Any] | None:
        return await self._put(QuestionAsked(self.call_id, new_id(), message, schema))

    async def offer_link(self, message: str, url: str) -> bool:
        link = checked_link(url)
        if not link:
            self.declined_for_user["link_refused"] = LINK_REFUSED
            return False
        return await self._put(QuestionAsked(self.call_id, new_id(), message, NO_FIELDS, link)) is not None

    async def ask_for_scopes(self, message: str, scopes: tuple[str, ...]) -> bool:
        return await self._put(QuestionAsked(self.call_id, new_id(), message, NO_FIELDS, scopes=scopes)) is not None

    @asynccontextmanager
    async def turned_away(self) -> AsyncIterator[None]:
        self._is_turned_away = True
        yield
        # The record must show the question closed before the call is sent again, or a crash would leave it "not run".
        await self.news.join()
        self._is_turned_away = False

    async def _put(self, question: QuestionAsked) -> dict[str, Any] | None:
        async with self._asking:  # a call's card shows one question at a time
            self.news.put_nowait(replace(question, is_turned_away=self._is_turned_away))
            try:
                answer = await self.hooks.answer(question)
                if answer is None and not self.hooks.can_ask:
                    self._note_unanswered(question, "question_not_asked", QUESTION_NOT_ASKED)
                return answer
            except TimeoutError:
                self._note_unanswered(question, "question_expired", QUESTION_EXPIRED)
                return None
            finally:
                self.news.put_nowait(QuestionClosed(self.call_id))

    def _note_unanswered(self, question: QuestionAsked, code: NoticeCode, note: str) -> None:
        if not question.scopes:  # these can still be granted, as the call's result says
            self.declined_for_user[code] = note
