"""Every page route answers twice over: with whole pages for plain forms and links, and with JSON for our script."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from asgiref.sync import iscoroutinefunction, sync_to_async
from csp.utils import build_policy
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.middleware.csrf import get_token
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.utils.translation import gettext as _
from django.views import csrf
from django.views.decorators.cache import cache_control, never_cache
from django.views.decorators.http import require_http_methods

from chatproject.accounts.models import User
from chatproject.admin import held_forms
from chatproject.core.refusals import NotYet, Refusal
from conversations.api.auth import USER_HEADER, is_our_origin, logged_in_user, page_owner
from conversations.api.errors import with_headers_of
from conversations.pages import unsent
from conversations.pages.refused import LoggedOut, refused_page

View = Callable[..., Any]
KEPT_FORMS = ("schedule", "chat_", "message_", "approval")  # how the names of their routes begin


class PageRequest(HttpRequest):
    user: User


class ExpiredForm(Refusal):
    status = 403


def page_view(*methods: str) -> Callable[[View], View]:
    """Require a login and show refusals. A view may be sync, and then runs off the event loop."""

    def decorate(view: View) -> View:
        run = view if iscoroutinefunction(view) else sync_to_async(view)

        @require_http_methods([*methods, "HEAD"] if "GET" in methods else methods)
        @cache_control(no_store=True)  # or Back would show a chat after its owner has logged out
        @wraps(view)
        async def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
            user = await logged_in_user(request)
            if not user and request.method != "POST" and not is_scripted(request) and not is_framed(request):
                return redirect_to_login(request.get_full_path())
            try:
                if not user:
                    raise _logged_out()
                response = await run(request, **arguments)
                if unsent.came_along(request):
                    await sync_to_async(unsent.put_back)(request, arguments["session_id"])
            except Refusal as refusal:
                refused = await sync_to_async(_refused)(request, refusal, arguments.get("session_id"))
                response = with_headers_of(refusal, refused)
            return _allow_own_frame(request, response)

        return guarded

    return decorate


@never_cache
def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponseBase:
    """A login in another tab outdates the token in every open form. The chat's forms get their text back."""
    if to_its_page := held_forms.hold(request):  # a form of the admin
        return to_its_page
    match = request.resolver_match
    if not match or not (match.url_name or "").startswith(KEPT_FORMS) or not _is_from_our_page(request):
        return csrf.csrf_failure(request, reason)
    get_token(request)  # sets the cookie, if that was missing
    user = page_owner(request)
    refusal: Refusal = ExpiredForm(_("That form has expired, so nothing was changed. Try again."))
    if not user or unsent.is_by_somebody_else(request, user):
        refusal = _logged_out()
    response = _refused(request, refusal, match.kwargs.get("session_id"))
    return _allow_own_frame(request, response)


def _is_from_our_page(request: HttpRequest) -> bool:
    if request.headers.get("Sec-Fetch-Site") == "same-origin":  # sent only over HTTPS or loopback
        return True
    return is_our_origin(request.headers.get("Origin", ""), request.get_host())


def _logged_out() -> LoggedOut:
    return LoggedOut(_("You are no longer logged in."))


def is_framed(request: HttpRequest) -> bool:
    """Whether the answer goes into the frame in which a page without scripts shows a running reply."""
    if request.method == "POST":
        return "framed" in request.POST
    return request.resolver_match is not None and request.resolver_match.url_name == "chat_frame"


def _allow_own_frame(request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
    if is_framed(request):
        response["Content-Security-Policy"] = build_policy(replace={"frame-ancestors": ["'self'"]})
        response["X-Frame-Options"] = "SAMEORIGIN"
    return response


def is_scripted(request: HttpRequest) -> bool:
    return USER_HEADER in request.headers


def number(request: HttpRequest, name: str) -> int:
    """A count or an id from the query string, or 0."""
    text = request.GET.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 16 else 0


def done(request: HttpRequest, session_id: int) -> HttpResponse:
    if is_scripted(request):
        return JsonResponse({})
    return redirect("chat_frame" if is_framed(request) else "chat", session_id)


def form_context(request: PageRequest) -> dict[str, Any]:
    """For a page with a form that the user types in."""
    return {"author": unsent.author_mark(request.user), "unsent": unsent.take_back(request, request.user)}


def dialog(request: PageRequest, name: str, context: dict[str, Any]) -> HttpResponse:
    template = f"chat/dialogs/{name}.html"
    context = context | form_context(request)
    if is_scripted(request):
        return JsonResponse({"dialog": render_to_string(template, context, request)})
    return render(request, "chat/dialog_page.html", context | {"template": template, "is_framed": is_framed(request)})


def _refused(request: HttpRequest, refusal: Refusal, session_id: int | None) -> HttpResponse:
    if is_scripted(request):
        answer = {"error": str(refusal)}
        if isinstance(refusal, NotYet):
            answer["while"] = refusal.reply_status
        return JsonResponse(answer, status=refusal.status)
    if refusal.status == 404 and request.method != "POST" and not is_framed(request):
        return render(request, "404.html", status=404)
    return refused_page(request, refusal, session_id, is_framed(request))
