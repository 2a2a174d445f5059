"""Every way in which an agent changes. The agent's own row is always its published version.

Each function runs in its caller's transaction, on an agent that came from `locked`.
"""

from dataclasses import dataclass
from typing import Any

from django.contrib.admin.models import DELETION, LogEntry
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.models import Agent, AgentVersion, LLMConfig
from agents.models.behaviour import Access, Behaviour
from agents.versions.rows import Rows, VersionError
from chatproject.core.updates import announced_update


@dataclass(frozen=True)
class Author:
    origin: str
    name: str = ""


class Gate:
    """What stands between a change and its users. The app that keeps scripts puts its own in `gates`."""

    def guards(self, agent: Agent) -> bool:
        raise NotImplementedError

    def objections(self, draft: AgentVersion) -> list[str]:
        raise NotImplementedError


gates: list[Gate] = []


def is_guarded(agent: Agent) -> bool:
    return any(gate.guards(agent) for gate in gates)


def objections(draft: AgentVersion) -> list[str]:
    return [objection for gate in gates for objection in gate.objections(draft)]


def locked(**lookup: Any) -> Agent | None:
    return Agent.objects.select_for_update(no_key=True).filter(**lookup).first()


def current_version(agent: Agent) -> AgentVersion:
    """The published version. A change that went round this module becomes a version now."""
    return record(agent, Author(AgentVersion.Origin.ELSEWHERE))


def record(agent: Agent, author: Author, **details: Any) -> AgentVersion:
    """Make a version of the agent as it is stored, unless the latest one is that already."""
    behaviour, access = Behaviour.published(agent), Access.published(agent)
    version = agent.versions.exclude(number=None).order_by("number").last()
    if not version or (version.behaviour, version.access) != (behaviour, access):
        number = (version and version.number) or 0
        if version and author.origin == AgentVersion.Origin.ELSEWHERE and version.behaviour == behaviour:
            author = _who_deleted_a_group(version.access, access) or author
        version = _add(agent, behaviour, access, author, number=number + 1, **details)
    if agent.version_number != version.number:
        agent.version_number = version.number
        agent.save(update_fields=["version_number"])
    return version


def publish(
    agent: Agent, author: Author, behaviour: Behaviour | None = None, access: Access | None = None, **details: Any
) -> AgentVersion:
    """At once, past any gate. What is not given stays as it is."""
    if agent.pk:
        current_version(agent)
    else:
        agent.version_number = 1  # or `record` would save it a second time
    links: dict[str, list[Any]] = {}
    if behaviour:
        rows = Rows.of(behaviour)
        _assign(agent, behaviour, rows.llm)
        links |= {"mcp_services": rows.services, "tools": rows.tools, "knowledge": rows.knowledge}
    if access:
        agent.slug, agent.is_active, agent.everyone = access.slug, access.is_active, access.audience.everyone
        links["groups"] = [group.id for group in access.audience.groups]
    if behaviour or access:
        _save(agent, links)
    return record(agent, author, **details)


def save_draft(agent: Agent, author: Author, behaviour: Behaviour) -> AgentVersion | None:
    """Returns the open draft, which is none if it equals the published version. A replaced draft stays on record."""
    published, earlier = current_version(agent), agent.open_draft()
    if earlier and earlier.behaviour == behaviour:
        return earlier
    if behaviour == published.behaviour:
        discard_draft(agent, author)
        return None
    _close_draft(agent, author, AgentVersion.Closure.REPLACED)
    began_from = earlier.source if earlier and author.origin == AgentVersion.Origin.ADMIN else published
    return _add(agent, behaviour, published.access, author, is_open_draft=True, source=began_from)


def publish_restrictions(agent: Agent, author: Author, access: Access) -> bool:
    """Apply what closes an agent whose other changes wait in a draft. Returns whether anything was held back.

    Opening it now would give the newcomers the old prompt and tools, which may be just what the draft takes away.
    """
    allowed = access.no_wider_than(Access.published(agent))
    publish(agent, author, access=allowed)
    return allowed != access


def discard_draft(agent: Agent, author: Author) -> None:
    _close_draft(agent, author, AgentVersion.Closure.DISCARDED)


def publish_draft(
    agent: Agent, author: Author, draft: AgentVersion, override_reason: str = "", access: Access | None = None
) -> AgentVersion:
    """Raises VersionError."""
    Rows.usable(draft.behaviour)
    overridden = objections(draft)
    if overridden and not override_reason:
        raise VersionError(" ".join([*overridden, _("To publish all the same, give a reason.")]))
    _close_draft(agent, author, AgentVersion.Closure.PUBLISHED)
    override = {"overridden": overridden, "override_reason": override_reason} if overridden else {}
    return publish(agent, author, draft.behaviour, access, source=draft, **override)


def roll_back(agent: Agent, author_name: str, version: AgentVersion) -> AgentVersion:
    """Access stays as it is now, and no script is asked. Raises VersionError."""
    if version.is_draft:
        raise VersionError(_("It has never been published."))
    Rows.usable(version.behaviour)
    return publish(agent, Author(AgentVersion.Origin.ROLLBACK, author_name), version.behaviour, source=version)


def previous_version(published: AgentVersion) -> AgentVersion | None:
    """One step back: the latest version that behaved differently, passing over those already rolled back from."""
    ceiling = published.pk
    for version in published.agent.versions.exclude(number=None).order_by("-pk").iterator(chunk_size=20):
        if version.pk <= ceiling and version.behaviour != published.behaviour:
            return version
        if version.pk <= ceiling and version.origin == AgentVersion.Origin.ROLLBACK and version.source_id:
            ceiling = version.source_id
    return None


def _who_deleted_a_group(before: Access, now: Access) -> Author | None:
    """That changes an agent without saving it, so only the admin's log knows."""
    gone = [str(group.id) for group in before.audience.groups if group not in now.audience.groups]
    deletions = LogEntry.objects.filter(action_flag=DELETION, content_type__model="group", object_id__in=gone)
    entry = deletions.select_related("user").first()
    return Author(AgentVersion.Origin.ADMIN, entry.user.get_username()) if entry else None


def _close_draft(agent: Agent, author: Author, closure: str) -> None:
    drafts = agent.versions.filter(is_open_draft=True)
    announced_update(drafts, is_open_draft=False, closure=closure, closed_by=author.name, closed_at=timezone.now())


def _assign(agent: Agent, behaviour: Behaviour, llm: LLMConfig) -> None:
    agent.name, agent.description, agent.llm = behaviour.name, behaviour.description, llm
    agent.system_prompt, agent.suggested_prompts = behaviour.system_prompt, list(behaviour.suggested_prompts)
    agent.max_rounds, agent.hide_tools = behaviour.max_rounds, behaviour.hide_tools
    agent.standing_instructions = behaviour.standing_instructions


def _save(agent: Agent, links: dict[str, list[Any]]) -> None:
    is_new = not agent.pk
    agent.save()
    for name, rows in links.items():
        if is_new:  # which spares asking for the links that it has
            getattr(agent, name).add(*rows)
        else:
            getattr(agent, name).set(rows)


def _add(agent: Agent, behaviour: Behaviour, access: Access, author: Author, **details: Any) -> AgentVersion:
    version = AgentVersion(agent=agent, origin=author.origin, author=author.name, **details)
    version.hold(behaviour, access)
    version.save()
    return version
