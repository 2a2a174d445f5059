"""What scripts add to an agent's pages in the admin: buttons that test it, results, and entries in its history."""

from typing import Any

from asgiref.sync import async_to_sync
from django.contrib import messages
from django.core.paginator import Page
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from agents.admin.agent.buttons import button
from agents.admin.agent.pages import Views, extensions
from agents.models import Agent, AgentVersion
from agents.versions import changes
from agents.versions.rows import why_unusable
from chatproject.core import late_imports
from chatproject.core.refusals import Conflict, Refusal
from conversations.access import snapshot_of_version
from conversations.admin.readings import add_reading
from conversations.evals.admin.comparison import Comparison
from conversations.evals.admin.forms import RunForm
from conversations.evals.admin.result_page import result
from conversations.evals.models import Run, ScriptChange, StoredScript
from conversations.evals.scripts.members import check_may_run_as
from conversations.models import Reading, Session


def progress(request: HttpRequest, agent: Agent) -> HttpResponse:
    """The part of the release page that changes while scripts run."""
    return render(request, "admin/publishing/results.html", _scripts_context(request, agent, agent.open_draft()))


@button
def run(request: Any, agent: Agent, only: StoredScript | None = None) -> None:
    # Here, since it brings in both SDKs, and every command loads the admin.
    with late_imports.importing:
        from conversations.evals.runs import Task, plan_run, start_in_background

    _require_access(request, agent)
    scripts = [only] if only else list(StoredScript.objects.open_to(request.user).filter(agent=agent))
    form = RunForm(agent, scripts, {"repeat": 1} if only else request.POST)
    if not form.is_valid():
        raise Refusal(" ".join(str(error) for errors in form.errors.values() for error in errors))
    if Run.objects.alive().filter(agent=agent).exists():
        raise Conflict(_("This agent's scripts are running already. Wait for them, or stop them."))
    scripts, versions = _runnable(request, scripts), _usable_versions(agent)
    if not scripts:
        return
    other_llm = form.cleaned_data["llm"]
    tasks = [Task(script, each, other_llm) for script in scripts for each in form.versions_for(script, versions)]
    planned = plan_run(agent, request.user, tasks, form.cleaned_data["repeat"])
    for script in scripts:
        log_script_reading(request, script, Reading.RUN)
    transaction.on_commit(lambda: async_to_sync(start_in_background)(planned))


def _usable_versions(agent: Agent) -> list[AgentVersion]:
    versions = [each for each in (changes.current_version(agent), agent.open_draft()) if each]
    usable = [each for each in versions if not why_unusable(each.behaviour)]
    if not usable:
        raise Conflict(_("Nothing was run. %s") % why_unusable(versions[-1].behaviour))
    return usable


def _runnable(request: Any, scripts: list[StoredScript]) -> list[StoredScript]:
    """Without those that run as a group which is not this person's. Raises DocumentError for an unusable one."""
    groups, runnable = [script.needs().group for script in scripts], []
    for script, group in zip(scripts, groups, strict=True):
        try:
            check_may_run_as(request.user, group)
            runnable.append(script)
        except Refusal as refusal:
            messages.warning(request, _("“%(script)s” was not run. %(cause)s") % {"script": script, "cause": refusal})
    return runnable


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
        return _scripts_context(request, agent, draft) | {"run_form": RunForm(agent, scripts)}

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


def _scripts_context(request: Any, agent: Agent, draft: AgentVersion | None) -> dict[str, Any]:
    # The run is read first. If it ends in between, the page looks once more and misses nothing.
    runs = Run.objects.filter(agent=agent).select_related("user").order_by("pk")
    running = runs.alive().last()
    latest = running or runs.last()
    outcomes = list(latest.outcomes.defer("stored_attempts")) if latest else []
    scripts = list(StoredScript.objects.filter(agent=agent))
    return {
        "agent": agent,
        "comparison": Comparison(request.user, agent, draft, scripts, outcomes if running else []),
        "running": running,
        "done": sum(outcome.attempt_count for outcome in outcomes),
        "total": len(outcomes) * latest.repeat if latest else 0,
    }
