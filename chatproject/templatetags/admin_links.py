import re
from typing import Any
from urllib.parse import urlsplit

from django import template
from django.http import HttpRequest
from django.urls import Resolver404, is_valid_path, resolve, reverse
from django.utils.html import format_html
from django.utils.safestring import mark_safe
from django.utils.translation import gettext as _

register = template.Library()

_LINK = re.compile(r'<a [^>]*?href="(?P<url>/[^"]*)"[^>]*>(?P<label>.*?)</a>', re.DOTALL)
_DJANGO_STYLES = re.compile(r'<link [^>]*/admin/css/(forms|changelists|dashboard)\.css"[^>]*>')
_VIEWING_ROUTES = ("_change", "_changelist", "_history")


@register.filter
def without_closed_links(html: str, request: HttpRequest) -> str:
    """Leaves only the label of each link to an admin page that this user may not see.

    Django links related rows, lookups and recent actions without asking. `html` must be a template's own output.
    """

    def kept(link: re.Match[str]) -> str:
        return link["label"] if _is_closed(link["url"], request) else link[0]

    return mark_safe(_LINK.sub(kept, html))


@register.filter
def by_section(breadcrumbs: str, menu: Any) -> str:
    """Names the front page and the page's section as the menu does. Django's templates say "Home" and the app."""
    section = next((group for group in menu or () if group["is_current"]), None)

    def renamed(link: re.Match[str]) -> str:
        if link["url"] == reverse("admin:index"):
            return format_html('<a href="{}">{}</a>', link["url"], _("Overview"))
        if section and _is_of_an_app(link["url"]):
            return format_html('<a href="{}">{}</a>', section["app_url"], section["name"])
        return link[0]

    return mark_safe(_LINK.sub(renamed, breadcrumbs))


@register.filter
def without_django_styles(html: str) -> str:
    """admin.css imports these into a layer below our own rules. Linked again, they would outrank those."""
    return mark_safe(_DJANGO_STYLES.sub("", html))


def _is_of_an_app(url: str) -> bool:
    route = is_valid_path(url)
    return bool(route and route.url_name == "app_list")


def _is_closed(url: str, request: HttpRequest) -> bool:
    try:
        route = resolve(urlsplit(url).path)
    except Resolver404:
        return False
    model_admin = getattr(route.func, "model_admin", None)
    if not model_admin or not (route.url_name or "").endswith(_VIEWING_ROUTES):
        return False
    return not model_admin.has_view_or_change_permission(request)
