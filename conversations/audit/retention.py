"""Deleting the records that are past their time, which is the only way in which any goes."""

from collections.abc import Iterator
from datetime import datetime

from django.db.models import QuerySet

from chatproject.core.deletion import Step, run_steps
from conversations.audit.records import record
from conversations.models import AuditRecord
from conversations.models.audit import Action, Kind, Outcome

BATCH = 500


def expired_records(cutoff: datetime) -> QuerySet[AuditRecord]:
    """A call that still waits keeps its record, however long it has waited."""
    return AuditRecord.objects.filter(at__lt=cutoff).exclude(outcome=Outcome.WAITING)


def delete_records(cutoff: datetime) -> int:
    """A record says so first, since a short period would otherwise be a way to cover one's tracks."""
    expired = expired_records(cutoff)
    if total := expired.count():
        about = {"subject_type": AuditRecord._meta.label_lower, "details": {"before": cutoff, "count": total}}
        record(Kind.CONFIGURATION, Action.DELETED, None, **about)
        run_steps(_steps(expired))
    return total


def _steps(expired: QuerySet[AuditRecord]) -> Iterator[Step]:
    while keys := list(expired.order_by("at").values_list("pk", flat=True)[:BATCH]):
        yield AuditRecord.objects.filter(pk__in=keys).delete
