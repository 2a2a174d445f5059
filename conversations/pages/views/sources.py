"""Opens a source: its passage among the text around it, and the original file."""

import uuid
from dataclasses import dataclass

from django.db.models.functions import Length, Substr
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.urls.converters import IntConverter, StringConverter, UUIDConverter
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from agents.knowledge.index import page_at
from agents.models import Document
from agents.runtime.sources import Source
from chatproject.accounts.models import User
from chatproject.core.database import query
from chatproject.core.refusals import NotFound
from conversations.access import readable_bases
from conversations.api.auth import TokenOrCookie, ask_for_login
from conversations.api.downloads import Download, download_view, stored_file
from conversations.models import Attachment
from conversations.pages.http import number

AROUND_CHARS = 2000  # on each side, at first
MAX_AROUND_CHARS = 128_000
MAX_PASSAGE_CHARS = 20_000
PDF = "application/pdf"


class HolderConverter(StringConverter):
    regex = f"[0-9]{{1,15}}|{UUIDConverter.regex}"  # a base's id, or an attachment's


class OffsetConverter(IntConverter):
    regex = "[0-9]{1,9}"  # PostgreSQL's SUBSTRING takes 32 bits


class Gone(NotFound):
    """The user could read the document, which has been replaced or deleted."""


@dataclass(frozen=True)
class Excerpt:
    before: str
    passage: str
    after: str
    is_at_start: bool
    is_at_end: bool


@require_safe
@cache_control(no_store=True)
async def passage(request: HttpRequest, holder: str, document_id: int, start: int, end: int) -> HttpResponseBase:
    if user := await TokenOrCookie()(request):
        return await query(_passage_page, request, user, holder, document_id, start, end)
    return ask_for_login(request, request.get_full_path() + "#passage")


@download_view
async def original(user: User, holder: str, document_id: int) -> Download:
    document, attachment = await query(_readable, user, holder, document_id)
    file = attachment.file if attachment else document.file
    if document.media_type != PDF:
        return await stored_file(file, document.file_name, "application/octet-stream")
    response = await stored_file(file, document.file_name, PDF, inline=True)
    # Some browsers show no PDF in a sandbox. Their viewers run a PDF's scripts apart from any site, and `nosniff`
    # keeps the file from being taken for anything else.
    response["Content-Security-Policy"] = "default-src 'none'; object-src 'self'; frame-ancestors 'none'"
    return response


def _passage_page(
    request: HttpRequest, user: User, holder: str, document_id: int, start: int, end: int
) -> HttpResponse:
    around = min(number(request, "around") or AROUND_CHARS, MAX_AROUND_CHARS)
    try:
        document, attachment = _readable(user, holder, document_id)
        excerpt = _excerpt(document, start, end, around)
    except Gone:
        return render(request, "chat/passage_gone.html", status=410)
    except NotFound:
        return render(request, "404.html", status=404)
    page = page_at(document.pages, start)
    kind = document.pages[0]["kind"] if page else "page"
    is_pdf = document.media_type == PDF
    original_url = reverse("source_original", args=[holder, document_id]) if attachment or document.file else ""
    if original_url and is_pdf and page:
        original_url += f"#page={page}"
    context = {
        "source": Source(title=document.title, url=original_url, page=page, page_kind=kind),
        "is_pdf": is_pdf,
        "excerpt": excerpt,
        "warning": attachment.warning if attachment else document.unread,
        "wider": around * 4 if around < MAX_AROUND_CHARS else None,
    }
    return render(request, "chat/passage.html", context)


def _readable(user: User, holder: str, document_id: int) -> tuple[Document, Attachment | None]:
    """Access is settled by the holder alone, so that a stranger cannot tell which documents exist."""
    documents, attachment = Document.objects.ready().defer("text").filter(pk=document_id), None
    if holder.isdecimal():
        if not readable_bases(user).filter(pk=int(holder)).exists():
            raise NotFound
        documents = documents.filter(base=int(holder))
    else:
        attachments = Attachment.objects.filter(session__is_deleted=False).defer("text")
        attachment = attachments.get_owned(user, uuid.UUID(holder))
        documents = documents.filter(attachment=attachment)
    if not (document := documents.first()):
        raise Gone
    return document, attachment


def _excerpt(document: Document, start: int, end: int, around: int) -> Excerpt:
    if not 0 < end - start <= MAX_PASSAGE_CHARS:
        raise NotFound
    first = max(start - around, 0)
    row = Document.objects.filter(pk=document.pk)
    found = row.values_list(Substr("text", first + 1, end + around - first), Length("text")).first()
    if not found or end > found[1]:
        raise NotFound
    text, length = found
    before, after = text[: start - first], text[end - first :]
    is_at_start, is_at_end = first == 0, end + around >= length
    # Whole lines, unless that leaves nothing.
    if not is_at_start:
        before = before.partition("\n")[2].lstrip("\n") or before
    if not is_at_end:
        after = after.rpartition("\n")[0].rstrip() or after
    return Excerpt(before, text[start - first : end - first], after, is_at_start, is_at_end)
