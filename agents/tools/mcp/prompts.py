"""Asking a server for its prompts, outside any turn, on the connection that the user's turns would use."""

import asyncio
from contextlib import aclosing, nullcontext
from typing import Any

from django.utils.translation import gettext as _
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp_types import URL_ELICITATION_REQUIRED

from agents.models.tool import PROMPTS
from agents.runtime.snapshots import ServiceSnapshot
from agents.runtime.tools import ToolResult
from agents.tools.caller import Caller
from agents.tools.filling import Unfilled, fill_service
from agents.tools.loose_json import as_list, as_object
from agents.tools.mcp import pool
from agents.tools.mcp.calls import CallInFlight, Exchange, raw_result
from agents.tools.mcp.connection import Connection
from agents.tools.mcp.failures import root_cause
from agents.tools.mcp.oauth.step_up import StepUp, shortfall_in
from agents.tools.mcp.offers import find_offer
from agents.tools.mcp.paging import entries_of
from agents.tools.mcp.places import Reservation
from agents.tools.prompts import Argument, PromptError, PromptList, ServerPrompt, is_open
from agents.tools.redaction import Redactor
from agents.tools.results import read_result
from chatproject.core.text import storable

WAIT_SECONDS = 25  # a page may need two of these, within the minute after which proxies give up
MAX_PROMPT_CHARS = 100_000
MAX_PROMPTS = 500
MAX_ARGUMENTS = 50
MAX_TITLE_CHARS, MAX_TEXT_CHARS = 200, 1000


class _Nobody:
    """No card shows this request, so its questions are declined."""

    def progress(self, progress: float, total: float | None, message: str) -> None:
        pass

    async def ask(self, message: str, schema: dict[str, Any]) -> None:
        return None

    async def offer_link(self, message: str, url: str) -> bool:
        return False

    async def ask_for_scopes(self, message: str, scopes: tuple[str, ...]) -> bool:
        return False

    def turned_away(self) -> nullcontext[None]:
        return nullcontext()


async def list_prompts(service: ServiceSnapshot, caller: Caller) -> PromptList:
    result, redactor = await _request(service, caller, CallInFlight("", {}, _Nobody(), WAIT_SECONDS), _list)
    entries = result.get("prompts", [])
    prompts = await asyncio.to_thread(tuple, (_prompt(entry, redactor) for entry in entries[:MAX_PROMPTS]))
    return PromptList(service, prompts, is_cut=len(entries) > MAX_PROMPTS)


async def get_prompt(service: ServiceSnapshot, name: str, values: dict[str, str], caller: Caller) -> ToolResult:
    result, redactor = await _request(service, caller, CallInFlight(name, values, _Nobody(), WAIT_SECONDS), _get)
    blocks = _blocks(as_list(result.get("messages")))
    if not blocks:
        raise PromptError(_("%(service)s gave no text for this prompt.") % {"service": service.name})
    read = await asyncio.to_thread(read_result, {"content": blocks}, redactor)
    if len(read.text) > MAX_PROMPT_CHARS:
        raise PromptError(_("This prompt is longer than %(limit)s characters.") % {"limit": MAX_PROMPT_CHARS})
    return read


async def _list(client: Client, call: CallInFlight) -> dict[str, Any]:
    by_name: dict[str, Any] = {}
    async with aclosing(entries_of(client, "prompts")) as entries:
        async for entry in entries:
            if _has_name(entry):
                by_name.setdefault(entry["name"], entry)
            if len(by_name) > MAX_PROMPTS:
                break
    return {"prompts": list(by_name.values())}


async def _get(client: Client, call: CallInFlight) -> dict[str, Any]:
    return raw_result(await client.get_prompt(call.name, call.arguments))


async def _request(
    service: ServiceSnapshot, caller: Caller, call: CallInFlight, exchange: Exchange
) -> tuple[dict[str, Any], Redactor]:
    """Raises PromptError. The result is empty if the service turns out to give no prompts."""
    try:
        service = await fill_service(service, caller)
    except Unfilled as cause:
        raise PromptError(notice=cause.code) from None
    reservation = pool.reserve([service], caller.user.pk)
    try:
        async with asyncio.timeout(WAIT_SECONDS):
            for _attempt in range(2):
                if answer := await _try(service, caller.user.pk, reservation, call, exchange):
                    return answer
    except (TimeoutError, pool.PoolFullError):
        raise PromptError(_("%(service)s did not answer in time. Try again.") % {"service": service.name}) from None
    finally:
        reservation.release(pool.Key.of(service, caller.user.pk))
    raise PromptError(notice="service_unavailable")


