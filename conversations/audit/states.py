"""What a watched row holds, as the record shows it, and how two such states differ."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from django.contrib.auth.models import Permission
from django.core.exceptions import ObjectDoesNotExist
from django.db.models import Model

from chatproject.admin.hidden_fields import is_hidden
from chatproject.core.masking import MASK
from conversations.audit.records import name_of
from conversations.audit.watched import WATCHED, Watch


@dataclass(frozen=True)
class Value:
    """A secret is compared as it is, and shown masked."""

    stored: Any = field(repr=False)
    shown: Any = field(compare=False)


class Links(dict[Any, str]):
    """The names of the rows in a many-to-many field, by their keys."""


State = dict[str, Value | Links]
_NOTHING = Value(None, None)


def watch_of(model: Any) -> Watch:
    return WATCHED[model._meta.label]


def watched_fields(model: Any) -> list[Any]:
    ignored = watch_of(model).ignored
    return [each for each in model._meta.concrete_fields if not each.primary_key and each.name not in ignored]


def state_of(row: Model | None) -> State:
    """Without its links."""
    if not row:
        return {}
    watch, state = watch_of(row), State()
    for each in watched_fields(row):
        stored = shown = getattr(row, each.attname)
        if each.name in watch.masks:
            shown = watch.masks[each.name](stored)
        elif each.name in watch.hidden or is_hidden(each):
            shown = MASK if stored else None
        elif each.is_relation and stored is not None:
            related = _related(row, each)
            shown = _label(related) if related else f"#{stored}"
        state.update(flattened(each.name, stored, shown))
    return state


def _related(row: Model, relation: Any) -> Model | None:
    """None if it is gone. It stays on `row`, whose name and record often need it again."""
    try:
        return getattr(row, relation.name)
    except ObjectDoesNotExist:
        return None


def flattened(name: str, stored: Any, shown: Any) -> Iterator[tuple[str, Value]]:
    """A mapping becomes a value for each key, such as `config.headers.Authorization`."""
    if isinstance(stored, dict) and isinstance(shown, dict):
        for key in stored:
            yield from flattened(f"{name}.{key}", stored[key], shown[key])
    else:
        yield name, Value(stored, shown)


def links_of(row: Model, accessor: str) -> Links:
    return Links({each.pk: _label(each) for each in getattr(row, accessor).select_related()})


def all_links_of(row: Model) -> State:
    """In both directions, since deleting a group takes it from its members and its agents."""
    state = State()
    for each in row._meta.get_fields():
        relation: Any = each
        if each.many_to_many and each.name not in watch_of(row).ignored:
            state[each.name] = links_of(row, each.name if each.concrete else relation.get_accessor_name())
    return state


def _label(row: Model) -> str:
    if isinstance(row, Permission):
        return f"{row.content_type.app_label}.{row.codename}"
    return name_of(row)


def differences(before: State, after: State) -> dict[str, dict[str, Any]]:
    """By field: {"from", "to"}, or for links {"added", "removed"}."""
    found = {}
    for name in {**before, **after}:
        old, new = before.get(name), after.get(name)
        if isinstance(old, Links) or isinstance(new, Links):
            change = _link_difference(old if isinstance(old, Links) else {}, new if isinstance(new, Links) else {})
        else:
            change = _value_difference(old or _NOTHING, new or _NOTHING)
        if change:
            found[name] = change
    return found


def _link_difference(old: dict[Any, str], new: dict[Any, str]) -> dict[str, Any]:
    added = sorted(new[key] for key in new.keys() - old.keys())
    removed = sorted(old[key] for key in old.keys() - new.keys())
    return {what: names for what, names in (("added", added), ("removed", removed)) if names}


def _value_difference(old: Value, new: Value) -> dict[str, Any]:
    is_blank = all(value.stored in (None, "", []) for value in (old, new))
    return {} if old == new or is_blank else {"from": old.shown, "to": new.shown}
