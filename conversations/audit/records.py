"""Writing the audit record."""

from typing import Any

from django.db.models import CharField, Model

from chatproject.core.actors import current_actor
from chatproject.core.text import storable, storable_json
from conversations.models import AuditRecord


def record(kind: str, action: str, subject: Model | None = None, *, by: Any = None, **fields: Any) -> None:
    """Write one record, in the caller's transaction. `by` is a user, and defaults to whoever is acting."""
    actor = current_actor()
    user = by or actor.user
    if user and user.is_authenticated:
        fields |= {"user_id": user.pk, "user": user.username}
    if subject:
        fields = {"subject_type": subject._meta.label_lower, "subject_id": subject.pk, "subject": subject} | fields
    fitted(AuditRecord(kind=kind, action=action, **{"via": actor.via} | fields)).save()


def fitted(entry: AuditRecord) -> AuditRecord:
    """No name or value may be the reason that a write fails."""
    for field in AuditRecord._meta.fields:
        value = getattr(entry, field.name)
        if isinstance(field, CharField) and field.max_length and value is not None:
            text = storable(str(value))
            setattr(entry, field.name, text if len(text) <= field.max_length else f"{text[: field.max_length - 1]}…")
    entry.changes, entry.details = storable_json(entry.changes), storable_json(entry.details)
    return entry
