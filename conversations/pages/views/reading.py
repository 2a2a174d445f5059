"""Pages and what keeps them current. Nothing here changes a chat."""

from typing import Any

from django.conf import settings
from django.db.models import Exists, OuterRef
from django.http import HttpResponse, HttpResponseBase, JsonResponse
from django.middleware.csrf import get_token
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.translation import get_language

from agents.models import Agent
from agents.tools.prompts import agents_with_prompts, draft_has_prompts
from conversations.access import own_chat
from conversations.api.auth import user_key
from conversations.api.sse import EventStream
from conversations.chats.sessions import mark_read
from conversations.models import Budget, Session, Status
from conversations.pages.chat_list import MAX_ROWS, PAGE_SIZE, browser_zone, matching_chats, recent_chats
from conversations.pages.http import PageRequest, form_context, is_scripted, number, page_view
from conversations.pages.inbox import inbox_count
from conversations.pages.live import LiveReply, live_frames
from conversations.pages.transcript import Transcript
from conversations.turns.follow import follow
from conversations.usage.personal import balances_of, warnings_among


@page_view("GET")
def home(request: PageRequest) -> HttpResponse:
    """A new chat, with the agent that was asked for, else the one used last, else the first."""
    has_budget = Exists(Budget.objects.covering(request.user.pk, OuterRef("pk")))
    usable = Agent.objects.usable_by(request.user).select_related("llm").defer("llm__api_key")  # slow to decrypt
    agents = list(usable.annotate(has_budget=has_budget))
    last_used = Session.objects.listed_for(request.user).values_list("agent__slug", flat=True).first()
    wanted = (agent for slug in (request.GET.get("agent"), last_used) for agent in agents if agent.slug == slug)
    limited = [agent.pk for agent in agents if agent.has_budget]
    balances = balances_of(request.user, limited) if limited else []
    context = {
        "agents": agents,
        "agent": next(wanted, agents[0] if agents else None),
        "has_starter_model": any(agent.llm.provider == "local" for agent in agents),
        "with_prompts": agents_with_prompts(agents),
        "warnings": warnings_among(each for each in balances if not each.budget.agent_id),
        "agents_warnings": [
            warning
            for agent_id in limited
            for warning in warnings_among(each for each in balances if each.budget.agent_id == agent_id)
        ],
    }
    return shell_page(request, "chat/home.html", context)


@page_view("GET")
def chat(request: PageRequest, session_id: int) -> HttpResponse:
    session, transcript = _transcript(request, session_id)
    context = {
        "session": session,
        "agent": session.agent,
        "transcript": transcript,
        "budget_warnings": _chat_warnings(request, session, transcript),
        "has_starter_model": session.agent.llm.provider == "local" and not session.uses_draft,
        "with_prompts": draft_has_prompts(session.agent)
        if session.uses_draft
        else agents_with_prompts([session.agent]),
    }
    return shell_page(request, "chat/chat.html", context)


@page_view("GET")
def frame(request: PageRequest, session_id: int) -> HttpResponse:
    """The messages alone. Without scripts they must reload to show a reply, which would wipe the composer."""
    session, transcript = _transcript(request, session_id)
    return render(request, "chat/frame.html", {"session": session, "transcript": transcript, "is_framed": True})


@page_view("GET")
def messages(request: PageRequest, session_id: int) -> HttpResponse:
    """A page of messages, without the HTML of those whose version the caller says it has."""
    session, transcript = _transcript(request, session_id)
    known = request.GET.getlist("have")
    entries = [
        {
            "id": each.message.pk,
            "parent": each.message.parent_id,
            "html": None if each.version in known else each.html(),
        }
        for each in transcript.entries
    ]
    place = {"has_more": transcript.has_more, "before": transcript.before, "later": transcript.later}
    budgets = _chat_warnings(request, session, transcript)
    around = {"title": session.display_title, "tab_title": transcript.tab_title, "allowances": transcript.allowances()}
    return JsonResponse({"messages": entries, "budgets": budgets, **around, **place})


@page_view("GET")
async def stream(request: PageRequest, session_id: int) -> HttpResponseBase:
    if not (reader := await follow(request.user, session_id)):
        return HttpResponse(status=204)
    context = {"session_id": session_id, "csrf_token": get_token(request), "status": Status.RUNNING}
    return EventStream(request, live_frames(reader, LiveReply(context, get_language())))


@page_view("GET")
def chats(request: PageRequest) -> HttpResponse:
    offset, limit = number(request, "offset"), min(max(number(request, "limit"), PAGE_SIZE), MAX_ROWS)
    if search := request.GET.get("q", "").strip():
        found = matching_chats(request.user, search, offset, limit)
    else:
        found = recent_chats(request.user, browser_zone(request), offset, limit)
    if is_scripted(request):
        context = {"chats": found, "current_id": number(request, "current")}
        return JsonResponse({"html": render_to_string("chat/chat_list.html", context)})
    return shell_page(request, "chat/chats.html", {"found": found})


def _transcript(request: PageRequest, session_id: int) -> tuple[Session, Transcript]:
    session = own_chat(request.user, session_id, "agent__llm", ask_for_budgets=True)
    mark_read(session)
    return session, Transcript(request, session)


def _chat_warnings(request: PageRequest, session: Session, transcript: Transcript) -> str:
    if not (session.has_budget and transcript.is_open):
        return ""
    warnings = warnings_among(balances_of(request.user, [session.agent_id]))
    return render_to_string("chat/budget_warnings.html", {"warnings": warnings})


def shell_page(request: PageRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    """A page with the sidebar."""
    shell = {
        "chats": recent_chats(request.user, browser_zone(request)),
        "inbox_count": inbox_count(request.user),
        "user_key": user_key(request.user),
        "max_upload_bytes": settings.MAX_UPLOAD_BYTES,
    }
    return render(request, template, shell | form_context(request) | context)
