"""Deleting large things: counts first, then small transactions, so that a running server is not held up.

Django's `delete()` loads all that depends on a row, and removes it in one transaction. This follows the same foreign
keys, but works inwards from the rows that nothing depends on, a batch at a time. It can be cut off after any batch,
and doing it again finishes the work.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from operator import or_
from typing import Any

from django.db import models, transaction
from django.db.models import Model, ProtectedError, QuerySet
from django.utils.translation import gettext as _

from chatproject.core.database import query, transact
from chatproject.core.updates import announced_update

BATCH = 100  # rows in a transaction, which then takes about as long as starting a turn does
NAMED_ITEMS = 20  # in one sentence of a confirmation
KEYS_PER_QUERY = 5000  # finding rows may mean sorting them all, so that is done less often

# Each step is to be run as one transaction, before the next is asked for.
Step = Callable[[], object]


class Rules:
    """What deleting a model's rows takes, beyond following its foreign keys."""

    def first_steps(self, rows: QuerySet) -> Iterator[Step]:
        """Take a batch of rows out of use, so that nobody meets one that is half deleted."""
        return iter(())

    def belongings(self, rows: QuerySet) -> list[QuerySet]:
        """What goes with these rows although no foreign key says so."""
        return []

    def what_stays(self, rows: QuerySet) -> list[str]:
        """Sentences for the person who confirms the deletion."""
        return []


rules: dict[type[Model], list[Rules]] = defaultdict(list)  # each app adds its own


@dataclass(frozen=True)
class Counts:
    """By model, without those of which there are none."""

    deleted: dict[type[Model], int]
    protecting: dict[type[Model], int]  # while there are any, nothing can be deleted


def count(rows: QuerySet) -> Counts:
    """What deleting `rows` would take with it. It loads none of them."""
    deleted: list[QuerySet] = []
    protecting: list[QuerySet] = []

    def follow(found: QuerySet) -> None:
        deleted.append(found)
        for field, dependents in _dependents(found):
            if field.remote_field.on_delete is models.PROTECT:
                protecting.append(dependents)
            elif field.remote_field.on_delete is models.CASCADE:
                follow(dependents)
        for belongings in _belongings(found):
            follow(belongings)

    follow(rows.model._base_manager.filter(pk__in=rows.values("pk")))
    return Counts(_count_by_model(deleted), _count_by_model(protecting))


def _count_by_model(querysets: list[QuerySet]) -> dict[type[Model], int]:
    """A row that is reached in two ways counts once."""
    by_model = defaultdict(list)
    for each in querysets:
        by_model[each.model].append(each)
    counts = {model: reduce(or_, found).count() for model, found in by_model.items()}
    return {model: number for model, number in counts.items() if number}


def delete_in_batches(rows: QuerySet) -> None:
    """Call it outside any transaction. Raises ProtectedError."""
    run_steps(deletion_steps(rows))


async def erase(rows: QuerySet) -> None:
    """For async code. Each batch waits in the same queue as the writes of turns, and holds no thread in between."""
    steps = deletion_steps(rows)
    while step := await query(next, steps, None):
        await transact(step)


def run_steps(steps: Iterator[Step]) -> None:
    for step in steps:
        began = time.monotonic()
        with transaction.atomic():
            step()
        time.sleep(min(time.monotonic() - began, 1))  # SQLite's other writers poll, and need gaps to get in


def deletion_steps(rows: QuerySet) -> Iterator[Step]:
    """A row that stops matching `rows` meanwhile is spared, so choose by key what `first_steps` would change."""
    for batch in batches(rows):
        yield from _steps_of_batch(batch)


def update_steps(rows: QuerySet, **values: Any) -> Iterator[Step]:
    for batch in batches(rows):
        yield partial(_update, batch, values)


def batches(rows: QuerySet) -> Iterator[QuerySet]:
    for keys in _batches_of_keys(rows):
        yield rows.filter(pk__in=keys)


def _batches_of_keys(rows: QuerySet) -> Iterator[list[Any]]:
    """Newest first, since a row may point at an older one of its table, as a message does at its parent."""
    all_keys = rows.order_by("-pk").values_list("pk", flat=True)
    remaining = all_keys
    while keys := list(remaining[:KEYS_PER_QUERY]):
        for start in range(0, len(keys), BATCH):
            yield keys[start : start + BATCH]
        if len(keys) < KEYS_PER_QUERY:
            return
        remaining = all_keys.filter(pk__lt=keys[-1])


def _belongings(rows: QuerySet) -> list[QuerySet]:
    return [found for rule in rules[rows.model] for found in rule.belongings(rows)]


def _steps_of_batch(batch: QuerySet) -> Iterator[Step]:
    if hasattr(batch.model, "is_active"):
        yield partial(announced_update, batch, is_active=False)
    for rule in rules[batch.model]:
        yield from rule.first_steps(batch)
    relations = list(_dependents(batch))
    for field, dependents in relations:
        if field.remote_field.on_delete is models.PROTECT and (found := dependents.first()):
            raise ProtectedError(f"Still in use through {field}", {found})
    for belongings in _belongings(batch):
        yield from deletion_steps(belongings)
    for field, dependents in relations:
        if field.remote_field.on_delete is models.SET_NULL:
            yield from update_steps(dependents, **{field.name: None})
        # Many-to-many links go with the row itself, so that the audit record can say what it was linked to.
        elif field.remote_field.on_delete is models.CASCADE and not field.model._meta.auto_created:
            # By key alone: with the filters of all their parents as well, the queries take many times as long.
            for keys in _batches_of_keys(dependents):
                yield from _steps_of_batch(dependents.model._base_manager.filter(pk__in=keys))
    yield partial(_delete, batch)


def _dependents(rows: QuerySet) -> Iterator[tuple[Any, QuerySet]]:
    """Each foreign key to this model, with the rows that point at `rows` through it."""
    for relation in rows.model._meta.get_fields(include_hidden=True):
        if relation.auto_created and not relation.concrete and not relation.many_to_many:
            field = relation.field
            yield field, field.model._base_manager.filter(**{f"{field.name}__in": rows})


def _delete(batch: QuerySet) -> None:
    """Django's own `delete()` sends the signals, and takes along whatever has been added since the steps before."""
    texts = [field.name for field in batch.model._meta.fields if isinstance(field, models.TextField | models.JSONField)]
    _locked(batch).defer(*texts).delete()


def _update(batch: QuerySet, values: dict[str, Any]) -> None:
    announced_update(_locked(batch), **values)


def _locked(batch: QuerySet) -> QuerySet:
    """The rows that still match. They are locked in the order that turns use, or the two could deadlock."""
    keys = batch.order_by("pk").select_for_update(of=["self"], no_key=True).values_list("pk", flat=True)
    return batch.model._base_manager.filter(pk__in=list(keys))


def named(rows: QuerySet) -> str:
    names = [f"“{row}”" for row in rows[:NAMED_ITEMS]]
    if unnamed := rows.count() - len(names):
        names.append(_("and %(number)s more") % {"number": unnamed})
    return ", ".join(names)
