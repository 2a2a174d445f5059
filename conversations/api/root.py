"""The JSON API. Every refusal is `{"error": "the cause"}`."""

import json
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.parser import Parser
from ninja.renderers import JSONRenderer

from conversations.api import attachments, feedback, sessions, stateless
from conversations.api.auth import TokenOrCookie
from conversations.refusals import Refusal


class ObjectParser(Parser):
    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        try:
            body = json.loads(request.body)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        if not isinstance(body, dict):
            raise ValueError("it must be an object")
        return body


class UnescapedRenderer(JSONRenderer):
    json_dumps_params = {"ensure_ascii": False}


api = NinjaAPI(
    title="Agent Chat",
    version="1",
    description="Send `Authorization: Bearer TOKEN`. Streams are server-sent events, one JSON object a frame.",
    urls_namespace="api",
    auth=TokenOrCookie(),
    parser=ObjectParser(),
    renderer=UnescapedRenderer(),
)
api.add_router("/agent-chat-sessions", sessions.router)
api.add_router("/agent-chat-sessions", feedback.router)
api.add_router("/attachments", attachments.router)
api.add_router("/chat", stateless.router)


def _error(request: HttpRequest, status: int, message: str) -> HttpResponse:
    return api.create_response(request, {"error": message}, status=status)


@api.exception_handler(Refusal)
def _refused(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    return _error(request, refusal.status, str(refusal))


@api.exception_handler(AuthenticationError)
def _unauthenticated(request: HttpRequest, _: AuthenticationError) -> HttpResponse:
    response = _error(request, 401, "Send a valid token as `Authorization: Bearer TOKEN`, or log in.")
    response["WWW-Authenticate"] = "Bearer"
    return response


@api.exception_handler(HttpError)
def _http_error(request: HttpRequest, error: HttpError) -> HttpResponse:
    message = f"The body is not usable JSON: {error.__cause__}" if error.__cause__ else str(error)
    return _error(request, error.status_code, message)


@api.exception_handler(ValidationError)
def _invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    # A location begins with where the value came from and, in a body, the view's name for it.
    problems = [(each["loc"][2 if each["loc"][0] == "body" else 1 :], each["msg"]) for each in error.errors[:5]]
    return _error(request, 400, "; ".join(f"{'.'.join(map(str, at)) or 'body'}: {cause}" for at, cause in problems))


@api.exception_handler(RequestDataTooBig)
def _too_large(request: HttpRequest, _: RequestDataTooBig) -> HttpResponse:
    return _error(request, 413, f"The body is larger than {settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes.")


@api.exception_handler(OperationalError)
@api.exception_handler(InterfaceError)
def _database_is_down(request: HttpRequest, _: Exception) -> HttpResponse:
    return _error(request, 503, "The database is unavailable. Try again in a moment.")
