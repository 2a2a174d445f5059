"""The pages below an agent's form: its draft and published version, and its history."""

from collections.abc import Callable
from typing import Any, Protocol

from django.core.paginator import Page, Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from agents.models import Agent, AgentVersion
from agents.models.behaviour import digest
from agents.problems import Inventory
from agents.versions import changes
from agents.versions.differences import differences
from agents.versions.rows import why_unusable
from chatproject.admin.pages import admin_page

VERSIONS_PER_PAGE = 20

Views = dict[str, tuple[str, Callable[..., HttpResponse]]]  # by URL name: a route below an agent's, and its view


class Extension(Protocol):
    """What another app adds to these pages. The app that keeps scripts puts its own in `extensions`."""

    views: Views
    release_section: str  # a template

    def release_context(self, request: HttpRequest, agent: Agent, draft: AgentVersion | None) -> dict[str, Any]:
        """While its `running` is true, the page refreshes itself and does not offer to publish."""

    def history_entries(self, agent: Agent, page: Page) -> list[dict[str, Any]]:
        """Those of the time that a page of versions covers, each with its time `at` and its `template`."""


extensions: list[Extension] = []


def release(request: Any, agent: Agent) -> HttpResponse:
    published, draft, inventory = _current_version(agent), agent.open_draft(), Inventory()
    context: dict[str, Any] = {
        "draft": draft,
        "sections": [extension.release_section for extension in extensions],
        "published": published,
        "published_digest": digest(published.behaviour),
        "previous": changes.previous_version(published),
        "published_problems": inventory.problems_of(published.behaviour),
        "is_open_to_user": Agent.objects.testable_by(request.user).filter(pk=agent.pk).exists(),
    }
    if draft:
        context |= {
            "differences": differences(published.behaviour, draft.behaviour),
            "is_behind": draft.source and draft.source.behaviour != published.behaviour,
            "problems": inventory.problems_of(draft.behaviour),
            "is_guarded": changes.is_guarded(agent),
            "objections": changes.objections(draft),
        }
    for extension in extensions:
        context |= extension.release_context(request, agent, draft)
    return agent_page(request, "admin/agents/agent/release.html", agent, _("Test and publish"), context)


def history(request: HttpRequest, agent: Agent, may_change: bool) -> HttpResponse:
    published = _current_version(agent)
    published_drafts = agent.versions.filter(number__isnull=False, source__isnull=False, source__number=None)
    versions = agent.versions.exclude(pk__in=published_drafts.values("source")).select_related("source").order_by("-pk")
    if (number := request.GET.get("version", "")).isdecimal() and len(number) < 10:
        versions = versions.filter(number=number)
    page = Paginator(versions, VERSIONS_PER_PAGE).get_page(request.GET.get("page"))
    entries = [_entry(version) for version in page]
    if may_change and not number:  # a script's name can quote a conversation
        entries += [entry for extension in extensions for entry in extension.history_entries(agent, page)]
    context = {
        "page": page,
        "entries": sorted(entries, key=lambda entry: entry["at"], reverse=True),
        "published": published,
        "published_digest": digest(published.behaviour),
        "may_change": may_change,
    }
    return agent_page(request, "admin/agents/agent/history.html", agent, _("History"), context)


def agent_page(request: HttpRequest, template: str, agent: Agent, title: str, context: dict[str, Any]) -> HttpResponse:
    return admin_page(request, Agent, template, context | {"agent": agent, "title": title, "subtitle": agent.name})


@transaction.atomic
def _current_version(agent: Agent) -> AgentVersion:
    return changes.current_version(changes.locked(pk=agent.pk) or agent)


def _entry(version: AgentVersion) -> dict[str, Any]:
    if version.number is None:
        found = differences(version.source.behaviour if version.source else None, version.behaviour)
    else:
        before = version.agent.versions.filter(number=version.number - 1).first()
        found = differences(before.behaviour if before else None, version.behaviour)
        found += differences(before.access if before else None, version.access)
    problem = why_unusable(version.behaviour)
    return {"at": version.created_at, "version": version, "differences": found, "problem": problem}
