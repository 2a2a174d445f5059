"""Records each change of a watched model. It listens to the model, so it does not matter which way a change comes.

A form saves a row and then its links, and load_config saves some rows twice. So all that one transaction does to a row
goes into one record, which is rewritten until the commit.
"""

import threading
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.apps import apps
from django.db import connection, transaction
from django.db.models import Model, QuerySet
from django.db.models.signals import m2m_changed, post_save, pre_delete, pre_save
from django.utils import timezone

from agents.models import Agent, MCPService, Tool
from chatproject.accounts.models import User
from chatproject.core.actors import Actor, current_actor
from chatproject.core.updates import inserted, updating
from conversations.audit.records import record, record_about
from conversations.audit.states import State, all_links_of, differences, links_of, state_of, watch_of, watched_fields
from conversations.audit.watched import WATCHED
from conversations.models import AuditRecord, Session
from conversations.models.audit import Action


@dataclass(frozen=True)
class _Uncommitted:
    actor: Actor
    entry: AuditRecord
    before: State
    after: State


class _Transaction(threading.local):
    def __init__(self) -> None:
        self.records: dict[tuple[str, Any], _Uncommitted] = {}


_transaction = _Transaction()


def listen() -> None:
    for model in map(apps.get_model, WATCHED):
        pre_save.connect(_before_save, model)
        post_save.connect(_after_save, model)
        pre_delete.connect(_before_delete, model)
        updating.connect(_before_update, model)
        inserted.connect(_after_insert, model)
        for field in model._meta.many_to_many:
            if field.name not in watch_of(model).ignored:
                through = getattr(model, field.name).through
                m2m_changed.connect(partial(_around_linking, field), through, weak=False)


def _before_save(instance: Any, update_fields: frozenset[str] | None, **kwargs: Any) -> None:
    if _may_matter(instance, update_fields) and instance.pk is not None:
        instance._stored_before = _stored(instance)


def _after_save(instance: Any, created: bool, update_fields: frozenset[str] | None, **kwargs: Any) -> None:
    before = vars(instance).pop("_stored_before", None)
    if _may_matter(instance, update_fields) and (not created or _is_news(instance)):
        _compare(before, _stored(instance))  # as stored, since an instance can hold stale or unconverted values


def _after_insert(sender: Any, rows: Sequence[Model], **kwargs: Any) -> None:
    """As `_after_save` for each, but in a few queries for all."""
    relations = [field.name for field in watched_fields(sender) if field.is_relation]
    stored = sender._base_manager.prefetch_related(*relations).in_bulk([row.pk for row in rows if _is_news(row)])
    watch, entries = watch_of(sender), []
    for row in filter(watch.counts, map(stored.get, sorted(stored))):
        after = state_of(row)
        entry = record_about(watch.kind, Action.ADDED, row, changes=differences({}, after), **_concerns(row))
        _transaction.records[row._meta.label, row.pk] = _Uncommitted(current_actor(), entry, {}, after)
        entries.append(entry)
    AuditRecord.objects.bulk_create(entries)
    transaction.on_commit(_transaction.records.clear)


def _may_matter(row: Any, update_fields: frozenset[str] | None) -> bool:
    if update_fields is None:
        return True
    # At a login, Django stores the same password under a stronger hash. It clears `_password` to tell the two apart.
    if isinstance(row, User) and update_fields == {"password"} and row.has_usable_password():
        return vars(row).get("_password") is not None
    return any({field.name, field.attname} & update_fields for field in watched_fields(row))


def _is_news(row: Model) -> bool:
    """Whether its coming or going is. That of a service's hundred untouched tools is not."""
    settings = watch_of(row).settings
    defaults = {field.name: field.get_default() for field in watched_fields(row) if field.name in settings}
    return not settings or any(getattr(row, name) != default for name, default in defaults.items())


def _before_delete(instance: Model, **kwargs: Any) -> None:
    if _is_news(instance):
        _compare(_stored(instance), None)


