"""The fields that the admin keeps from staff, and the guard that every admin and inline gets for them.

No permission lifts the guard. A filter or a sort order gives a text away letter by letter, and leaves no trace.
Staff read people's words only on pages that check the permission and write to the audit record.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import BaseModelAdmin
from django.core.exceptions import FieldDoesNotExist
from django.db import models
from django.db.models.constants import LOOKUP_SEP
from django.http import HttpRequest

HIDDEN_FIELDS = {
    "accounts.PasswordLink": {"credentials"},
    "accounts.User": {"instructions"},
    "chatproject.Receipt": {"result"},
    "conversations.Answer": {"values"},
    "conversations.AttachedTable": {"description", "parquet"},
    "conversations.Attachment": {"tables_text", "name", "file", "text", "first_line", "omissions"},
    "conversations.Checkpoint": {"parts"},
    "conversations.Message": {"content", "parts", "delivery"},
    "conversations.SentPiece": {"content"},
    "conversations.Session": {"title"},
    "conversations.Share": {"key", "title"},
    "conversations.SharedExchange": {"question", "files", "parts"},
    "conversations.Trigger": {"own_prompt"},
    "conversations.Turn": {"error_detail"},
    "publishing.Outcome": {"stored_attempts"},
    "publishing.ScriptAttachment": {"name", "data"},
    "publishing.StoredScript": {"text"},
    "sessions.Session": {"session_key", "session_data"},
}
HIDDEN_IN_EVERY_MODEL = {"password", "digest"}

_TEXT_FIELDS = (models.CharField, models.TextField, models.JSONField, models.BinaryField, models.FileField)


def is_hidden(field: Any) -> bool:
    if not field.concrete:
        return False
    if field.name in HIDDEN_IN_EVERY_MODEL:
        return True
    if not field.serialize and not field.primary_key:  # what dumpdata must not print, such as an encrypted field
        return True
    return field.name in HIDDEN_FIELDS.get(field.model._meta.concrete_model._meta.label, ())


def fields_along(model: Any, path: str) -> list[Any]:
    """The fields that a path such as `session__title__icontains` goes through."""
    fields = []
    for name in path.split(LOOKUP_SEP):
        try:
            field = model._meta.pk if name == "pk" else model._meta.get_field(name)
        except FieldDoesNotExist:
            break
        fields.append(field)
        model = field.related_model
        if not model:
            break
    return fields


def _paths_of(entry: Any) -> list[str]:
    """The paths in one entry of `list_filter`, `search_fields` or `ordering`."""
    if isinstance(entry, list | tuple):
        entry = entry[0]
    if isinstance(entry, str):
        return [entry.lstrip("-^=@")]
    if isinstance(entry, models.F):
        return [entry.name]  # type: ignore[attr-defined]
    if isinstance(entry, models.Expression):
        return [path for source in entry.get_source_expressions() for path in _paths_of(source)]
    return []


class HidesFieldsOnPages(BaseModelAdmin):
    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        """A hidden field stays only where the form has an input of its own for it, which decides what it shows."""
        own_inputs = set()
        if obj is None or self.has_change_permission(request, obj):  # a read-only page bypasses the form
            own_inputs = set(self._form_class(obj).declared_fields) - set(self.get_readonly_fields(request, obj))

        def may_show(line: Any) -> bool:
            names = [line] if isinstance(line, str) else line
            return not any(self._reveals(name) for name in names if name not in own_inputs)

        return [
            (title, {**options, "fields": [line for line in options["fields"] if may_show(line)]})
            for title, options in super().get_fieldsets(request, obj)
        ]

    def _form_class(self, obj: Any) -> Any:
        if obj is None:
            return getattr(self, "add_form", self.form)  # as Django's admin of users has
        return self.form

    def _reveals(self, entry: Any) -> bool:
        return any(is_hidden(field) for path in _paths_of(entry) for field in fields_along(self.model, path))


class HidesFields(HidesFieldsOnPages, admin.ModelAdmin):
    def get_inlines(self, request: HttpRequest, obj: Any) -> Any:
        return [guarded(inline, HidesFieldsOnPages) for inline in super().get_inlines(request, obj)]

    def get_list_display(self, request: HttpRequest) -> Any:
        columns = self._without_hidden(super().get_list_display(request))
        return [column for column in columns if not self._reveals(self._sorts_by(column))]

    def get_list_filter(self, request: HttpRequest) -> Any:
        return self._without_hidden(super().get_list_filter(request))

    def get_search_fields(self, request: HttpRequest) -> Any:
        """Autocomplete searches these too."""
        return self._without_hidden(super().get_search_fields(request))

    def get_ordering(self, request: HttpRequest) -> Any:
        return self._without_hidden(super().get_ordering(request))

    def to_field_allowed(self, request: HttpRequest, to_field: str) -> bool:
        return not self._reveals(to_field) and super().to_field_allowed(request, to_field)

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        """A text can be filtered only if the list offers it, so one that nobody thought to hide is safe too."""
        if self._reveals(lookup) or not super().lookup_allowed(lookup, value, request):
            return False
        filters = self.get_list_filter(request)
        fields = fields_along(self.model, lookup)
        if not fields:  # the parameter of a custom filter, or else an annotation, which may hold anything
            return any(getattr(each, "parameter_name", None) == lookup for each in filters)
        if not isinstance(fields[-1], _TEXT_FIELDS):
            return True
        offered = [*self.get_list_display(request), *filters, *self.get_search_fields(request)]
        return any(fields_along(self.model, path) == fields for entry in offered for path in _paths_of(entry))

    def _without_hidden(self, entries: Iterable[Any]) -> list[Any]:
        return [entry for entry in entries if not self._reveals(entry)]

    def _sorts_by(self, column: Any) -> Any:
        if isinstance(column, str):
            column = getattr(self, column, None) or getattr(self.model, column, None)
        if isinstance(column, property):
            column = column.fget
        return getattr(column, "admin_order_field", None)


@cache
def guarded(admin_class: Any, guard: Any = HidesFields) -> Any:
    """`admin_class` with the guard in front, where none of its own methods can get around it."""
    if issubclass(guard, admin_class):  # a model that was registered without an admin of its own
        return guard
    return type(admin_class)(admin_class.__name__, (guard, admin_class), {"__module__": admin_class.__module__})
