"""The page on which staff tick the operations of an OpenAPI service."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from asgiref.sync import async_to_sync
from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext as _
from django.views import View

from agents.admin.connections import warn_of_problems
from agents.models import MCPService
from agents.problems import problems_before_a_change
from agents.tools.caller import Caller
from agents.tools.filling import Unfilled, fill_service
from agents.tools.openapi.causes import DocumentError
from agents.tools.openapi.config import MAX_TOOLS, operation_names
from agents.tools.toolbox import UNTESTABLE
from agents.versions.snapshots import service_snapshot
from chatproject.accounts.admin import staff_of
from chatproject.admin import held_forms
from chatproject.admin.double_clicks import respond_once
from chatproject.admin.pages import admin_page
from chatproject.core.late_imports import imported

PROTOCOL = "openapi"


@dataclass(frozen=True)
class Ticks:
    """What a person changed on their page. Only that is saved, so two people can choose at the same time."""

    added: frozenset[str] = frozenset()
    removed: frozenset[str] = frozenset()

    @classmethod
    def of(cls, data: QueryDict) -> "Ticks":
        ticked, shown = frozenset(data.getlist("operation")), frozenset(data.getlist("was_chosen"))
        return cls(ticked - shown, shown - ticked)

    def applied_to(self, chosen: list[str]) -> list[str]:
        return [name for name in chosen if name not in self.removed] + sorted(self.added.difference(chosen))


class OperationsView(View):
    model_admin: Any = None

    def dispatch(self, request: HttpRequest, object_id: int) -> Any:
        self.service = get_object_or_404(MCPService, pk=object_id, protocol=PROTOCOL)
        if not self.model_admin.has_change_permission(request, self.service):
            raise PermissionDenied
        return super().dispatch(request)

    def get(self, request: HttpRequest) -> HttpResponse:
        if held := held_forms.take_back(request):
            expired = _("Your login had expired, so nothing was saved yet. What you entered is below: save it again.")
            return self.page(Ticks.of(held), [expired])
        return self.page(Ticks(), [])

    def post(self, request: HttpRequest) -> HttpResponse:
        ticks, earlier_problems = Ticks.of(request.POST), problems_before_a_change()
        try:
            response = respond_once(request, lambda: self.save(ticks))
        except ValidationError as error:
            return self.page(ticks, error.messages)
        # Only now, since a test must not hold the database while it waits for a server.
        self.model_admin.test_selected(request, MCPService.objects.filter(pk=self.service.pk))
        warn_of_problems(request, earlier_problems)
        return response

    @transaction.atomic
    def save(self, ticks: Ticks) -> HttpResponseRedirect:
        service = get_object_or_404(MCPService.objects.select_for_update(), pk=self.service.pk, protocol=PROTOCOL)
        chosen = ticks.applied_to(service.config.get("operations", []))
        if not chosen:
            raise ValidationError(_("Tick at least one operation. To offer none, make the service inactive."))
        if len(chosen) > MAX_TOOLS:
            cause = _("You have ticked %(count)d operations, and a service offers at most %(most)d.")
            raise ValidationError(cause % {"count": len(chosen), "most": MAX_TOOLS})
        service.config = service.config | {"operations": operation_names("operations", chosen)}
        service.save()
        self.model_admin.log_change(self.request, service, [{"changed": {"fields": ["Operations"]}}])
        messages.success(self.request, _("The operations of “%s” were saved.") % service)
        return redirect("admin:agents_mcpservice_change", service.pk)

    def page(self, ticks: Ticks, errors: list[str]) -> HttpResponse:
        chosen = self.service.config.get("operations", [])
        context = {
            "title": _("Choose the operations of %s") % self.service,
            "service": self.service,
            "errors": errors,
            "chosen": chosen,
            "most": MAX_TOOLS,
            "author_mark": held_forms.author_mark(self.request),
        }
        try:
            catalogue = async_to_sync(_catalogue)(self.service, Caller(staff_of(self.request)))
        except DocumentError as error:
            catalogue, context["failure"] = [], str(error)
        ticked = ticks.applied_to(chosen)
        context |= {"groups": _groups(catalogue, set(ticked)), "count": len(catalogue)}
        context["hosts"] = sorted({entry.origin for entry in catalogue if not entry.problem})
        known = {entry.name for entry in catalogue}
        context["unlisted"] = [name for name in ticked if name not in known]
        return admin_page(self.request, MCPService, "admin/agents/mcpservice/operations.html", context)


async def _catalogue(service: MCPService, caller: Caller) -> list[Any]:
    """Raises DocumentError."""
    try:
        filled = await fill_service(service_snapshot(service), caller)
    except Unfilled as cause:
        raise DocumentError(str(UNTESTABLE[cause.code])) from None
    return await (await imported("agents.tools.openapi.offers")).operations_to_choose(filled)


def _groups(catalogue: list[Any], ticked: set[str]) -> list[dict[str, Any]]:
    """By their first tag. Without tags, by the first word of their paths that is not a version."""
    rows = defaultdict(list)
    for entry in catalogue:
        words = [word for word in entry.path.split("/") if word and word != "api" and word.strip("v0123456789.")]
        rows[next(iter(entry.tags + words), "/")].append((entry, entry.name in ticked))
    return [
        {"name": name, "rows": rows[name], "ticked_count": sum(is_ticked for _entry, is_ticked in rows[name])}
        for name in sorted(rows, key=str.casefold)
    ]
