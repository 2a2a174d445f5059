"""What a kind of tool provides. Policies, pinning, names, approvals and recordings are the same for all kinds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from agents.runtime.parts import NoticeCode
from agents.runtime.snapshots import ServiceSnapshot
from agents.runtime.tools import CallListener, OfferedTool, ToolResult
from agents.tools.caller import Caller
from agents.tools.definitions import Listing
from agents.tools.pinning import Stored

PROBE_SECONDS = 30  # within the minute after which proxies give up on a page


@dataclass(frozen=True)
class Offer:
    """What a service lists now, beside what staff have accepted of it."""

    service: ServiceSnapshot
    stored: Stored
    listing: Listing = field(default_factory=dict)
    problem: NoticeCode | None = None


@dataclass(frozen=True)
class Probe:
    """What the admin's Test button found."""

    ok: bool
    detail: str
    connect_required: bool = False


class ToolSource(Protocol):
    """One service, for one turn."""

    async def list(self, caller: Caller) -> Offer:
        """A service's fault becomes the offer's `problem`."""

    async def call(
        self, tool: OfferedTool, arguments: dict[str, Any], caller: Caller, listener: CallListener
    ) -> ToolResult:
        """Runs the tool at most once, within the service's timeout.

        Raises only CancelledError, as StoppedUnrun if the tool cannot have run.
        """

    def close(self) -> None:
        """Give up what was kept for this turn's calls. It may be called twice."""


class SourceModule(Protocol):
    def open_sources(self, services: Sequence[ServiceSnapshot], caller: Caller) -> Sequence[ToolSource]:
        """A source for each of a turn's services of this kind, which come together so that they can queue as one."""

    def accepted_listing(self, service: ServiceSnapshot, stored: Stored) -> Listing:
        """What a turn would be offered if the service had not changed. It may query, and contacts nothing."""

    async def probe(self, service: ServiceSnapshot, caller: Caller) -> Probe:
        """List the tools afresh, and record them and the service's health."""

    async def shut_down(self) -> None:
        """Close what the running event loop keeps between turns."""
