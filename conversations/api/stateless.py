"""One prompt and one answer from a model, with no agent and no stored conversation."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from ninja import Router, Status

from agents.models import LLMConfig
from agents.runtime.model import UserMessage
from agents.runtime.parts import Text
from agents.runtime.snapshots import AgentSnapshot, LLMSnapshot
from agents.versions.snapshots import llm_snapshot
from chatproject.core import prepared
from chatproject.core.database import query
from chatproject.core.refusals import Refusal
from chatproject.core.text import storable
from conversations.api import programs
from conversations.api.auth import APIRequest
from conversations.api.schemas import REFUSALS, STREAM, ChatReply, ChatRequest, Error, Health
from conversations.api.sse import EventStream, frames_of
from conversations.models import Source
from conversations.turns.actions import run_stateless
from conversations.turns.feed import Update
from conversations.turns.follow import Reader
from conversations.turns.start import checked_text

router = Router(tags=["Stateless chat"])

_offered = LLMConfig.objects.filter(chat_api=True, is_active=True)


@router.post("/stream", response=REFUSALS, openapi_extra=STREAM)
async def stream_chat(request: APIRequest, body: ChatRequest) -> HttpResponseBase:
    """`{"content"}` frames, then `[DONE]`. A late failure is an `{"error"}` frame instead of `[DONE]`."""
    _, reader = await _ask(request, body)
    return EventStream(request, frames_of(reader, partial(_frames, reader)))


@router.post("", response={200: ChatReply, 502: Error, **REFUSALS}, exclude_defaults=True)
async def chat(request: APIRequest, body: ChatRequest) -> ChatReply | Status:
    model, reader = await _ask(request, body)
    ending = await reader.ending()
    if ending.failure:
        return Status(502, Error(error=ending.failure))
    return ChatReply(content=reader.reply.text, model=model, files=programs.files(reader))


@router.get("/health", auth=None, response=Health)
async def health(request: HttpRequest) -> Health:
    """Needs no token and contacts no provider."""
    return Health(status="healthy", service="Agent Chat", availableModels=await query(_offered_names))


async def _ask(request: APIRequest, body: ChatRequest) -> tuple[str, Reader]:
    if not (prompt := checked_text(body.prompt or "")):
        unknown = ", ".join(f"`{storable(key)[:50]}`" for key in list(body.model_extra or ())[:10])
        raise Refusal("`prompt` is missing or empty." + (f" These keys are unknown: {unknown}." if unknown else ""))
    llm = await query(_choose_llm, storable(body.model or "").strip())
    agent = AgentSnapshot(llm=llm, client_prompt=checked_text(body.systemMessage or body.system_message or ""))
    return llm.name, await run_stateless(request.auth, agent, ((UserMessage(prompt),),), Source.CHAT_API)


def _choose_llm(name: str) -> LLMSnapshot:
    if llm := (_offered_by_name.one(name) if name else _offered_default.one()):
        return llm_snapshot(llm)
    problem = f"There is no model `{name[:100]}`." if name else "No default model is offered, so name one in `model`."
    raise Refusal(f"{problem} Available: {', '.join(_offered_names()) or 'none'}.")


@prepared.Select
def _offered_by_name(name: str) -> QuerySet[LLMConfig]:
    return _offered.filter(name=name)


@prepared.Select
def _offered_default() -> QuerySet[LLMConfig]:
    return _offered.filter(is_default=True)


def _offered_names() -> list[str]:
    return list(_offered.values_list("name", flat=True))


def _frames(reader: Reader, update: Update) -> Iterator[dict[str, Any] | str]:
    yield from ({"content": part.text} for part in update.parts if isinstance(part, Text))
    if update.ending and reader.files:
        yield {"content": "", "files": programs.files(reader)}
    if update.ending:
        yield {"error": update.ending.failure} if update.ending.failure else "[DONE]"
