"""Each agent as a model of OpenAI's Chat Completions API."""

import time
import uuid
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from django.http import JsonResponse
from django.http.response import HttpResponseBase

from agents.models import Agent
from agents.runtime.parts import Notice, Reasoning, Text
from chatproject.core.addresses import public_origin
from chatproject.core.database import query
from conversations.api import programs
from conversations.api.auth import APIRequest
from conversations.api.base import JSONAPI
from conversations.api.errors import openai_error
from conversations.api.programs import ask_agent, usable_agents
from conversations.api.sse import EventStream, frames_of
from conversations.api.v1.request import CompletionRequest
from conversations.chats.sessions import usable_agent
from conversations.chats.sources import listed_sources
from conversations.models import Source, Status
from conversations.turns.follow import Reader
from conversations.turns.job import Ending, Update

JSON = dict[str, Any]

openai_api = JSONAPI(title="Agent Chat: agents as OpenAI models", urls_namespace="openai")


@openai_api.get("/models")
async def list_models(request: APIRequest) -> JSON:
    return {"object": "list", "data": [_model(agent) for agent in await usable_agents(request.auth)]}


@openai_api.get("/models/{slug}")
async def get_model(request: APIRequest, slug: str) -> JSON:
    return _model(await query(usable_agent, request.auth, slug))


@openai_api.post("/chat/completions")
async def create_completion(request: APIRequest, body: CompletionRequest) -> HttpResponseBase:
    body.check()
    reader = await ask_agent(request.auth, body.model, body.history(), Source.OPENAI, body.instructions())
    completion = Completion(body, reader, public_origin(request))
    reader = replace(reader, updates=completion.updates())
    if body.stream:
        return EventStream(request, frames_of(reader, completion.chunks, completion.chunk({"role": "assistant"})))
    ending = await reader.ending()
    if ending.failure:
        # OpenAI's clients repeat a request after a 5xx unless told not to, and its tools would run again.
        return JsonResponse(completion.error(ending), status=502, headers={"X-Should-Retry": "false"})
    return JsonResponse(completion.whole(ending), json_dumps_params={"ensure_ascii": False})


def _model(agent: Agent) -> JSON:
    return {"id": agent.slug, "object": "model", "created": 0, "owned_by": "agentchat", "name": agent.name}


class Completion:
    def __init__(self, request: CompletionRequest, reader: Reader, origin: str) -> None:
        self._reader, self._reply, self._origin = reader, reader.reply, origin
        self._sources: list[JSON] = []
        self._head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": request.model}
        self._streams_usage = bool(request.stream_options and request.stream_options.include_usage)

    async def updates(self) -> AsyncGenerator[Update, None]:
        """The reader's own. Before the last, this finds which sources the reply cites, off the event loop."""
        async with aclosing(self._reader.updates) as updates:
            async for update in updates:
                if update.ending:
                    self._sources = (await listed_sources(self._reply)).as_json(self._origin)
                yield update

    def whole(self, ending: Ending) -> JSON:
        message = {"role": "assistant", "content": self._reply.text}
        choice = {"index": 0, "message": message, "finish_reason": self._finish_reason(ending)}
        return self._head | {"object": "chat.completion", "choices": [choice], "usage": self._usage()} | self._extras()

    def error(self, ending: Ending) -> JSON:
        return openai_error(502, ending.failure) | self._extras()

    def chunk(self, delta: JSON, finish_reason: str | None = None) -> JSON:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return self._head | {"object": "chat.completion.chunk", "choices": [choice]}

    def chunks(self, update: Update) -> Iterator[JSON | str]:
        for part in update.parts:
            if isinstance(part, Text | Reasoning):
                yield self.chunk({"content" if isinstance(part, Text) else "reasoning_content": part.text})
        if update.ending and update.ending.failure:
            yield self.error(update.ending)
        elif update.ending:
            yield self.chunk({}, self._finish_reason(update.ending)) | self._extras()
            if self._streams_usage:
                yield self.chunk({}) | {"choices": [], "usage": self._usage()}
            yield "[DONE]"

    def _extras(self) -> JSON:
        """Fields of our own. They are not in the message, which clients send back with their next request."""
        extras = {
            "denied_calls": programs.denied_calls(self._reader),
            "files": programs.files(self._reader),
            "notices": programs.notices(self._reader),
            "sources": self._sources,
        }
        return {name: items for name, items in extras.items() if items}

    def _finish_reason(self, ending: Ending) -> str:
        if ending.status == Status.COMPLETE:
            return "stop"
        return "content_filter" if Notice("content_filter") in self._reply.parts else "length"

    def _usage(self) -> JSON:
        usage = self._reply.usage
        counts: JSON = usage.as_json() | {"total_tokens": usage.total_tokens}
        return counts | {"prompt_tokens_details": {"cached_tokens": counts.pop("cached_tokens")}}
