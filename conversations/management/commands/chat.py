import asyncio
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any, TextIO, cast

from django.core.management import CommandError

from agents.commands import DatabaseCommand
from agents.documents import DocumentError
from chatproject.accounts.models import User
from conversations.refusals import Refusal
from conversations.scripts import reports
from conversations.scripts.format import Script, read_script
from conversations.scripts.running import run_script
from conversations.sessions import usable_agent
from conversations.terminal.chat import TerminalChat, describe_failure
from conversations.terminal.output import ReplyPrinter, printable
from conversations.turns.process import this_process

UNUSABLE = 2


class Command(DatabaseCommand):
    help = "Chat with an agent, or run scripted chats."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("text", nargs="*", help="the message; without it, read stdin or run a prompt loop")
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("--agent", metavar="SLUG")
        what.add_argument("--script", metavar="FILE", type=Path, nargs="+", action="extend")
        parser.add_argument("--user", help="run as this user, with their access; by default every agent is open")
        parser.add_argument("--junit", metavar="FILE", type=Path, help="write the scripts' results here")

    def handle(self, *, text: list[str], agent: str, script: list[Path], junit: Path | None, **options: Any) -> None:
        user = _find_user(options["user"])
        with asyncio.Runner() as runner:
            try:
                if script:
                    self._run_scripts(runner, user, script, junit)
                else:
                    self._chat(runner, user, agent, " ".join(text))
            except Refusal as refusal:
                raise CommandError(printable(str(refusal))) from None
            except KeyboardInterrupt:
                raise CommandError("Interrupted.", returncode=130) from None
            finally:
                runner.run(_close())

    def _chat(self, runner: asyncio.Runner, user: User, agent: str, text: str) -> None:
        usable_agent(user, agent)
        at_keyboard = sys.stdin.isatty()
        if not text and not at_keyboard and not (text := _read_stdin().strip()):
            raise CommandError("There is no message. Give it as an argument or on stdin.")
        self.stdout.ending = self.stderr.ending = ""
        self.stderr.style_func = str  # tool activity is not an error, so it is not red
        printer = ReplyPrinter(cast(TextIO, self.stdout), cast(TextIO, self.stderr))
        chat = TerminalChat(runner, user, agent, printer, can_ask=at_keyboard)
        if not text:
            chat.prompt_loop()
        elif problem := describe_failure(chat.say(text)):
            raise CommandError(printable(problem) + "\n")

    def _run_scripts(self, runner: asyncio.Runner, user: User, paths: list[Path], junit: Path | None) -> None:
        scripts = [_usable_script(path, user) for path in paths]
        results = []
        for script in scripts:
            results.append(runner.run(run_script(script, user)))
            self.stdout.write(reports.as_text(results[-1]))
        if junit:
            try:
                junit.parent.mkdir(parents=True, exist_ok=True)
                junit.write_bytes(reports.as_junit(results))
            except OSError as error:
                raise CommandError(f"{junit}: {error.strerror}.", returncode=UNUSABLE) from None
        if failed := sum(not result.passed for result in results):
            raise CommandError(f"{failed} of {len(results)} scripts failed.")


async def _close() -> None:
    await this_process().close()


def _find_user(username: str | None) -> User:
    if not username:
        return User.command_line()
    if not (user := User.objects.filter(username=username, is_active=True).first()):
        raise CommandError(f"There is no active user “{username}”.", returncode=UNUSABLE)
    return user


def _read_stdin() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise CommandError("The message on stdin is not UTF-8 text.") from None


def _usable_script(path: Path, user: User) -> Script:
    try:
        script = read_script(path)
        usable_agent(user, script.agent)
    except DocumentError as error:
        raise CommandError(printable(str(error)), returncode=UNUSABLE) from None
    except Refusal as refusal:
        raise CommandError(printable(f"{path}, agent: {refusal}"), returncode=UNUSABLE) from None
    return script
