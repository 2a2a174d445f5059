"""The operations of an OpenAPI document as a source of tools."""

from collections.abc import Sequence
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from agents.runtime.snapshots import ServiceSnapshot
from agents.runtime.tools import CallListener, OfferedTool, ToolResult
from agents.tools.caller import Caller
from agents.tools.definitions import Listing
from agents.tools.openapi.causes import DocumentError, KeyRefused
from agents.tools.openapi.delivery import deliver
from agents.tools.openapi.offers import callable_listing, end_readings, find_offer, read_again
from agents.tools.openapi.pins import pinned_origins
from agents.tools.pinning import Stored
from agents.tools.source import Offer, Probe


class OpenAPISource:
    def __init__(self, service: ServiceSnapshot) -> None:
        self._service = service

    async def list(self, caller: Caller) -> Offer:
        self._offer = await find_offer(self._service)
        return self._offer

    async def call(
        self, tool: OfferedTool, arguments: dict[str, Any], caller: Caller, listener: CallListener
    ) -> ToolResult:
        return await deliver(self._service, tool.name, self._offer.listing[tool.name].stored, arguments)

    def close(self) -> None:
        pass


def open_sources(services: Sequence[ServiceSnapshot], caller: Caller) -> list[OpenAPISource]:
    return [OpenAPISource(service) for service in services]


def accepted_listing(service: ServiceSnapshot, stored: Stored) -> Listing:
    return callable_listing(stored, service.stored_config, pinned_origins(service))


async def probe(service: ServiceSnapshot, caller: Caller) -> Probe:
    try:
        reading = await read_again(service)
    except DocumentError as error:
        return Probe(False, str(error), connect_required=isinstance(error, KeyRefused))
    count = len(reading.listing)
    sentences = []
    if count:
        found = ngettext(
            "The document gives %(count)d tool. Calls go to %(hosts)s.",
            "The document gives %(count)d tools. Calls go to %(hosts)s.",
            count,
        )
        sentences.append(found % {"count": count, "hosts": ", ".join(reading.origins)})
    if reading.left_out:
        sentences += [_("Left out:"), *reading.left_out]
    return Probe(not reading.faults, " ".join(sentences + reading.faults))


async def shut_down() -> None:
    await end_readings()
