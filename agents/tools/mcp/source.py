"""MCP servers as a source of tools."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from agents.models.tool import FEATURES, INSTRUCTIONS, PROMPTS, READ_RESOURCE
from agents.runtime.snapshots import ServiceSnapshot
from agents.runtime.tools import CallListener, OfferedTool, ToolResult
from agents.tools import personal_keys
from agents.tools.caller import Caller
from agents.tools.definitions import Listing
from agents.tools.explanations import note_refused_call
from agents.tools.mcp import pool
from agents.tools.mcp.calls import CallInFlight
from agents.tools.mcp.connection import Connection
from agents.tools.mcp.delivery import deliver
from agents.tools.mcp.offers import find_offer
from agents.tools.mcp.places import Reservation
from agents.tools.pinning import Stored
from agents.tools.results import SERVICE_DOWN
from agents.tools.source import PROBE_SECONDS, Offer, Probe


class MCPSource:
    def __init__(self, service: ServiceSnapshot, caller: Caller, reservation: Reservation) -> None:
        self._service, self._reservation = service, reservation
        self._place = pool.Key.of(service, caller.user.pk)

    async def list(self, caller: Caller) -> Offer:
        self._offer = await find_offer(self._service, caller.user.pk, self._reservation)
        if self._offer.problem == "service_unavailable" and not self._service.is_personal:
            # Its tools stay listed, since a change to the list voids the provider's cache of the whole chat.
            self._offer = replace(self._offer, listing=self._offer.stored.accepted())
            self.close()
        return self._offer

    async def call(
        self, tool: OfferedTool, arguments: dict[str, Any], caller: Caller, listener: CallListener
    ) -> ToolResult:
        if self._offer.problem:
            return SERVICE_DOWN
        key = pool.Key.of(self._service, caller.user.pk, self._offer.stored.signed_in_at)
        call = CallInFlight(tool.name, arguments, listener, self._service.timeout_seconds)
        result = await deliver(self._offer, key, call, self._reservation)
        if call.status and call.was_refused and result.text != personal_keys.REFUSED:
            await note_refused_call(self._service, tool.name, arguments, call.status, call.said)
        return result

    def close(self) -> None:
        """The connection stays in the pool."""
        self._reservation.release(self._place)


def open_sources(services: Sequence[ServiceSnapshot], caller: Caller) -> list[MCPSource]:
    reservation = pool.reserve(services, caller.user.pk)
    return [MCPSource(service, caller, reservation) for service in services]


def accepted_listing(service: ServiceSnapshot, stored: Stored) -> Listing:
    return stored.accepted()


async def probe(service: ServiceSnapshot, caller: Caller) -> Probe:
    connection = Connection(service, pool.Key.of(service, caller.user.pk).user_id, connect_seconds=PROBE_SECONDS)
    try:
        with connection.held():
            await connection.settle(None)
    finally:
        await connection.close()
    if connection.key_problem:
        return Probe(False, connection.failure, connect_required=True)
    if connection.listing is None:
        return Probe(False, connection.failure, connect_required=connection.refusal is not None)
    count = len(connection.listing.keys() - FEATURES)
    detail = ngettext("Connected. It has %(count)d tool.", "Connected. It has %(count)d tools.", count)
    detail %= {"count": count}
    words = {INSTRUCTIONS: _("instructions"), READ_RESOURCE: _("resources"), PROMPTS: _("prompts")}
    if features := [word for name, word in words.items() if name in connection.listing]:
        detail += " " + _("It also has: %s.") % ", ".join(features)
    return Probe(True, detail)


async def shut_down() -> None:
    await pool.close()
