"""The page that tells a browser without scripts why its form was refused, and offers what was typed again."""

from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from chatproject.core.refusals import NotFound, Refusal
from conversations.models import Session
from conversations.pages import unsent

DIALOGS = ("message_edit", "message_feedback", "chat_rename", "chat_deny")


class LoggedOut(Refusal):
    status = 401


def refused_page(request: HttpRequest, refusal: Refusal, session_id: int | None, is_framed: bool) -> HttpResponse:
    is_chat_gone = isinstance(refusal, NotFound) and _is_gone(request, session_id)
    place = _place(request, None if is_chat_gone else session_id)
    fields = unsent.typed_fields(request)
    context = {
        "refusal": refusal,
        "place": place,
        "fields": fields,
        "hidden_fields": _hidden_fields(request),
        "can_resend": bool(fields or "prompt" in request.POST),
        "is_chat_gone": is_chat_gone,
        "is_framed": is_framed,
        "session_id": session_id,
    }
    if isinstance(refusal, LoggedOut):
        context |= {"can_resend": False, "is_kept": not request.user.is_authenticated and unsent.keep(request, place)}
    elif is_chat_gone:
        context["can_resend"] = "content" in fields and "agent" in request.POST
    elif unsent.came_along(request):
        unsent.keep(request, place)
        context |= {"can_resend": False, "fields": {}}
    return render(request, "chat/refused.html", context, status=refusal.status)


def _is_gone(request: HttpRequest, session_id: int | None) -> bool:
    if not session_id:
        return False
    return not Session.objects.filter(user=request.user.pk, pk=session_id).exists()


def _place(request: HttpRequest, session_id: int | None) -> str:
    """The page that the form was on."""
    if request.resolver_match and request.resolver_match.url_name == "shared_copy":
        return reverse("shared", kwargs=request.resolver_match.kwargs)
    if request.resolver_match and request.resolver_match.url_name == "approval":
        return request.path
    if request.path.startswith(reverse("schedules")):
        return request.path if not request.user.is_authenticated else reverse("schedules")
    is_dialog = request.resolver_match and request.resolver_match.url_name in DIALOGS
    if session_id and is_dialog and not request.user.is_authenticated:
        return _address(request.path, request, "rating")
    return unsent.composer_page(request, session_id)


def _address(path: str, request: HttpRequest, choice: str) -> str:
    value = request.POST.get(choice)
    return f"{path}?{urlencode({choice: value})}" if value else path


def _hidden_fields(request: HttpRequest) -> list[tuple[str, str]]:
    replaced = (*unsent.TYPED_FIELDS, "csrfmiddlewaretoken", "files")
    return [(name, value) for name, values in request.POST.lists() if name not in replaced for value in values]
