"""The body and headers of a refusal."""

from typing import Any

from django.http import HttpResponse

from chatproject.core.refusals import Refusal

_OPENAI_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_OPENAI_CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}


def is_openai_path(path: str) -> bool:
    return path == "/v1" or path.startswith("/v1/")


def error_body(path: str, status: int, message: str, code: str | None = None) -> dict[str, Any]:
    return openai_error(status, message, code) if is_openai_path(path) else {"error": message}


def with_headers_of(refusal: Refusal, response: HttpResponse) -> HttpResponse:
    for name, value in refusal.headers.items():
        response[name] = value
    return response


def no_such_route(path: str) -> dict[str, Any]:
    if not is_openai_path(path):
        return {"error": "There is no such route."}
    return openai_error(
        404, "There is no such route. Use /v1/chat/completions, /v1/responses or /v1/models.", code="unknown_url"
    )


def openai_error(status: int, message: str, code: str | None = None) -> dict[str, Any]:
    kind = "server_error" if status >= 500 else _OPENAI_TYPES.get(status, "invalid_request_error")
    return {"error": {"message": message, "type": kind, "param": None, "code": code or _OPENAI_CODES.get(status)}}
