"""The approvers' inbox, and the page on which they decide a request.

The list has no buttons: it changes while it is open, and a tap could land on a request that nobody has read.
"""

from typing import Any

from asgiref.sync import sync_to_async
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.utils import timezone

from chatproject.core.refusals import Refusal
from chatproject.core.repeats import RepeatKey
from conversations.models import ApprovalRequest
from conversations.pages.chat_list import browser_zone
from conversations.pages.http import PageRequest, form_context, is_scripted, page_view
from conversations.pages.inbox import inbox_count
from conversations.pages.unsent import typed
from conversations.pages.views.reading import shell_page
from conversations.turns.approvers import decide_request
from conversations.turns.requests import MAX_COMMENT_CHARS

MAX_WAITING = 100  # the oldest, and the rest move up as these are decided
MAX_CLOSED = 20


@page_view("GET")
def inbox(request: PageRequest) -> HttpResponse:
    if is_scripted(request) and "count" in request.GET:
        return JsonResponse({"link": _sidebar_link(request)})
    waiting = ApprovalRequest.objects.decidable_by(request.user).select_related("requester")
    closed = ApprovalRequest.objects.addressed_to(request.user).exclude(decided_at=None).order_by("-decided_at", "-pk")
    newest = closed.filter(pk__in=list(closed.values_list("pk", flat=True)[:MAX_CLOSED]))  # ids are quicker to sort
    context = {
        "waiting": waiting[:MAX_WAITING],
        "more": waiting[MAX_WAITING:].count(),
        "closed": {(each.turn_id, each.call_id): each for each in newest.select_related("requester")}.values(),
    }
    return _page(request, "approvals/list.html", context)


@page_view("GET", "POST")
async def approval(request: PageRequest, request_id: int) -> HttpResponse:
    if request.method != "POST":
        return await sync_to_async(_request_page)(request, request_id)
    try:
        approve = "approve" in request.POST and "deny" not in request.POST
        if not approve and "deny" not in request.POST:
            return redirect("approval", request_id)
        await decide_request(request.user, request_id, approve, typed(request, "comment"), RepeatKey.of(request))
    except Refusal as refusal:
        if is_scripted(request):
            raise
        return await sync_to_async(_request_page)(request, request_id, refusal)
    return JsonResponse({}) if is_scripted(request) else redirect("approval", request_id)


def _request_page(request: PageRequest, request_id: int, refusal: Refusal | None = None) -> HttpResponse:
    theirs = ApprovalRequest.objects.addressed_to(request.user)
    asked = theirs.select_related("requester").filter(pk=request_id).first()
    if not asked:
        return _page(request, "approvals/gone.html", {}, status=404)
    is_overdue = asked.state == asked.State.WAITING and asked.expires_at <= timezone.now()  # a sweep is yet to say so
    same_call = ApprovalRequest.objects.filter(turn=asked.turn_id, call_id=asked.call_id)
    context = {
        "asked": asked,
        "state": asked.State.EXPIRED if is_overdue else asked.state,
        "others": same_call.exclude(pk=asked.pk).order_by("pk"),
        "next": ApprovalRequest.objects.decidable_by(request.user).exclude(pk__in=same_call).first(),
        "max_comment_chars": MAX_COMMENT_CHARS,
    }
    if refusal:
        context |= {"refusal": refusal, "unsent": {"comment": typed(request, "comment")}}
    return _page(request, "approvals/request.html", context, refusal.status if refusal else 200)


def _page(request: PageRequest, template: str, context: dict[str, Any], status: int = 200) -> HttpResponse:
    with timezone.override(browser_zone(request)):
        if is_scripted(request):
            html = render_to_string(template, context | form_context(request), request)
            return JsonResponse({"link": _sidebar_link(request), "html": html})
        response = shell_page(request, "approvals/page.html", context | {"template": template})
    response.status_code = status
    return response


def _sidebar_link(request: PageRequest) -> str:
    return render_to_string("approvals/link.html", {"inbox_count": inbox_count(request.user)})
