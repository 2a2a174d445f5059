"""Every page route answers twice over: with whole pages for plain forms and links, and with JSON for our script."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from asgiref.sync import iscoroutinefunction, sync_to_async
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_http_methods

from chatproject.accounts.models import User
from conversations.api.auth import logged_in_user
from conversations.refusals import Refusal

USER_HEADER = "X-Page-User"

View = Callable[..., Any]


class PageRequest(HttpRequest):
    user: User


class LoggedOut(Refusal):
    status = 401


def page_view(*methods: str) -> Callable[[View], View]:
    """Require a login and show refusals. A view may be sync, and then runs off the event loop."""

    def decorate(view: View) -> View:
        run = view if iscoroutinefunction(view) else sync_to_async(view)

        @require_http_methods([*methods, "HEAD"] if "GET" in methods else methods)
        @cache_control(no_store=True)  # or Back would show a chat after its owner has logged out
        @wraps(view)
        async def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
            user = await logged_in_user(request)
            if not user and request.method != "POST" and not is_scripted(request):
                return redirect_to_login(request.get_full_path())
            try:
                # A tab may have been open since before somebody else logged in.
                if not user or request.headers.get(USER_HEADER) not in (None, user_key(user)):
                    raise LoggedOut(_("You are no longer logged in."))
                return await run(request, **arguments)
            except Refusal as refusal:
                return await sync_to_async(_refused)(request, refusal, arguments.get("session_id"))

        return guarded

    return decorate


def user_key(user: User) -> str:
    """Names a user to the browser. Ids repeat from one installation to the next at the same address."""
    return salted_hmac("conversations.pages", str(user.pk), algorithm="sha256").hexdigest()[:16]


def is_scripted(request: HttpRequest) -> bool:
    return USER_HEADER in request.headers


def number(request: HttpRequest, name: str) -> int:
    """A count or an id from the query string, or 0."""
    text = request.GET.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 16 else 0


def typed(request: HttpRequest, name: str) -> str:
    """A field as the user typed it. Browsers send each line break as CRLF."""
    return request.POST.get(name, "").replace("\r\n", "\n")


def done(request: HttpRequest, session_id: int) -> HttpResponse:
    return JsonResponse({}) if is_scripted(request) else redirect("chat", session_id)


def dialog(request: HttpRequest, name: str, context: dict[str, Any]) -> HttpResponse:
    template = f"chat/dialogs/{name}.html"
    if is_scripted(request):
        return JsonResponse({"dialog": render_to_string(template, context, request)})
    return render(request, "chat/dialog_page.html", context | {"template": template})


def _refused(request: HttpRequest, refusal: Refusal, session_id: int | None) -> HttpResponse:
    if is_scripted(request):
        return JsonResponse({"error": str(refusal)}, status=refusal.status)
    if refusal.status == 404 and request.method != "POST":
        return render(request, "404.html", status=404)
    context = {"refusal": refusal, "session_id": session_id, "draft": typed(request, "content")}
    return render(request, "chat/refused.html", context, status=refusal.status)
