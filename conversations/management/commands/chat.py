import asyncio
import io
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any, TextIO, cast

from django.core.management import CommandError

from agents.management.base import DatabaseCommand
from chatproject.accounts.models import User
from chatproject.core.refusals import Refusal
from conversations.chats.sessions import usable_agent
from conversations.terminal import reports
from conversations.terminal.chat import TerminalChat, describe_failure
from conversations.terminal.output import ReplyPrinter, printable
from conversations.terminal.scripted import Report, ScriptedChats, Unusable
from conversations.turns.process import this_process

UNUSABLE = 2
LIMITS = {"repeat": 1000, "parallel": 50}  # a slip of the finger must not run up a bill


class Command(DatabaseCommand):
    help = "Chat with an agent, or run scripted chats."
    uses_files = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("text", nargs="*", help="the message; without it, read stdin or run a prompt loop")
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("--agent", metavar="SLUG", help="chat with this agent")
        what.add_argument(
            "--script", metavar="PATH", type=Path, nargs="+", action="extend", help="run these files or folders"
        )
        what.add_argument("--scripts-of", metavar="SLUG", help="run the scripts that are kept with this agent")
        parser.add_argument("--user", help="run as this user, with their access; by default every agent is open")
        scripts = parser.add_argument_group("for scripts")
        scripts.add_argument("--draft", action="store_true", help="run on the agent's draft")
        other = scripts.add_mutually_exclusive_group()
        other.add_argument("--llm", metavar="NAME", action="append", help="run on this LLM config, not the agent's")
        other.add_argument(
            "--compare", metavar="NAME", action="append", help="run each twice: on the agent's LLM config and on this"
        )
        scripts.add_argument("--repeat", metavar="N", type=int, help="run each N times, and give its pass rate")
        scripts.add_argument("--parallel", metavar="N", type=int, help="run N conversations at once")
        scripts.add_argument("--junit", metavar="FILE", type=Path, help="write the results here as JUnit XML")
        scripts.add_argument("--json", metavar="FILE", type=Path, help="write the results here as JSON")

    def handle(self, *, text: list[str], agent: str | None, **options: Any) -> None:
        _check_options(text, agent, options)
        user = _find_user(options["user"])
        if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot carry every reply
            sys.stdout.reconfigure(errors="backslashreplace")
        self.stdout.ending = self.stderr.ending = ""
        self.stderr.style_func = str  # tool activity and progress are not errors, so they are not red
        with asyncio.Runner() as runner:
            try:
                if agent is None:
                    self._run_scripts(runner, user, options)
                else:
                    self._chat(runner, user, agent, " ".join(text))
            except Unusable as error:
                raise CommandError(printable(f"{error}\n"), returncode=UNUSABLE) from None
            except Refusal as refusal:
                raise CommandError(printable(f"{refusal}\n")) from None
            except KeyboardInterrupt:
                raise CommandError("Interrupted.\n", returncode=130) from None
            finally:
                runner.run(_close())

    def _chat(self, runner: asyncio.Runner, user: User, agent: str, text: str) -> None:
        usable_agent(user, agent)
        at_keyboard = sys.stdin.isatty()
        if not text and not at_keyboard and not (text := _read_stdin().strip()):
            raise CommandError("There is no message. Give it as an argument or on stdin.\n")
        printer = ReplyPrinter(cast(TextIO, self.stdout), cast(TextIO, self.stderr))
        chat = TerminalChat(runner, user, agent, printer, can_ask=at_keyboard)
        if not text:
            chat.prompt_loop()
        elif problem := describe_failure(chat.say(text)):
            raise CommandError(printable(problem) + "\n")

    def _run_scripts(self, runner: asyncio.Runner, user: User, options: dict[str, Any]) -> None:
        formats = {"junit": reports.as_junit, "json": reports.as_json}
        wanted = [Report(options[name], render) for name, render in formats.items() if options[name]]
        chats = ScriptedChats(user, options["draft"], options["repeat"] or 1, wanted)
        if names := options["llm"] or options["compare"]:
            chats.use_llms(names, beside_own=bool(options["compare"]))
        if options["script"]:
            chats.read_files(options["script"])
        else:
            chats.read_stored(options["scripts_of"])
        results = chats.run(runner, options["parallel"] or 1, cast(TextIO, self.stdout), cast(TextIO, self.stderr))
        if failed := sum(not result.passed for result in results):
            raise CommandError(f"{failed} of {len(results)} scripts failed.\n")
        self.stdout.write(f"{len(results)} of {len(results)} scripts passed.\n")


def _check_options(text: list[str], agent: str | None, options: dict[str, Any]) -> None:
    given = [name for name in ("draft", "llm", "compare", "repeat", "parallel", "junit", "json") if options[name]]
    if agent is not None and given:
        raise CommandError(f"--{given[0]} goes with --script or --scripts-of.", returncode=UNUSABLE)
    if agent is None and text:
        raise CommandError("A message goes with --agent. Scripts bring their own.", returncode=UNUSABLE)
    for name, limit in LIMITS.items():
        if options[name] is not None and not 1 <= options[name] <= limit:
            raise CommandError(f"--{name} takes a number from 1 to {limit}.", returncode=UNUSABLE)


async def _close() -> None:
    await this_process().close()


def _find_user(username: str | None) -> User:
    if not username:
        return User.command_line()
    if not (user := User.objects.filter(username=username, is_active=True, runner=None).first()):
        raise CommandError(f"There is no active user “{username}”.", returncode=UNUSABLE)
    return user


def _read_stdin() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise CommandError("The message on stdin is not UTF-8 text.\n") from None
