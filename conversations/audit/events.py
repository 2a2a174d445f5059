"""Changes that are not the saving of a watched row: versions of agents, files of knowledge bases, joined accounts."""

from typing import Any

from django.db.models import QuerySet
from django.db.models.signals import post_save
from django.dispatch import receiver

from agents.knowledge.signals import files_changed
from agents.models import AgentVersion, KnowledgeBase
from chatproject.accounts.joining import joining
from chatproject.accounts.models import User
from chatproject.core.updates import updating
from conversations.audit.records import name_of, record
from conversations.audit.states import State, Value, differences
from conversations.models.audit import Action, Kind


@receiver(post_save, sender=AgentVersion)
def _record_version(instance: AgentVersion, created: bool, **kwargs: Any) -> None:
    """A draft is recorded too, since staff can try it with real tools."""
    if not created:
        return
    version = instance
    published = version.agent.versions.exclude(number=None).exclude(pk=version.pk).order_by("number").last()
    details = {
        "origin": version.origin,
        "source": version.source and name_of(version.source),
        "overridden": version.overridden,
        "override_reason": version.override_reason,
    }
    fields: dict[str, Any] = {
        "changes": differences(_state_of(published), _state_of(version)),
        "details": {name: value for name, value in details.items() if value},
    }
    if version.origin == AgentVersion.Origin.ELSEWHERE:  # whoever is acting only came across the change
        fields |= {"user": "", "user_id": None, "via": ""}
    kind = Kind.CONFIGURATION if version.is_draft else Kind.PUBLICATION
    record(kind, Action.ADDED, version, **_about(version), **fields)


@receiver(updating, sender=AgentVersion)
def _record_discarded_draft(rows: QuerySet[AgentVersion], values: dict[str, Any], **kwargs: Any) -> None:
    if values.get("closure") == AgentVersion.Closure.DISCARDED:
        for draft in rows:
            record(Kind.CONFIGURATION, Action.DELETED, draft, **_about(draft))


def _about(version: AgentVersion) -> dict[str, Any]:
    number = version.number or "draft"
    return {"subject": number, "agent": version.agent.slug, "agent_version": number}


def _state_of(version: AgentVersion | None) -> State:
    if not version:
        return {}
    behaviour, access = version.behaviour, version.access
    shown = {
        "llm": behaviour.llm.name,
        "mcp_services": [choice.service.name for choice in behaviour.mcp_services],
        "knowledge": [base.name for base in behaviour.knowledge],
    }
    state: State = {
        name: Value(None if value == () else value, shown.get(name, value)) for name, value in vars(behaviour).items()
    }
    tools = [f"{choice.service.name}: {tool}" for choice in behaviour.mcp_services for tool in choice.tools]
    groups = [group.name for group in access.audience.groups]
    plain = {"tools": tools, "slug": access.slug, "is_active": access.is_active, "everyone": access.audience.everyone}
    return state | {name: Value(value, value) for name, value in (plain | {"groups": groups}).items()}


@receiver(files_changed)
def _record_files(base: KnowledgeBase, titles: dict[str, list[str]], **kwargs: Any) -> None:
    if changed := {what: names for what, names in titles.items() if names}:
        record(Kind.CONFIGURATION, Action.CHANGED, base, changes={"files": changed})


@receiver(joining)
def _record_joining(kept: User, other: User, **kwargs: Any) -> None:
    """Earlier records keep the name that they have. This one leads from it to the account that stays."""
    record(Kind.GRANT, Action.JOINED, kept, affected_user=other.username)
