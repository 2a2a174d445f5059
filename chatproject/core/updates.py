"""`QuerySet.update` sends no signal, so the audit record would miss what people change with it."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import Signal

# Sent by the model, with `rows` and `values`, just before the update and in its transaction.
updating = Signal()


def announced_update(rows: QuerySet, **values: Any) -> int:
    """The values are plain ones, not expressions. Returns how many rows matched."""
    with transaction.atomic(savepoint=False):
        updating.send(rows.model, rows=rows, values=values)
        return rows.update(**values)
