"""The body of a refusal."""

from typing import Any

from django.http import HttpRequest

_OPENAI_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_OPENAI_CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}


def error_body(request: HttpRequest, status: int, message: str) -> dict[str, Any]:
    return openai_error(status, message) if request.path_info.startswith("/v1/") else {"error": message}


def openai_error(status: int, message: str) -> dict[str, Any]:
    kind = "server_error" if status >= 500 else _OPENAI_TYPES.get(status, "invalid_request_error")
    return {"error": {"message": message, "type": kind, "param": None, "code": _OPENAI_CODES.get(status)}}
