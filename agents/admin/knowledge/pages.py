"""The pages of a knowledge base: its files, one file's text, and a trial search."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from asgiref.sync import async_to_sync
from django.conf import settings
from django.core.paginator import Paginator
from django.db.models import Count, QuerySet
from django.db.models.functions import Substr
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from agents import dependencies
from agents.admin.embedders import status_of
from agents.files import encodings
from agents.knowledge import zips
from agents.knowledge.failures import why_failed
from agents.knowledge.search import MAX_QUERY_CHARS, search
from agents.models import Document, KnowledgeBase
from chatproject.core.database import release_connection
from chatproject.core.refusals import NotFound, Unavailable
from chatproject.core.storage import open_file
from chatproject.core.text import storable

FILES_PER_PAGE = 100
CHARS_PER_PAGE = 50_000
TEMPLATES = "admin/agents/knowledgebase"

Status = Document.Status
SHOWN_STATUSES = (Status.READY, Status.READING, Status.WAITING, Status.FAILED)


def files_url(base: KnowledgeBase) -> str:
    return reverse("admin:agents_knowledgebase_files", args=[base.pk])


def to_files(base: KnowledgeBase) -> HttpResponseRedirect:
    return HttpResponseRedirect(files_url(base))


def to_document(document: Document) -> HttpResponseRedirect:
    return HttpResponseRedirect(reverse("admin:agents_knowledgebase_document", args=[document.base_id, document.pk]))


def counts_by_base(documents: QuerySet[Document]) -> dict[int, dict[Status, int]]:
    counts: dict[int, dict[Status, int]] = defaultdict(lambda: dict.fromkeys(SHOWN_STATUSES, 0))
    for base_id, status, count in documents.values_list("base", "status").annotate(Count("pk")):
        if status in SHOWN_STATUSES:
            counts[base_id][Status(status)] = count
    return counts


def files(request: HttpRequest, base: KnowledgeBase) -> HttpResponse:
    status, words = request.GET.get("status", ""), storable(request.GET.get("name", "")).strip()[:200]
    documents = base.documents.present().filter(title__icontains=words)
    if status in SHOWN_STATUSES:
        documents = documents.filter(status=status)
    page = Paginator(documents.order_by("title", "pk"), FILES_PER_PAGE).get_page(request.GET.get("page"))
    counts = counts_by_base(base.documents.all())[base.pk]
    context = {
        "title": base.name,
        "users": dependencies.users_of(base),
        "meaning": base.embedder and status_of(base.embedder, base),
        "page": page,
        "rows": _described(base, list(page)),
        "status": status,
        "words": words,
        "counts": [(each, count) for each, count in counts.items() if count or each == status],
        "total": sum(counts.values()),
        "pending": counts[Status.WAITING] + counts[Status.READING],
        "done": counts[Status.READY] + counts[Status.FAILED],
        "failed": counts[Status.FAILED],
        "limits": _limits(),
    }
    return TemplateResponse(request, f"{TEMPLATES}/files.html", context)


def _limits() -> dict[str, int]:
    request_bytes = settings.MAX_REQUEST_BYTES - 2**14  # less what a form adds to a file
    return {
        "file_bytes": min(settings.MAX_UPLOAD_BYTES, request_bytes),
        "request_bytes": request_bytes,
        "request_files": settings.DATA_UPLOAD_MAX_NUMBER_FILES,
        "zip_files": zips.MAX_FILES,
    }


def _described(base: KnowledgeBase, documents: Sequence[Any]) -> Sequence[Any]:
    """Adds what notes.html shows."""
    unready = [document.title for document in documents if document.status != Status.READY]
    answering = set(base.documents.ready().filter(title__in=unready).values_list("title", flat=True))
    for document in documents:
        document.failure = why_failed(document) if document.status == Status.FAILED else ""
        document.encoding_label = encodings.label(document.encoding)
        document.has_stand_in = document.status != Status.READY and document.title in answering
    return documents


def find_document(base: KnowledgeBase, document_id: int) -> Document:
    if not (found := base.documents.present().filter(pk=document_id).first()):
        raise NotFound(_("That file has been deleted or replaced."))
    return found


def document(request: HttpRequest, base: KnowledgeBase, document_id: int) -> HttpResponse:
    (found,) = _described(base, [find_document(base, document_id)])
    page = Paginator(range(found.char_count), CHARS_PER_PAGE).get_page(request.GET.get("page"))
    part = Substr("text", (page.number - 1) * CHARS_PER_PAGE + 1, CHARS_PER_PAGE)
    context = {
        "title": found.title,
        "document": found,
        "suffix": PurePosixPath(found.title).suffix,
        "is_pending": found.status in (Status.WAITING, Status.READING),
        "page": page,
        "text": Document.objects.filter(pk=found.pk).values_list(part, flat=True).first(),
        "encoding_form": _encoding_form(found),
    }
    return TemplateResponse(request, f"{TEMPLATES}/document.html", context)


def _encoding_form(document: Document) -> encodings.EncodingForm | None:
    current = document.chosen_encoding or document.encoding
    if not current:
        return None
    try:
        with open_file(document.file.name) as original:
            return encodings.EncodingForm(original, current)
    except (FileNotFoundError, Unavailable):
        return None


def trial_search(request: HttpRequest, base: KnowledgeBase) -> HttpResponse:
    query = storable(request.GET.get("query", "")).strip()[:MAX_QUERY_CHARS]
    release_connection()
    hits = async_to_sync(search)(query, bases=[base.pk]) if query else []
    context = {
        "title": _("Try a search"),
        "query": query,
        "hits": [(hit, hit.start // CHARS_PER_PAGE + 1) for hit in hits],
        "pending": base.documents.pending().count(),
    }
    return TemplateResponse(request, f"{TEMPLATES}/search.html", context)
