"""What connections learn about a service, written down: its health, and its tools against those staff accepted."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from agents.models import MCPService, Tool
from agents.runtime.snapshots import ServiceSnapshot
from agents.tools.definitions import Definition, Listing
from agents.tools.sign_ins import tokens_of
from chatproject.core import prepared


@dataclass(frozen=True)
class Stored:
    """What the database says about a service. It is read for every turn, so that staff's edits apply at once."""

    tools: dict[str, Tool]
    checked_at: datetime | None  # None once the config has changed
    last_error: str
    is_stalled: bool
    signed_in_at: datetime | None

    @classmethod
    def load(cls, service: ServiceSnapshot, user_id: int | None, *, with_definitions: bool = True) -> "Stored":
        """The definitions of hundreds of tools would take most of a turn's time."""
        checked_at, last_error, is_stalled = _health_of.one(service.id) or (None, "", False)
        tools = {tool.name: tool for tool in _tools_of.all(service.id, with_definitions=with_definitions)}
        return cls(
            tools, checked_at, last_error, is_stalled, _signed_in_at(service, user_id) if service.oauth else None
        )

    def was_checked_within(self, age: timedelta) -> bool:
        return self.checked_at is not None and timezone.now() - self.checked_at < age

    def accepted(self) -> Listing:
        return {
            name: Definition(tool.definition, tool.accepted_digests[-1])
            for name, tool in self.tools.items()
            if tool.is_listed and tool.definition and tool.accepted_digests
        }

    def has_seen(self, listing: Listing) -> bool:
        return all(
            (tool := self.tools.get(name)) and (tool.pending_digest or definition.digest in tool.accepted_digests)
            for name, definition in listing.items()
        )

    def is_level_with(self, listing: Listing, *, varies_by_user: bool) -> bool:
        """Whether `record_listing` would change no tool."""
        listed = {name: tool for name, tool in self.tools.items() if tool.is_listed}
        if listing.keys() - listed.keys() or (listed.keys() - listing.keys() and not varies_by_user):
            return False
        return all(
            listed[name].pending_digest == _pending_digest(listed[name], definition, varies_by_user=varies_by_user)
            for name, definition in listing.items()
        )


def _signed_in_at(service: ServiceSnapshot, user_id: int | None) -> datetime | None:
    return tokens_of(service, user_id).values_list("connected_at", flat=True).first()


@prepared.Select
def _tools_of(service_id: int, *, with_definitions: bool) -> QuerySet[Tool]:
    tools = Tool.objects.filter(service=service_id).defer("pending_definition").order_by("pk")
    return tools if with_definitions else tools.defer("definition")


@prepared.Select
def _health_of(service_id: int) -> QuerySet[MCPService, tuple[datetime | None, str, bool]]:
    return MCPService.objects.filter(pk=service_id).order_by().values_list("checked_at", "last_error", "is_stalled")


def record_listing(service: ServiceSnapshot, listing: Listing) -> None:
    """Run in a transaction. The first listing is accepted as it is; later differences wait for staff."""
    if (row := lock_service(service)) is None:
        return
    known = {tool.name: tool for tool in row.tools.select_for_update().order_by("pk")}
    for name, definition in listing.items():
        tool = known.get(name) or Tool(service=row, name=name)
        before = (tool.is_listed, tool.obstacle, tool.pending_digest, tool.accepted_digests)
        if row.pinned_at is None:
            pin(tool, definition)
        _pin_missing_mark(tool, definition)
        _compare(tool, definition, varies_by_user=service.is_personal)
        if tool.pk is None or before != (tool.is_listed, tool.obstacle, tool.pending_digest, tool.accepted_digests):
            tool.save()
    if not service.is_personal:  # one user's list says nothing about another's
        row.tools.exclude(name__in=listing).exclude(is_listed=False, obstacle="").update(is_listed=False, obstacle="")
    now = timezone.now()
    MCPService.objects.filter(pk=row.pk).update(
        pinned_at=row.pinned_at or now, checked_at=now, last_error="", is_stalled=False
    )


def pin(tool: Tool, definition: Definition) -> None:
    """Accepts this definition and no other, without asking staff. It does not save."""
    tool.definition, tool.accepted_digests = definition.stored, [definition.digest]
    tool.pending_definition, tool.pending_digest = None, ""


def record_failure(service: ServiceSnapshot, detail: str, *, stalled: bool) -> None:
    """Run in a transaction."""
    if lock_service(service):
        MCPService.objects.filter(pk=service.id).update(
            checked_at=timezone.now(), last_error=detail, is_stalled=stalled
        )


def record_refusal(service: ServiceSnapshot, detail: str) -> None:
    """Run in a transaction. One refused call says little about the others, so the service's health stays."""
    if lock_service(service):
        MCPService.objects.filter(pk=service.id).update(refused_at=timezone.now(), last_refusal=detail)


def _pin_missing_mark(tool: Tool, listed: Definition) -> None:
    """A tool that was accepted without a `closed_world` mark takes the first one seen, if all else is unchanged."""
    unmarked = listed.first_format_digest
    if unmarked not in tool.accepted_digests:
        return
    if unmarked == tool.accepted_digests[-1]:
        tool.definition = listed.stored
    tool.accepted_digests = [listed.digest if digest == unmarked else digest for digest in tool.accepted_digests]


def _compare(tool: Tool, listed: Definition, *, varies_by_user: bool) -> None:
    tool.is_listed, tool.obstacle = not listed.obstacle, listed.obstacle
    pending = _pending_digest(tool, listed, varies_by_user=varies_by_user)
    if pending != tool.pending_digest:
        tool.pending_definition, tool.pending_digest = listed.stored if pending else None, pending


def _pending_digest(tool: Tool, listed: Definition, *, varies_by_user: bool) -> str:
    """That of the change which waits for staff, now that the server has listed this."""
    if listed.digest not in tool.accepted_digests:
        return listed.digest
    if varies_by_user:  # another user may still be shown the change
        return tool.pending_digest
    return ""  # the server has taken back any change


def lock_service(service: ServiceSnapshot) -> MCPService | None:
    """Makes processes take turns. None if staff have since pointed the service elsewhere, or deleted it."""
    row = MCPService.objects.select_for_update().filter(pk=service.id).first()
    return row if row and (row.protocol, row.config) == (service.protocol, service.stored_config) else None
