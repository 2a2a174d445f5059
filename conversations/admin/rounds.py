"""The page that shows what a model was sent, and the export of all rounds."""

import json
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _

from agents.llm.registry import describe
from chatproject.admin.pages import admin_page
from conversations.access import may_read
from conversations.admin.readings import log_turn_reading
from conversations.api.downloads import Download
from conversations.models import Reading, Round, Turn
from conversations.turns.recovery import interrupt_abandoned
from conversations.usage import sent
from conversations.usage.division import division_of
from conversations.usage.selection import Selection
from conversations.usage.spreadsheet import csv_chunks


def export(request: HttpRequest) -> HttpResponseBase:
    if not request.user.has_perm("conversations.view_dailyusage"):
        raise PermissionDenied
    selection = Selection(request.GET)
    if selection.problems:
        return HttpResponseBadRequest("\n".join(selection.problems), content_type="text/plain; charset=utf-8")
    interrupt_abandoned(Turn.objects.all())
    return Download(csv_chunks(selection), "usage-{}-to-{}.csv".format(*selection.period), "text/csv; charset=utf-8")


def round_page(request: HttpRequest, turn_id: int, number: int) -> HttpResponse:
    if not request.user.has_perm("conversations.view_turn"):
        raise PermissionDenied
    rounds = Round.objects.select_related("turn__session", "turn__message")
    round_ = get_object_or_404(rounds, turn__pk=turn_id, number=number)
    turn = round_.turn
    context: dict[str, Any] = {
        "title": _("Round %(number)s of turn %(turn)s") % {"number": number, "turn": turn},
        "round": round_,
        "numbers": turn.rounds.order_by("number").values_list("number", flat=True),
    }
    if turn.session and turn.message and not turn.session.is_deleted:
        if not may_read(request, turn.session):
            raise PermissionDenied
        log_turn_reading(request, turn, Reading.REQUEST)
        context["error"] = next((each.error for each in turn.message.reply.rounds if each.number == number), "")
        if stored := turn.message.sent_requests.filter(number=number).first():
            context |= _laid_out(sent.load(turn.session.pk, stored.digest), round_.prompt_tokens)
    return admin_page(request, Turn, "admin/conversations/round.html", context)


def _laid_out(body: dict[str, Any], prompt_tokens: int) -> dict[str, Any]:
    view = describe(body)
    return {
        "division": division_of(view, prompt_tokens),
        "tools": [(name, _json(tool)) for name, tool in view.tools],
        "sent_messages": [_message(dict(message)) for message in view.messages],
        "parameters": _json(view.parameters),
    }


def _message(message: dict[str, Any]) -> tuple[str, str, str]:
    """Who speaks, their plain text, and all the other fields."""
    role = message.pop("role", None) or message.get("type", "")
    text = message.pop("content") if isinstance(message.get("content"), str) else ""
    return role, text, _json(message) if message else ""


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)
