"""What the routes that hand a user their own files have in common."""

import asyncio
from collections.abc import AsyncIterator, Callable
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from django.core.files import File
from django.db.models.fields.files import FieldFile
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.utils.http import content_disposition_header, url_has_allowed_host_and_scheme
from django.views.decorators.http import require_safe

from agents.files.names import safe_name
from chatproject.core.refusals import NotFound, Unavailable
from chatproject.core.storage import open_file, page_files
from conversations.api.auth import TokenOrCookie, ask_for_login

View = Callable[..., Any]

CHUNK_BYTES = 256 * 1024


def download_view(view: View) -> View:
    """Calls `view` with the user, known by token or cookie, in place of the request."""

    @require_safe
    @wraps(view)
    async def authenticated(request: HttpRequest, **route: Any) -> HttpResponseBase:
        if user := await TokenOrCookie()(request):
            try:
                return await view(user, **route)
            except NotFound:
                raise Http404 from None
            except Unavailable as refusal:
                return HttpResponse(str(refusal), "text/plain; charset=utf-8", refusal.status)
        return ask_for_login(request, _place_after_login(request))

    return authenticated


def _place_after_login(request: HttpRequest) -> str:
    """The page that had the link. Going on to the download itself would leave the login form on the screen."""
    referrer = request.headers.get("Referer", "")
    if url_has_allowed_host_and_scheme(referrer, request.get_host()):
        return urlsplit(referrer)._replace(scheme="", netloc="").geturl()
    return request.get_full_path()


class Download(StreamingHttpResponse):
    """Untrusted content, which a browser may neither run, nor guess the type of, nor show to another site."""

    def __init__(self, chunks: AsyncIterator[bytes], name: str, content_type: str, *, inline: bool = False) -> None:
        headers = {
            "Content-Disposition": content_disposition_header(not inline, safe_name(name)),
            "Content-Security-Policy": "default-src 'none'; sandbox",
            "Cross-Origin-Resource-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "private, no-store",
            "Vary": "Authorization, Cookie",
        }
        super().__init__(chunks, content_type=content_type, headers=headers)


async def stored_file(file: FieldFile, name: str, content_type: str, *, inline: bool = False) -> Download:
    try:
        opened = await page_files.query(open_file, file.name)
    except FileNotFoundError:
        raise NotFound from None
    response = Download(_chunks(opened), name, content_type, inline=inline)
    response["Content-Length"] = await asyncio.to_thread(lambda: opened.size)
    return response


async def _chunks(file: File) -> AsyncIterator[bytes]:
    # Under ASGI, Django's FileResponse reads the whole file into memory first.
    with file:
        while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
            yield chunk
