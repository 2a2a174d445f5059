"""What scripts add to an agent's pages in the admin: buttons that test it, results, and entries in its history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from asgiref.sync import async_to_sync
from django.core.paginator import Page
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from agents.admin.agent.buttons import button
from agents.admin.agent.pages import Views, agent_page, extensions
from agents.models import Agent, AgentVersion
from agents.models.behaviour import Behaviour, digest
from agents.versions import changes
from agents.versions.rows import why_unusable
from chatproject.core import late_imports
from chatproject.core.refusals import Conflict, Refusal
from conversations.access import snapshot_of_version
from conversations.admin.readings import add_reading
from conversations.evals.admin.forms import RunForm
from conversations.evals.gate import Verdict, verdicts
from conversations.evals.models import Outcome, Run, ScriptChange, StoredScript
from conversations.evals.scripts.results import Failure
from conversations.models import READ_CONVERSATIONS, Reading, Session


def progress(request: HttpRequest, agent: Agent) -> HttpResponse:
    """The part of the release page that changes while scripts run."""
    return render(request, "admin/publishing/results.html", _scripts_context(agent, agent.open_draft()))


def result(request: HttpRequest, agent: Agent, outcome_id: int) -> HttpResponse:
    outcome = get_object_or_404(Outcome.objects.select_related("run__user", "script"), pk=outcome_id, run__agent=agent)
    context: dict[str, Any] = {"outcome": outcome, "attempts": None}
    is_private = outcome.is_private or outcome.script.is_private
    if not is_private or outcome.run.user_id == request.user.pk or request.user.has_perm(READ_CONVERSATIONS):
        _log_reading(request, outcome)
        context["attempts"] = outcome.attempts
    return agent_page(request, "admin/publishing/result.html", agent, outcome.script.name, context)


@button
def run(request: Any, agent: Agent, only: StoredScript | None = None) -> None:
    # Here, since it brings in both SDKs, and every command loads the admin.
    with late_imports.importing:
        from conversations.evals.runs import plan_run, start_in_background

    _require_access(request, agent)
    scripts = [only] if only else list(StoredScript.objects.open_to(request.user).filter(agent=agent))
    form = RunForm(scripts, {"repeat": 1} if only else request.POST)
    if not form.is_valid():
        raise Refusal(" ".join(str(error) for errors in form.errors.values() for error in errors))
    if Run.objects.alive().filter(agent=agent).exists():
        raise Conflict(_("This agent's scripts are running already. Wait for them, or stop them."))
    versions = [each for each in (changes.current_version(agent), agent.open_draft()) if each]
    usable = [each for each in versions if not why_unusable(each.behaviour)]
    if not usable:
        raise Conflict(_("Nothing was run. %s") % why_unusable(versions[-1].behaviour))
    planned = plan_run(agent, request.user, scripts, usable, form.cleaned_data["repeat"])
    for script in scripts:
        log_script_reading(request, script, Reading.RUN)
    transaction.on_commit(lambda: async_to_sync(start_in_background)(planned))


@button
def stop(request: HttpRequest, agent: Agent) -> None:
    Run.objects.filter(agent=agent, has_ended=False).update(has_ended=True)


@button
def chat_with_draft(request: Any, agent: Agent) -> HttpResponse:
    _require_access(request, agent)
    if not (draft := agent.open_draft()):
        raise Conflict(_("The draft has been published or discarded."))
    snapshot_of_version(request.user, draft)  # refuses as its first turn would
    chat = {"user": request.user, "agent": agent, "uses_draft": True}
    session = Session.objects.filter(**chat, messages=None).first() or Session.objects.create(**chat)
    return redirect("chat", session.pk)


class ScriptsExtension:
    release_section = "admin/publishing/scripts.html"
    views: Views = {
        "progress": ("release/progress/", require_safe(progress)),
        "result": ("results/<int:outcome_id>/", require_safe(result)),
        "run": ("run/", run),
        "stop": ("stop/", stop),
        "try": ("try/", chat_with_draft),
    }

    def release_context(self, request: Any, agent: Agent, draft: AgentVersion | None) -> dict[str, Any]:
        scripts = list(StoredScript.objects.open_to(request.user).filter(agent=agent))
        return _scripts_context(agent, draft) | {"run_form": RunForm(scripts)}

    def history_entries(self, agent: Agent, page: Page) -> list[dict[str, Any]]:
        changed = ScriptChange.objects.filter(agent=agent)
        if page.has_previous():
            changed = changed.filter(created_at__lt=page.paginator.object_list[page.start_index() - 2].created_at)
        if page.has_next():
            changed = changed.filter(created_at__gte=page[-1].created_at)
        template = "admin/publishing/script_change.html"
        return [{"at": each.created_at, "template": template, "change": each} for each in changed]


extensions.append(ScriptsExtension())


def log_script_reading(request: HttpRequest, script: StoredScript, kind: str = Reading.SCRIPT) -> None:
    if script.is_private:
        add_reading(
            request, kind, script.quoted_user, session_id=script.quoted_session_id, details={"script": script.pk}
        )


def _require_access(request: Any, agent: Agent) -> None:
    if not Agent.objects.testable_by(request.user).filter(pk=agent.pk).exists():
        raise Refusal(_("This agent is not open to you, so you cannot chat with it or run its scripts."))


def _log_reading(request: HttpRequest, outcome: Outcome) -> None:
    """A result quotes its script, and what real tools answered to the person who ran it."""
    script, kind = outcome.script, Reading.RESULT
    if script.is_private or (outcome.is_private and script.quoted_user):
        add_reading(
            request, kind, script.quoted_user, session_id=script.quoted_session_id, details={"script": script.pk}
        )
    elif outcome.is_private:
        add_reading(request, kind, outcome.run.user, details={"script": script.pk})


@dataclass(frozen=True)
class Cell:
    outcome: Outcome | None
    changed_since: Sequence[str] = ()
    first_failure: Failure | None = None
    is_running: bool = False


def _scripts_context(agent: Agent, draft: AgentVersion | None) -> dict[str, Any]:
    # The run is read first. If it ends in between, the page looks once more and misses nothing.
    runs = Run.objects.filter(agent=agent).select_related("user").order_by("pk")
    running = runs.alive().last()
    latest = running or runs.last()
    outcomes = list(latest.outcomes.defer("stored_attempts")) if latest else []
    scripts = list(StoredScript.objects.filter(agent=agent))
    behaviours = [Behaviour.published(agent), *([draft.behaviour] if draft else [])]
    columns = [_cells(scripts, behaviour, outcomes if running else []) for behaviour in behaviours]
    return {
        "agent": agent,
        "draft": draft,
        "rows": [(script, cells) for script, *cells in zip(scripts, *columns, strict=True)],
        "running": running,
        "done": sum(outcome.attempt_count for outcome in outcomes),
        "total": len(outcomes) * latest.repeat if latest else 0,
    }


def _cells(scripts: list[StoredScript], behaviour: Behaviour, running: list[Outcome]) -> Iterator[Cell]:
    decided, wanted = verdicts(scripts, behaviour), digest(behaviour)
    waiting = {each.script_id: each for each in running if each.behaviour_digest == wanted and not each.is_complete}
    for script in scripts:
        verdict = decided.get(script.pk)
        if script.pk in waiting:
            yield Cell(waiting[script.pk], is_running=True)
        elif verdict:
            yield Cell(verdict.outcome, verdict.changed_since, _first_failure(script, verdict))
        else:
            yield Cell(None)


def _first_failure(script: StoredScript, verdict: Verdict) -> Failure | None:
    """Private words are shown only on the result's own page, which logs the reading."""
    outcome = verdict.outcome
    if verdict.changed_since or not outcome.has_failed or outcome.is_private or script.is_private:
        return None
    return next(each for attempt in outcome.attempts for turn in attempt.turns for each in turn.failures)
