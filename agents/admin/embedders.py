from typing import Any

from asgiref.sync import async_to_sync
from django.contrib import admin, messages
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from agents.admin.connections import ConnectionAdmin
from agents.admin.endpoint_form import EndpointForm
from agents.knowledge.embedding import progress
from agents.models import Embedder, KnowledgeBase
from chatproject.core.late_imports import imported
from chatproject.core.masking import mask_url


class EmbedderForm(EndpointForm):
    def clean(self) -> None:
        super().clean()
        self.settle_api_key()


def status_of(embedder: Embedder, base: KnowledgeBase | None = None) -> Any:
    """How far search by meaning has come, in one base or in all that have this embedder."""
    if embedder.problem and not embedder.is_checked:
        return _("Searching by keywords alone, and trying the embedder again shortly. %s") % embedder.problem
    if not embedder.is_checked:
        if embedder.is_local:
            return _("Searching by keywords alone while the local model is downloaded and checked.")
        return _("Searching by keywords alone for a few seconds, while the saved settings are checked.")
    done = progress(embedder, base)
    counts = {"embedded": f"{done.embedded:,}", "passages": f"{done.passages:,}"}
    if done.embedded == done.passages:
        return _("Searching by meaning and keywords. Passages: %(passages)s.") % counts
    text = _("Catching up: %(embedded)s of %(passages)s passages are found by meaning, and all by keywords.") % counts
    return f"{text} {embedder.problem}".strip()


@admin.register(Embedder)
class EmbedderAdmin(ConnectionAdmin):
    form = EmbedderForm
    meant_for = {"api_key": ["provider", "base_url"]}
    list_display = ["name", "provider", "model", "address", "status"]
    search_fields = ["name", "model"]
    readonly_fields = ["used_by", "status"]
    advanced_fields = ["query_prefix", "passage_prefix", "batch_size"]
    summary_fields = [*list_display, "searches_tools", *advanced_fields]

    def editable_fieldsets(self, request: HttpRequest, obj: Any) -> Any:
        removal = ["remove_api_key"] if obj and obj.api_key else []
        endpoint = {
            "fields": ["base_url", "model", "api_key", *removal],
            "description": _("Leave these empty for the small model, which is downloaded (220 MB) when you save."),
        }
        return [
            (None, {"fields": ["name", "provider", "searches_tools", *(["status", "used_by"] if obj else [])]}),
            (_("Endpoint"), endpoint),
            (_("Requests"), {"fields": self.advanced_fields}),
        ]

    @admin.display(description=_("base URL"))
    def address(self, embedder: Embedder) -> str:
        return mask_url(embedder.base_url)

    @admin.display(description=_("status"))
    def status(self, embedder: Embedder) -> str:
        return status_of(embedder)

    def test(self, request: HttpRequest, obj: Embedder) -> None:
        level, text = async_to_sync(_tested)(obj)
        messages.add_message(request, level, f"“{obj}” · {text}")


async def _tested(embedder: Embedder) -> tuple[int, Any]:
    vectors = await imported("agents.knowledge.vectors")
    try:
        found, seconds = await vectors.trial(embedder)
    except TimeoutError:
        return messages.WARNING, _("The local model is still being downloaded. Test it again in a few minutes.")
    except vectors.EmbedderError as error:
        return messages.ERROR, str(error)
    facts = {
        "dimensions": len(found.landmark),
        "right": found.matched,
        "asked": len(vectors.PAIRS),
        "ms": seconds * 1000,
    }
    text = _("%(dimensions)d dimensions. It matched %(right)d of %(asked)d test questions. A query took %(ms)d ms.")
    if seconds > vectors.QUERY_SECONDS:
        return messages.WARNING, f"{text % facts} " + _("A search waits only %d seconds.") % vectors.QUERY_SECONDS
    return (messages.SUCCESS if found.matched > len(vectors.PAIRS) / 2 else messages.WARNING), text % facts
