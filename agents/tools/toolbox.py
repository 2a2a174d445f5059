"""The tools of one turn: what the model is offered, and the way to call them."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from django.utils.translation import gettext_lazy as _

from agents.models import Tool
from agents.models.service import connection_digest, server_of
from agents.models.tool import LIST_RESOURCES, NOT_CALLABLE
from agents.runtime.parts import Notice, NoticeCode
from agents.runtime.snapshots import ServiceSnapshot
from agents.runtime.tools import CallListener, OfferedTool, ToolResult
from agents.tool_kinds import KINDS
from agents.tools.arguments import with_json_decoded
from agents.tools.caller import Caller
from agents.tools.filling import Unfilled, fill_service
from agents.tools.instructions import instructions_for
from agents.tools.names import offered_names
from agents.tools.personal_keys import REFUSED
from agents.tools.pinning import Stored
from agents.tools.results import NOT_CONNECTED
from agents.tools.source import Offer, Probe, SourceModule, ToolSource
from chatproject.core.database import query
from chatproject.core.late_imports import imported

_in_use: dict[str, SourceModule] = {}

# Why the admin's Test cannot run as the person who pressed it.
UNTESTABLE = {
    "key_required": _("The test runs as you. Enter your own key on your account page first."),
    "key_refused": _("The service has refused your key. Replace it on your account page, or try it again there."),
    "email_required": _("The test runs as you, and your account has no email address."),
    "identity_unconfirmed": _("The test runs as you, and your username or address is not confirmed."),
    "identity_unfit": _("The test runs as you, and your name, address or key would be taken for an option or a path."),
    "service_unavailable": _("A placeholder stands where it cannot be filled. Save the service to see where."),
}


class Toolbox:
    def __init__(self, offers: Sequence[Offer], sources: dict[int, ToolSource], caller: Caller) -> None:
        self._sources, self._caller = sources, caller
        self.tools = offered_tools(offers)
        self.instructions = instructions_for(offers, self.tools)
        self.notices = tuple(
            Notice(offer.problem, offer.service.name, offer.service.id) for offer in offers if offer.problem
        )

    async def call(self, tool: OfferedTool, arguments: dict[str, Any], listener: CallListener) -> ToolResult:
        result = await self._sources[tool.service_id].call(tool, arguments, self._caller, listener)
        if result == ToolResult(REFUSED, "skipped"):
            self.notices += (Notice("key_refused", tool.service, tool.service_id),)
        if result == NOT_CONNECTED:
            self.notices += (Notice("connect_required", tool.service, tool.service_id),)
        return result

    def close(self) -> None:
        for source in self._sources.values():
            source.close()


class _Withheld:
    """Stands in for a service whose placeholders cannot be filled for this caller. Nothing is started or sent."""

    def __init__(self, service: ServiceSnapshot, problem: NoticeCode) -> None:
        self._service, self._problem = service, problem

    async def list(self, caller: Caller) -> Offer:
        return Offer(self._service, await query(Stored.load, self._service, caller.user.pk), problem=self._problem)

    async def call(self, *args: Any, **kwargs: Any) -> ToolResult:
        raise AssertionError("It offers no tool.")

    def close(self) -> None:
        pass


async def open_toolbox(services: Sequence[ServiceSnapshot], caller: Caller) -> Toolbox:
    """A service's fault becomes a notice. Close the toolbox when the turn ends or pauses."""
    by_kind: dict[SourceModule, list[ServiceSnapshot]] = defaultdict(list)
    sources: dict[int, ToolSource] = {}
    for service in services:
        try:
            filled = await fill_service(service, caller)
        except Unfilled as cause:
            sources[service.id] = _Withheld(service, cause.code)
        else:
            by_kind[await _kind_of(service)].append(filled)
    for kind, alike in by_kind.items():
        sources.update(zip((service.id for service in alike), kind.open_sources(alike, caller), strict=True))
    needed: set[int] = set()
    try:
        toolbox = Toolbox(await asyncio.gather(*(sources[each.id].list(caller) for each in services)), sources, caller)
        needed = {tool.service_id for tool in toolbox.tools}
        return toolbox
    finally:
        for service_id in sources.keys() - needed:
            sources[service_id].close()


async def accepted_offer(service: ServiceSnapshot, caller: Caller) -> Offer:
    """From the database alone, so the service can be down."""
    stored = await query(Stored.load, service, caller.user.pk)
    return Offer(service, stored, await query((await _kind_of(service)).accepted_listing, service, stored))


async def probe(service: ServiceSnapshot, caller: Caller) -> Probe:
    try:
        filled = await fill_service(service, caller)
    except Unfilled as cause:
        return Probe(False, str(UNTESTABLE[cause.code]), connect_required=True)
    return await (await _kind_of(service)).probe(filled, caller)


async def close_connections() -> None:
    await asyncio.gather(*(kind.shut_down() for kind in _in_use.values()))


async def _kind_of(service: ServiceSnapshot) -> SourceModule:
    package = KINDS[service.protocol].package
    _in_use[package] = await imported(f"{package}.source")
    return _in_use[package]


def offered_tools(offers: Sequence[Offer]) -> tuple[OfferedTool, ...]:
    # Named from what is stored, so that no name changes because another service is down.
    names = offered_names([(offer.service.name, tool.name) for offer in offers for tool in _granted(offer)])
    return tuple(tool for offer in offers for tool in _offered(offer, names))


def _granted(offer: Offer) -> Iterator[Tool]:
    service = offer.service
    for tool in offer.stored.tools.values():
        if tool.name in NOT_CALLABLE:
            continue
        chosen = not service.only_tools or tool.name in service.only_tools
        if chosen and tool.accepted_digests and tool.policy_under(service.approval, read_only=False) != Tool.Policy.OFF:
            yield tool


def _offered(offer: Offer, names: dict[tuple[str, str], str]) -> Iterator[OfferedTool]:
    service = offer.service
    connection = connection_digest(service.protocol, service.stored_config)
    server = server_of(service.protocol, service.stored_config)
    for tool in _granted(offer):
        listed = offer.listing.get(tool.name)
        if listed and listed.obstacle:
            continue
        # At a personal service, a change that one user is shown does not take the tool from the others.
        has_changed = tool.pending_digest and not service.is_personal
        if not listed or listed.digest not in tool.accepted_digests or has_changed:
            continue
        read_only = listed.stored["read_only"]
        allowed_by_its_mark = read_only and service.approval == "writes" and not tool.policy
        asks = tool.policy_under(service.approval, read_only=read_only) == Tool.Policy.ASK
        can_be_allowed = asks and not tool.ask_each_time
        yield OfferedTool(
            offered_name=names[service.name, tool.name],
            name=tool.name,
            service=service.name,
            service_id=service.id,
            description=listed.stored["description"] or tool.name,  # some providers refuse an empty one
            parameters=listed.parameters,
            schema=listed.stored["input_schema"],
            decode=partial(with_json_decoded, schema=listed.stored["input_schema"]),
            digest=listed.digest,
            keeper=listed,
            connection=connection,
            server=server,
            read_only=read_only,
            in_view=tool.in_view,
            needs_approval=asks,
            can_be_allowed=can_be_allowed,
            checks_addresses=(allowed_by_its_mark or can_be_allowed) and not listed.stored.get("closed_world"),
            sends_arguments=listed.digest != LIST_RESOURCES,
        )