async def _try(
    service: ServiceSnapshot, user_id: int, reservation: Reservation, call: CallInFlight, exchange: Exchange
) -> tuple[dict[str, Any], Redactor] | None:
    """None if a new connection may do better."""
    offer = await find_offer(service, user_id, reservation)
    if offer.problem:
        raise PromptError(notice=offer.problem)
    row = offer.stored.tools.get(PROMPTS)
    if not (row and is_open(row, service.approval) and PROMPTS in offer.listing):
        return {}, Redactor()
    key = pool.Key.of(service, user_id, offer.stored.signed_in_at)
    async with pool.lease(service, key, reservation, WAIT_SECONDS) as connection:
        await connection.settle(None)
        if connection.is_retired:
            return None
        try:
            return await connection.send(call, exchange), connection.redactor
        except Exception as error:  # the boundary: whatever a server does is only this request's outcome
            await _refuse_unless_lost(root_cause(error), call, connection)
            return None


async def _refuse_unless_lost(error: BaseException, call: CallInFlight, connection: Connection) -> None:
    """Listing again shows whether the connection is at fault, and the next one then finds out why."""
    connection.relist()
    await connection.settle(None)
    if connection.is_retired or isinstance(error, ConnectionClosedError):
        return
    names = {"service": connection.service.name}
    if shortfall := await shortfall_in(error, connection.service):
        await StepUp(connection.service, connection.user_id, call.listener).obtain(shortfall)  # notes what is wanted
        if shortfall.grantable:
            raise PromptError(_("This needs more access at %(service)s. Grant it on your account page.") % names)
        raise PromptError(_("Your account at %(service)s does not allow this.") % names)
    if isinstance(error, MCPError) and error.code == URL_ELICITATION_REQUIRED:
        raise PromptError(_("%(service)s first wants you to open a web page, which only its tools can offer.") % names)
    if isinstance(error, MCPError):
        cause = _shown(
            call.said if call.was_refused and call.said else error.message, connection.redactor, MAX_TEXT_CHARS
        )
        raise PromptError(_("%(service)s answered: %(cause)s") % (names | {"cause": cause}))
    raise PromptError(_("%(service)s gave no readable answer.") % names)


def _has_name(entry: Any) -> bool:
    name = as_object(entry).get("name")
    return isinstance(name, str) and name != ""


def _prompt(entry: dict[str, Any], redactor: Redactor) -> ServerPrompt:
    named = {each["name"]: each for each in as_list(entry.get("arguments")) if _has_name(each)}
    arguments = [
        Argument(name, *_title_and_description(each, redactor), required=each.get("required") is True)
        for name, each in list(named.items())[:MAX_ARGUMENTS]
    ]
    return ServerPrompt(entry["name"], *_title_and_description(entry, redactor), tuple(arguments))


def _title_and_description(entry: dict[str, Any], redactor: Redactor) -> tuple[str, str]:
    title, description = entry.get("title") or entry["name"], entry.get("description") or ""
    return _shown(title, redactor, MAX_TITLE_CHARS), _shown(description, redactor, MAX_TEXT_CHARS)


def _shown(text: Any, redactor: Redactor, max_chars: int) -> str:
    return storable(redactor.text(str(text)[: 2 * max_chars])[:max_chars])


def _blocks(messages: list[Any]) -> list[Any]:
    """All of it becomes one message of the user's, so a dialogue is written out with its speakers."""
    said = [each for each in map(as_object, messages) if _has_content(each)]
    is_dialogue = any(each.get("role") == "assistant" for each in said)
    blocks: list[Any] = []
    for message in said:
        if is_dialogue:
            gap = "\n" if blocks else ""
            blocks.append(gap + (_("Assistant:") if message.get("role") == "assistant" else _("User:")))
        content = message["content"]
        blocks += content if isinstance(content, list) else [content]
    return blocks


def _has_content(message: dict[str, Any]) -> bool:
    content = message.get("content")
    return bool(content) and as_object(content).get("text") != ""
