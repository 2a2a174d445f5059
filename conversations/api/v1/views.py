"""Each agent as a model of OpenAI's Chat Completions and Responses APIs."""

from django.http import JsonResponse
from django.http.response import HttpResponseBase

from agents.models import Agent
from chatproject.core.addresses import public_origin
from chatproject.core.database import query
from conversations.api.auth import APIRequest
from conversations.api.base import JSONAPI
from conversations.api.programs import usable_agents
from conversations.api.sse import EventStream, frames_of
from conversations.api.v1 import turn
from conversations.api.v1.answer import Answer
from conversations.api.v1.completions import Completion, CompletionRequest
from conversations.api.v1.request import JSON
from conversations.api.v1.response_request import ResponseRequest
from conversations.api.v1.responses import Response
from conversations.chats.sessions import usable_agent

openai_api = JSONAPI(title="Agent Chat: agents as OpenAI models", urls_namespace="openai")


@openai_api.get("/models")
async def list_models(request: APIRequest) -> JSON:
    return {"object": "list", "data": [_model(agent) for agent in await usable_agents(request.auth)]}


@openai_api.get("/models/{slug}")
async def get_model(request: APIRequest, slug: str) -> JSON:
    return _model(await query(usable_agent, request.auth, slug))


@openai_api.post("/chat/completions")
async def create_completion(request: APIRequest, body: CompletionRequest) -> HttpResponseBase:
    answer = await turn.start(request.auth, body, public_origin(request))
    return await _send(request, answer, Completion(body, answer), bool(body.stream))


@openai_api.post("/responses")
async def create_response(request: APIRequest, body: ResponseRequest) -> HttpResponseBase:
    answer = await turn.start(request.auth, body, public_origin(request))
    return await _send(request, answer, Response(body, answer), bool(body.stream))


async def _send(request: APIRequest, answer: Answer, form: Completion | Response, streams: bool) -> HttpResponseBase:
    if streams:
        return EventStream(request, frames_of(answer.reader, form.events, form.opening()))
    await answer.reader.ending()
    if answer.failure:
        # OpenAI's clients repeat a request after a 5xx unless told not to, and its tools would run again.
        return JsonResponse(answer.error(), status=answer.failure_status, headers={"X-Should-Retry": "false"})
    return JsonResponse(form.whole(), json_dumps_params={"ensure_ascii": False})


def _model(agent: Agent) -> JSON:
    return {"id": agent.slug, "object": "model", "created": 0, "owned_by": "agentchat", "name": agent.name}
