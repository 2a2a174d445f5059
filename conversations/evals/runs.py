"""Running an agent's stored scripts and keeping the results, for the admin and the `chat` command alike."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from django.db.models.functions import Now
from django.utils.translation import gettext as _

from agents.models import Agent, AgentVersion, LLMConfig
from agents.versions.settings import after_use
from chatproject.accounts.models import User
from chatproject.core.actors import acting
from chatproject.core.background import spawn_in_language
from chatproject.core.database import OUTAGES, transact
from chatproject.core.refusals import Conflict, ShuttingDown
from chatproject.core.text import storable_json
from conversations.evals.models import Outcome, Run, RunQuerySet, StoredScript
from conversations.evals.scripts.needs import without_fallback
from conversations.evals.scripts.running import Trial, run_trials
from conversations.evals.validity import Settings, Subject

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 1  # also how soon a run notices that it was stopped
KEPT_RUNS = 100  # for each agent; results hold whole replies
PARALLEL_WHEN_RECORDED = 3  # scripts that share real systems run one at a time


@dataclass(frozen=True)
class PlannedRun:
    run: Run
    user: User
    outcomes: dict[Trial, Outcome]

    @property
    def trials(self) -> list[Trial]:
        return list(self.outcomes)

    async def carry_out(self, parallel: int, on_attempt: Callable[[Trial], Awaitable[None]] | None = None) -> None:
        """Raises Conflict if the run is stopped from elsewhere."""

        async def keep(trial: Trial) -> None:
            await transact(self._store, trial)
            if on_attempt:
                await on_attempt(trial)

        work = asyncio.create_task(run_trials(self.trials, self.user, self.run.repeat, parallel, keep))
        try:
            while not (await asyncio.wait([work], timeout=HEARTBEAT_SECONDS))[0]:
                with suppress(*OUTAGES):
                    if not await transact(self._ongoing().update, heartbeat_at=Now()):
                        raise Conflict(_("The run was stopped."))
            work.result()
        finally:
            work.cancel()
            await asyncio.wait([work])
            await transact(self._ongoing().update, has_ended=True)

    def _ongoing(self) -> RunQuerySet:
        return Run.objects.filter(pk=self.run.pk, has_ended=False)

    def _store(self, trial: Trial) -> None:
        calls = (call for attempt in trial.attempts for turn in attempt.turns for call in turn.calls)
        # Built-in tools read the agent's knowledge and the script's files, which are open to all who see results.
        called = any(not call.is_built_in for call in calls)
        outcome = self.outcomes[trial]
        assert trial.version
        now = Settings(Subject(trial.version.behaviour, outcome.other_llm), [outcome.script])
        outcome.settings = after_use(outcome.settings, now.of(outcome.script))
        Outcome.objects.filter(pk=outcome.pk).update(
            settings=outcome.settings,
            attempt_count=len(trial.attempts),
            pass_count=trial.result.passes,
            stored_attempts=storable_json([attempt.model_dump(mode="json") for attempt in trial.attempts]),
            is_private=outcome.is_private or (called and not trial.script.is_recorded),
        )


@dataclass(frozen=True)
class Task:
    """One script of a run, on one version, and perhaps on another LLM config than that version's."""

    script: StoredScript
    version: AgentVersion
    other_llm: LLMConfig | None = None

    @property
    def subject(self) -> Subject:
        return Subject(self.version.behaviour, self.other_llm)


def plan_run(agent: Agent, user: User, tasks: Sequence[Task], repeat: int) -> PlannedRun:
    """Call it in a transaction. Raises DocumentError."""
    oldest = Run.objects.filter(agent=agent).order_by("-pk")[KEPT_RUNS - 1 :]
    Run.objects.filter(pk__in=oldest).delete()
    run, outcomes = Run.objects.create(agent=agent, user=user, repeat=repeat), {}
    scripts = [task.script for task in tasks]
    # These are read before what they stand for, so a change in between voids the result.
    settings = {subject: Settings(subject, scripts) for subject in {task.subject for task in tasks}}
    for task in tasks:
        stored = task.script
        trial = Trial(
            name=stored.name,
            source=agent.slug,
            script=stored.script,
            needs=stored.needs(),
            agent=agent.slug,
            version=task.version,
            other_llm=without_fallback(task.other_llm) if task.other_llm else None,
        )
        outcomes[trial] = run.outcomes.create(
            script=stored,
            is_private=stored.is_private,
            script_digest=stored.text_digest,
            behaviour_digest=task.subject.digest,
            other_llm=task.other_llm,
            settings=settings[task.subject].of(stored),
        )
    return PlannedRun(run, user, outcomes)


async def start_in_background(planned: PlannedRun) -> None:
    spawn_in_language(_run_unwatched(planned))


async def _run_unwatched(planned: PlannedRun) -> None:
    is_recorded = all(trial.script.is_recorded for trial in planned.trials)
    try:
        with acting(planned.user, "admin"):
            await planned.carry_out(PARALLEL_WHEN_RECORDED if is_recorded else 1)
    except (Conflict, ShuttingDown):
        pass  # the page says that the run ended early
    except Exception:
        logger.exception("Script run %s failed", planned.run.pk)
