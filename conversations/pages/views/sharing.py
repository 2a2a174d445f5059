"""The owner's preview and list of shares, and the page that a reader opens."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

from asgiref.sync import sync_to_async
from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from agents.runtime.parts import Part, load_parts
from agents.runtime.reply import Reply
from chatproject.accounts.models import User
from chatproject.core.addresses import public_origin
from chatproject.core.database import query
from chatproject.core.refusals import NotFound, Refusal
from chatproject.core.repeats import RepeatKey
from conversations.access import own_chat
from conversations.api.auth import TokenOrCookie, ask_for_login, user_key
from conversations.api.downloads import Download, download_view
from conversations.chats.sources import SourceList
from conversations.markdown import link_footnotes
from conversations.models import Attachment, SharedExchange, Status
from conversations.pages import unsent
from conversations.pages.blocks import render_blocks
from conversations.pages.chat_list import browser_zone
from conversations.pages.http import PageRequest, number, page_view
from conversations.pages.views.files import download_of
from conversations.sharing.copies import copy_share, may_copy
from conversations.sharing.redaction import Choices
from conversations.sharing.shares import ReadersView, open_share, revoke, share_chat, shares_of
from conversations.sharing.snapshots import take_snapshot

EXCHANGES_PER_PAGE = 25
SHARES_PER_PAGE = 50


@page_view("GET", "POST")
def share(request: PageRequest, session_id: int) -> HttpResponse:
    """The address says what is previewed, and the form posts to it, with the digest of what it showed."""
    choices, last_id = Choices("tools" in request.GET, "files" in request.GET), number(request, "last")
    if request.method != "POST":
        return _preview(request, session_id, choices, last_id)
    title, seen = request.POST.get("name", ""), request.POST.get("seen") or "nothing"
    if "preview" in request.POST:  # other choices. The title stays out of the address, which proxies log
        unsent.hold(request, user_key(request.user), request.path, {"name": title})
        return redirect(request.get_full_path())
    try:
        made = share_chat(
            request.user, session_id, choices, title, last_id=last_id, seen=seen, key=RepeatKey.of(request)
        )
    except Refusal as refusal:
        return _preview(request, session_id, choices, last_id, refusal)
    messages.success(request, _("The link is ready. Anybody who has it and is logged in can read this snapshot."))
    return redirect(f"{reverse('shares')}?chat={made.session_id}")


def _preview(
    request: PageRequest, session_id: int, choices: Choices, last_id: int, refusal: Refusal | None = None
) -> HttpResponse:
    session = own_chat(request.user, session_id, "agent")
    context: dict[str, Any] = {"session": session, "links": session.shares.count()}
    try:
        snapshot = take_snapshot(session, choices, last_id)
    except NotFound:
        raise
    except Refusal as obstacle:
        return _render(request, "preview", context | {"refusal": obstacle}, obstacle.status)
    typed = request.POST or unsent.take_back(request, request.user)
    place = request.GET.copy()
    place["last"] = str(snapshot.last_id)  # so that a choice, or the next page, shows the same branch
    page = Paginator(snapshot.exchanges, EXCHANGES_PER_PAGE).get_page(request.GET.get("page"))
    context |= {
        "snapshot": snapshot,
        "refusal": refusal,
        "name": typed.get("name", snapshot.title),
        "has_moved_on": snapshot.last_id != session.messages.current().values_list("pk", flat=True).last(),
        **_transcript(page, place, lambda exchange: load_parts(exchange.parts), snapshot.agent_name),
    }
    return _render(request, "preview", context, refusal.status if refusal else 200)


@page_view("GET")
def shares(request: PageRequest) -> HttpResponse:
    """All of the user's shares, or those of one chat."""
    found, session = shares_of(request.user), None
    if session_id := number(request, "chat"):
        session = own_chat(request.user, session_id)
        found = found.filter(session=session)
    page = Paginator(found, SHARES_PER_PAGE).get_page(request.GET.get("page"))
    context = {"page": page, "place": request.GET, "session": session, "origin": public_origin(request)}
    return _render(request, "list", context)


@page_view("POST")
def unshare(request: PageRequest, session_id: int) -> HttpResponse:
    revoke(request.user, session_id, number(request, "share"))
    messages.success(request, _("The link is revoked."))
    return redirect(reverse("shares") + (f"?chat={session_id}" if "chat" in request.GET else ""))


@require_safe
@never_cache
async def shared(request: HttpRequest, key: str) -> HttpResponseBase:
    if user := await TokenOrCookie()(request):
        return await sync_to_async(_shared_page)(request, user, key)
    return ask_for_login(request, request.get_full_path())


def _shared_page(request: HttpRequest, reader: User, key: str) -> HttpResponse:
    try:
        share = open_share(key)
    except NotFound as refusal:
        return _render(request, "gone", {"refusal": refusal}, 404)
    view = ReadersView(reader, share.file_ids, partial(_file_url, key))
    page = Paginator(share.exchanges.all(), EXCHANGES_PER_PAGE).get_page(request.GET.get("page"))
    context = {
        "share": share,
        "may_copy": may_copy(reader, share),
        "is_own": share.session.user == reader,
        **_transcript(page, request.GET, view.parts_of, share.agent_name, key),
    }
    return _render(request, "shared", context)


def _file_url(key: str, file_id: str) -> str:
    return reverse("shared_file", args=[key, file_id])


@download_view
async def file(user: User, key: str, attachment_id: uuid.UUID) -> Download:
    return await download_of(await query(_shared_file, key, attachment_id))


def _shared_file(key: str, attachment_id: uuid.UUID) -> Attachment:
    share = open_share(key)
    found = Attachment.objects.defer("text").filter(session=share.session_id, pk=attachment_id).first()
    if not found or str(attachment_id) not in share.file_ids:
        raise NotFound
    return found


@page_view("POST")
async def copy(request: PageRequest, key: str) -> HttpResponse:
    return redirect("chat", await copy_share(request.user, key, RepeatKey.of(request)))


def _transcript(
    page: Page,
    place: QueryDict,
    parts_of: Callable[[SharedExchange], list[Part]],
    agent_name: str,
    share_key: str = "",
) -> dict[str, Any]:
    """Without a `share_key`, files are served as their owner's."""
    context = {"status": Status.COMPLETE, "share_key": share_key, "agent_name": agent_name}
    rendered = []
    for position, exchange in enumerate(page):
        parts = parts_of(exchange)
        own = {"exchange": exchange, "blocks": render_blocks(parts, context), "sources": SourceList.of(Reply(parts))}
        html = render_to_string("sharing/exchange.html", context | own)
        rendered.append(SafeString(link_footnotes(html, f"reply-{position}")))
    return {"exchanges": rendered, "page": page, "place": place}


def _render(request: HttpRequest, name: str, context: dict[str, Any], status: int = 200) -> HttpResponse:
    with timezone.override(browser_zone(request)):
        return render(request, f"sharing/{name}.html", context, status=status)
