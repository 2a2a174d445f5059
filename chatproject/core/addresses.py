"""Absolute addresses of our own pages, and the way to another site that sends people back to one."""

from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string


def public_url(request: HttpRequest, path: str) -> str:
    """An address that works for anybody, whichever host this request came to."""
    if settings.PUBLIC_URL:
        return settings.PUBLIC_URL + path
    return request.build_absolute_uri(path)


def public_origin(request: HttpRequest) -> str:
    return public_url(request, "/").removesuffix("/")


def is_posted_from_elsewhere(request: HttpRequest) -> bool:
    """Whether the browser is at another address than PUBLIC_URL. A proxy can rewrite Host, but leaves Origin alone."""
    origin = request.headers.get("Origin", settings.PUBLIC_URL)
    return bool(settings.PUBLIC_URL) and origin != settings.PUBLIC_URL


def leave_for(url: str) -> HttpResponse:
    """Not a redirect: browsers apply a policy's form-action to the redirects that follow a form."""
    page = render_to_string("account/leaving.html", {"url": url, "host": urlsplit(url).netloc})
    return HttpResponse(page, headers={"Refresh": f"0; url={url}"})
