"""What our JSON APIs share: authentication, parsing, and refusals that name their cause."""

import json
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.parser import Parser
from ninja.renderers import JSONRenderer

from chatproject.core.database import OUTAGES
from chatproject.core.refusals import Refusal
from conversations.api.auth import UNAUTHENTICATED, TokenOrCookie
from conversations.api.errors import error_body, with_headers_of

EXPECTED = (Refusal, HttpError, ValidationError, RequestDataTooBig, *OUTAGES)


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


class JSONAPI(NinjaAPI):
    def __init__(self, **options: Any) -> None:
        super().__init__(auth=TokenOrCookie(), parser=ObjectParser(), renderer=UnescapedRenderer(), **options)
        for kind in EXPECTED:
            self.add_exception_handler(kind, self._refuse)

    def _refuse(self, request: HttpRequest, error: Any) -> HttpResponse:
        status, message = _explain(error)
        body = error_body(request.path_info, status, message, error.code if isinstance(error, Refusal) else None)
        response = self.create_response(request, body, status=status)
        if status == 401:
            response["WWW-Authenticate"] = "Bearer"
        return with_headers_of(error, response) if isinstance(error, Refusal) else response


def _explain(error: Exception) -> tuple[int, str]:
    match error:
        case Refusal():
            return error.status, str(error)
        case AuthenticationError():
            return 401, UNAUTHENTICATED
        case HttpError() if error.__cause__:
            return error.status_code, f"The body is not usable JSON: {error.__cause__}"
        case HttpError():
            return error.status_code, str(error)
        case ValidationError():
            return 400, "; ".join(f"{_place(each['loc'])}: {each['msg']}" for each in error.errors[:5])
        case RequestDataTooBig():
            return 413, f"The body is larger than {settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes."
    return 503, "The database is unavailable. Try again in a moment."


def _place(location: tuple[str | int, ...]) -> str:
    # It begins with where the value came from and, in a body, the view's name for it.
    return ".".join(map(str, location[2 if location[0] == "body" else 1 :])) or "body"
