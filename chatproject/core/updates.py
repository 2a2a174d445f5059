"""`update` and `bulk_create` send no signal, so the audit record would miss what people change with them."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import Model, QuerySet
from django.dispatch import Signal

# Sent by the model, with `rows` and `values`, just before the update and in its transaction.
updating = Signal()
# Sent by the model, with `rows`, just after they were inserted and in that transaction.
inserted = Signal()


def announced_update(rows: QuerySet, **values: Any) -> int:
    """The values are plain ones, not expressions. Returns how many rows matched."""
    with transaction.atomic(savepoint=False):
        updating.send(rows.model, rows=rows, values=values)
        return rows.update(**values)


def announced_insert(model: type[Model], rows: Sequence[Model]) -> None:
    """The rows learn their ids."""
    with transaction.atomic(savepoint=False):
        model._default_manager.bulk_create(rows)
        inserted.send(model, rows=rows)
