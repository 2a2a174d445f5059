"""Starting, stopping and redoing replies."""

import hashlib
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from asgiref.sync import sync_to_async
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext as _

from agents.database import query, transact
from conversations.attachments.uploads import MAX_ATTACHMENTS, sees_images, store_upload
from conversations.branches import changes_from, current_message, message_of, switch_branch
from conversations.models import Attachment, Message, Session, Source
from conversations.pages.http import PageRequest, dialog, done, is_scripted, page_view, typed
from conversations.pages.question_forms import QuestionForm
from conversations.refusals import Refusal, TooLarge
from conversations.sessions import usable_agent
from conversations.turns import actions
from conversations.turns.locking import lock_session, refuse_if_running
from conversations.turns.preparing import Question
from conversations.turns.questions import answer_question, open_question


@page_view("POST")
async def start(request: PageRequest) -> HttpResponse:
    agent = await query(usable_agent, request.user, request.POST.get("agent", ""))
    async with _question(request, partial(sees_images, request.user, agent, None)) as question:
        reader = await actions.start_chat(request.user, agent, question, Source.PAGE)
    session = await query(Session.objects.get, messages=reader.message_id)
    url = reverse("chat", args=[session.pk])
    return JsonResponse({"location": url}) if is_scripted(request) else redirect(url)


@page_view("POST")
async def send(request: PageRequest, session_id: int) -> HttpResponse:
    def chat_sees_images() -> bool:
        session = Session.objects.get_owned(request.user, session_id, "agent__llm")
        return sees_images(request.user, session.agent, session)

    async with _question(request, chat_sees_images) as question:
        await actions.send_message(request.user, session_id, question, Source.PAGE)
    return done(request, session_id)


@asynccontextmanager
async def _question(request: PageRequest, has_vision: Callable[[], bool]) -> AsyncIterator[Question]:
    """The script uploads files beforehand and sends their ids. A plain form sends the files themselves."""
    files, stored = request.FILES.getlist("files"), []
    try:
        ids = [uuid.UUID(text) for text in request.POST.getlist("attachments")]
    except ValueError:
        raise Refusal(_("An attachment is no longer there. Attach it again.")) from None
    if len(ids) + len(files) > MAX_ATTACHMENTS:
        raise TooLarge(_("A message can have at most %(limit)s attachments.") % {"limit": MAX_ATTACHMENTS})
    try:
        for file in files:
            vision = await query(has_vision)
            stored.append((await sync_to_async(store_upload)(request.user, file, vision)).pk)
        yield Question(content=typed(request, "content"), attachment_ids=ids + stored)
    except Refusal:
        await transact(Attachment.objects.filter(pk__in=stored).delete)
        raise


@page_view("GET", "POST")
async def edit(request: PageRequest, session_id: int, message_id: int) -> HttpResponse:
    context = await transact(_replacement, request, session_id, message_id, Message.Role.USER)
    if request.method != "POST":
        return await sync_to_async(dialog)(request, "edit", context | {"content": context["message"].content})
    if not context["is_confirmed"]:
        return await sync_to_async(dialog)(request, "edit", context | {"content": typed(request, "content")})
    question = Question(content=typed(request, "content"), replaces=message_id)
    await actions.send_message(request.user, session_id, question, Source.PAGE)
    return done(request, session_id)


@page_view("POST")
async def regenerate(request: PageRequest, session_id: int, message_id: int) -> HttpResponse:
    context = await transact(_replacement, request, session_id, message_id, Message.Role.ASSISTANT)
    if not context["is_confirmed"]:
        return await sync_to_async(dialog)(request, "regenerate", context)
    await actions.regenerate(request.user, session_id, message_id, Source.PAGE)
    return done(request, session_id)


def _replacement(request: PageRequest, session_id: int, message_id: int, role: str) -> dict[str, Any]:
    """What replacing a message means. A confirmation holds only for the very calls that the user was shown."""
    session, latest = lock_session(request.user, session_id)
    message = current_message(session, message_id, role)
    refuse_if_running(latest)
    changes = changes_from(session, message_id)
    seen = hashlib.sha256(" ".join(call.id for call in changes).encode()).hexdigest()
    is_confirmed = not changes or request.POST.get("seen") == seen
    return {"session": session, "message": message, "changes": changes, "seen": seen, "is_confirmed": is_confirmed}


@page_view("GET", "POST")
async def switch(request: PageRequest, session_id: int, message_id: int) -> HttpResponse:
    if request.method != "POST":
        return await sync_to_async(_switch_dialog)(request, session_id, message_id)
    await switch_branch(request.user, session_id, message_id)
    return (
        JsonResponse({})
        if is_scripted(request)
        else redirect(f"{reverse('chat', args=[session_id])}#message-{message_id}")
    )


def _switch_dialog(request: PageRequest, session_id: int, message_id: int) -> HttpResponse:
    session = Session.objects.get_owned(request.user, session_id)
    return dialog(request, "switch", {"session": session, "message": message_of(session, message_id)})


@page_view("POST")
async def stop(request: PageRequest, session_id: int) -> HttpResponse:
    await actions.stop(request.user, session_id)
    return done(request, session_id)


@page_view("POST")
async def carry_on(request: PageRequest, session_id: int) -> HttpResponse:
    await actions.continue_reply(request.user, session_id)
    return done(request, session_id)


@page_view("POST")
async def decide(request: PageRequest, session_id: int) -> HttpResponse:
    call_id = request.POST.get("deny") or request.POST.get("approve", "")
    await actions.decide(request.user, session_id, call_id, approve="deny" not in request.POST)
    return done(request, session_id)


@page_view("POST")
async def answer(request: PageRequest, session_id: int) -> HttpResponse:
    question_id = request.POST.get("question", "")
    values = None if "decline" in request.POST else await query(_answered_values, request, session_id, question_id)
    await answer_question(request.user, session_id, question_id, values)
    return done(request, session_id)


def _answered_values(request: PageRequest, session_id: int, question_id: str) -> dict[str, Any]:
    _message, question = open_question(request.user, session_id, question_id)
    form = QuestionForm(question, request.POST)
    if not form.is_valid():
        raise Refusal(" ".join(f"{field.label}: {error}" for field in form for error in field.errors))
    return form.values()
