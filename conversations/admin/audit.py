"""The audit record in the admin. Django's own list counts and skips rows, which is too slow for millions."""

import json
from datetime import datetime
from typing import Any

from django.apps import apps
from django.contrib import admin
from django.core.exceptions import BadRequest, FieldDoesNotExist, PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.text import capfirst

from agents.models import Agent, AgentVersion
from chatproject.admin.pages import admin_page
from chatproject.core.differences import Difference, Line, compare
from conversations.admin.base import ReadOnly
from conversations.audit.selection import Position, Selection
from conversations.models import AuditRecord

RECORDS_PER_PAGE = 100
FACTS = [
    *("at", "kind", "action", "user", "via", "subject", "affected_user", "agent", "agent_version", "service", "tool"),
    *("requested_at", "decided_by", "decided_as", "decided_at", "outcome", "session_id", "turn_id"),
]


@admin.register(AuditRecord)
class AuditRecordAdmin(ReadOnly, admin.ModelAdmin):
    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # not even for superusers, whose doings it records too

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        self._require_reading(request)
        selection, entries = Selection(request.GET), []
        if selection.is_valid():
            entries = selection.newest(RECORDS_PER_PAGE + 1, _position(request.GET.get("before", "")))
        shown = entries[:RECORDS_PER_PAGE]
        context = {
            "title": capfirst(self.opts.verbose_name_plural),
            "selection": selection,
            "entries": shown,
            "older": f"{shown[-1].at.isoformat()}_{shown[-1].pk}" if len(entries) > len(shown) else "",
        }
        return admin_page(request, self.model, "admin/conversations/audit_list.html", context)

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        self._require_reading(request)
        if not (entry := self.get_object(request, object_id)):
            raise Http404
        context = {"title": str(entry), "entry": entry, "facts": _facts(entry), "differences": _differences(entry)}
        return admin_page(request, self.model, "admin/conversations/audit_record.html", context)

    def _require_reading(self, request: HttpRequest) -> None:
        if request.method not in ("GET", "HEAD") or not self.has_view_permission(request):
            raise PermissionDenied


def _position(text: str) -> Position | None:
    if not text:
        return None
    at, _separator, key = text.partition("_")
    try:
        return datetime.fromisoformat(at).astimezone(), int(key)
    except (ValueError, OverflowError):
        raise BadRequest("That is not the address of a page of records.") from None


def _facts(entry: AuditRecord) -> list[tuple[str, Any]]:
    facts = []
    for field in (each for name in FACTS for each in entry._meta.fields if each.name == name):
        value = entry.what if field.name == "subject" else getattr(entry, field.name)
        if isinstance(value, datetime):
            value = f"{timezone.localtime(value):%Y-%m-%d %H:%M:%S %Z}"
        if value:
            facts.append((str(field.verbose_name), dict(field.flatchoices).get(value, value)))
    return facts


def _differences(entry: AuditRecord) -> list[Difference]:
    return [Difference(_label(entry, name), _lines(change)) for name, change in (entry.changes or {}).items()]


def _label(entry: AuditRecord, name: str) -> str:
    """As the admin's form calls the field. A key within one, as in `config.headers.Accept`, stays as it is."""
    field_name, _dot, key = name.partition(".")
    try:
        model = apps.get_model(entry.subject_type)
        field: Any = (Agent if model is AgentVersion else model)._meta.get_field(field_name)
    except (LookupError, ValueError, FieldDoesNotExist):  # a record outlives models and fields
        return capfirst(name) or ""
    label = capfirst(field.verbose_name if field.concrete else field.related_model._meta.verbose_name_plural)
    return f"{label} · {key}" if key else str(label)


def _lines(change: dict[str, Any]) -> list[Line]:
    """No lines stand for a secret that has changed."""
    if "from" not in change:
        signs = {"added": "+", "removed": "-"}
        return [Line(signs.get(what, "~"), [(name, False)]) for what, names in change.items() for name in names]
    if change["from"] == change["to"]:
        return []
    return list(compare(_text_lines(change["from"]), _text_lines(change["to"])))


def _text_lines(value: Any) -> list[str]:
    if value is None:
        return []
    if isinstance(value, str):
        return value.splitlines()
    return json.dumps(value, ensure_ascii=False, indent=2).splitlines()
