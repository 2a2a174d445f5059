"""A chat on a terminal: one message, or a prompt loop."""

import asyncio
import re
import sys
import uuid
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from typing import Any

from django.conf import settings

from agents.runtime.links import Link
from agents.runtime.parts import FileRef, ImageDrawn, QuestionAsked, ToolEnded
from agents.runtime.reply import Call, Reply
from chatproject.accounts.models import User
from chatproject.core.database import query
from chatproject.core.refusals import Refusal
from conversations.chats.notices import link_warnings
from conversations.chats.sessions import create_session
from conversations.chats.sources import listed_sources
from conversations.models import Attachment, Source, Status
from conversations.terminal.output import ReplyPrinter, describe_call
from conversations.turns import actions
from conversations.turns.approvals import Decision
from conversations.turns.elicitation import Values, answer_question
from conversations.turns.follow import Reader
from conversations.turns.job import Ending
from conversations.turns.start import TurnRequest

_NO = re.compile(r"^(n\b[\s,.:]*|no([,.:]\s*|$))", re.IGNORECASE)  # not the start of "no Fridays"


class TerminalChat:
    """The event loop runs only while a reply does, so waiting for the keyboard holds nothing up."""

    def __init__(self, runner: asyncio.Runner, user: User, agent: str, printer: ReplyPrinter, can_ask: bool) -> None:
        self._runner, self._user, self._printer, self._can_ask = runner, user, printer, can_ask
        self._session_id = runner.run(create_session(user, agent)).pk

    def say(self, text: str) -> Ending:
        """Print the whole reply. Ctrl-C stops it and keeps the text."""
        user, session_id = self._user, self._session_id
        request = TurnRequest(user=user, chat=session_id, source=Source.COMMAND, content=text, can_ask=self._can_ask)
        try:
            ending, waiting = self._runner.run(self._print(actions.start_turn(request)))
            while own := [call for call in waiting if not call.waits_for]:
                decision = actions.decide(user, session_id, self._decision_on(own[0]))
                ending, waiting = self._runner.run(self._print(decision))
            for call in waiting:
                groups = " and ".join(group.name for group in call.waits_for)
                self._printer.remark(f"{describe_call(call)} waits for the approval of {groups}.")
            if waiting:
                self._printer.remark("The reply then goes on in the chat page. Another message here withdraws that.")
            return ending
        except (KeyboardInterrupt, EOFError):
            self._runner.run(actions.stop(user, session_id))
            return Ending(Status.STOPPED)
        finally:
            self._printer.end_line()

    def prompt_loop(self) -> None:
        with suppress(ImportError):
            import readline  # noqa: F401 - gives input() editing and history
        self._printer.remark("Type a message. Ctrl-C stops a reply, and Ctrl-D leaves.")
        with suppress(EOFError, KeyboardInterrupt):
            while True:
                if text := input("> ").strip():
                    self._say_and_go_on(text)
        self._printer.remark("")

    def _say_and_go_on(self, text: str) -> None:
        try:
            problem = describe_failure(self.say(text))
        except Refusal as refusal:
            problem = str(refusal)
        if problem:
            self._printer.remark(problem)

    async def _print(self, start: Coroutine[Any, Any, Reader]) -> tuple[Ending, list[Call]]:
        reader = await start
        async for update in reader.updates:
            for part in update.parts:
                self._printer.show(part, reader.reply)
                if isinstance(part, QuestionAsked):
                    await self._answer(part, reader.reply.calls[part.call_id])
                elif isinstance(part, ToolEnded):
                    await self._name_files(part.files)
                elif isinstance(part, ImageDrawn):
                    await self._name_files([part.file])
        assert update.ending
        if not reader.reply.waiting_calls:
            await self._name_sources(reader.reply)
        return update.ending, reader.reply.waiting_calls

    async def _name_sources(self, reply: Reply) -> None:
        sources = await listed_sources(reply)
        if text := sources.as_text(settings.PUBLIC_URL):
            self._printer.remark(text)

    async def _name_files(self, files: Iterable[FileRef]) -> None:
        for file in files:
            kept = await query(Attachment.objects.get_owned, self._user, uuid.UUID(file.id))
            place = settings.PUBLIC_URL + kept.url if settings.BUCKET else kept.file.path
            self._printer.remark(f"{file.name} is saved as {place}")

    async def _answer(self, question: QuestionAsked, call: Call) -> None:
        values: Values = None
        if question.scopes:
            self._printer.remark(f"{question.message}. Grant it on your account page, and ask again.")
        elif not question.link:
            self._printer.remark(f"Declined a tool's form, which only the chat page can show: {question.message}")
        elif self._can_ask and await self._has_visited(question.link, question.message, call):
            values = {}
        with suppress(Refusal):  # it has closed meanwhile, and the call's result says so
            await answer_question(self._user, self._session_id, question.question_id, values)

    async def _has_visited(self, link: Link, message: str, call: Call) -> bool:
        self._printer.remark(f"{call.request.service} says: {' '.join(message.split())}")
        self._printer.remark(f"It asks you to open a page on {link.host}")
        for line in (link.url, *link_warnings(link)):
            self._printer.remark(f"  {line}")
        self._printer.remark("If you trust that site, open the page. Have you finished there? [y/N]")
        return _is_yes(await _typed_line())

    def _decision_on(self, call: Call) -> Decision:
        self._printer.remark(f"{call.request.service} wants to run {describe_call(call)}")
        for address in call.request.made_up_addresses:
            self._printer.remark(f"This address did not come from you, the system prompt or another tool: {address}")
        always = "a allows this tool for the whole chat, and " if call.can_be_allowed else ""
        self._printer.remark(f"({always}n can be followed by a reason for the model.)")
        answer = input("Allow it? [y/N] ").strip()
        if call.can_be_allowed and answer.lower() in ("a", "always"):
            return Decision((call.id,), approve=True, remember=True)
        if _is_yes(answer):
            return Decision((call.id,), approve=True)
        return Decision((call.id,), approve=False, reason=_NO.sub("", answer))


def _is_yes(answer: str) -> bool:
    return answer.strip().lower() in ("y", "yes")


async def _typed_line() -> str:
    """For use while a turn runs: `input` would stop its heartbeat, and a thread would outlast Ctrl-C."""
    loop, is_typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, is_typed.set)
    try:
        await is_typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    return sys.stdin.readline()


def describe_failure(ending: Ending) -> str:
    """Whoever has a shell on the server may see what staff see."""
    return " ".join(filter(None, [ending.failure, ending.detail]))
