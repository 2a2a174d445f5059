"""Writing the audit record."""

from typing import Any

from django.db.models import CharField, Model
from django.utils import translation

from chatproject.core.actors import current_actor
from chatproject.core.text import shortened, storable
from conversations.audit.values import kept_changes
from conversations.audit.watched import WATCHED
from conversations.models import AuditRecord

_LENGTHS = {field.name: field.max_length for field in AuditRecord._meta.fields if isinstance(field, CharField)}


def record(kind: str, action: str, row: Model | None = None, **fields: Any) -> AuditRecord:
    """Write one record about `row`, in the caller's transaction."""
    entry = record_about(kind, action, row, **fields)
    entry.save()
    return entry


def record_about(kind: str, action: str, row: Model | None, *, by: Any = None, **fields: Any) -> AuditRecord:
    """Not yet saved. `by` defaults to whoever is acting."""
    actor = current_actor()
    known: dict[str, Any] = {"via": actor.via}
    if (user := by or actor.user) and user.is_authenticated:
        known |= {"user_id": user.pk, "user": user.username}
    if row:
        known |= as_subject(row)
    return unsaved_record(kind=kind, action=action, **known | fields)


def unsaved_record(**fields: Any) -> AuditRecord:
    """No name or value may be the reason that a write fails."""
    for name, value in fields.items():
        if value is not None and (length := _LENGTHS.get(name)):
            fields[name] = shortened(storable(str(value)), length)
        elif name in ("changes", "details"):
            fields[name] = kept_changes(value) if value else None
    return AuditRecord(**fields)


def as_subject(row: Model) -> dict[str, Any]:
    return {"subject_type": row._meta.label_lower, "subject_id": row.pk, "subject": name_of(row)}


def name_of(row: Model) -> str:
    """The same whatever language the person who acts has chosen."""
    if (watch := WATCHED.get(row._meta.label)) and "name" in watch.hidden:
        return f"#{row.pk}"
    with translation.override(None):
        return str(row)
