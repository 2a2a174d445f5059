"""Starting, stopping and redoing replies."""

import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from asgiref.sync import sync_to_async
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext as _

from agents.files.encodings import language_of
from agents.runtime.parts import QuestionAsked
from chatproject.core.database import query, transact
from chatproject.core.refusals import Refusal
from chatproject.core.repeats import RepeatKey, details_of
from conversations.access import own_chat
from conversations.chats.sessions import usable_agent
from conversations.chats.uploads import check_count, discard_unsent, sees_images, store_upload
from conversations.models import Message, Session, Source
from conversations.pages import unsent
from conversations.pages.hits import hit_url, quote_of
from conversations.pages.http import PageRequest, dialog, done, is_framed, is_scripted, page_view
from conversations.pages.question_forms import QuestionForm
from conversations.pages.unsent import typed
from conversations.turns import actions
from conversations.turns.allowances import withdraw_allowance
from conversations.turns.approvals import AlreadyDecided, Decision, undecided_calls
from conversations.turns.branches import (
    Unconfirmed,
    changes_from,
    current_message,
    fingerprint,
    message_of,
    switch_branch,
)
from conversations.turns.elicitation import Values, answer_with
from conversations.turns.follow import Reader
from conversations.turns.locks import lock_session, refuse_if_running
from conversations.turns.requests import MAX_COMMENT_CHARS
from conversations.turns.start import TurnRequest


@page_view("POST")
async def start(request: PageRequest) -> HttpResponse:
    slug, content = request.POST.get("agent", ""), typed(request, "content")
    if "prompt" in request.POST:  # a suggestion's button, which names its own agent
        slug, _space, content = typed(request, "prompt").partition(" ")
    agent = await query(usable_agent, request.user, slug)
    async with _attachments(request, partial(sees_images, request.user, agent, None)) as ids:
        reader = await _start_turn(request, chat=agent, content=content, attachment_ids=ids)
    session = await query(Session.objects.get, messages=reader.message_id)
    url = reverse("chat", args=[session.pk])
    if is_scripted(request):
        return JsonResponse({"location": url})
    if "prompt" in request.POST:
        unsent.keep(request, reverse("home"))
    return redirect(url)


@page_view("POST")
async def send(request: PageRequest, session_id: int) -> HttpResponse:
    def chat_sees_images() -> bool:
        session = own_chat(request.user, session_id, "agent__llm")
        return sees_images(request.user, session.agent, session)

    content = typed(request, "content")
    if not (content or request.FILES or is_scripted(request) or "attachments" in request.POST):
        # The second half of a double click can land on the next page, whose composer is empty.
        await query(own_chat, request.user, session_id)
        return done(request, session_id)
    async with _attachments(request, chat_sees_images) as ids:
        await _start_turn(request, chat=session_id, content=content, attachment_ids=ids)
    return done(request, session_id)


async def _start_turn(request: PageRequest, **message: Any) -> Reader:
    return await actions.start_turn(
        TurnRequest(user=request.user, source=Source.PAGE, **message), RepeatKey.of(request)
    )


@asynccontextmanager
async def _attachments(request: PageRequest, has_vision: Callable[[], bool]) -> AsyncIterator[list[uuid.UUID]]:
    """The script uploads files beforehand and sends their ids. A plain form sends the files themselves."""
    files, stored = request.FILES.getlist("files"), []
    try:
        ids = [uuid.UUID(text) for text in request.POST.getlist("attachments")]
    except ValueError:
        raise Refusal(_("An attachment is no longer there. Attach it again.")) from None
    check_count(len(ids) + len(files))
    try:
        for file in files:
            vision = await query(has_vision)
            stored.append((await sync_to_async(store_upload)(request.user, file, vision, language_of(request))).pk)
        yield ids + stored
    except Refusal:
        await discard_unsent(stored)
        raise
    await discard_unsent(stored)  # those of a repeat, whose first try brought its own


@page_view("GET", "POST")
async def edit(request: PageRequest, session_id: int, message_id: int) -> HttpResponse:
    if request.method == "POST":
        content, seen = typed(request, "content"), request.POST.get("seen", "")
        with suppress(Unconfirmed):
            await _start_turn(request, chat=session_id, content=content, replaces=message_id, seen=seen)
            return done(request, session_id)
    context = await transact(_replacement, request, session_id, message_id, Message.Role.USER)
    context["content"] = typed(request, "content") if request.method == "POST" else context["message"].content
    return await sync_to_async(dialog)(request, "edit", context)