def _before_update(sender: Any, rows: QuerySet, values: dict[str, Any], **kwargs: Any) -> None:
    if not values.keys() & {field.name for field in watched_fields(sender)}:
        return
    for before in _locked(rows.exclude(**values)):
        after = copy(before)
        for name, value in values.items():
            setattr(after, name, value)
        _compare(before, after)


def _around_linking(field: Any, instance: Any, action: str, reverse: bool, pk_set: Any, **kwargs: Any) -> None:
    """From either side, the change is recorded for the model that has the field: a group's new member for the user."""
    if pk_set is not None and not pk_set:
        return
    if action.startswith("pre_"):
        owners = [instance]
        if reverse:
            chosen = {field.name: instance} if pk_set is None else {"pk__in": pk_set}
            owners = list(field.model._base_manager.filter(**chosen))
        instance._links_before = [(owner, links_of(owner, field.name)) for owner in owners]
        return
    for owner, before in vars(instance).pop("_links_before", []):
        _write(owner, Action.CHANGED, {field.name: before}, {field.name: links_of(owner, field.name)})


def _stored(row: Model) -> Model | None:
    return next(iter(_locked(row._meta.base_manager.filter(pk=row.pk))), None)


def _locked(rows: QuerySet) -> QuerySet:
    """The write would lock them a moment later. Until then, another could change what it is said to replace."""
    rows = rows.order_by("pk")
    return rows.select_for_update(of=["self"], no_key=True) if connection.in_atomic_block else rows


def _compare(before: Model | None, after: Model | None) -> None:
    before, after = (row if row and watch_of(row).counts(row) else None for row in (before, after))
    if after:
        _write(after, Action.CHANGED if before else Action.ADDED, state_of(before), state_of(after))
    elif before:
        _write(before, Action.DELETED, state_of(before) | all_links_of(before), {})


def _write(row: Model, action: str, before: State, after: State) -> None:
    if action == Action.CHANGED and not differences(before, after):
        return
    key, actor = (row._meta.label, row.pk), current_actor()
    earlier, at = _transaction.records.pop(key, None), timezone.now()
    if earlier and earlier.actor is actor and action == Action.CHANGED and _take_back(earlier.entry):
        # A key of a mapping is in only one of two states when it comes or goes.
        unseen = {name: value for name, value in before.items() if name not in earlier.after}
        untouched = {name: value for name, value in earlier.after.items() if name not in before}
        action, before, after = earlier.entry.action, unseen | earlier.before, untouched | after
        at = earlier.entry.at
    changes = differences(before, after)
    if changes or action != Action.CHANGED:
        entry = record(watch_of(row).kind, action, row, at=at, changes=changes, **_concerns(row))
        if action != Action.DELETED:
            _transaction.records[key] = _Uncommitted(actor, entry, before, after)
        transaction.on_commit(_transaction.records.clear)


def _take_back(entry: AuditRecord) -> bool:
    """False if it has been rolled back, after which its id may be another's."""
    return bool(AuditRecord.objects.filter(pk=entry.pk, at=entry.at).delete()[0])


def _concerns(row: Model) -> dict[str, Any]:
    """The person, agent, service, tool and chat that a row is or belongs to, by which its records are found."""
    found: dict[str, Any] = {}
    if named_by := watch_of(row).named_by:
        found["subject"] = getattr(row, named_by)
    related = [getattr(row, name, None) for name in ("session", "user", "agent", "service", "tool")]
    if isinstance(tool := getattr(row, "tool", None), str):  # a rule has only its name
        found["tool"] = tool
    for each in (*related, row):
        match each:
            case Session():
                found |= {"session_id": each.pk, "affected_user": each.user.username, "agent": each.agent.slug}
            case User():
                found["affected_user"] = each.username
            case Agent():
                found["agent"] = each.slug
            case MCPService():
                found["service"] = each.name
            case Tool():
                found |= {"service": each.service.name, "tool": each.name}
    return found
