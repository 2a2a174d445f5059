"""Scripted chats on a terminal: checking all that could go wrong first, then progress, results and reports."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TextIO

from django.db import transaction
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from agents.models import Agent, AgentVersion, LLMConfig
from agents.versions import changes
from chatproject.accounts.models import User
from chatproject.core.refusals import Refusal
from chatproject.core.text import storable
from chatproject.core.yaml_files.reading import Document, DocumentError
from conversations.access import snapshot_of_version
from conversations.chats.sessions import usable_agent
from conversations.evals.models import StoredScript
from conversations.evals.runs import PlannedRun, Task, plan_run
from conversations.evals.scripts.files import file_beside
from conversations.evals.scripts.format import ScriptFile
from conversations.evals.scripts.loader import SUFFIXES, checked_script, script_files
from conversations.evals.scripts.members import check_may_run_as
from conversations.evals.scripts.needs import active_llm, needs_of, without_fallback
from conversations.evals.scripts.results import ScriptResult
from conversations.evals.scripts.running import Trial, run_trials
from conversations.terminal import reports
from conversations.terminal.output import printable


class Unusable(Exception):
    """Lists every cause, one to a line."""


@dataclass(frozen=True)
class Report:
    path: Path
    render: Callable[[list[ScriptResult]], bytes]


class ScriptedChats:
    def __init__(self, user: User, on_draft: bool, repeat: int, wanted_reports: list[Report]) -> None:
        self._user, self._on_draft, self._repeat, self._reports = user, on_draft, repeat, wanted_reports
        self._llms: list[LLMConfig | None] = [None]  # each script runs on each; None is the agent's own
        self._trials: list[Trial] = []
        self._stored_run: PlannedRun | None = None
        self._problems: list[str] = []

    def use_llms(self, names: list[str], beside_own: bool) -> None:
        self._llms = [None] if beside_own else []
        for name in dict.fromkeys(names):
            with self._noting_problems():
                self._llms.append(active_llm(storable(name)))

    def read_files(self, paths: list[Path]) -> None:
        found: dict[Path, Path] = {}
        outputs = {report.path.resolve() for report in self._reports}
        for path in paths:
            if path.resolve() in outputs:
                self._problems.append(f"{path}: A report would overwrite this script.")
            elif not (files := [file for file in script_files(path) if file.resolve() not in outputs]):
                self._problems.append(f"{path}: This folder has no file that ends in {', '.join(SUFFIXES)}.")
            else:
                found |= {file.resolve(): file for file in files if file.resolve() not in found}
        self._read_all(found, outputs)
        self._refuse_if_unusable()

    def _read_all(self, files: dict[Path, Path], outputs: set[Path]) -> None:
        """A JSON or YAML file that is no script is no problem if a script attaches it."""
        unusable, attached = {}, set()
        for resolved, file in files.items():
            try:
                document = Document.read(file)
                script = checked_script(document, ScriptFile)
            except DocumentError as error:
                unusable[resolved] = str(error)
                continue
            attached |= {(file.parent / name).resolve() for turn in script.turns for name in turn.attach}
            with self._noting_problems():
                self._trials += self._trials_of(file, document, script)
        self._problems += [problem for resolved, problem in unusable.items() if resolved not in attached]
        self._problems += [f"{path}: A report would overwrite this attachment." for path in attached & outputs]

    def _trials_of(self, file: Path, document: Document, script: ScriptFile) -> list[Trial]:
        with _blaming(document, "agent"):
            agent = usable_agent(self._user, script.agent, for_testing=self._on_draft)
            version = self._draft_of(agent) if self._on_draft else None
        needs = needs_of(document, script, partial(file_beside, file))
        with _blaming(document, "group"):
            check_may_run_as(self._user, needs.group)
        return [
            Trial(
                name=script.name.strip() or storable(file.stem),
                source=storable(str(file)),
                script=script,
                needs=needs,
                agent=agent.slug,
                version=version,
                other_llm=without_fallback(llm) if llm else None,
            )
            for llm in self._llms
        ]

    @transaction.atomic
    def read_stored(self, slug: str) -> None:
        with self._noting_problems():
            agent = changes.locked(pk=usable_agent(self._user, slug, for_testing=self._on_draft).pk)
            assert agent
            version = self._draft_of(agent) if self._on_draft else changes.current_version(agent)
            if not (scripts := list(StoredScript.objects.filter(agent=agent))):
                raise Refusal(f"“{slug}” has no scripts. Add them in the admin.")
            for stored in scripts:
                with self._noting_problems():
                    check_may_run_as(self._user, stored.needs().group)
        self._refuse_if_unusable()
        assert agent
        tasks = [Task(stored, version, llm) for stored in scripts for llm in self._llms]
        self._stored_run = plan_run(agent, self._user, tasks, self._repeat)
        self._trials = self._stored_run.trials

    def _draft_of(self, agent: Agent) -> AgentVersion:
        if not (draft := agent.open_draft()):
            raise Refusal(f"“{agent.slug}” has no draft.")
        snapshot_of_version(self._user, draft)  # refuses as each turn would
        return draft

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except (DocumentError, Refusal) as error:
            self._problems.append(str(error))

    def _refuse_if_unusable(self) -> None:
        paths = [report.path for report in self._reports]
        if len({path.resolve() for path in paths}) < len(paths):
            self._problems.append(f"{paths[0]}: Each report needs a file of its own.")
        self._problems += filter(None, map(_why_unwritable, paths))
        if self._problems:
            raise Unusable("\n".join(self._problems))

    def run(self, runner: asyncio.Runner, parallel: int, out: TextIO, err: TextIO) -> list[ScriptResult]:
        """Prints each script's result as its last attempt ends."""
        with _Meter(err, len(self._trials) * self._repeat) as meter:

            async def show(trial: Trial) -> None:
                meter.advance(trial)
                if len(trial.attempts) == self._repeat:
                    with meter.paused():
                        out.write(f"{reports.as_text(trial.result)}\n")
                        out.flush()

            if self._stored_run:
                runner.run(self._stored_run.carry_out(parallel, show))
            else:
                runner.run(run_trials(self._trials, self._user, self._repeat, parallel, show))
        results = [trial.result for trial in self._trials]
        if any(self._llms):
            out.write(f"\n{reports.as_comparison(results)}\n")
        for report in self._reports:
            try:
                report.path.write_bytes(report.render(results))
            except OSError as error:
                raise Unusable(f"{report.path}: {error.strerror}.") from None
        return results


