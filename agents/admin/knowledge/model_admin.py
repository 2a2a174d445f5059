from collections.abc import Callable
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.response import TemplateResponse
from django.urls import path
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from agents.admin.agent.buttons import NOT_PRESSED
from agents.admin.connections import KeptWhileInUse
from agents.admin.knowledge import buttons, pages
from agents.models import Document, KnowledgeBase
from chatproject.admin.deletion import DeletesInBatches
from chatproject.admin.edits import GuardsEdits
from chatproject.core.refusals import Refusal

Status = Document.Status


@admin.register(KnowledgeBase)
class KnowledgeBaseAdmin(KeptWhileInUse, GuardsEdits, DeletesInBatches):
    """Whoever may view bases reads their files here, and whoever may change them adds and deletes files."""

    list_display = ["files_link", "description", "file_counts", "used_by"]
    list_display_links = None
    search_fields = ["name", "description"]
    readonly_fields = ["used_by"]

    def get_urls(self) -> list[Any]:
        views = {
            "files": ("files/", self._guarded(pages.files)),
            "search": ("search/", self._guarded(pages.trial_search)),
            "document": ("files/<int:document_id>/", self._guarded(pages.document)),
            "upload": ("files/upload/", self._guarded(buttons.upload, is_button=True)),
            "retry": ("files/retry/", self._guarded(buttons.retry, is_button=True)),
            "remove": ("files/delete/", self._guarded(buttons.remove, is_button=True)),
            "encoding": ("files/<int:document_id>/encoding/", self._guarded(buttons.choose_encoding, is_button=True)),
        }
        own = [
            path(f"<int:base_id>/{route}", view, name=f"agents_knowledgebase_{name}")
            for name, (route, view) in views.items()
        ]
        return [*own, *super().get_urls()]

    def _guarded(self, view: Callable[..., HttpResponse], is_button: bool = False) -> Any:
        def guarded(request: HttpRequest, base_id: int, **arguments: Any) -> HttpResponse:
            if not self.has_view_permission(request):
                raise PermissionDenied
            base = get_object_or_404(KnowledgeBase, pk=base_id)
            # The next start would undo a change to the manual.
            may_change = self.has_change_permission(request) and not base.is_manual
            if is_button and not may_change:
                raise PermissionDenied
            if is_button and request.method != "POST":  # where the login page leads after an expired one
                messages.warning(request, NOT_PRESSED)
                return pages.to_files(base)
            try:
                response = view(request, base, **arguments)
            except Refusal as refusal:
                messages.error(request, str(refusal))
                return pages.to_files(base)
            if isinstance(response, TemplateResponse):
                shared = {"opts": self.opts, "base": base, "may_change": may_change}
                response.context_data = self.admin_site.each_context(request) | shared | (response.context_data or {})
            return response

        return self.admin_site.admin_view(guarded if is_button else require_safe(guarded))

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return self.readonly_fields if obj else []

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        documents = Document.objects.filter(base__in=[base.pk for base in changelist.result_list])
        counts = pages.counts_by_base(documents)
        for base in changelist.result_list:
            base.counts = counts[base.pk]
        return changelist

    def response_post_save_add(self, request: HttpRequest, obj: KnowledgeBase) -> Any:
        if self.has_view_permission(request):
            return pages.to_files(obj)
        return super().response_post_save_add(request, obj)

    def response_post_save_change(self, request: HttpRequest, obj: KnowledgeBase) -> Any:
        return pages.to_files(obj)

    @admin.display(description=_("name"), ordering="name")
    def files_link(self, base: KnowledgeBase) -> str:
        return format_html('<a href="{}"><strong>{}</strong></a>', pages.files_url(base), base)

    @admin.display(description=_("files"))
    def file_counts(self, base: Any) -> str:
        return ", ".join(f"{status.label}: {count}" for status, count in base.counts.items() if count) or "-"
