"""Getting a call to its API at most once, and saying truthfully what became of it."""

import asyncio
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from typing import Any

import httpx2
from django.db import Error as DatabaseError

from agents.runtime.snapshots import ServiceSnapshot
from agents.runtime.tools import ToolResult
from agents.tools import personal_keys
from agents.tools.explanations import note_refused_call
from agents.tools.openapi.answers import Answer
from agents.tools.openapi.http import NOT_SENT, answer_to, is_same_origin, read_into, with_fixed_query
from agents.tools.openapi.plans import READING_METHODS
from agents.tools.openapi.requests import build_request
from agents.tools.openapi.routes import check_route
from agents.tools.openapi.styles import BadArgument
from agents.tools.redaction import Redactor
from agents.tools.results import SERVICE_DOWN, skipped, timed_out, unknown
from agents.tools.secret_values import possible_secrets_of, secrets_of
from chatproject.core.database import query
from chatproject.core.tracing import trace_headers

_FOR_STAFF = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS)


async def deliver(
    service: ServiceSnapshot, name: str, definition: dict[str, Any], arguments: dict[str, Any]
) -> ToolResult:
    try:
        request = build_request(definition, arguments, service.config)
        request.headers.update(trace_headers())
        if "{" in definition["request"]["path"]:
            await query(check_route, request, definition["request"], service)
    except DatabaseError:
        return SERVICE_DOWN
    except BadArgument as error:
        return skipped(str(error))
    answer: Answer | None = None
    broke_off = ""
    try:
        async with (
            asyncio.timeout(service.timeout_seconds),
            answer_to(request, partial(_redirected, request, service), service.timeout_seconds) as response,
        ):
            answer = Answer(response)
            answer.is_whole = await read_into(answer.body, response, answer.most_bytes)
    except NOT_SENT:
        return SERVICE_DOWN
    except TimeoutError:
        if answer is None:
            return timed_out(service.timeout_seconds)
        broke_off = f"The answer had not ended after {service.timeout_seconds:g} seconds"
    except Exception:  # the boundary: whatever an API does is only this call's result
        if answer is None:
            return unknown("The tool's service failed before it gave a readable answer")
        broke_off = "The answer broke off"

    status = answer.response.status_code
    if status == HTTPStatus.UNAUTHORIZED and service.personal_key:
        await personal_keys.note_refusal(service)
        return ToolResult(personal_keys.REFUSED, "skipped")
    if status in _FOR_STAFF or answer.response.is_server_error:
        said = await asyncio.to_thread(answer.said, Redactor(possible_secrets_of(service)))
        await note_refused_call(service, name, arguments, status, said)
    return await asyncio.to_thread(_result, answer, Redactor(secrets_of(service)), definition["read_only"], broke_off)


def _redirected(first: httpx2.Request, service: ServiceSnapshot, target: httpx2.URL) -> httpx2.Request | None:
    """Only a plain read is sent again, and only to the same host."""
    has_body = "Content-Length" in first.headers
    if first.method not in READING_METHODS or has_body or not is_same_origin(target, first.url):
        return None
    address = first.url.copy_with(raw_path=target.raw_path)
    return httpx2.Request(first.method, with_fixed_query(address, service.config), headers=first.headers)


def _result(answer: Answer, redactor: Redactor, read_only: bool, broke_off: str) -> ToolResult:
    response = answer.response
    status = response.status_code
    if broke_off and response.is_success:
        doubt = f"{broke_off}, so this is only a part of it"
    elif response.is_server_error:  # the API may have got halfway, or finished behind a gateway that gave up
        doubt = "The API failed"
    elif status == HTTPStatus.FOUND:  # it may lead to what was made, or to a login page
        doubt = "The redirect was not followed"
    else:
        doubt = ""
    if doubt and not read_only:
        return replace(answer.result(redactor, failed=True, note=unknown(doubt).text), outcome="unknown")
    if response.is_success:
        return answer.result(redactor, failed=bool(doubt), note=doubt and f"[{doubt}]")
    is_done = status == HTTPStatus.NOT_MODIFIED or (status == HTTPStatus.SEE_OTHER and not read_only)
    note = "The redirect was not followed." if response.has_redirect_location else ""
    return answer.result(redactor, failed=not is_done, note=note)
