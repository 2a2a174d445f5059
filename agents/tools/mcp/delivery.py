"""Getting a call to its server at most once, and saying truthfully what became of it."""

import asyncio
import logging
from http import HTTPStatus
from typing import Any

import httpx2
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp_types import CONNECTION_CLOSED, PARSE_ERROR, URL_ELICITATION_REQUIRED

from agents.runtime.tools import StoppedUnrun, ToolResult
from agents.tools import personal_keys
from agents.tools.mcp import pool
from agents.tools.mcp.calls import CallInFlight
from agents.tools.mcp.connection import RELIST_SECONDS, Connection
from agents.tools.mcp.elicitation import offer_required_links
from agents.tools.mcp.failures import root_cause
from agents.tools.mcp.oauth import sign_in
from agents.tools.mcp.oauth.step_up import Shortfall, StepUp, shortfall_in
from agents.tools.mcp.offers import PLACE_SECONDS, start_seconds
from agents.tools.mcp.places import Reservation
from agents.tools.results import CHANGED, NOT_CONNECTED, SERVICE_DOWN, read_result, skipped, timed_out, unknown
from agents.tools.source import Offer

logger = logging.getLogger(__name__)

LARGE_RESULT_CHARS = 100_000  # searching more for secrets and files would hold up the event loop
PAGE_NOT_VISITED = "its service first needs the user to complete a step on a web page, which was not done"


async def deliver(offer: Offer, key: pool.Key, call: CallInFlight, reservation: Reservation) -> ToolResult:
    step_up = StepUp(offer.service, key.user_id, call.listener)
    try:
        while True:
            outcome = await _send(offer, key, call, reservation)
            if isinstance(outcome, ToolResult):
                return outcome
            call.may_have_run = False  # its service has refused it
            if result := await step_up.obtain(outcome):  # no connection is held while the user thinks
                return result
    except asyncio.CancelledError:
        if call.may_have_run:
            raise
        raise StoppedUnrun from None


async def _send(offer: Offer, key: pool.Key, call: CallInFlight, reservation: Reservation) -> ToolResult | Shortfall:
    try:
        for _attempt in range(2):
            async with pool.lease(offer.service, key, reservation, PLACE_SECONDS) as connection:
                if result := await _try(connection, offer, call):
                    return result
    except pool.PoolFullError:
        logger.warning("A call to MCP service %r found no place in the pool, and was not run", offer.service.name)
        return skipped("too many tools are in use right now")
    return SERVICE_DOWN


async def _try(connection: Connection, offer: Offer, call: CallInFlight) -> ToolResult | Shortfall | None:
    """None if the tool cannot have run, and a new connection may do better."""
    await connection.settle(max(offer.service.timeout_seconds, start_seconds(offer.service), RELIST_SECONDS + 1))
    if connection.key_problem == "key_refused":
        return ToolResult(personal_keys.REFUSED, "skipped")
    if connection.listing is None:
        return NOT_CONNECTED if connection.refusal else SERVICE_DOWN
    if connection.is_retired:
        return None
    listed = connection.listing.get(call.name)
    if listed is None or offer.listing[call.name].digest not in (listed.digest, listed.first_format_digest):
        return skipped(CHANGED)
    try:
        return await _read(await connection.send(call), connection)
    except Exception as error:  # the boundary: whatever a server does is only this call's result
        return await _after_failure(root_cause(error), connection, offer, call)


async def _read(raw: dict[str, Any], connection: Connection) -> ToolResult:
    if len(str(raw)) > LARGE_RESULT_CHARS:
        return await asyncio.to_thread(read_result, raw, connection.redactor)
    return read_result(raw, connection.redactor)


async def _after_failure(
    error: BaseException, connection: Connection, offer: Offer, call: CallInFlight
) -> ToolResult | Shortfall | None:
    if isinstance(error, MCPError) and error.code == URL_ELICITATION_REQUIRED:
        call.may_have_run = False  # its service has turned it away
        if await offer_required_links(error, call):
            return await _try(connection, offer, call)
        return skipped(PAGE_NOT_VISITED)  # not in the server's words, which may quote the link
    if isinstance(error, TimeoutError):
        connection.relist()
        return timed_out(call.timeout_seconds)
    # Once a server has taken the call, a failure proves nothing about what it did.
    untouched = call.requests_sent <= 1 and not call.was_accepted
    if shortfall := await shortfall_in(error, offer.service):
        return shortfall if untouched else unknown("The service demanded a wider scope partway through the call")
    if isinstance(error, AuthorizationRequiredError):
        await sign_in.note_refusal(offer.service, connection.user_id, offer.stored.signed_in_at, error)
        connection.retire()
        return NOT_CONNECTED if untouched else unknown("The user's sign-in ended during the call")
    if untouched and isinstance(error, OAuthError) and error.reason == "too_many_authorizations":
        return skipped("its service wants the user to sign in yet again, which they can do in five minutes")
    if untouched and isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | OAuthError):
        connection.retire()
        return SERVICE_DOWN
    if untouched and call.status == HTTPStatus.UNAUTHORIZED and offer.service.personal_key:
        await personal_keys.note_refusal(offer.service)
        connection.retire()
        return ToolResult(personal_keys.REFUSED, "skipped")
    if untouched and call.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS):
        connection.relist()
        return skipped(f"its service refused the request with HTTP {call.status}{_in_brackets(call.said)}")
    if untouched and call.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND) and await _is_forgotten(connection):
        return None
    if _is_answer(error, call):
        said = call.said if call.was_refused else ""
        return await _read({"content": f"The tool failed: {said or error}", "isError": True}, connection)
    connection.relist()
    return unknown("The tool's service failed before it gave a readable answer")


def _in_brackets(said: str) -> str:
    return f" ({said})" if said else ""


async def _is_forgotten(connection: Connection) -> bool:
    """A server that has restarted turns every request of an old session away, before any tool sees it."""
    connection.relist()
    await connection.settle(RELIST_SECONDS + 1)
    return connection.is_retired


def _is_answer(error: BaseException, call: CallInFlight) -> bool:
    """Whether the server itself reported the failure. A gateway's 5xx says nothing about what happened behind it."""
    if not isinstance(error, MCPError) or isinstance(error, ConnectionClosedError):
        return False
    cut_off = error.code == CONNECTION_CLOSED and error.message.startswith("SSE stream")
    return not cut_off and error.code != PARSE_ERROR and (call.status or 0) < 500