@page_view("POST")
async def regenerate(request: PageRequest, session_id: int, message_id: int) -> HttpResponse:
    seen = request.POST.get("seen", "")
    with suppress(Unconfirmed):
        await actions.regenerate(request.user, session_id, message_id, Source.PAGE, seen, RepeatKey.of(request))
        return done(request, session_id)
    context = await transact(_replacement, request, session_id, message_id, Message.Role.ASSISTANT)
    return await sync_to_async(dialog)(request, "regenerate", context)


def _replacement(request: PageRequest, session_id: int, message_id: int, role: str) -> dict[str, Any]:
    """What replacing a message means, for the dialog that asks."""
    session, latest = lock_session(request.user, session_id)
    message = current_message(session, message_id, role)
    refuse_if_running(latest)
    changes = changes_from(session, message_id)
    return {"session": session, "message": message, "changes": changes, "seen": fingerprint(changes)}


@page_view("GET", "POST")
async def switch(request: PageRequest, session_id: int, message_id: int) -> HttpResponse:
    if request.method != "POST":
        return await sync_to_async(_switch_dialog)(request, session_id, message_id)
    await switch_branch(request.user, session_id, message_id)
    if search := request.GET.get("q"):
        return redirect(hit_url(session_id, message_id, search))
    if is_scripted(request) or is_framed(request):
        return done(request, session_id)
    return redirect(f"{reverse('chat', args=[session_id])}#message-{message_id}")


def _switch_dialog(request: PageRequest, session_id: int, message_id: int) -> HttpResponse:
    session = own_chat(request.user, session_id)
    message, search = message_of(session, message_id), request.GET.get("q", "")
    context = {"session": session, "message": message, "search": search, "quote": quote_of(message, search)}
    return dialog(request, "switch", context)


@page_view("POST")
async def stop(request: PageRequest, session_id: int) -> HttpResponse:
    await actions.stop(request.user, session_id)
    return done(request, session_id)


@page_view("POST")
async def carry_on(request: PageRequest, session_id: int) -> HttpResponse:
    await actions.continue_reply(request.user, session_id, RepeatKey.of(request))
    return done(request, session_id)


@page_view("POST")
async def decide(request: PageRequest, session_id: int) -> HttpResponse:
    button = next((name for name in ("deny", "approve", "allow") if name in request.POST), "deny")
    call_ids = tuple(request.POST.get(button, "").split("-"))
    return await _decide(request, session_id, Decision(call_ids, approve=button != "deny", remember=button == "allow"))


@page_view("GET", "POST")
async def deny(request: PageRequest, session_id: int, call_ids: str) -> HttpResponse:
    decision = Decision(tuple(call_ids.split("-")), approve=False, reason=typed(request, "comment"))
    if request.method == "POST":
        return await _decide(request, session_id, decision)
    session, latest = await transact(lock_session, request.user, session_id)
    calls = await query(undecided_calls, session, latest, decision)
    context = {"session": session, "calls": calls, "max_chars": MAX_COMMENT_CHARS}
    return await sync_to_async(dialog)(request, "deny", context)


async def _decide(request: PageRequest, session_id: int, decision: Decision) -> HttpResponse:
    try:
        await actions.decide(request.user, session_id, decision)
    except AlreadyDecided as earlier:
        if earlier.approved != decision.approve:
            raise
    return done(request, session_id)


@page_view("POST")
async def ask_again(request: PageRequest, session_id: int, allowance_id: int) -> HttpResponse:
    await withdraw_allowance(request.user, session_id, allowance_id)
    return done(request, session_id)


@page_view("POST")
async def answer(request: PageRequest, session_id: int) -> HttpResponse:
    question_id = request.POST.get("question", "")
    # A question is answered only once, so its id is key enough.
    key = RepeatKey(question_id, tuple(details_of(request)))
    await answer_with(request.user, session_id, question_id, partial(_answered_values, request), key)
    return done(request, session_id)


def _answered_values(request: PageRequest, question: QuestionAsked) -> Values:
    if "decline" in request.POST:
        return None
    form = QuestionForm(question, request.POST)
    if not form.is_valid():
        raise Refusal(" ".join(f"{field.label}: {error}" for field in form for error in field.errors))
    return form.values()