@contextmanager
def _blaming(document: Document, key: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise DocumentError(document.describe((key,), str(refusal))) from None


def _why_unwritable(path: Path) -> str:
    try:
        is_new = not path.exists()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("ab").close()
        if is_new:
            path.resolve().unlink()
    except OSError as error:
        return f"{path}: The report cannot be written here: {error.strerror}."
    return ""


class _Meter:
    """A bar on a terminal. In a log, a line for each attempt."""

    def __init__(self, stream: TextIO, total: int) -> None:
        self._stream, self._total, self._done = stream, total, 0
        columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        quiet = {"redirect_stdout": False, "redirect_stderr": False, "transient": True, "disable": not stream.isatty()}
        self._bar = Progress(*columns, console=Console(file=stream), **quiet)  # type: ignore[arg-type]
        self._task = self._bar.add_task("", total=total)

    def __enter__(self) -> "_Meter":
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stop()

    def advance(self, trial: Trial) -> None:
        self._done += 1
        self._bar.advance(self._task)
        if self._bar.disable:
            self._stream.write(printable(f"[{self._done}/{self._total}] {trial.result.title}\n"))

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._stop()
        yield
        self._bar.start()

    def _stop(self) -> None:
        if not self._bar.disable:  # or it prints an empty line
            self._bar.stop()
